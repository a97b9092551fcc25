package aggregate

import (
	"math"
	"strings"
	"time"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// maxRows is the most rows that a row window or a lag reaches back.
const maxRows = 102400

// arguments reads a call's arguments by their names in its signature. Past the
// first fault it gives harmless values, so a binder need not check each step.
type arguments struct {
	function *Function
	names    []string
	given    []Argument
	fault    *sqlerr.Error
}

// parameters returns the names in a signature, and how many must be given.
func parameters(signature string) (names []string, required int) {
	_, list, _ := strings.Cut(strings.TrimSuffix(signature, ")"), "(")
	for parameter := range strings.SplitSeq(list, ", ") {
		if !strings.HasPrefix(parameter, "[") {
			required++
		}
		name, _, _ := strings.Cut(strings.Trim(parameter, "[]"), "=")
		names = append(names, name)
	}
	return names, required
}

// index is the place of a parameter, or -1 if the signature has none of that name.
func (a *arguments) index(name string) int {
	for i, n := range a.names {
		if n == name {
			return i
		}
	}
	return -1
}

// refuse records that argument i is not what the function needs.
func (a *arguments) refuse(i int, code sqlerr.Code, format string, args ...any) {
	if a.fault == nil {
		args = append([]any{a.names[i], a.function.Name}, args...)
		a.fault = sqlerr.New(code, "argument %s of %s "+format, args...).
			At(a.given[min(i, len(a.given)-1)].Position).WithHint("Call it as %s.", a.function.Signature)
	}
}

func (a *arguments) mistyped(i int, want string) {
	a.refuse(i, sqlerr.DatatypeMismatch, "must be %s, not %s", want, a.given[i].Type)
}

func (a *arguments) kind(i int) column.Kind { return a.given[i].Type.Kind }

func (a *arguments) isBytes(i int) bool { return a.kind(i).Class() == column.BytesClass }

func (a *arguments) isFloat(i int) bool { return a.kind(i).Class() == column.FloatClass }

// numeric requires arguments to be numbers or booleans.
func (a *arguments) numeric(places ...int) {
	for _, i := range places {
		if k := a.kind(i); !k.IsInteger() && k != column.Bool && !a.isFloat(i) {
			a.mistyped(i, "a number")
		}
	}
}

// constant returns a parameter's place and value. The value is nil if the
// parameter is optional and unset.
func (a *arguments) constant(name string) (int, *column.Vector) {
	i := a.index(name)
	if i < 0 || i >= len(a.given) {
		return i, nil
	}
	v := a.given[i].Constant
	if v == nil {
		a.refuse(i, sqlerr.InvalidObjectDefinition, "must be a constant")
	} else if v.IsNull(0) {
		if _, required := parameters(a.function.Signature); i < required {
			a.refuse(i, sqlerr.InvalidObjectDefinition, "must not be NULL")
		}
		return i, nil
	}
	return i, v
}

func (a *arguments) integer(name string, unset, low, high int64) int64 {
	switch i, v := a.constant(name); {
	case v == nil:
	case !v.Type.Kind.IsInteger():
		a.mistyped(i, "an integer")
	case low <= v.Ints[0] && v.Ints[0] <= high:
		return v.Ints[0]
	case high == math.MaxInt64:
		a.refuse(i, sqlerr.InvalidObjectDefinition, "must be at least %d, not %d", low, v.Ints[0])
	default:
		a.refuse(i, sqlerr.InvalidObjectDefinition, "must be from %d to %d, not %d", low, high, v.Ints[0])
	}
	return unset
}

// number reads a finite constant that valid accepts, and bounds describes.
func (a *arguments) number(name, bounds string, valid func(float64) bool) (x float64, set bool) {
	switch i, v := a.constant(name); {
	case v == nil:
	case !v.Type.Kind.IsInteger() && !a.isFloat(i):
		a.mistyped(i, "a number")
	case isFinite(floatAt(v, 0)) && valid(floatAt(v, 0)):
		return floatAt(v, 0), true
	default:
		a.refuse(i, sqlerr.InvalidObjectDefinition, "must be %s, not %v", bounds, floatAt(v, 0))
	}
	return 0, false
}

func (a *arguments) flag(name string, unset bool) bool {
	switch i, v := a.constant(name); {
	case v == nil:
	case v.Type.Kind == column.Bool, v.Type.Kind.IsInteger() && uint64(v.Ints[0]) <= 1:
		return v.Ints[0] != 0
	default:
		a.mistyped(i, "true or false")
	}
	return unset
}

func (a *arguments) interpolation() interpolation {
	switch i, v := a.constant("how"); {
	case v == nil:
	case !v.Type.Kind.IsText():
		a.mistyped(i, "text")
	default:
		if how, ok := interpolations[strings.ToLower(string(v.Bytes(0)))]; ok {
			return how
		}
		a.refuse(i, sqlerr.InvalidObjectDefinition, "must be 'linear', 'lower', 'higher', 'midpoint' or 'nearest'")
	}
	return between
}

// rowsBack reads the lag n.
func (a *arguments) rowsBack() int {
	if i, v := a.constant("n"); v != nil && v.Type.Kind.IsInteger() && v.Ints[0] < 0 {
		a.refuse(i, sqlerr.FeatureNotSupported, "must not be negative: a stream cannot look ahead")
	}
	return int(a.integer("n", 1, 0, maxRows))
}

// span reads the window w as a difference between values of the time t.
func (a *arguments) span() int64 {
	const day = 24 * 60 * 60 * 1_000_000
	t, unit := a.given[0].Type, int64(1)
	switch {
	case t.Kind.IsInteger(), t.Kind == column.Date:
	case t.Kind.IsTimestamp(), t.Kind == column.Time:
		unit = 1000
		if t.Precision == 0 {
			unit = 1_000_000
		}
	default:
		a.mistyped(0, "a time or an integer")
	}
	i, v := a.constant("w")
	var micros int64
	switch {
	case v == nil:
		return 1
	case v.Type.Kind.IsInteger():
		return unit * a.integer("w", 1, 1, math.MaxInt64/unit)
	case t.Kind.IsInteger():
		a.mistyped(i, "an integer, as t is")
	case v.Type.Kind == column.Interval:
		micros = v.Ints[0]
	case v.Type.Kind.IsText():
		var err error
		if micros, err = column.ParseDuration(string(v.Bytes(0))); err != nil {
			a.refuse(i, sqlerr.InvalidObjectDefinition, "must be a duration such as '5 minutes': %v", err)
		}
	default:
		a.mistyped(i, "a duration or an integer")
	}
	if micros <= 0 {
		a.refuse(i, sqlerr.InvalidObjectDefinition, "must be a positive duration")
	}
	if t.Kind != column.Date {
		return micros
	}
	if micros%day != 0 {
		a.refuse(i, sqlerr.InvalidObjectDefinition, "must be whole days, as t is a date")
	}
	return micros / day
}

// unwanted returns the values of argument x's type that equal the constant k:
// none, one, or a float's two zeros.
func (a *arguments) unwanted(x int) *column.Vector {
	kind := a.kind(x)
	equal := column.NewVector(column.Of(kind))
	i, k := a.constant("k")
	if k == nil {
		return equal
	}
	isNumber := func(k column.Kind) bool { return k.IsInteger() || k == column.Bool || k.Class() == column.FloatClass }
	switch from := k.Type.Kind; {
	case isNumber(from) && a.isFloat(x):
		f := floatAt(k, 0)
		if rounded := float64(float32(f)); kind == column.Float4 && isFinite(rounded) {
			f = rounded
		}
		equal.AppendFloat(f)
		if f == 0 {
			equal.AppendFloat(-f)
		}
	case a.isFloat(i) && isNumber(kind):
		if f := k.Floats[0]; f == math.Trunc(f) && -0x1p63 <= f && f < 0x1p63 {
			equal.AppendInt(int64(f))
		}
	case from == kind, isNumber(from) && isNumber(kind):
		equal.AppendValue(k, 0)
	case from.IsText():
		if err := equal.ParseText(k.Bytes(0), time.UTC); err != nil {
			a.refuse(i, sqlerr.DatatypeMismatch, "must be a value of x's type: %v", err)
		}
	default:
		a.mistyped(i, a.given[x].Type.String())
	}
	return equal
}
