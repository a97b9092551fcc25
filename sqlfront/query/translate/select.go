package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/sqltext"
	"tocsin/sqlfront/query/syntax"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// query is a translated SELECT, whose targets can still be cast.
type query struct {
	*level
	targets []target
	// The SQL is with, SELECT, distinct, the targets, from, groups and tail.
	with, distinct, from, groups, tail string
	// rules rewrite what is computed for each group.
	rules sqltext.Rules
	// ordered says that the rows have an order, and order is what tail sorts them by.
	ordered bool
	order   []orderTerm
	// sealed says that distinct or tail depends on the targets as they are.
	sealed bool
	// filters says that each row is one of FROM, and does not depend on the others.
	filters bool
	// rows are those of VALUES, and operands those of a set operation. Either
	// stands in place of from, under the alias.
	rows     [][]*expr
	operands []*query
	operator string
	alias    string
	// keys, unless nil, are what a set operation must compare in place of its columns.
	keys []string
}

// options adapt a query to where it stands.
type options struct {
	// untyped leaves the type of literals and parameters among the targets open.
	untyped bool
	into    column.Schema
	// self is the recursive query whose body this is.
	self *cte
}

// sql returns the query, with any further items in its select list.
func (q *query) sql(further ...string) string {
	columns := make([]string, len(q.targets))
	for i, c := range q.targets {
		columns[i] = c.SQL + " AS c" + strconv.Itoa(i)
	}
	if len(columns) == 0 {
		columns = []string{"true"}
	}
	columns = append(columns, further...)
	from := q.from
	if q.alias != "" {
		width := len(q.targets)
		if q.rows != nil {
			width = len(q.rows[0])
		}
		from = " FROM (" + q.source() + ") AS " + q.alias + sqltext.ColumnList(width)
	}
	return builtin.Raw(nil, q.with+"SELECT "+q.rules.Apply(q.distinct+strings.Join(columns, ", "))+from+q.groups+q.rules.Apply(q.tail)).SQL
}

func (q *query) source() string {
	if q.rows != nil {
		return "VALUES " + strings.Join(each(q.rows, func(row []*expr) string { return "(" + list(row) + ")" }), ", ")
	}
	if q.keys != nil {
		return sqltext.KeyedOperation(q.operator, each(q.operands, func(operand *query) string { return operand.sql() }), q.keys)
	}
	return strings.Join(each(q.operands, func(operand *query) string { return "(" + operand.sql() + ")" }), q.operator)
}

// constants returns the query's rows if they are known without running it.
func (q *query) constants() (rows [][]value.Datum) {
	source := q.rows
	if q.from != "" || q.tail != "" || q.operands != nil || q.aggregated {
		return nil
	} else if source == nil {
		source = [][]*expr{exprsOf(q.targets)}
	}
	for _, row := range source {
		if slices.ContainsFunc(row, func(e *expr) bool { return e.Const == nil }) {
			return nil
		}
		rows = append(rows, each(row, func(e *expr) value.Datum { return *e.Const }))
	}
	return rows
}

func exprsOf(targets []target) []*expr { return each(targets, func(c target) *expr { return c.expr }) }

// convert replaces each target by what cast makes of it.
func (t *translator) convert(q *query, cast func(i int, e *expr) *expr) {
	for i := range q.targets {
		old := q.targets[i].expr
		converted := cast(i, old)
		if converted.SQL != old.SQL && old.Type != value.Unknown && (q.sealed || q.rows != nil) {
			alias := t.alias()
			inner := *q
			*q = query{level: q.level, from: " FROM (" + q.sql() + ") AS " + alias, targets: newItem(&scope{}, alias, "", q.targets).columns, ordered: q.ordered}
			if len(q.outer) > 0 && len(inner.order) > 0 {
				q.from, q.order = " FROM "+inner.numberedSQL(alias), []orderTerm{{alias + ".o", ascending}}
			}
			converted = cast(i, q.targets[i].expr)
		}
		q.targets[i].expr = converted
	}
}

