package translate

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/cast"
	"tocsin/sqlfront/query/syntax"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

func (t *translator) operation(a *pg.A_Expr, s *scope) *expr {
	_, name := syntax.Qualified(a.Name)
	if a.Lexpr == nil {
		operand := t.expr(a.Rexpr, s)
		return t.operator(name, t.at(a.Location), operand)
	}
	left := t.expr(a.Lexpr, s)
	var right []*expr
	if items := a.Rexpr.GetList(); items != nil {
		right = t.exprs(items.Items, s)
	} else {
		right = []*expr{t.expr(a.Rexpr, s)}
	}
	pos := t.at(a.Location)
	between := func(low, high *expr) *expr {
		return connect("AND", t.compare(">=", pos, left, low), t.compare("<=", pos, left, high))
	}
	switch a.Kind {
	case pg.A_Expr_Kind_AEXPR_OP_ANY, pg.A_Expr_Kind_AEXPR_OP_ALL:
		return t.once(left, func(left *expr) *expr {
			return t.quantified(name, pos, left, right[0], a.Kind == pg.A_Expr_Kind_AEXPR_OP_ANY)
		})
	case pg.A_Expr_Kind_AEXPR_DISTINCT:
		return not(t.same(pos, left, right[0]))
	case pg.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return t.same(pos, left, right[0])
	case pg.A_Expr_Kind_AEXPR_NULLIF:
		return t.once(left, func(left *expr) *expr {
			equal := t.operator("=", pos, left, right[0])
			e := fill(equal.kids[0].Type, "(CASE WHEN $1 THEN CAST(NULL AS $T) ELSE $2 END)", equal, equal.kids[0])
			e.typmod = equal.kids[0].typmod
			return e
		})
	case pg.A_Expr_Kind_AEXPR_IN:
		return negateUnless(name == "=", t.once(left, func(left *expr) *expr { return t.in(pos, left, right) }))
	case pg.A_Expr_Kind_AEXPR_BETWEEN:
		return between(right[0], right[1])
	case pg.A_Expr_Kind_AEXPR_NOT_BETWEEN:
		return not(between(right[0], right[1]))
	case pg.A_Expr_Kind_AEXPR_BETWEEN_SYM:
		return connect("OR", between(right[0], right[1]), between(right[1], right[0]))
	case pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		return not(connect("OR", between(right[0], right[1]), between(right[1], right[0])))
	}
	return t.compare(name, pos, left, right[0])
}

// resolveOperator chooses an operator for operands of those types.
func resolveOperator(name string, pos int, operands ...*value.Type) builtin.Match {
	matches := builtin.Resolve(builtin.Named(name), operands, true)
	if len(matches) == 1 {
		return matches[0]
	}
	words := slices.Insert(each(operands, func(t *value.Type) string { return t.Title }), len(operands)-1, name)
	if len(matches) > 1 {
		panic(fault(pos, ambiguousFunction, "operator is not unique: %s", strings.Join(words, " ")).
			WithHint("Could not choose a best candidate operator. You might need to add explicit type casts."))
	}
	panic(fault(pos, sqlerr.UndefinedFunction, "operator does not exist: %s", strings.Join(words, " ")).
		WithHint("No operator matches the given name and argument types. You might need to add explicit type casts."))
}

// operator applies an operator. The result's kids are the operands, cast.
func (t *translator) operator(name string, pos int, operands ...*expr) *expr {
	m := resolveOperator(name, pos, types(operands)...)
	operands = rankedOperands(name, t.fit(m, operands))
	e := derive(t.b.Apply(m, terms(operands)), operands...)
	if m.IsComparison() {
		e.op = name
	}
	return e
}

// compare is operator, and compares two rows field by field.
func (t *translator) compare(name string, pos int, left, right *expr) *expr {
	if left.op != "row" || right.op != "row" {
		return t.operator(name, pos, left, right)
	}
	pairs := func(name string) []*expr {
		return t.pairwise(pos, left.kids, right.kids, func(l, r *expr) *expr { return t.compare(name, pos, l, r) })
	}
	switch name {
	case "=":
		return connect("AND", pairs(name)...)
	case "<>":
		return connect("OR", pairs(name)...)
	case "<", "<=", ">", ">=":
		equal, strict, last := pairs("="), pairs(name[:1]), pairs(name)
		e := last[len(last)-1]
		for i := len(last) - 2; i >= 0; i-- {
			e = fill(value.Bool, "(CASE WHEN $1 THEN $2 ELSE $3 END)", equal[i], e, strict[i])
		}
		return e
	}
	panic(value.Unsupported("the operator %s on rows", name))
}

func (t *translator) pairwise(pos int, left, right []*expr, f func(l, r *expr) *expr) []*expr {
	if len(left) != len(right) {
		panic(fault(pos, sqlerr.SyntaxError, "unequal number of entries in row expressions"))
	}
	if len(left) == 0 {
		panic(value.Unsupported("comparing rows of zero length"))
	}
	results := make([]*expr, len(left))
	for i := range left {
		t.descend()()
		results[i] = f(left[i], right[i])
	}
	return results
}

