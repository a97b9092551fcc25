package translate

import (
	"slices"
	"strings"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/sqltext"
	"tocsin/sqlfront/query/value"
)

// PostgreSQL computes an operand only for the rows that need it, so a condition
// can keep a row from an error. DuckDB does that only within CASE.

// guard is a condition that holds wherever the expression at hand is computed.
type guard struct {
	template string
	subject  *expr
}

const (
	isTrue     = "$1"
	isNotTrue  = "coalesce(NOT $1, true)"
	isNotFalse = "coalesce($1, true)"
	isNull     = "($1 IS NULL)"
)

// guarded returns a function that drops the guards that are added after this call.
func (l *level) guarded() (restore func()) {
	guards, inAggregate := l.guards, l.inAggregate
	return func() { l.guards, l.inAggregate = guards, inAggregate }
}

func (l *level) assume(template string, subject *expr) {
	l.guards = append(slices.Clip(l.guards), guard{template, subject})
}

// guardSQL returns the condition of all the guards that a subquery can repeat, or "".
func (l *level) guardSQL() string {
	if l.grouped && !l.inAggregate && l.clause != "WHERE" {
		return "" // DuckDB does not find the keys of GROUP BY within a subquery
	}
	var conditions []string
	for _, g := range l.guards[max(0, len(l.guards)-16):] {
		if g.subject.Const == nil && g.subject.find(unrepeatable) == nil {
			conditions = append(conditions, fill(value.Bool, g.template, g.subject).SQL)
		}
	}
	return strings.Join(conditions, " AND ")
}

func unrepeatable(e *expr) bool {
	return e.aggregate || e.window || e.set || e.op == subquery || e.Volatile() || e.param > 0
}

// guardOuter hides from a subquery the columns of the rows that do not need it.
func guardOuter(sql string, outer []*expr, l *level) string {
	condition, rules := l.guardSQL(), sqltext.Rules{}
	if condition == "" || slices.ContainsFunc(outer, func(e *expr) bool { return e.aggregate }) {
		return sql
	}
	for _, e := range outer {
		rules[e.SQL] = sqltext.OnlyIf(condition, e.SQL)
	}
	return rules.Apply(sql)
}

// canFail reports whether computing e for a row might raise an error.
func canFail(e *expr) bool {
	if e.Const != nil || e.item != nil || e.aggregate || e.window {
		return false
	}
	return e.op == "" || e.op == subquery || slices.ContainsFunc(e.kids, canFail)
}

// connect joins conditions with AND or OR.
func connect(op string, conditions ...*expr) *expr {
	sql := strings.Join(each(conditions, sqlOf), " "+op+" ")
	if len(conditions) == 0 {
		sql = map[string]string{"AND": "true", "OR": "false"}[op]
	}
	e := derive(builtin.Raw(value.Bool, "("+sql+")"), conditions...)
	e.op = op
	return e
}

// inOrder is connect that stops at the first operand that settles the answer.
func inOrder(op string, conditions []*expr) *expr {
	// The operands are written twice, so nesting doubles the size.
	const maxRepeated = 16 << 10
	e, last := connect(op, conditions...), len(conditions)-1
	for last > 0 && !canFail(conditions[last]) {
		last--
	}
	if last == 0 || len(e.SQL) > maxRepeated || e.find(isSet) != nil || slices.ContainsFunc(conditions[:last], func(e *expr) bool { return e.Volatile() }) {
		return e
	}
	template := map[string]string{"AND": " WHEN NOT $1 THEN false", "OR": " WHEN $1 THEN true"}[op]
	e.SQL = "(CASE" + strings.Join(each(conditions[:last], func(c *expr) string { return fill(value.Bool, template, c).SQL }), "") + " ELSE " + e.SQL + " END)"
	return e
}

// filterSQL is the SQL of a condition on rows, for which NULL is as good as false.
// It shows DuckDB the operands of AND and OR, which it needs to plan joins.
func filterSQL(e *expr) string {
	if e.op != "AND" && e.op != "OR" || len(e.kids) == 0 {
		return e.SQL
	}
	sql := "(" + strings.Join(each(e.kids, filterSQL), " "+e.op+" ") + ")"
	if e.op == "OR" && len(e.kids) > 32 {
		return "coalesce(" + sql + ", false)" // DuckDB plans a bare OR in quadratic time
	}
	return sql
}

// outerJoinSQL is filterSQL for the ON of an outer join. DuckDB computes each of its
// operands for every row, so those that use one table are put under the earlier ones that do.
func outerJoinSQL(on *expr) string {
	var conditions []*expr
	earlier := map[*item][]*expr{}
	var add func(e *expr)
	add = func(e *expr) {
		if e.op == "AND" {
			for _, kid := range e.kids {
				add(kid)
			}
			return
		}
		first := e.find(func(e *expr) bool { return e.item != nil })
		if first != nil && e.find(func(e *expr) bool { return e.item != nil && e.item != first.item || e.op == subquery }) == nil {
			if earlier[first.item] = append(earlier[first.item], e); canFail(e) && len(earlier[first.item]) > 1 {
				e = leaf(inOrder("AND", earlier[first.item]).Term, e.pos)
			}
		}
		conditions = append(conditions, e)
	}
	add(on)
	return filterSQL(connect("AND", conditions...))
}

// once gives use an operand that it may write many times, and that is computed once.
func (t *translator) once(operand *expr, use func(*expr) *expr) *expr {
	if !operand.Volatile() || operand.op == "row" {
		return use(operand)
	}
	var inner *expr
	term := builtin.Once(operand.Term, func(v builtin.Term) builtin.Term {
		standIn := derive(v, operand)
		standIn.typmod = operand.typmod
		inner = use(standIn)
		return inner.Term
	})
	e := derive(term, inner)
	e.typmod, e.pos = inner.typmod, inner.pos
	return e
}
