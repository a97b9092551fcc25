package translate

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/host"
	"tocsin/sqlfront/query/sqltext"
	"tocsin/sqlfront/query/syntax"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// from translates FROM, and adds its items to s. The SQL is to be asked for
// when the rest of the query has said what it needs of them.
func (t *translator) from(nodes []*pg.Node, s *scope) (sql func() string) {
	parts := each(nodes, func(node *pg.Node) func() string {
		items, sql := t.fromItem(node, s, false)
		s.items = t.beside(s.items, items)
		return sql
	})
	t.countJoins(s)
	return func() string { return strings.Join(each(parts, func(sql func() string) string { return sql() }), ", ") }
}

// beside joins two lists of items, which must not share a name.
func (t *translator) beside(left, right []*item) []*item {
	for _, r := range right {
		if r.name != "" && slices.ContainsFunc(left, func(l *item) bool {
			return l.name == r.name && (l.schema == r.schema || l.schema == "" || r.schema == "")
		}) {
			panic(fault(t.pos, duplicateAlias, `table name "%s" specified more than once`, r.name).WithHint("Give one of them an alias."))
		}
	}
	return slices.Concat(left, right)
}

// fromItem returns the items of a node, the last of which has all its columns.
// s has those that LATERAL can see. optional says that an outer join may leave it out.
func (t *translator) fromItem(node *pg.Node, s *scope, optional bool) ([]*item, func() string) {
	if t.relations++; t.relations > maxRelations {
		panic(sqlerr.New(sqlerr.StatementTooComplex, "the statement reads too many relations").WithHint("It may have %d, with those in its views.", maxRelations))
	}
	var it *item
	var sql string
	uses := s.uses
	switch n := node.Node.(type) {
	case *pg.Node_JoinExpr:
		return t.join(n.JoinExpr, s, optional)
	case *pg.Node_RangeVar:
		it, sql = t.relation(n.RangeVar, s)
		it.rename(n.RangeVar.Alias)
	case *pg.Node_RangeSubselect:
		parent := s
		if !n.RangeSubselect.Lateral {
			parent = s.seeing()
		}
		s.clause = "FROM"
		it, sql = t.subqueryItem(t.query(n.RangeSubselect.Subquery.GetSelectStmt(), parent, options{}), s)
		it.rename(n.RangeSubselect.Alias)
	case *pg.Node_RangeFunction:
		it, sql = t.functionItem(n.RangeFunction, s)
	default:
		panic(value.Unsupported("this kind of item in FROM"))
	}
	n := max(it.relations, 1)
	s.joined, t.planning = s.joined+n, t.planning-n*n*n
	it.optional, it.lateral, s.leaves = optional, s.uses > uses, append(s.leaves, it)
	return []*item{it}, func() string { return it.extend(sql) }
}

// extend adds to an item's SQL the columns that have been asked of it.
func (i *item) extend(sql string) string {
	if i.numbered && i.numberedSQL != nil {
		sql = i.numberedSQL()
	} else if i.numbered {
		sql = sqltext.Extended(sql, i.alias, "row_number() OVER () AS o")
	}
	if i.marked {
		sql = sqltext.Extended(sql, i.alias, "true AS p")
	}
	return sql
}

// countJoins refuses a statement whose joins DuckDB would take over a second to
// plan. That time grows with the cube of the relations, and cannot be interrupted.
func (t *translator) countJoins(s *scope) {
	t.planning += s.joined * s.joined * s.joined
	if t.planning > maxJoined*maxJoined*maxJoined {
		panic(sqlerr.New(sqlerr.StatementTooComplex, "the statement joins too many relations").
			WithHint("It may join %d, with those in its views and subqueries. Store a part of the join in a table.", maxJoined))
	}
}

func (t *translator) subqueryItem(q *query, s *scope) (*item, string) {
	alias, like := t.alias(), q.targets
	if !q.filters {
		like = unbound(like)
	}
	it := newItem(s, alias, "", like)
	it.relations, it.ordered, it.numberedSQL = q.joined, q.ordered, func() string { return q.numberedSQL(alias) }
	return it, "(" + q.sql() + ") AS " + alias
}

func (t *translator) relation(ref *pg.RangeVar, s *scope) (*item, string) {
	pos := t.at(ref.Location)
	if ref.Schemaname == "" {
		if it, sql := t.fromCTE(ref.Relname, s); it != nil {
			return it, sql
		}
	}
	r := value.Must(t.Env.Relation(ref.Schemaname, ref.Relname))
	if r == nil {
		panic(fault(pos, sqlerr.UndefinedTable, `relation "%s" does not exist`, strings.TrimPrefix(ref.Schemaname+"."+ref.Relname, ".")).
			WithHint(`tocsin.tables, or \d in psql, lists the tables.`))
	}
	if name := (Name{r.Schema, r.Name}); t.nested == 0 && !slices.Contains(t.uses, name) {
		t.uses = append(t.uses, name)
	}
	var it *item
	var sql string
	if r.Source != nil {
		it, sql = t.sourceItem(r, s)
	} else {
		t.expand(r.Query, func(stmt *pg.SelectStmt) { it, sql = t.subqueryItem(t.query(stmt, nil, options{}), s) })
		// A view keeps the columns that it was created with, though its tables gain more.
		if len(r.Columns) > 0 && len(r.Columns) < len(it.columns) {
			it.columns = it.columns[:len(r.Columns)]
		}
		renameColumns(it.columns, r.Columns, "view", r.Name)
	}
	it.schema, it.name = r.Schema, ref.Relname
	for i, c := range it.columns {
		if c.table, c.number = 0, 0; r.OID != 0 && !c.hidden {
			c.table, c.number = r.OID, uint16(i+1)
		}
	}
	return it, sql
}

