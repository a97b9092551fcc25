package generate

import (
	"fmt"
	"slices"
	"strings"
)

// Query is a generated query.
type Query struct {
	SQL, TimeZone string
	// Ordered says that the rows must come in one order.
	Ordered bool
}

// largeEvery is how many seeds there are for each query of the large table.
const largeEvery = 250

// New returns the query of a seed.
func New(seed uint64) Query {
	g := newGenerator(seed)
	g.subqueries = pick(g, 0, 0, 0, 0, 0, 1, 1, 1, 2, 3)
	q := Query{TimeZone: pick(g, "UTC", "UTC", "Europe/Berlin", "America/New_York")}
	table := g.tableScope("p")
	switch kind := g.IntN(100); {
	case seed%largeEvery == 0:
		q.SQL, q.Ordered = g.expand(pick(g, grammar["large"].literals...), "large", table, 0), true
	case kind < 35:
		g.subqueries = 0
		q.SQL = "SELECT id, " + strings.Join(g.exprs(g.someTypes(3), table, pick(g, 1, 2, 2, 3)), ", ") + " FROM " + pick(g, "a", "a", "b") + " p"
	case kind < 50:
		g.subqueries = min(g.subqueries, 1)
		q.SQL, q.Ordered = g.expand(pick(g, grammar["ordered"].literals...), "ordered", table, 1), true
	default:
		q.Ordered = g.chance(30)
		q.SQL = g.query(g.someTypes(3), &scope{}, q.Ordered)
	}
	return q
}

func (g *generator) someTypes(most int) []string {
	chosen := make([]string, 1+g.IntN(most))
	for i := range chosen {
		chosen[i] = pick(g, types...)
	}
	return chosen
}

func (g *generator) exprs(types []string, s *scope, depth int) (sql []string) {
	for _, typ := range types {
		sql = append(sql, g.expr(typ, s, depth))
	}
	return sql
}

func (g *generator) alias() string {
	g.aliases++
	return fmt.Sprint("x", g.aliases)
}

func (g *generator) tableScope(alias string) *scope {
	s := &scope{columns: []column{{sql: alias + ".id", typ: "int4"}}, identity: []string{alias + ".id"}}
	for _, c := range stored {
		s.columns = append(s.columns, column{sql: alias + "." + c.name, typ: c.typ})
	}
	return s
}

// relation is a query in FROM, or the name of one, whose columns are c0, c1 and so on.
type relation struct {
	sql   string
	types []string
}

func (r relation) as(alias string) (sql string, s *scope) {
	s = &scope{}
	var names, all []string
	for i, typ := range r.types {
		names = append(names, fmt.Sprint("c", i))
		s.columns, all = append(s.columns, column{sql: alias + "." + names[i], typ: typ}), append(all, alias+"."+names[i])
	}
	s.identity = []string{"ROW(" + strings.Join(all, ", ") + ")::text"}
	return r.sql + " " + alias + " (" + strings.Join(names, ", ") + ")", s
}

// item returns an item of FROM, which may use what lateral has.
func (g *generator) item(outside, lateral *scope) (sql string, s *scope) {
	alias := g.alias()
	switch kind := g.IntN(100); {
	case kind < 40 && g.ctes != nil:
		return pick(g, g.ctes...).as(alias)
	case kind < 30 && g.subqueries > 0:
		g.subqueries--
		r := relation{types: append([]string{"int4"}, g.someTypes(3)...)}
		if lateral != nil && g.chance(60) {
			r.sql = "LATERAL (" + g.query(r.types, lateral.inside(), false) + ")"
		} else {
			r.sql = "(" + g.query(r.types, outside, false) + ")"
		}
		return r.as(alias)
	case kind >= 90 && lateral != nil:
		typ := pick(g, "int4", "text", "numeric", "jsonb", "timestamptz")
		call := g.expand(pick(g, grammar["set "+typ].literals...), "set "+typ, &scope{columns: lateral.columns}, 1)
		return relation{call + " WITH ORDINALITY", []string{typ, "int8"}}.as(alias)
	case kind >= 85:
		r, rows := relation{types: append([]string{"int4"}, g.someTypes(2)...)}, make([]string, 1+g.IntN(4))
		for i := range rows {
			rows[i] = "(" + strings.Join(g.exprs(r.types, &scope{}, 0), ", ") + ")"
		}
		r.sql = "(VALUES " + strings.Join(rows, ", ") + ")"
		return r.as(alias)
	}
	return pick(g, "a", "a", "a", "b", "b", "b", "c", "c", "e") + " " + alias, g.tableScope(alias)
}

