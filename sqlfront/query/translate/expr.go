package translate

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/syntax"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

// expr is a translated expression.
type expr struct {
	builtin.Term
	typmod int32
	pos    int
	// kids are its operands. A subquery's are what it uses of the queries around it.
	kids []*expr
	// op names its operator, where something looks for that.
	op string
	// collation is what COLLATE says of it.
	collation string
	// labels, if set, lists the values of a text in their order.
	labels []string

	// owner is the query that a column or an aggregate belongs to.
	owner *level
	// item and label are a column's table and name. label also names a set's column.
	item  *item
	label string
	// table and number are a column's origin, as clients are told it.
	table  uint32
	number uint16
	stored *stored

	// param is the number of a parameter whose type is still open.
	param                  int
	aggregate, window, set bool
	// elements is a set's rows as an array, and series is a table of them, or "".
	elements, series string
}

func leaf(term builtin.Term, pos int) *expr { return &expr{Term: term, typmod: -1, pos: pos} }

// derive returns an expression that is computed from others.
func derive(term builtin.Term, kids ...*expr) *expr {
	e := &expr{Term: term, typmod: -1, kids: kids}
	if len(kids) > 0 {
		e.pos = kids[0].pos
	}
	return e
}

func fill(t *value.Type, template string, kids ...*expr) *expr {
	return derive(builtin.Fill(t, template, terms(kids)...), kids...)
}

func terms(es []*expr) []builtin.Term { return each(es, func(e *expr) builtin.Term { return e.Term }) }
func types(es []*expr) []*value.Type  { return each(es, func(e *expr) *value.Type { return e.Type }) }
func sqlOf(e *expr) string            { return e.SQL }
func list(es []*expr) string          { return strings.Join(each(es, sqlOf), ", ") }

// find returns the first part of e, or e itself, of which wanted holds.
func (e *expr) find(wanted func(*expr) bool) *expr {
	if wanted(e) {
		return e
	}
	for _, kid := range e.kids {
		if found := kid.find(wanted); found != nil {
			return found
		}
	}
	return nil
}

func (t *translator) literal(typ *value.Type, d value.Datum) *expr {
	return leaf(t.b.Literal(typ, d), t.pos)
}

// call is a built-in function that is known to take such arguments.
func (t *translator) call(name string, args ...*expr) *expr {
	return derive(t.b.Call(name, terms(args)...), args...)
}

func (t *translator) exprs(nodes []*pg.Node, s *scope) []*expr {
	return each(nodes, func(node *pg.Node) *expr { return t.expr(node, s) })
}

func (t *translator) condition(node *pg.Node, s *scope, construct string) *expr {
	return t.require(t.expr(node, s), value.Bool, construct)
}

// filter translates WHERE or ON. The operands of its AND may be computed in any order.
func (t *translator) filter(node *pg.Node, s *scope, construct string) *expr {
	if and := node.GetBoolExpr(); and.GetBoolop() == pg.BoolExprType_AND_EXPR {
		defer t.descend()()
		return connect("AND", each(and.Args, func(node *pg.Node) *expr { return t.filter(node, s, "AND") })...)
	}
	return t.condition(node, s, construct)
}

func (t *translator) expr(node *pg.Node, s *scope) *expr {
	defer t.descend()()
	e := t.exprOfKind(node, s)
	if t.collated {
		collationOf(e)
	}
	if t.guardedSubLinks > 0 && e.op == "" && canFail(e) && e.find(func(e *expr) bool { return e.owner != nil && e.owner != s.level }) != nil {
		t.outerRisks++
	}
	return e
}

