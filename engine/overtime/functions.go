// Package overtime holds the aggregates that reach across the bounds of windows: those
// that weigh a value by how long it lasted, and those that follow a counter from row to
// row. Each turns a key's rows into terms, which an ordinary aggregate adds up. It sees
// keys only as slot numbers, and knows nothing of expressions, timers or alerts.
package overtime

import (
	"math"
	"slices"
	"strings"

	"tocsin/engine/aggregate"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

type formula uint8

// The formulas, in the order of functions.
const (
	weightedMean formula = iota
	integral
	timeIn
	increase
	rate
)

var functions = []*aggregate.Function{
	{Name: "twa", Signature: "twa(x)"},
	{Name: "integral", Signature: "integral(x)"},
	{Name: "time_in", Signature: "time_in(condition)"},
	{Name: "increase", Signature: "increase(x, [wrap])"},
	{Name: "rate", Signature: "rate(x, [wrap])"},
}

// Functions lists the functions in the order of the reference. They have no Check: Bind takes its place.
func Functions() []*aggregate.Function { return slices.Clone(functions) }

// Lookup finds a function by its name in any letter case, or returns nil.
func Lookup(name string) *aggregate.Function {
	for _, f := range functions {
		if strings.EqualFold(f.Name, name) {
			return f
		}
	}
	return nil
}

// Call is a function with its arguments checked.
type Call struct {
	// Call describes the arguments and the result. Its NewPanes is for a Kernel alone.
	aggregate.Call
	formula formula
	// terms are the types of the terms' columns, and total is that of what they add up to.
	terms []column.Type
	total column.Type
	// wrap is a counter's modulus, or 0. For whole terms, wrapParts add up to it.
	wrap      float64
	wrapParts []int64
}

// Lasts reports whether the call's values last from one row to the next.
func (c *Call) Lasts() bool { return c.formula <= timeIn }

var (
	bigint = column.Of(column.Int8)
	float8 = column.Of(column.Float8)
)

// Bind checks a call of one of Functions. integerTime says that time has no known unit.
func Bind(f *aggregate.Function, args []aggregate.Argument, integerTime bool) (*Call, error) {
	c := &Call{formula: formula(slices.Index(functions, f))}
	if err := c.check(f, args); err != nil {
		return nil, err
	}
	adder := "sum"
	switch x := args[0].Type.Kind; {
	case c.formula == weightedMean:
		adder, c.terms = "wavg", []column.Type{float8, float8}
	case c.formula == integral:
		adder, c.terms = "wsum", []column.Type{float8, float8}
	case c.formula == timeIn && !integerTime:
		c.terms = []column.Type{column.Of(column.Interval)}
	case x.Class() == column.IntClass && c.wrap == math.Trunc(c.wrap) && c.wrap <= 0x1p64:
		c.terms = []column.Type{bigint}
		if len(args) == 2 {
			c.wrapParts = wholeParts(args[1].Constant)
		}
	default:
		c.terms = []column.Type{float8}
	}
	var terms []aggregate.Argument
	for _, t := range c.terms {
		terms = append(terms, aggregate.Argument{Type: t})
	}
	sums, err := aggregate.Lookup(adder).Check(terms)
	if err != nil {
		return nil, err
	}
	c.total = sums.Result
	c.Call = aggregate.Call{Result: sums.Result, Varying: []int{0}, InUnit: sums.InUnit, Version: sums.Version, NewPanes: sums.NewPanes}
	c.Residual = args[0].Residual && !c.Lasts()
	if c.formula == rate {
		c.Result = float8
	}
	return c, nil
}

func (c *Call) check(f *aggregate.Function, args []aggregate.Argument) error {
	refuse := func(i int, code sqlerr.Code, format string) error {
		return sqlerr.New(code, format, f.Name).At(args[i].Position)
	}
	isNumber := func(k column.Kind) bool { return k.IsInteger() || k.Class() == column.FloatClass }
	switch {
	case len(args) == 0:
		return sqlerr.New(sqlerr.UndefinedFunction, "too few arguments for %s", f.Name)
	case len(args) > 2 || len(args) == 2 && c.Lasts():
		return refuse(len(args)-1, sqlerr.UndefinedFunction, "too many arguments for %s")
	case args[0].Type.Kind == column.Bool:
	case c.formula == timeIn:
		return refuse(0, sqlerr.DatatypeMismatch, "the argument of %s must be a condition")
	case !isNumber(args[0].Type.Kind):
		return refuse(0, sqlerr.DatatypeMismatch, "argument x of %s must be a number")
	}
	if len(args) == 1 {
		return nil
	}
	switch wrap := args[1].Constant; {
	case wrap == nil:
		return refuse(1, sqlerr.InvalidObjectDefinition, "argument wrap of %s must be a constant")
	case wrap.IsNull(0):
	case !isNumber(wrap.Type.Kind):
		return refuse(1, sqlerr.DatatypeMismatch, "argument wrap of %s must be a number")
	case floatAt(wrap, 0) <= 0 || math.IsInf(floatAt(wrap, 0), 0):
		return refuse(1, sqlerr.InvalidObjectDefinition, "argument wrap of %s must be positive and finite")
	default:
		c.wrap = floatAt(wrap, 0)
	}
	return nil
}

// wholeParts returns bigints that add up to a whole constant of at most 2^64.
func wholeParts(v *column.Vector) []int64 {
	if v.Type.Kind.Class() == column.IntClass {
		return []int64{v.Ints[0]}
	}
	quarter := int64(v.Floats[0] / 4)
	return []int64{quarter, quarter, quarter, quarter, int64(math.Mod(v.Floats[0], 4))}
}

func floatAt(v *column.Vector, i int) float64 {
	if len(v.Floats) > 0 {
		return v.Floats[i]
	}
	return float64(v.Ints[i])
}