// same is IS NOT DISTINCT FROM.
func (t *translator) same(pos int, left, right *expr) *expr {
	if left.op == "row" && right.op == "row" {
		return connect("AND", t.pairwise(pos, left.kids, right.kids, func(l, r *expr) *expr { return t.same(pos, l, r) })...)
	}
	if right.Type == value.Unknown && right.Const != nil && right.Const.Null {
		return fill(value.Bool, "($1 IS NULL)", left)
	}
	operands := t.operator("=", pos, left, right).kids
	l, r := t.b.Keys(operands[0].Term, operands[1].Term)
	return derive(builtin.Fill(value.Bool, "($1 IS NOT DISTINCT FROM $2)", l, r), operands...)
}

func (t *translator) in(pos int, left *expr, items []*expr) *expr {
	var constants, alternatives []*expr
	rest := slices.DeleteFunc(slices.Clone(items), func(e *expr) bool {
		if e.find(func(e *expr) bool { return e.owner != nil }) != nil {
			return false
		}
		constants = append(constants, e)
		return true
	})
	all := append([]*expr{left}, constants...)
	if common, clash := cast.Common(types(all)); len(constants) > 1 && clash < 0 && common.Rep != value.RepStruct {
		m := resolveOperator("=", pos, left.Type, common)
		// The items take the common type, but the subject only what = needs: an integer meets a real as a float8.
		all = each(constants, func(e *expr) *expr { return t.coerce(t.coerce(e, common.General()), m.Params[1].General()) })
		all = slices.Insert(all, 0, t.coerce(left, m.Params[0].General()))
		all, _ = t.unify(all, "IN")
		alternatives = []*expr{t.among(all[0], all[1:])}
	} else {
		alternatives, rest = t.amongRows(pos, left, items)
	}
	for _, item := range rest {
		alternatives = append(alternatives, t.compare("=", pos, left, item))
	}
	if len(alternatives) == 1 {
		return alternatives[0]
	}
	return connect("OR", alternatives...)
}

// amongRows looks a row up among the items that are rows of constants, and
// returns the other items. Each has its fields compared as = would.
func (t *translator) amongRows(pos int, left *expr, items []*expr) (tests, rest []*expr) {
	const few = 8
	if left.op != "row" || len(items) <= few || slices.ContainsFunc(left.kids, func(e *expr) bool { return e.Type.Rep == value.RepStruct }) {
		return nil, items
	}
	// The items are grouped by what they need the subject's fields cast to.
	var subjects [][]*expr
	var rows [][][]value.Datum
	for _, item := range items {
		var pairs []*expr
		if item.op == "row" {
			pairs = t.pairwise(pos, left.kids, item.kids, func(l, r *expr) *expr { return t.operator("=", pos, l, r) })
		}
		if pairs == nil || slices.ContainsFunc(pairs, func(e *expr) bool { return e.kids[1].Const == nil }) {
			rest = append(rest, item)
			continue
		}
		subject := each(pairs, func(e *expr) *expr { return e.kids[0] })
		place := slices.IndexFunc(subjects, func(other []*expr) bool { return slices.Equal(each(other, sqlOf), each(subject, sqlOf)) })
		if place < 0 {
			place, subjects, rows = len(subjects), append(subjects, subject), append(rows, nil)
		}
		rows[place] = append(rows[place], each(pairs, func(e *expr) value.Datum { return *e.kids[1].Const }))
	}
	for i, subject := range subjects {
		tests = append(tests, derive(t.b.AmongRows(terms(subject), rows[i]), subject...))
	}
	return tests, rest
}

// among is IN, for at least one item of the subject's representation.
func (t *translator) among(subject *expr, items []*expr) *expr {
	plain := subject.Type.IsInteger() || subject.Type == value.Text
	keys := each(items, func(e *expr) string {
		if plain && e.Const != nil {
			return builtin.Bare(e.Type, e.Const) // DuckDB reads a long list of these four times as fast
		}
		return t.key(e)
	})
	e := derive(builtin.Raw(value.Bool, "("+t.key(subject)+" IN ("+strings.Join(keys, ", ")+"))"), append([]*expr{subject}, items...)...)
	e.op = "in"
	return e
}

// quantified is "left op ANY (array)", or ALL.
func (t *translator) quantified(name string, pos int, left, array *expr, some bool) *expr {
	elem := array.Type.Elem
	if array.Type == value.Unknown {
		elem = value.Unknown
	} else if elem == nil {
		panic(fault(pos, sqlerr.WrongObjectType, "op ANY/ALL (array) requires array on right side"))
	}
	m := resolveOperator(name, pos, left.Type, elem)
	if m.Returns != value.Bool {
		panic(fault(pos, sqlerr.WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean"))
	}
	elem = m.Params[1].General()
	left, array = t.coerce(left, m.Params[0]), t.coerce(array, arrayType(elem))
	var items []*expr
	if array.Const != nil {
		items = each(array.Const.Items, func(d value.Datum) *expr { return t.literal(elem, d) })
	}
	membership := name == "=" && some || name == "<>" && !some
	switch {
	case membership && len(items) > 0:
		all, _ := t.unify(append([]*expr{left}, items...), "ANY")
		return negateUnless(some, t.among(all[0], all[1:]))
	case !membership && len(items) > 0 && len(items) <= 1000:
		return connect(map[bool]string{true: "OR", false: "AND"}[some], each(items, func(item *expr) *expr { return t.operator(name, pos, left, item) })...)
	}
	return derive(t.b.Quantified(m, some, left.Term, array.Term), left, array)
}

func quantifier(some bool) string {
	if some {
		return "ANY"
	}
	return "ALL"
}

func negateUnless(keep bool, e *expr) *expr {
	if keep {
		return e
	}
	return not(e)
}
