package translate

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/sqltext"
	"tocsin/sqlfront/query/syntax"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

// cte is a WITH query.
type cte struct {
	name, alias string
	renames     []string
	// columns is nil while they are not known yet.
	columns []target
	uses    int
	// joined is how many relations it joins.
	joined int
	// ordered says that its rows have an order.
	ordered bool
	// open is set while its own query is translated, and barriers counts those outside that.
	open     bool
	barriers int
}

func (c *cte) describe(targets []target) {
	c.columns = append([]target{}, targets...)
	renameColumns(c.columns, c.renames, "WITH query", c.name)
}

func (t *translator) with(clause *pg.WithClause, s *scope) string {
	if clause == nil {
		return ""
	}
	var definitions []string
	for i, node := range clause.Ctes {
		def := node.GetCommonTableExpr()
		if clause.Recursive {
			s.later = each(clause.Ctes[i+1:], func(node *pg.Node) string { return node.GetCommonTableExpr().Ctename })
		}
		pos := t.at(def.Location)
		if def.SearchClause != nil || def.CycleClause != nil {
			panic(value.Unsupported("SEARCH or CYCLE"))
		}
		if slices.ContainsFunc(s.ctes, func(c *cte) bool { return c.name == def.Ctename }) {
			panic(fault(pos, duplicateAlias, `WITH query name "%s" specified more than once`, def.Ctename))
		}
		c, o := &cte{name: def.Ctename, alias: t.alias(), renames: syntax.Names(def.Aliascolnames), open: true, barriers: len(t.barriers)}, options{}
		if clause.Recursive {
			s.ctes, o.self = append(s.ctes, c), c
		}
		q := t.query(def.Ctequery.GetSelectStmt(), s, o)
		if t.pos = pos; !clause.Recursive {
			s.ctes = append(s.ctes, c)
		}
		c.describe(q.targets)
		c.joined, c.ordered, c.open = q.joined, q.ordered && len(q.outer) == 0, false
		sql := q.sql()
		if c.uses > 0 {
			if sql = q.with + q.source(); q.tail != "" {
				panic(value.Unsupported("ORDER BY or LIMIT in a recursive query"))
			}
		}
		definitions = append(definitions, c.alias+sqltext.ColumnList(len(c.columns))+" AS ("+sql+")")
	}
	if clause.Recursive {
		return "WITH RECURSIVE " + strings.Join(definitions, ", ") + " "
	}
	return "WITH " + strings.Join(definitions, ", ") + " "
}

// fromCTE returns the item of the WITH query of that name, or nil.
func (t *translator) fromCTE(name string, s *scope) (*item, string) {
	for owner := s; owner != nil; owner = owner.parent {
		if slices.Contains(owner.later, name) {
			panic(value.Unsupported("using a WITH query before its definition").WithHint("Put %s first.", name))
		}
		for _, c := range owner.ctes {
			if c.name != name {
				continue
			}
			if c.columns == nil {
				panic(fault(t.pos, invalidRecursion, `recursive query "%s" does not have the form non-recursive-term UNION [ALL] recursive-term`, name))
			}
			if c.uses++; c.open {
				t.checkRecursion(c)
				s.recursive = true
			}
			alias := t.alias()
			it := newItem(s, alias, name, unbound(c.columns))
			if it.ordered = c.ordered; c.uses == 1 { // one that is used again is computed once, on its own
				it.relations = c.joined
			}
			return it, c.alias + " AS " + alias
		}
	}
	return nil, ""
}

// barrier notes a construct through which a query may not refer to itself, until the result is called.
func (t *translator) barrier(name string) (leave func()) {
	t.barriers = append(t.barriers, name)
	return func() { t.barriers = t.barriers[:len(t.barriers)-1] }
}

func (t *translator) checkRecursion(c *cte) {
	if len(t.barriers) > c.barriers {
		panic(fault(t.pos, invalidRecursion, `recursive reference to query "%s" must not appear within %s`, c.name, t.barriers[len(t.barriers)-1]))
	}
	if c.uses > 1 {
		panic(fault(t.pos, invalidRecursion, `recursive reference to query "%s" must not appear more than once`, c.name))
	}
}

var setOperators = map[pg.SetOperation]string{
	pg.SetOperation_SETOP_UNION: "UNION", pg.SetOperation_SETOP_INTERSECT: "INTERSECT", pg.SetOperation_SETOP_EXCEPT: "EXCEPT",
}

// setOperation translates a UNION or its kin. A chain of one operator is taken
// as one operation, so that its length does not count as depth.
func (t *translator) setOperation(q *query, stmt *pg.SelectStmt, s *scope, self *cte) {
	name := setOperators[stmt.Op]
	if q.operator = " " + name + " "; stmt.All {
		q.operator += "ALL "
	}
	chain := []*pg.SelectStmt{stmt.Rarg, stmt.Larg}
	for last := stmt.Larg; self == nil && last.Op == stmt.Op && last.All == stmt.All && last.Larg != nil &&
		last.WithClause == nil && last.SortClause == nil && last.LimitCount == nil && last.LimitOffset == nil; last = last.Larg {
		chain = append(chain[:len(chain)-1], last.Rarg, last.Larg)
	}
	for _, operand := range slices.Backward(chain) {
		leave := func() {}
		if name == "INTERSECT" && stmt.All || name == "EXCEPT" && (stmt.All || len(q.operands) > 0) {
			leave = t.barrier(name)
		}
		next := t.query(operand, s, options{untyped: true})
		leave()
		if q.operands = append(q.operands, next); len(next.targets) != len(q.operands[0].targets) {
			panic(fault(t.pos, sqlerr.SyntaxError, "each %s query must have the same number of columns", name))
		}
		if self != nil && len(q.operands) == 1 && name == "UNION" {
			t.convert(next, func(_ int, e *expr) *expr { e = t.typed(e); return t.represent(e, e.Type.General()) })
			self.describe(next.targets)
		}
	}
	var like []target
	var keys []string
	recursive, keyed := self != nil && self.uses > 0, false
	for i, first := range q.operands[0].targets {
		cells := each(q.operands, func(operand *query) *expr { return operand.targets[i].expr })
		if cells[0].Type == value.Unknown && cells[1].Type == value.Unknown {
			cells[0] = t.typed(cells[0]) // PostgreSQL settles a chain two at a time
		}
		common, typmod := t.common(cells, name)
		if recursive && !common.Is(first.Type) {
			panic(fault(first.pos, sqlerr.DatatypeMismatch, `recursive query "%s" column %d has type %s in non-recursive term but type %s overall`,
				self.name, i+1, first.Type.Title, common.Title).WithHint("Cast the output of the non-recursive term to the correct type."))
		}
		if recursive && t.collated {
			checkRecursiveCollation(self.name, i, cells[0], cells[1])
		}
		e := &expr{Term: builtin.Raw(common, "c"+strconv.Itoa(i)), typmod: typmod, pos: first.pos}
		if !slices.ContainsFunc(cells, func(cell *expr) bool { return cell.labels == nil }) {
			e.labels = first.labels
		}
		if name != "UNION" || !stmt.All {
			keys, keyed = append(keys, t.key(t.sortable(e))), keyed || builtin.HasForms(common)
		}
		like = append(like, target{name: first.name, expr: e})
	}
	for _, operand := range q.operands {
		t.convert(operand, func(i int, e *expr) *expr { return t.represent(e, like[i].Type) })
	}
	if keyed && !recursive {
		q.keys = keys
	}
	q.alias = t.alias()
	q.targets = newItem(s, q.alias, "", like).columns
}
