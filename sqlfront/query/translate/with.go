package translate

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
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
	for _, node := range clause.Ctes {
		def := node.GetCommonTableExpr()
		pos := t.at(def.Location)
		if def.SearchClause != nil || def.CycleClause != nil {
			panic(value.Unsupported("SEARCH or CYCLE"))
		}
		if slices.ContainsFunc(s.ctes, func(c *cte) bool { return c.name == def.Ctename }) {
			panic(fault(pos, duplicateAlias, `WITH query name "%s" specified more than once`, def.Ctename))
		}
		c, o := &cte{name: def.Ctename, alias: t.alias(), renames: names(def.Aliascolnames)}, options{}
		if clause.Recursive {
			s.ctes, o.self = append(s.ctes, c), c
		}
		q := t.query(def.Ctequery.GetSelectStmt(), s, o)
		if t.pos = pos; !clause.Recursive {
			s.ctes = append(s.ctes, c)
		}
		c.describe(q.targets)
		c.joined = q.joined
		sql := q.sql()
		if c.uses > 0 {
			if sql = q.with + q.source(); q.tail != "" {
				panic(value.Unsupported("ORDER BY or LIMIT in a recursive query"))
			}
		}
		definitions = append(definitions, c.alias+columnList(len(c.columns))+" AS ("+sql+")")
	}
	if clause.Recursive {
		return "WITH RECURSIVE " + strings.Join(definitions, ", ") + " "
	}
	return "WITH " + strings.Join(definitions, ", ") + " "
}

// fromCTE returns the item of the WITH query of that name, or nil.
func (t *translator) fromCTE(name string, s *scope) (*item, string) {
	for owner := s; owner != nil; owner = owner.parent {
		for _, c := range owner.ctes {
			if c.name != name {
				continue
			}
			if c.columns == nil {
				panic(fault(t.pos, invalidRecursion, `recursive query "%s" does not have the form non-recursive-term UNION [ALL] recursive-term`, name))
			}
			c.uses++
			alias := t.alias()
			it := newItem(s, alias, name, unbound(c.columns))
			if c.uses == 1 { // one that is used again is computed once, on its own
				it.relations = c.joined
			}
			return it, c.alias + " AS " + alias
		}
	}
	return nil, ""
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
		next := t.query(operand, s, options{untyped: true})
		if q.operands = append(q.operands, next); len(next.targets) != len(q.operands[0].targets) {
			panic(fault(t.pos, sqlerr.SyntaxError, "each %s query must have the same number of columns", name))
		}
		if self != nil && len(q.operands) == 1 && name == "UNION" {
			t.convert(next, func(_ int, e *expr) *expr { e = t.typed(e); return t.represent(e, e.Type.General()) })
			self.describe(next.targets)
		}
	}
	var like []target
	for i, first := range q.operands[0].targets {
		cells := each(q.operands, func(operand *query) *expr { return operand.targets[i].expr })
		if cells[0].Type == value.Unknown && cells[1].Type == value.Unknown {
			cells[0] = t.typed(cells[0]) // PostgreSQL settles a chain two at a time
		}
		common, typmod := t.common(cells, name)
		if self != nil && self.uses > 0 && !common.Is(first.Type) {
			panic(fault(first.pos, sqlerr.DatatypeMismatch, `recursive query "%s" column %d has type %s in non-recursive term but type %s overall`,
				self.name, i+1, first.Type.Title, common.Title).WithHint("Cast the output of the non-recursive term to the correct type."))
		}
		e := &expr{Term: builtin.Term{Type: common}, typmod: typmod, pos: first.pos}
		if name != "UNION" || !stmt.All {
			t.sortable(e)
		}
		like = append(like, target{name: first.name, expr: e})
	}
	for _, operand := range q.operands {
		t.convert(operand, func(i int, e *expr) *expr { return t.represent(e, like[i].Type) })
	}
	q.alias = t.alias()
	q.targets = newItem(s, q.alias, "", like).columns
}