func (t *translator) exprOfKind(node *pg.Node, s *scope) *expr {
	switch n := node.GetNode().(type) {
	case *pg.Node_ColumnRef:
		return t.columnRef(n.ColumnRef, s)
	case *pg.Node_AConst:
		return t.constantOf(n.AConst)
	case *pg.Node_ParamRef:
		return t.parameter(n.ParamRef, s)
	case *pg.Node_TypeCast:
		return t.typeCast(n.TypeCast, s)
	case *pg.Node_AExpr:
		return t.operation(n.AExpr, s)
	case *pg.Node_FuncCall:
		return t.function(n.FuncCall, s)
	case *pg.Node_SubLink:
		return t.subLink(n.SubLink, s)
	case *pg.Node_BoolExpr:
		return t.boolExpr(n.BoolExpr, s)
	case *pg.Node_NullTest:
		return nullTest(t.expr(n.NullTest.Arg, s), n.NullTest.Nulltesttype == pg.NullTestType_IS_NULL)
	case *pg.Node_BooleanTest:
		test := booleanTests[n.BooleanTest.Booltesttype]
		return tested(test, t.condition(n.BooleanTest.Arg, s, strings.ReplaceAll(n.BooleanTest.Booltesttype.String(), "_", " ")))
	case *pg.Node_CaseExpr:
		return t.caseExpr(n.CaseExpr, s)
	case *pg.Node_CoalesceExpr:
		return t.choice("coalesce", n.CoalesceExpr.Args, s)
	case *pg.Node_MinMaxExpr:
		return t.choice(t.subqueryNames.ColumnName(node), n.MinMaxExpr.Args, s)
	case *pg.Node_AArrayExpr:
		return t.array(n.AArrayExpr, s, nil)
	case *pg.Node_RowExpr:
		return t.row(n.RowExpr, s)
	case *pg.Node_AIndirection:
		return t.indirection(t.expr(n.AIndirection.Arg, s), n.AIndirection.Indirection, s)
	case *pg.Node_CollateClause:
		return t.collate(n.CollateClause, s)
	case *pg.Node_SqlvalueFunction:
		return t.valueFunction(n.SqlvalueFunction)
	case *pg.Node_GroupingFunc:
		return t.groupingCall(n.GroupingFunc, s)
	case *pg.Node_SetToDefault:
		panic(fault(t.at(n.SetToDefault.Location), sqlerr.SyntaxError, "DEFAULT is not allowed in this context"))
	}
	panic(value.Unsupported("this kind of expression (%s)", strings.TrimPrefix(fmt.Sprintf("%T", node.GetNode()), "*pg_query.Node_")))
}

var booleanTests = map[pg.BoolTestType]string{
	pg.BoolTestType_IS_TRUE: "coalesce($1, false)", pg.BoolTestType_IS_NOT_TRUE: "coalesce(NOT $1, true)",
	pg.BoolTestType_IS_FALSE: "coalesce(NOT $1, false)", pg.BoolTestType_IS_NOT_FALSE: "coalesce($1, true)",
	pg.BoolTestType_IS_UNKNOWN: "($1 IS NULL)", pg.BoolTestType_IS_NOT_UNKNOWN: "($1 IS NOT NULL)",
}

func (t *translator) constantOf(c *pg.A_Const) *expr {
	t.at(c.Location)
	switch v := c.Val.(type) {
	case nil:
		return t.literal(value.Unknown, value.Null)
	case *pg.A_Const_Ival:
		return t.literal(value.Int4, value.Int(v.Ival.GetIval()))
	case *pg.A_Const_Boolval:
		return t.literal(value.Bool, value.Truth(v.Boolval.GetBoolval()))
	case *pg.A_Const_Sval:
		return t.literal(value.Unknown, value.String(v.Sval.GetSval()))
	case *pg.A_Const_Fval:
		if x, err := strconv.ParseInt(v.Fval.Fval, 10, 64); err == nil && x == math.MinInt32 {
			return t.literal(value.Int4, value.Int(x))
		} else if err == nil {
			return t.literal(value.Int8, value.Int(x))
		}
		return t.literal(value.Numeric, value.ParseNumber([]byte(v.Fval.Fval)).Datum())
	}
	panic(value.Unsupported("a bit string"))
}

func (t *translator) parameter(ref *pg.ParamRef, s *scope) *expr {
	pos, n := t.at(ref.Location), int(ref.Number)
	for body := s; body != nil; body = body.parent {
		if n < 1 || n > len(body.arguments) {
			continue
		}
		if argument := body.arguments[n-1]; argument.Const != nil || argument.param > 0 {
			return argument
		}
		return s.use(body.arguments[n-1], body.level, pos)
	}
	if n < 1 || n > maxParams || t.nested > 0 {
		panic(fault(pos, sqlerr.UndefinedParameter, "there is no parameter $%d", n))
	}
	for len(t.Params) < n {
		t.Params = append(t.Params, nil)
	}
	typ := t.Params[n-1]
	if typ == nil {
		return &expr{Term: builtin.Raw(value.Unknown, "$"+strconv.Itoa(n)), typmod: -1, pos: pos, param: n}
	}
	if t.Argument == nil {
		return leaf(builtin.Raw(typ, "$"+strconv.Itoa(n)), pos)
	}
	if _, known := t.arguments[n]; !known {
		codec := t.b.Codec()
		t.arguments[n] = t.b.Literal(typ, t.Argument(&codec, n-1))
	}
	return leaf(t.arguments[n], pos)
}

func not(e *expr) *expr { return tested("(NOT $1)", e) }

// tested is a test of e that cannot itself fail.
func tested(template string, e *expr) *expr {
	test := fill(value.Bool, template, e)
	test.op = "test"
	return test
}