func (t *translator) query(stmt *pg.SelectStmt, parent *scope, o options) *query {
	defer t.descend()()
	switch {
	case stmt == nil:
		panic(value.Unsupported("a statement that changes data, inside a query,"))
	case stmt.IntoClause != nil:
		panic(value.Unsupported("SELECT INTO").WithHint("Use CREATE TABLE, and then INSERT ... SELECT."))
	case len(stmt.LockingClause) > 0:
		panic(value.Unsupported("locking rows").WithHint("Leave out FOR UPDATE or FOR SHARE: conflicts are found at commit."))
	}
	s := &scope{parent: parent, level: &level{inWindow: t.windows > 0}}
	q := &query{level: s.level}
	q.with = t.with(stmt.WithClause, s)
	var g grouping
	from, where := func() string { return "" }, ""
	switch {
	case stmt.Larg != nil:
		t.setOperation(q, stmt, s, o.self)
	case len(stmt.ValuesLists) > 0:
		t.values(q, stmt.ValuesLists, s, o.into)
	default:
		from = t.from(stmt.FromClause, s)
		where = t.selectCore(q, stmt, s, o, &g)
	}
	if q.alias != "" {
		s.items = []*item{{columns: slices.Clone(q.targets)}}
	}
	sorted := t.orderBy(q, stmt, s)
	on := t.distinct(q, stmt, s, sorted)
	g.checked = slices.Concat(exprsOf(q.targets), each(sorted, func(k sortKey) *expr { return k.expr }), g.checked, on)
	sources := t.finishGroups(q, &g, s)
	if s.recursive && len(s.calls) > 0 {
		panic(fault(t.pos, invalidRecursion, "aggregate functions are not allowed in a recursive query's recursive term"))
	}
	if sources != "" {
		s.expands = slices.ContainsFunc(exprsOf(q.targets), func(e *expr) bool { return strings.Contains(q.rules.Apply(e.SQL), "unnest(") && e.find(isSet) != nil })
	}
	q.tail = g.having
	terms := t.sortAndPick(q, s, sorted, on)
	if sources = strings.Trim(from()+", "+sources, ", "); sources != "" {
		q.from = " FROM " + sources
	}
	q.from += where
	t.limit(q, stmt, s, terms)
	q.filters = q.from != "" && !s.aggregated && !s.windowed && stmt.DistinctClause == nil && stmt.LimitCount == nil && stmt.LimitOffset == nil
	if !o.untyped {
		t.convert(q, func(_ int, e *expr) *expr { return t.typed(e) })
	}
	return q
}

func (t *translator) selectCore(q *query, stmt *pg.SelectStmt, s *scope, o options, g *grouping) (where string) {
	s.grouped = len(stmt.GroupClause) > 0
	for _, node := range stmt.WindowClause {
		w := node.GetWindowDef()
		if s.window(w.Name) != nil {
			panic(fault(t.at(w.Location), windowingError, `window "%s" is already defined`, w.Name))
		}
		s.windows = append(s.windows, w)
	}
	if len(stmt.GroupClause)+len(stmt.DistinctClause) > 0 {
		s.subLinks = map[string]translatedLink{}
	}
	s.clause = selectList
	for _, node := range stmt.TargetList {
		item := node.GetResTarget()
		if columns, ok := t.expandStar(item.Val, s); ok {
			q.targets = append(q.targets, columns...)
			continue
		}
		e := t.stored(item.Val, s, o.into, len(q.targets))
		q.targets = append(q.targets, target{name: cmp.Or(item.Name, t.subqueryNames.ColumnName(item.Val)), expr: e})
	}
	if len(q.targets) > maxResultSize {
		value.Raise(sqlerr.TooManyColumns, "target lists can have at most %d entries", maxResultSize)
	}
	if stmt.WhereClause != nil {
		s.clause = "WHERE"
		condition := t.filter(stmt.WhereClause, s, s.clause)
		t.bound(condition, s.level)
		where = " WHERE " + filterSQL(condition)
	}
	t.groupBy(q, stmt, s, g)
	return where
}

