package expr

import (
	"cmp"
	"maps"
	"slices"

	"tocsin/engine/aggregate"
	"tocsin/engine/detectcall"
	"tocsin/engine/overtime"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// spellings maps other names of functions, mostly SQL's, to the reference's, so
// that a call has one identity however it is spelled.
var spellings = map[string]string{
	"mean": "avg", "median": "med", "lag": "move",
	"stddev": "std", "stddev_samp": "std", "stddev_pop": "stdp",
	"variance": "var", "var_samp": "var", "var_pop": "varp", "covar_samp": "covar",
	"bool_and": "all", "every": "all", "bool_or": "any",
	"power": "pow", "ceiling": "ceil", "sign": "signum", "char_length": "length", "date_part": "extract",
}

// refused has the functions that a stream cannot compute, each with its hint.
var refused = map[string]string{
	"next":            "A stream has no next row yet. Compare each row with the one before, with prev(x).",
	"lead":            "A stream has no next row yet. Compare each row with the one before, with prev(x).",
	"bfill":           "A stream has no next row yet. ffill(x) fills from earlier rows.",
	"talibnull":       "Test for the warm-up with isNull(x).",
	"lineartimetrend": "mbeta(x, t, w) gives the slope over the last w rows.",
	"iterate":         "ema, ewmMean and cumsum are the recurrences that a metric can use.",
	"now":             "A result must not depend on when it is computed. Use the row's time, or silent(duration).",
	"random":          "A result must be the same when it is computed again.",
}

func (c *Compiler) call(s *syntax) operand {
	name := s.name
	if canonical, ok := spellings[name]; ok {
		name = canonical
	}
	if s.name == "lag" && len(s.args) == 1 {
		name = "prev"
	}
	if s.star != (name == "count" && len(s.args) == 0) {
		panic(refusal(sqlerr.UndefinedFunction, s.at, "Write count(*) to count rows. Other calls take columns.", "function %s does not exist", collapse(s.text)))
	}
	if f := cmp.Or(aggregate.Lookup(name), overtime.Lookup(name)); f != nil {
		return operand{node: c.stateful(f, s)}
	}
	if f := detectcall.Lookup(name, c.clock()); f != nil {
		return operand{node: c.stateful(f, s)}
	}
	f, ok := scalars[name]
	switch {
	case ok && s.filter != nil:
		panic(misplacedFilter(s.at))
	case ok:
		return c.invoke(f, s)
	case name == "silent":
		panic(refusal(sqlerr.InvalidObjectDefinition, s.at, "List it on its own, as in METRICS (x > 1, silent('5 minutes')).", "silent must be a whole metric"))
	case refused[name] != "":
		panic(refusal(sqlerr.FeatureNotSupported, s.at, refused[name], "function %s is not supported in a metric", name))
	}
	panic(sqlerr.New(sqlerr.UndefinedFunction, "function %s does not exist", name).At(s.at).
		Suggest(name, functionNames(), "The function reference lists all that a metric can call."))
}

// functionNames lists every name that can be called, the reference's first.
func functionNames() []string {
	names := []string{"silent"}
	for _, f := range slices.Concat(aggregate.Functions(), overtime.Functions(), detectcall.Functions(detectcall.Clock{})) {
		names = append(names, f.Name)
	}
	for _, f := range scalarList {
		names = append(names, f.name())
	}
	return append(names, slices.Sorted(maps.Keys(spellings))...)
}

// stateful binds a call of an aggregate or a sequence function.
func (c *Compiler) stateful(f *aggregate.Function, s *syntax) *node {
	outer := c.within
	switch {
	case c.plain != "":
		panic(refusal(sqlerr.GroupingError, s.at, c.plain+" reads one row and its looked-up columns. Put the call in a metric.",
			"%s cannot be used in %s", s.name, c.plain))
	case outer != nil && !f.IsSequence:
		panic(refusal(sqlerr.GroupingError, s.at, "Compute "+collapse(s.text)+" in a time-series engine, and put this engine on its output.",
			"aggregate %s cannot be used inside %s", s.name, outer.name))
	case f.IsSequence && s.filter != nil:
		panic(misplacedFilter(s.at))
	}
	c.within = s
	args := c.bindAll(s.args)
	call := &Call{Text: spec.Text{Value: collapse(s.text), Position: s.at}}
	if s.filter != nil {
		call.filter = c.condition("FILTER", c.bind(s.filter))
	}
	c.within = outer

	if (f.Name == "firstNot" || f.Name == "lastNot") && len(args) == 2 {
		// The value to skip is compared with x.
		args[1] = c.adopt(args[1], args[0].node)
	}
	arguments := make([]aggregate.Argument, len(args))
	operation, operands := "call "+f.Name, make([]*node, len(args))
	for i, x := range args {
		if x.untyped && !x.isValue() {
			x.node = c.null(column.Of(column.Float8))
		}
		arguments[i], operands[i] = aggregate.Argument{Type: x.typ, Constant: x.constant, Position: x.at, Residual: c.isWide(x.node)}, x.node
		if i < len(s.written) {
			arguments[i].Text = collapse(s.written[i])
		}
	}
	if err := c.check(call, f, arguments); err != nil {
		panic(placed(err, s.at, "Call it as "+f.Signature+"."))
	}

	list, n := &c.program.Aggregates, &node{typ: call.Result, source: fromAggregate}
	if f.IsSequence {
		list, n.source, n.sequenced = &c.program.Sequences, fromSequence, true
	}
	n.place, n.real = len(*list), call.InUnit >= 0 && operands[call.InUnit].real
	for _, i := range call.Varying {
		n.args = append(n.args, operands[i])
	}
	if call.ReadsTime {
		n.args = append(n.args, c.timeColumn(s))
	}
	if call.Residual {
		n.args = append(n.args, c.residual(operands[0]))
	}
	if call.filter != nil {
		operation, operands = operation+" filtered", append(operands, call.filter)
	}
	n, isNew := c.intern(operation, n, operands...)
	if isNew {
		call.node, call.Identity = n, f.Name+":"+n.identity
		call.ReadsSequence = slices.ContainsFunc(operands, func(x *node) bool { return x.sequenced })
		*list = append(*list, call)
	}
	c.noteRead(call.Text.Value, n)
	c.noteDetails(call, n)
	return n
}

func (c *Compiler) check(call *Call, f *aggregate.Function, arguments []aggregate.Argument) (err error) {
	if f.Check != nil {
		call.Call, err = f.Check(arguments)
	} else if call.OverTime, err = overtime.Bind(f, arguments, c.clock().Kind.IsInteger()); err == nil {
		call.Call = &call.OverTime.Call
	}
	return err
}

// isWide is true of an input column of type numeric whose whole values a float8 may round.
func (c *Compiler) isWide(x *node) bool {
	const exactDigits = 15
	if x.source != fromColumn {
		return false
	}
	t := c.input[x.place].Type
	return t.Kind == column.Numeric && t.Precision-t.Scale > exactDigits
}

// residual returns the node for what a wide column loses by being read as a float8.
func (c *Compiler) residual(x *node) *node {
	n, _ := c.intern("residual", &node{typ: x.typ, source: fromResidual, place: x.place}, x)
	return n
}
