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

func isCatalog(schema string) bool {
	return schema == "" || schema == "pg_catalog" || schema == "information_schema"
}

func (t *translator) function(call *pg.FuncCall, s *scope) *expr {
	schema, name := syntax.Qualified(call.Funcname)
	t.at(call.Location)
	var candidates []*builtin.Function
	if isCatalog(schema) {
		candidates = t.b.Candidates(name)
	}
	defer s.guarded()()
	if len(candidates) > 0 && candidates[0].Kind >= builtin.Aggregate {
		s.guards, s.inAggregate = nil, call.Over == nil // it sees every row, wherever it stands
	}
	var filter *expr
	if call.AggFilter != nil {
		filter = t.condition(call.AggFilter, s, "FILTER")
		s.assume(isTrue, filter)
	}
	args := t.callArguments(name, call, s)
	order := t.sortKeys(call.AggOrder, s)
	if call.AggWithinGroup {
		args = append(args, each(order, func(k sortKey) *expr { return k.expr })...)
	}
	pos := t.at(call.Location)
	matches := builtin.Resolve(candidates, types(args), false)
	if to := value.ByName(name); len(matches) == 0 && len(args) == 1 && to != nil && to.Category != 'P' && cast.Castable(args[0].Type, to) != cast.Never {
		return t.modify(t.coerce(args[0], to), -1, true)
	}
	if len(matches) != 1 {
		panic(noFunction(strings.Join(syntax.Names(call.Funcname), "."), args, len(candidates) > 0, len(matches) > 1).At(pos))
	}
	m := matches[0]
	syntax.CheckForm(m, call, pos)
	if m.Result == value.Record {
		if m.Returns = s.defined; m.Returns == nil {
			panic(fault(pos, sqlerr.SyntaxError, `a column definition list is required for functions returning "record"`).
				WithHint("Call it in FROM, as in %s(...) AS r (device int, celsius float8).", name))
		}
	}
	args = t.fit(m, args)
	var e *expr
	switch {
	case m.Body != "":
		e = t.inline(m, args)
	case m.Kind == builtin.Scalar:
		e = derive(t.b.Apply(m, terms(args)), args...)
	case m.Kind == builtin.Set:
		e = t.set(m, args, s, pos)
	case (m.Name == "min" || m.Name == "max") && args[0].labels != nil:
		e = labeledExtreme(args[0], func(arg *expr) *expr { return t.aggregate(m, call, []*expr{arg}, order, filter, s, pos) })
	default:
		e = t.aggregate(m, call, args, order, filter, s, pos)
	}
	e.pos = pos
	return e
}

func noFunction(name string, args []*expr, known, ambiguous bool) *sqlerr.Error {
	signature := name + "(" + strings.Join(each(args, func(e *expr) string { return e.Type.Title }), ", ") + ")"
	if ambiguous {
		return sqlerr.New(ambiguousFunction, "function %s is not unique", signature).
			WithHint("Could not choose a best candidate function. You might need to add explicit type casts.")
	}
	err := sqlerr.New(sqlerr.UndefinedFunction, "function %s does not exist", signature)
	if known {
		return err.WithHint("No function matches the given name and argument types. You might need to add explicit type casts.")
	}
	return err.Suggest(name, builtin.Names(), "docs/queries.md lists the functions that a query may use.")
}

// callArguments translates the arguments, and puts named ones in their places.
func (t *translator) callArguments(name string, call *pg.FuncCall, s *scope) []*expr {
	if call.FuncVariadic {
		panic(value.Unsupported("VARIADIC"))
	}
	params := builtin.Params(name)
	args := make([]*expr, max(len(params), len(call.Args)))
	for i, node := range call.Args {
		if named := node.GetNamedArgExpr(); named != nil {
			if i, node = slices.Index(params, named.Name), named.Arg; i < 0 {
				panic(value.Unsupported("naming the argument %q of %s", named.Name, name).WithHint("Give the arguments in order."))
			}
		}
		if args[i] != nil {
			value.Raise(sqlerr.SyntaxError, "an argument of %s is given more than once", name)
		}
		args[i] = t.expr(node, s)
	}
	for i := range args {
		if args[i] == nil {
			args[i] = t.literal(value.Int4, value.Int(0))
		}
	}
	return args
}

// fit casts arguments to the types of a function's parameters.
func (t *translator) fit(m builtin.Match, args []*expr) []*expr {
	args = slices.Clone(args)
	for i, param := range m.Params {
		switch {
		case param == value.Any && args[i].param > 0 && t.Params[args[i].param-1] != nil:
			args[i] = t.typed(args[i])
		case m.Args[min(i, len(m.Args)-1)] == value.AnyElement:
			args[i] = t.represent(args[i], param)
		default:
			args[i] = t.coerce(args[i], param)
		}
	}
	return args
}

// inline expands a function that is written in SQL.
func (t *translator) inline(m builtin.Match, args []*expr) (e *expr) {
	t.expand(m.Body, func(stmt *pg.SelectStmt) {
		q := t.query(stmt, &scope{level: &level{}, arguments: args}, options{untyped: true})
		t.convert(q, func(_ int, e *expr) *expr { return t.require(e, m.Returns, m.Name) })
		if q.from == "" && q.alias == "" && q.with == "" && q.tail == "" && q.groups == "" && !q.expands {
			e = t.only(q)
		} else {
			e = t.scalar(q, false)
		}
	})
	return derive(e.Term, args...)
}

func (t *translator) set(m builtin.Match, args []*expr, s *scope, pos int) *expr {
	elements := t.b.Apply(m, terms(args))
	e := derive(builtin.Fill(elements.Type.Elem, "unnest($1)", elements), args...)
	e.set, e.elements, e.label, e.pos = true, elements.SQL, m.Column(), pos
	switch s.clause {
	case fromFunction:
		e.series = t.b.Series(m, terms(args))
	case selectList, orderBy, distinctOn, groupBy:
		s.expands = true
		for _, arg := range args {
			refuseSets(arg, "the arguments of another")
		}
	default:
		refuseSets(e, s.clause)
	}
	return e
}