// stored is expr for what may be DEFAULT, in column place of a row.
func (t *translator) stored(node *pg.Node, s *scope, into column.Schema, place int) *expr {
	if node.GetSetToDefault() == nil || place >= len(into) {
		return t.expr(node, s)
	}
	c := into[place]
	switch {
	case c.Default == nil:
		return t.literal(value.Unknown, value.Null)
	case c.Default.Sequence != 0:
		sequence := pg.MakeAConstStrNode(strconv.Itoa(int(c.Default.Sequence)), -1)
		return t.expr(pg.MakeFuncCallNode([]*pg.Node{pg.MakeStrNode("nextval")}, []*pg.Node{sequence}, -1), s)
	case c.Default.Random:
		return t.expr(pg.MakeFuncCallNode([]*pg.Node{pg.MakeStrNode("gen_random_uuid")}, nil, -1), s)
	case c.Default.Now:
		return leaf(t.b.Call("now"), t.pos)
	}
	utc := value.Codec{Zone: time.UTC}
	return t.literal(value.OfColumn(c.Type).General(), utc.ParseText(value.OfColumn(c.Type).General(), []byte(c.Default.Literal)))
}

// expandStar returns the columns of *, name.* or (record).*, if node is that.
func (t *translator) expandStar(node *pg.Node, s *scope) ([]target, bool) {
	if ref := node.GetColumnRef(); syntax.IsStar(ref.GetFields()) {
		return s.star(syntax.Names(ref.Fields[:len(ref.Fields)-1]), t.at(ref.Location)), true
	}
	path := node.GetAIndirection()
	if !syntax.IsStar(path.GetIndirection()) {
		return nil, false
	}
	record := t.indirection(t.expr(path.Arg, s), path.Indirection[:len(path.Indirection)-1], s)
	if record.Type.Rep != value.RepStruct {
		panic(fault(record.pos, sqlerr.WrongObjectType, "type %s is not composite", record.Type.Title))
	}
	return fields(record), true
}

func (t *translator) values(q *query, lists []*pg.Node, s *scope, into column.Schema) {
	s.clause = "VALUES"
	for _, list := range lists {
		var row []*expr
		for _, node := range list.GetList().GetItems() {
			if columns, ok := t.expandStar(node, s); ok {
				row = append(row, exprsOf(columns)...)
			} else {
				row = append(row, t.stored(node, s, into, len(row)))
			}
		}
		if len(q.rows) > 0 && len(row) != len(q.rows[0]) {
			panic(fault(t.pos, sqlerr.SyntaxError, "VALUES lists must all be the same length"))
		}
		q.rows = append(q.rows, row)
	}
	var like []target
	for i := range q.rows[0] {
		cells := each(q.rows, func(row []*expr) *expr { return row[i] })
		if i < len(into) {
			cells = each(cells, func(e *expr) *expr { return t.assign(e, into[i]) })
		}
		cells, typmod := t.unify(cells, "VALUES")
		for r := range cells {
			q.rows[r][i] = cells[r]
		}
		like = append(like, target{name: fmt.Sprint("column", i+1), expr: &expr{Term: builtin.Term{Type: cells[0].Type}, typmod: typmod}})
	}
	q.alias = t.alias()
	q.targets = newItem(s, q.alias, "", like).columns
}

// constant translates an argument of the current clause, which must not depend on the row.
func (t *translator) constant(node *pg.Node, s *scope, to *value.Type) *expr {
	e := t.require(t.expr(node, s), to, s.clause)
	if column := e.find(func(e *expr) bool { return e.item != nil && e.owner == s.level }); column != nil {
		panic(fault(column.pos, sqlerr.InvalidColumnReference, "argument of %s must not contain variables", s.clause))
	}
	return e
}
