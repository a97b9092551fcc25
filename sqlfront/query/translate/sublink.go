package translate

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/syntax"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

// subLink translates a subquery. Where GROUP BY or DISTINCT must see that two
// are the same, the second gets the first one's SQL, with its aliases.
func (t *translator) subLink(link *pg.SubLink, s *scope) *expr {
	if s.subLinks == nil || !slices.Contains([]string{selectList, groupBy, having, orderBy, distinctOn}, s.clause) {
		return t.newSubLink(link, s)
	}
	text, err := syntax.Text(link)
	text += s.guardSQL()
	first, seen := s.subLinks[text]
	if err != nil || !seen {
		first = translatedLink{link, t.newSubLink(link, s)}
		s.subLinks[text] = first
	}
	t.subqueryNames[link] = t.subqueryNames[first.link]
	return first.expr
}

type translatedLink struct {
	link *pg.SubLink
	expr *expr
}

func (t *translator) newSubLink(link *pg.SubLink, s *scope) *expr {
	var left *expr
	if link.Testexpr != nil {
		left = t.expr(link.Testexpr, s)
	}
	q, risky := t.subquery(link.Subselect.GetSelectStmt(), s)
	pos := t.at(link.Location)
	var e *expr
	switch link.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		e = derive(builtin.Raw(value.Bool, "(EXISTS ("+q.sql()+"))"), q.outer...)
	case pg.SubLinkType_EXPR_SUBLINK:
		e = t.scalar(q, len(s.guards) > 0)
		t.subqueryNames[link] = q.targets[0].name
	case pg.SubLinkType_ARRAY_SUBLINK:
		only := t.only(q)
		alias, order := t.alias(), ""
		from := "(" + q.sql() + ") AS " + alias
		if len(q.order) > 0 {
			sql, by := q.withKeys(q.order)
			from, order = "("+sql+") AS "+alias, " "+by
		} else if q.ordered && !q.inWindow {
			from, order = q.numberedSQL(alias), " ORDER BY "+alias+".o"
		}
		array := builtin.Fill(arrayType(only.Type), "coalesce($1, CAST([] AS $T))", builtin.Raw(nil, "(SELECT list("+alias+".c0"+order+") FROM "+from+")"))
		e = derive(t.b.Cast(array, array.Type.General()), q.outer...)
		e.typmod, e.labels = only.typmod, only.labels
	default:
		name := "="
		if len(link.OperName) > 0 {
			_, name = syntax.Qualified(link.OperName)
		}
		e = t.againstRows(name, pos, left, q, link.SubLinkType == pg.SubLinkType_ANY_SUBLINK)
	}
	if risky && (left == nil || left.find(unrepeatable) == nil) {
		e.SQL = guardOuter(e.SQL, q.outer, s.level)
	}
	e.pos, e.op = pos, subquery
	return e
}

// subquery is the op of an expression that is one.
const subquery = "subquery"

func isSubquery(e *expr) bool { return e.op == subquery }

// subquery translates a query within an expression, and reports whether it
// might fail on the values of a row that does not need it.
func (t *translator) subquery(stmt *pg.SelectStmt, s *scope) (q *query, risky bool) {
	defer t.barrier("a subquery")()
	s.hasSubLinks = true
	if len(s.guards) == 0 {
		return t.query(stmt, s, options{}), false
	}
	before := t.outerRisks
	t.guardedSubLinks++
	q = t.query(stmt, s, options{})
	t.guardedSubLinks--
	return q, t.outerRisks > before
}

func (t *translator) only(q *query) *expr {
	if len(q.targets) != 1 {
		panic(fault(t.pos, sqlerr.SyntaxError, "subquery must return only one column"))
	}
	return q.targets[0].expr
}

// scalar is a query's one value. If only some rows need it, only they fail when it has more.
func (t *translator) scalar(q *query, guarded bool) *expr {
	only := t.only(q)
	e := derive(builtin.Raw(only.Type, "("+q.sql()+")"), q.outer...)
	if rows := q.constants(); len(rows) == 1 {
		e.Term = t.b.Constant(only.Type, rows[0][0])
	} else if guarded && (!q.aggregated || q.grouped || q.expands) {
		counted := value.RecordOf(value.Field{Type: value.Int8}, value.Field{Type: only.Type})
		e.Term = t.b.Single(builtin.Raw(counted, "(SELECT "+builtin.Pack([]string{"count(*)", "first(c0)"})+" FROM ("+q.sql()+"))"))
	}
	e.typmod, e.labels = only.typmod, only.labels
	return e
}

// againstRows is "left op ANY (SELECT ...)", or ALL.
func (t *translator) againstRows(name string, pos int, left *expr, q *query, some bool) *expr {
	it, from := t.subqueryItem(q, &scope{})
	lefts, rights := []*expr{left}, exprsOf(it.columns)
	if left.op == "row" {
		lefts = left.kids
	}
	if len(lefts) != len(rights) {
		panic(fault(pos, sqlerr.SyntaxError, "subquery has too %s columns", map[bool]string{true: "many", false: "few"}[len(rights) > len(lefts)]))
	}
	subject, selected := "true", ""
	if test := t.operator(name, pos, lefts[0], rights[0]); test.op == "" || len(lefts) > 1 && (name != "=" || !some || len(q.outer) > 0) {
		if len(lefts) > 1 {
			test = t.compare(name, pos, left, &expr{op: "row", kids: rights})
		}
		name, selected = "=", t.require(test, value.Bool, quantifier(some)).SQL
	} else {
		// DuckDB makes a join of a plain comparison.
		var subjects, columns []string
		for i := range lefts {
			operands := t.operator(name, pos, lefts[i], rights[i]).kids
			l, r := t.b.Keys(operands[0].Term, operands[1].Term)
			subjects, columns = append(subjects, l.SQL), append(columns, r.SQL)
		}
		subject, selected = "("+strings.Join(subjects, ", ")+")", strings.Join(columns, ", ")
	}
	sql := "(" + subject + " " + name + " " + quantifier(some) + " (SELECT " + selected + " FROM " + from + "))"
	return derive(builtin.Raw(value.Bool, sql), append([]*expr{left}, q.outer...)...)
}
