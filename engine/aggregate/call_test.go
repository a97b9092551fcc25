package aggregate_test

import (
	"fmt"
	"math"
	"strings"

	"tocsin/engine/aggregate"
	"tocsin/storage/column"
)

// In these tests a value is nil, an int64, a float64, a string or, as a
// constant, a bool. An argument that varies by row is given as its column.Type.
var (
	bigint = column.Of(column.Int8)
	float8 = column.Of(column.Float8)
	text   = column.Of(column.Text)
)

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func vectorOf(t column.Type, values ...any) *column.Vector {
	v := column.NewVector(t)
	for _, x := range values {
		switch x := x.(type) {
		case nil:
			v.AppendNull()
		case int:
			v.AppendInt(int64(x))
		case int64:
			v.AppendInt(x)
		case bool:
			v.AppendBool(x)
		case float64:
			v.AppendFloat(x)
		case string:
			v.AppendString(x)
		}
	}
	return v
}

func valuesIn(v *column.Vector) []any {
	values := make([]any, v.Len())
	for i := range values {
		switch class := v.Type.Kind.Class(); {
		case v.IsNull(i):
		case class == column.IntClass:
			values[i] = v.Ints[i]
		case class == column.FloatClass:
			values[i] = v.Floats[i]
		default:
			values[i] = string(v.Bytes(i))
		}
	}
	return values
}

// check puts argument i at position 10(i+1).
func check(name string, args ...any) (*aggregate.Call, error) {
	given := make([]aggregate.Argument, len(args))
	for i, arg := range args {
		t := text
		switch arg := arg.(type) {
		case column.Type:
			given[i] = aggregate.Argument{Type: arg, Position: 10 * (i + 1)}
			continue
		case int, int64:
			t = bigint
		case float64:
			t = float8
		case bool:
			t = column.Of(column.Bool)
		}
		given[i] = aggregate.Argument{Type: t, Constant: vectorOf(t, arg), Position: 10 * (i + 1)}
	}
	return aggregate.Lookup(name).Check(given)
}

func bind(t fataler, name string, args ...any) *aggregate.Call {
	t.Helper()
	call, err := check(name, args...)
	if err != nil {
		t.Fatalf("%s%v: %v", name, args, err)
	}
	return call
}

// overOneKey gives an aggregate of all the rows, or a sequence function's value for each.
func overOneKey(call *aggregate.Call, args ...*column.Vector) []any {
	n := args[0].Len()
	in, out := aggregate.Input{Slots: make([]int32, n), Args: args}, column.NewVector(call.Result)
	if call.NewSequence != nil {
		s := call.NewSequence()
		s.Grow(1)
		s.Run(in, out)
	} else {
		p := call.NewPanes(1)
		p.Grow(1)
		p.Run(in, []aggregate.Step{{Before: int32(n), Seal: true, Emit: true}}, out)
	}
	return valuesIn(out)
}

func parameterNames(f *aggregate.Function) []string {
	var names []string
	for p := range strings.SplitSeq(f.Signature[len(f.Name)+1:len(f.Signature)-1], ", ") {
		name, _, _ := strings.Cut(strings.Trim(p, "[]"), "=")
		names = append(names, name)
	}
	return names
}

// identical compares types and, for floats, bits.
func identical(a, b []any) bool { return spelled(a) == spelled(b) }

func spelled(values []any) string {
	var b strings.Builder
	for _, x := range values {
		fmt.Fprintf(&b, "%T(%#v) ", x, x)
	}
	return b.String()
}

func asFloat(x any) float64 {
	if i, ok := x.(int64); ok {
		return float64(i)
	}
	return x.(float64)
}

func near(got, want any, tolerance float64) bool {
	g, isFloat := got.(float64)
	w, wantFloat := want.(float64)
	if !isFloat || !wantFloat || math.IsInf(w, 0) {
		return got == want
	}
	return math.Abs(g-w) <= tolerance
}
