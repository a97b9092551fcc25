package detectcall

import (
	"math"

	"tocsin/engine/aggregate"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// arguments reads a call's arguments. Past the first fault it gives harmless
// values, so a binder need not check each step.
type arguments struct {
	function string
	given    []aggregate.Argument
	clock    Clock
	fault    *sqlerr.Error
}

func (a *arguments) refuse(i int, name string, code sqlerr.Code, format string, args ...any) {
	if a.fault == nil {
		a.fault = sqlerr.New(code, "argument %s of %s "+format, append([]any{name, a.function}, args...)...).At(a.given[i].Position)
	}
}

func isNumber(k column.Kind) bool { return k.IsInteger() || k.Class() == column.FloatClass }

// signals requires the first arguments to be numbers or booleans, and returns their places.
func (a *arguments) signals(count int) (places []int) {
	for i, arg := range a.given[:count] {
		if !isNumber(arg.Type.Kind) && arg.Type.Kind != column.Bool {
			a.refuse(i, arg.Text, sqlerr.DatatypeMismatch, "must be a number, not %s", arg.Type)
		}
		places = append(places, i)
	}
	return places
}

// constant returns an argument's value, or nil if it has refused it.
func (a *arguments) constant(i int, name string) *column.Vector {
	v := a.given[i].Constant
	if v == nil || v.IsNull(0) {
		a.refuse(i, name, sqlerr.InvalidObjectDefinition, "must be a constant other than NULL")
		return nil
	}
	return v
}

// duration reads a positive duration in the unit of detect.Time.Instant.
func (a *arguments) duration(i int, name string) (length int64) {
	switch v := a.constant(i, name); {
	case v == nil:
	case !a.clock.hasWall() && v.Type.Kind.IsInteger():
		length = v.Ints[0]
	case !a.clock.hasWall():
		a.refuse(i, name, sqlerr.DatatypeMismatch, "must be an integer, as the time column is")
	case v.Type.Kind == column.Interval:
		length = v.Ints[0]
	case v.Type.Kind.IsText():
		var err error
		length, err = column.ParseDuration(string(v.Bytes(0)))
		if err != nil {
			a.refuse(i, name, sqlerr.InvalidObjectDefinition, "must be a duration such as '1 day': %v", err)
		}
	default:
		a.refuse(i, name, sqlerr.DatatypeMismatch, "must be a duration such as '1 day', not %s", v.Type)
	}
	if length <= 0 {
		a.refuse(i, name, sqlerr.InvalidObjectDefinition, "must be positive")
	}
	return length
}

// score reads the optional width of a band.
func (a *arguments) score(i int) float64 {
	const usual, least, most = 3, 1, 10
	if i >= len(a.given) {
		return usual
	}
	switch v := a.constant(i, "score"); {
	case v == nil:
	case !isNumber(v.Type.Kind):
		a.refuse(i, "score", sqlerr.DatatypeMismatch, "must be a number, not %s", v.Type)
	case least <= number(v, 0) && number(v, 0) <= most:
		return number(v, 0)
	default:
		a.refuse(i, "score", sqlerr.InvalidObjectDefinition, "must be from %d to %d, not %v", least, most, number(v, 0))
	}
	return usual
}

// number is a row's value, or NaN for NULL.
func number(v *column.Vector, row int) float64 {
	switch {
	case v.IsNull(row):
		return math.NaN()
	case v.Type.Kind.Class() == column.FloatClass:
		return v.Floats[row]
	}
	return float64(v.Ints[row])
}