// from returns FROM with its WHERE.
func (g *generator) from(outside *scope) (sql string, s *scope) {
	sql, s = g.item(outside, nil)
	s.outer = outside.outer
	for range pick(g, 0, 0, 0, 1, 1, 1, 2) {
		kind, lateral := pick(g, "JOIN", "LEFT JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "CROSS JOIN"), s
		if kind == "RIGHT JOIN" || kind == "FULL JOIN" {
			lateral = nil
		}
		right, added := g.item(outside, lateral)
		on := g.equality(s, added)
		s = &scope{columns: slices.Concat(s.columns, added.columns), outer: s.outer, identity: slices.Concat(s.identity, added.identity)}
		saved := g.subqueries
		if kind != "JOIN" && !g.chance(10) {
			g.subqueries = 0
		}
		switch {
		case g.chance(25):
			on += " AND " + g.expr("bool", s, 1)
		case g.chance(25) && kind != "FULL JOIN":
			on = pick(g, "true", g.expr("bool", s, 2), on+" OR "+g.expr("bool", s, 1))
		}
		if g.subqueries == 0 && kind != "JOIN" {
			g.subqueries = saved
		}
		if sql += " " + kind + " " + right; kind != "CROSS JOIN" {
			sql += " ON " + on
		}
	}
	var conditions []string
	if outer := (&scope{columns: s.outer}); outer.ofType("int4") != nil && g.chance(70) {
		conditions = append(conditions, strings.Replace(g.equality(outer, s), " = ", pick(g, " = ", " = ", " = ", " < ", " <> ", " IS NOT DISTINCT FROM "), 1))
	}
	if g.chance(40) {
		conditions = append(conditions, g.expr("bool", s, 2))
	}
	if conditions != nil {
		sql += " WHERE " + strings.Join(conditions, " AND ")
	}
	return " FROM " + sql, s
}

func (g *generator) equality(left, right *scope) string {
	typ := pick(g, "int4", "int4", pick(g, types...))
	if left.ofType(typ) == nil || right.ofType(typ) == nil {
		typ = "int4"
	}
	if left.ofType(typ) == nil || right.ofType(typ) == nil {
		return "true"
	}
	return pick(g, left.ofType(typ)...) + " = " + pick(g, right.ofType(typ)...)
}

// query returns a SELECT whose columns have those types.
func (g *generator) query(types []string, outside *scope, ordered bool) (sql string) {
	if g.subqueries > 0 && g.chance(12) {
		g.subqueries--
		defer func(before []relation) { g.ctes = before }(g.ctes)
		cte := relation{g.alias(), append([]string{"int4"}, g.someTypes(3)...)}
		sql = "WITH " + cte.sql + " AS " + pick(g, "", "", "MATERIALIZED ") + "(" + g.query(cte.types, outside, false) + ") "
		g.ctes = append(slices.Clip(g.ctes), cte)
	}
	limited := g.chance(15)
	var order []string
	for _, place := range g.Perm(len(types)) {
		order = append(order, fmt.Sprint(place+1)+g.expr("direction", outside, 0))
	}
	switch kind := g.IntN(100); {
	case kind < 14:
		operation := "(" + g.core("", types, outside, false) + ")"
		for range pick(g, 1, 1, 1, 2) {
			operation += pick(g, " UNION ", " UNION ", " INTERSECT ", " EXCEPT ") + pick(g, "", "ALL ") + "(" + g.core("", types, outside, false) + ")"
		}
		sql += g.canonicalRows(operation, types)
	case kind < 22:
		sql += g.canonicalRows(g.core("DISTINCT ", types, outside, false), types)
	case kind < 28:
		sql, ordered = sql+g.core("DISTINCT ON ("+order[0][:1]+") ", types, outside, true), true
	default:
		sql += g.core("", types, outside, ordered || limited)
	}
	if ordered || limited {
		sql += " ORDER BY " + strings.Join(order, ", ")
	}
	if limited {
		sql += g.expr("limit", outside, 0)
	}
	return sql
}

// canonicalRows hides which of several equal rows a query has kept.
func (g *generator) canonicalRows(query string, types []string) string {
	from, s := relation{"(" + query + ")", types}.as(g.alias())
	var targets []string
	for i, c := range s.columns {
		targets = append(targets, fmt.Sprintf("%s AS c%d", canonicalOf(c.sql, c.typ), i))
	}
	return "SELECT " + strings.Join(targets, ", ") + " FROM " + from
}

// core returns a SELECT without ORDER BY. With canonical, values that are equal look the same.
func (g *generator) core(distinct string, types []string, outside *scope, canonical bool) string {
	from, s := g.from(outside)
	switch kind := g.IntN(100); {
	case kind < 35:
		var groups string
		groups, s = g.groups(s)
		from += groups
	case kind < 55:
		// Two windows could number the copies of a row differently.
		if s.windows = new(2); slices.ContainsFunc(s.identity, func(sql string) bool { return strings.HasPrefix(sql, "ROW") }) {
			s.windows = new(1)
		}
	}
	targets := g.exprs(types, s, pick(g, 0, 1, 1, 2))
	for i, typ := range types {
		if canonical {
			targets[i] = canonicalOf(targets[i], typ)
		}
		targets[i] += fmt.Sprint(" AS c", i)
	}
	return "SELECT " + distinct + strings.Join(targets, ", ") + from
}

// groups returns GROUP BY and HAVING, and the scope of what is computed for each group.
func (g *generator) groups(rows *scope) (sql string, s *scope) {
	own := &scope{columns: rows.columns, identity: rows.identity}
	s = &scope{outer: rows.outer, rows: own}
	var keys []string
	for range pick(g, 0, 1, 1, 1, 2, 2) {
		key := pick(g, rows.columns...)
		if key.typ == "json" || g.chance(40) {
			saved := g.subqueries
			key.typ, key.local, g.subqueries = pick(g, types...), true, 0
			key.sql, g.subqueries = g.expr(key.typ, own, 1), saved
		}
		if strings.Contains(key.sql, "x") && strings.Contains(key.sql, ".") { // not a constant, which could be taken for a place
			keys, s.columns = append(keys, key.sql), append(s.columns, column{canonicalOf(key.sql, key.typ), key.typ, key.local})
		}
	}
	if all := strings.Join(keys, ", "); keys != nil && g.chance(25) {
		sql = " GROUP BY " + pick(g, "ROLLUP ("+all+")", "CUBE ("+all+")", "GROUPING SETS (("+all+"), ("+keys[0]+"))", "GROUPING SETS (("+all+"), ())")
		s.columns = append(s.columns, column{"GROUPING(" + all + ")", "int4", true})
	} else if keys != nil {
		sql = " GROUP BY " + all
	}
	if g.chance(20) {
		sql += " HAVING " + g.expr("bool", s, 1)
	} else if keys == nil && g.chance(30) {
		sql = " HAVING count(*) >= 0"
	}
	return sql, s
}

// subLink returns an expression of a type that is a subquery.
func (g *generator) subLink(typ string, s *scope) string {
	inner, other := s.inside(), pick(g, types...)
	switch element := map[string]string{"ints": "int4", "texts": "text", "numerics": "numeric"}[typ]; {
	case typ == "bool" && g.chance(35):
		return "(" + pick(g, "", "NOT ") + "EXISTS (" + g.query([]string{other}, inner, false) + "))"
	case typ == "bool" && g.chance(20):
		pair := []string{"int4", other}
		return "((" + strings.Join(g.exprs(pair, s, 0), ", ") + ") " + pick(g, "IN", "NOT IN", "< ANY", "<> ALL") + " (" + g.query(pair, inner, false) + "))"
	case typ == "bool" && g.chance(80):
		test := pick(g, "IN", "NOT IN", g.expr("comparison", s, 0)+pick(g, " ANY", " ALL"))
		return "(" + g.expr(other, s, 0) + " " + test + " (" + g.query([]string{other}, inner, false) + "))"
	case element != "":
		return "ARRAY(" + g.query([]string{element}, inner, true) + ")"
	case g.chance(50):
		from, rows := g.from(inner)
		return "(SELECT " + g.expr(typ, &scope{outer: inner.outer, rows: &scope{columns: rows.columns, identity: rows.identity}}, 1) + from + " HAVING count(*) >= 0)"
	}
	return "(" + g.core("", []string{typ}, inner, true) + " ORDER BY 1" + g.expr("direction", s, 0) + " LIMIT 1)"
}
