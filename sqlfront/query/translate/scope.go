package translate

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/host"
	"tocsin/sqlfront/query/sqltext"
	"tocsin/sqlfront/query/syntax"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

// SQLSTATEs that only queries raise.
const (
	duplicateAlias    sqlerr.Code = "42712"
	ambiguousFunction sqlerr.Code = "42725"
	invalidRecursion  sqlerr.Code = "42P19"
	windowingError    sqlerr.Code = "42P20"
)

// level is what is known of one SELECT while it is translated.
type level struct {
	// clause names the clause at hand, which decides what it may hold.
	clause string
	// aggregated, windowed and expands say that there are aggregates, window
	// functions and set-returning functions.
	aggregated, windowed, expands bool
	// grouped says that there is GROUP BY, and recursive that FROM has the query's own rows.
	grouped, recursive, hasSubLinks bool
	// calls has the SQL of its calls of DuckDB's aggregates.
	calls []string
	// leaves lists the items of FROM that are not joins.
	leaves []*item
	// guards hold for the expression at hand, and inAggregate says that it is in an aggregate's call.
	guards      []guard
	inAggregate bool
	windows     []*pg.WindowDef
	// subLinks, unless nil, has its subqueries by their text.
	subLinks map[string]translatedLink
	// outer lists the columns and aggregates of enclosing queries that it uses.
	outer []*expr
	// inWindow says that it is within the definition of a window, where DuckDB takes no window function.
	inWindow bool
	// uses counts the uses of its columns.
	uses int
	// joined counts the relations that it joins, with those of its subqueries in FROM.
	joined int
}

// scope is the names that can be seen at a place in a query.
type scope struct {
	parent *scope
	*level
	items []*item
	ctes  []*cte
	// later names the queries of a WITH RECURSIVE that are still to be translated.
	later []string
	// arguments are what $1 and so on mean in a function's body.
	arguments []*expr
	// defined is the record that a column definition list describes, for the call that it follows.
	defined *value.Type
}

// seeing returns a scope of the same query with other items.
func (s *scope) seeing(items ...[]*item) *scope {
	other := *s
	other.items = slices.Concat(items...)
	return &other
}

// item is something in FROM.
type item struct {
	// name is "" for a join without an alias.
	schema, name string
	columns      []target
	// joined says that the columns are reached through a join, or by the item's name.
	joined bool
	// scalar marks a function whose name stands for its one column, not for a row.
	scalar bool
	// key lists the columns that determine all the others.
	key []*expr
	// relations is how many a subquery joins.
	relations int

	// alias is its name in the SQL, and is "" for a join, which has sides.
	alias string
	sides []*item
	// optional says that an outer join may leave it out of a row. It is then
	// marked, with a column p, once something needs to know.
	optional, marked bool
	// ordered says that its rows come in an order, and lateral that they depend on earlier items.
	ordered, lateral bool
	// function says that it needs no window function to number its rows.
	function bool
	// numbered is set once something needs the rows' numbers. numberedSQL, unless
	// nil, is how the item must then be written.
	numbered    bool
	numberedSQL func() string
}

// target is an expression with the name of its column.
type target struct {
	name string
	*expr
	hidden bool
}

func (i *item) visible() []target {
	return slices.DeleteFunc(slices.Clone(i.columns), func(c target) bool { return c.hidden })
}

// newItem returns an item whose SQL has that alias and the columns c0, c1 and so
// on, which are like the given ones.
func newItem(s *scope, alias, name string, like []target) *item {
	it := &item{name: name, alias: alias}
	for i, c := range like {
		e := leaf(builtin.Raw(c.Type, alias+".c"+strconv.Itoa(i)), 0)
		e.typmod, e.table, e.number, e.stored = c.typmod, c.table, c.number, c.stored
		e.owner, e.item, e.label, e.labels = s.level, it, c.name, c.labels
		it.columns = append(it.columns, target{c.name, e, c.hidden || c.name == host.OrderColumn})
	}
	return it
}

// rename gives an item the alias that the user wrote, if any.
func (i *item) rename(alias *pg.Alias) *item {
	if alias != nil {
		i.schema, i.name = "", alias.Aliasname
		renameColumns(i.columns, syntax.Names(alias.Colnames), "table", i.name)
	}
	return i
}

func renameColumns(columns []target, names []string, what, name string) {
	given := len(names)
	for i := range columns {
		if len(names) > 0 && !columns[i].hidden {
			columns[i].name, names = names[0], names[1:]
		}
	}
	if len(names) > 0 {
		value.Raise(sqlerr.InvalidColumnReference, `%s "%s" has %d columns available but %d columns specified`, what, name, given-len(names), given)
	}
}