func (t *translator) sourceItem(r *host.Relation, s *scope) (*item, string) {
	var like []target
	var types []*value.Type
	bounds := new([]column.Bound)
	for place, c := range r.Source.Schema() {
		e := &expr{Term: builtin.Term{Type: value.OfColumn(c.Type)}, typmod: c.Type.Typmod(), labels: r.Labels[c.Name]}
		if oid, ok := r.Types[c.Name]; ok {
			e.Type = builtin.TypeOf(oid)
		}
		if c.Type.Kind.Class() != column.BytesClass && c.Type.Kind != column.Interval {
			e.stored = &stored{bounds: bounds, place: place}
		}
		like, types = append(like, target{c.Name, e, c.Hidden}), append(types, e.Type)
	}
	alias, sql := t.alias(), "source"
	if t.Runtime != nil {
		sql = t.Runtime.Table(r.Source, types, r.Rows, bounds)
	}
	it := newItem(s, alias, r.Name, like)
	it.key = each(r.Key, func(place int) *expr { return it.columns[place].expr })
	return it, sql + " AS " + alias
}

var joinKinds = map[pg.JoinType]string{
	pg.JoinType_JOIN_INNER: " JOIN ", pg.JoinType_JOIN_LEFT: " LEFT JOIN ", pg.JoinType_JOIN_RIGHT: " RIGHT JOIN ", pg.JoinType_JOIN_FULL: " FULL JOIN ",
}

// side is fromItem for one side of a join.
func (t *translator) side(node *pg.Node, s *scope, optional, outer bool) ([]*item, func() string) {
	if outer {
		defer t.barrier("an outer join")()
	}
	return t.fromItem(node, s, optional || outer)
}

func (t *translator) join(j *pg.JoinExpr, s *scope, optional bool) ([]*item, func() string) {
	defer t.descend()()
	keepsRight := j.Jointype == pg.JoinType_JOIN_RIGHT || j.Jointype == pg.JoinType_JOIN_FULL
	left, leftSQL := t.side(j.Larg, s, optional, keepsRight)
	right, rightSQL := t.side(j.Rarg, s.seeing(s.items, left), optional, j.Jointype == pg.JoinType_JOIN_LEFT || j.Jointype == pg.JoinType_JOIN_FULL)
	items := t.beside(left, right)
	sides := [2]*item{left[len(left)-1], right[len(right)-1]}
	using := syntax.Names(j.UsingClause)
	if j.IsNatural {
		for _, c := range sides[0].visible() {
			if slices.ContainsFunc(sides[1].visible(), func(other target) bool { return other.name == c.name }) {
				using = append(using, c.name)
			}
		}
	}
	joined := &item{sides: sides[:], optional: optional}
	var conditions []*expr
	for i, name := range using {
		if slices.Contains(using[:i], name) {
			value.Raise(sqlerr.DuplicateColumn, `column name "%s" appears more than once in USING clause`, name)
		}
		merged, equal := t.merge(sides, name, j.Jointype)
		joined.columns, conditions = append(joined.columns, target{name: name, expr: merged}), append(conditions, equal)
	}
	if j.Quals != nil {
		s.clause = "JOIN conditions"
		conditions = append(conditions, t.filter(j.Quals, s.seeing(items), "JOIN/ON"))
	}
	for _, side := range sides {
		joined.columns = append(joined.columns, slices.DeleteFunc(slices.Clone(side.columns), func(c target) bool { return slices.Contains(using, c.name) })...)
		side.joined = true
	}
	on := outerJoinSQL
	if j.Jointype == pg.JoinType_JOIN_INNER {
		on = filterSQL
	}
	sql := func() string {
		return "(" + leftSQL() + joinKinds[j.Jointype] + rightSQL() + " ON " + on(connect("AND", conditions...)) + ")"
	}
	if j.Alias != nil {
		return []*item{joined.rename(j.Alias)}, sql
	}
	if j.JoinUsingAlias != nil {
		items = t.beside(items, []*item{{name: j.JoinUsingAlias.Aliasname, columns: joined.columns[:len(using)], joined: true}})
	}
	return append(items, joined), sql
}

// merge returns the column that USING makes of two, and their comparison.
func (t *translator) merge(sides [2]*item, name string, kind pg.JoinType) (merged, equal *expr) {
	var pair []*expr
	for i, side := range sides {
		e := findIn([]*item{side}, name, t.pos)
		if e == nil {
			value.Raise(sqlerr.UndefinedColumn, `column "%s" specified in USING clause does not exist in %s table`, name, [...]string{"left", "right"}[i])
		}
		pair = append(pair, e)
	}
	both, typmod := t.unify(pair, "JOIN/USING")
	equal = t.operator("=", t.pos, pair...)
	switch kind {
	case pg.JoinType_JOIN_FULL:
		merged = fill(both[0].Type, "coalesce($1, $2)", both...)
		merged.typmod = typmod
		return merged, equal
	case pg.JoinType_JOIN_RIGHT:
		return both[1], equal
	}
	return both[0], equal
}