func (t *translator) boolExpr(b *pg.BoolExpr, s *scope) *expr {
	defer s.guarded()()
	op := strings.TrimSuffix(b.Boolop.String(), "_EXPR")
	args := each(b.Args, func(node *pg.Node) *expr {
		e := t.condition(node, s, op)
		s.assume(map[string]string{"AND": isNotFalse, "OR": isNotTrue}[op], e)
		return e
	})
	if op == "NOT" {
		return not(args[0])
	}
	return inOrder(op, args)
}

// nullTest holds of a record when it holds of every field.
func nullTest(e *expr, wanted bool) *expr {
	template := "($1 IS NOT NULL)"
	if wanted {
		template = isNull
	}
	if e.Type.Rep != value.RepStruct {
		return tested(template, e)
	}
	tests := each(fields(e), func(f target) *expr { return tested(template, f.expr) })
	if len(tests) == 0 && !wanted {
		tests = []*expr{tested(template, e)}
	}
	return connect("AND", tests...)
}

func (t *translator) caseExpr(c *pg.CaseExpr, s *scope) *expr {
	pos := t.at(c.Location)
	if c.Arg == nil {
		return t.caseArms(c, nil, s, pos)
	}
	return t.once(t.typed(t.expr(c.Arg, s)), func(subject *expr) *expr { return t.caseArms(c, subject, s, pos) })
}

func (t *translator) caseArms(c *pg.CaseExpr, subject *expr, s *scope, pos int) *expr {
	defer s.guarded()()
	var conditions, results []*expr
	for _, node := range c.Args {
		when := node.GetCaseWhen()
		condition := t.expr(when.Expr, s)
		if subject != nil {
			condition = t.compare("=", t.at(when.Location), subject, condition)
		}
		condition = t.require(condition, value.Bool, "CASE/WHEN")
		leave := s.guarded()
		s.assume(isTrue, condition)
		conditions, results = append(conditions, condition), append(results, t.expr(when.Result, s))
		leave()
		s.assume(isNotTrue, condition)
	}
	otherwise := t.literal(value.Unknown, value.Null)
	if c.Defresult != nil {
		otherwise = t.expr(c.Defresult, s)
	}
	results, typmod := t.unify(slices.Insert(results, 0, otherwise), "CASE")
	var sql strings.Builder
	for i, condition := range conditions {
		fmt.Fprintf(&sql, " WHEN %s THEN %s", condition.SQL, results[i+1].SQL)
	}
	e := derive(builtin.Raw(results[0].Type, "(CASE"+sql.String()+" ELSE "+results[0].SQL+" END)"), append(conditions, results...)...)
	e.typmod, e.pos = typmod, pos
	refuseSets(e, "CASE")
	return e
}

// choice is COALESCE, GREATEST or LEAST.
func (t *translator) choice(name string, nodes []*pg.Node, s *scope) *expr {
	defer s.guarded()()
	args, typmod := t.unify(each(nodes, func(node *pg.Node) *expr {
		e := t.expr(node, s)
		if name == "coalesce" {
			s.assume(isNull, e)
		}
		return e
	}), strings.ToUpper(name))
	e := derive(builtin.Raw(args[0].Type, name+"("+list(args)+")"), args...)
	if e.typmod = typmod; name != "coalesce" {
		e.Term = t.call(name, each(args, t.sortable)...).Term
		return e
	}
	refuseSets(e, "COALESCE")
	if !slices.ContainsFunc(args, func(e *expr) bool { return e.Const == nil }) {
		e.Term = args[max(0, slices.IndexFunc(args, func(e *expr) bool { return !e.Const.Null }))].Term
	}
	return e
}

func refuseSets(e *expr, construct string) {
	if found := e.find(isSet); found != nil {
		panic(fault(found.pos, sqlerr.FeatureNotSupported, "set-returning functions are not allowed in %s", construct).WithHint("Call it in FROM."))
	}
}

func (t *translator) valueFunction(f *pg.SQLValueFunction) *expr {
	t.at(f.Location)
	clock := map[string]*value.Type{"current_date": value.Date, "current_timestamp": value.TimestampTZ, "localtime": value.Time, "localtimestamp": value.Timestamp}
	switch name := syntax.ValueFunctionName(f); name {
	case "current_time":
		panic(value.Unsupported("time with time zone").WithHint("Use localtime or current_timestamp."))
	case "current_catalog":
		return t.call("current_database")
	case "current_schema":
		return t.call(name)
	case "current_user", "current_role", "session_user", "user":
		return t.call("current_user")
	default:
		return t.modify(t.coerce(t.call("now"), clock[name]), min(f.Typmod, 6), true)
	}
}