// use returns a column of the scope owner as it is used in s.
func (s *scope) use(e *expr, owner *level, pos int) *expr {
	used := *e
	used.pos = pos
	for ; s.level != owner; s = s.parent {
		s.outer = append(s.outer, &used)
	}
	owner.uses++
	return &used
}

// findIn returns the one column of that name, or nil.
func findIn(items []*item, name string, pos int) (found *expr) {
	for _, it := range items {
		for _, c := range it.columns {
			if c.name == name && found != nil {
				panic(fault(pos, sqlerr.AmbiguousColumn, `column reference "%s" is ambiguous`, name).WithHint("Put the name of its table before it."))
			}
			if c.name == name {
				found = c.expr
			}
		}
	}
	return found
}

// open returns the items whose columns need no qualifier.
func (s *scope) open() []*item {
	return slices.DeleteFunc(slices.Clone(s.items), func(it *item) bool { return it.joined })
}

func (s *scope) findItem(qualifier []string) (*item, *scope) {
	name := qualifier[len(qualifier)-1]
	for ; s != nil; s = s.parent {
		for _, it := range s.items {
			if it.name == name && (len(qualifier) == 1 || it.schema == qualifier[len(qualifier)-2]) {
				return it, s
			}
		}
	}
	return nil, nil
}

func (s *scope) item(qualifier []string, pos int) (*item, *scope) {
	it, owner := s.findItem(qualifier)
	if it == nil {
		panic(fault(pos, sqlerr.UndefinedTable, `missing FROM-clause entry for table "%s"`, qualifier[len(qualifier)-1]).
			WithHint("A table with an alias goes by that alias, and a subquery in FROM sees its neighbours only with LATERAL."))
	}
	return it, owner
}

// star returns the columns that * or name.* stands for.
func (s *scope) star(qualifier []string, pos int) (columns []target) {
	items, owner := s.open(), s
	if len(qualifier) > 0 {
		var it *item
		it, owner = s.item(qualifier, pos)
		items = []*item{it}
	} else if len(items) == 0 {
		panic(fault(pos, sqlerr.SyntaxError, "SELECT * with no tables specified is not valid"))
	}
	for _, it := range items {
		for _, c := range it.visible() {
			columns = append(columns, target{name: c.name, expr: s.use(c.expr, owner.level, pos)})
		}
	}
	return columns
}

func (t *translator) columnRef(ref *pg.ColumnRef, s *scope) *expr {
	pos, parts := t.at(ref.Location), syntax.Names(ref.Fields)
	qualifier, name := parts[:len(parts)-1], parts[len(parts)-1]
	if syntax.IsStar(ref.Fields) {
		return t.wholeRow(qualifier, s, pos)
	}
	var known []string
	if len(qualifier) > 0 {
		it, owner := s.item(qualifier, pos)
		if e := findIn([]*item{it}, name, pos); e != nil {
			return s.use(e, owner.level, pos)
		}
		panic(fault(pos, sqlerr.UndefinedColumn, "column %s does not exist", strings.Join(parts, ".")).
			Suggest(name, each(it.columns, func(c target) string { return c.name }), ""))
	}
	for owner := s; owner != nil; owner = owner.parent {
		if e := findIn(owner.open(), name, pos); e != nil {
			return s.use(e, owner.level, pos)
		}
	}
	if it, _ := s.findItem(parts); it != nil && it.scalar {
		return s.star(parts, pos)[0].expr
	} else if it != nil {
		return t.wholeRow(parts, s, pos)
	}
	for _, it := range s.items {
		known = append(known, each(it.columns, func(c target) string { return c.name })...)
	}
	panic(fault(pos, sqlerr.UndefinedColumn, `column "%s" does not exist`, name).Suggest(name, known, ""))
}

// wholeRow returns an item's row as one value, which is NULL where an outer join left it out.
func (t *translator) wholeRow(name []string, s *scope, pos int) *expr {
	row := t.record(s.star(name, pos), pos)
	if len(name) == 0 {
		return row
	}
	it, owner := s.item(name, pos)
	if !it.optional {
		return row
	}
	var marks []*expr
	for parts := []*item{it}; len(parts) > 0; parts = append(parts[1:], parts[0].sides...) {
		if part := parts[0]; part.sides == nil {
			part.marked = true
			mark := &expr{Term: builtin.Raw(value.Bool, part.alias+".p"), owner: owner.level, item: part, label: "*"}
			marks = append(marks, s.use(mark, owner.level, pos))
		}
	}
	row.SQL, row.kids = sqltext.OnlyIf(connect("OR", marks...).SQL, row.SQL), append(row.kids, marks...)
	return row
}
