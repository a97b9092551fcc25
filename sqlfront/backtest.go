package sqlfront

import (
	"slices"
	"strings"

	"tocsin/engine/backtest"
	"tocsin/engine/spec"
	"tocsin/sqlfront/ddl"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// engineFunction is a table function that runs an engine over stored rows.
type engineFunction struct {
	least int
	usage string
	// call is given four arguments, of which those left out are nil.
	call func(r backtest.Request, args []*string) (column.Source, error)
}

const engineFunctionArguments = 4

var engineFunctions = map[string]engineFunction{
	"backtest": {1, "engine or definition [, from [, to [, warm-up]]]", func(r backtest.Request, args []*string) (column.Source, error) {
		r.From, r.To = args[1], args[2]
		return backtest.New(r, args[3])
	}},
	"trace": {2, "engine or definition, key [, from [, to]]", func(r backtest.Request, args []*string) (column.Source, error) {
		r.From, r.To = args[2], args[3]
		return backtest.Trace(r, args[1])
	}},
}

// engineFunction calls tocsin.<name>, or returns nil if there is no such function.
func (e *env) engineFunction(name string, args []*string) (column.Source, error) {
	f, found := engineFunctions[name]
	switch {
	case !found:
		return nil, nil
	case len(args) < f.least || len(args) > engineFunctionArguments:
		return nil, sqlerr.New(sqlerr.UndefinedFunction, "tocsin.%s takes %d to %d arguments, not %d", name, f.least, engineFunctionArguments, len(args)).
			WithHint("Call tocsin.%s(%s).", name, f.usage)
	case args[0] == nil:
		return nil, plan.Unsupported("a parameter or NULL as the engine of tocsin."+name,
			"The result's columns depend on the engine, so write it as a literal. The other arguments can be parameters.")
	}
	def, err := e.engineDefinition(name, *args[0])
	var source column.Source
	if err == nil {
		request := backtest.Request{Host: e.s.front.db.Host, Reader: e.reader, Definition: def, Zone: e.s.values.Zone}
		source, err = f.call(request, slices.Concat(args, make([]*string, engineFunctionArguments)))
	}
	if err != nil {
		// The position is inside the argument, not the query.
		return nil, sqlerr.From(err).At(0)
	}
	return source, nil
}

// engineDefinition reads the first argument of such a function.
func (e *env) engineDefinition(function, arg string) (*spec.Definition, error) {
	if !strings.ContainsAny(arg, " \t\r\n") {
		if e.catalog.Engines[arg] == nil {
			arg = strings.ToLower(arg)
		}
		return ddl.DefinitionOf(e.catalog, spec.Text{Value: arg})
	}
	node, err := parse.One(arg)
	if err != nil {
		return nil, err
	}
	if stmt, ok := node.(*parse.CreateEngine); ok {
		return ddl.InSessionZone(e.s.Zone(), stmt.Definition, e.catalog), nil
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue, "tocsin.%s needs an engine", function).
		WithHint("Give an engine's name, or one CREATE ... ENGINE statement.")
}
