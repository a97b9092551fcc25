package model

import (
	"math"
	"slices"
	"strings"
)

// A scope is what an expression is evaluated on.
type scope struct {
	*Engine
	rows   []entry // a key's accepted rows, or a cross-section's
	at     int     // the current one of them
	window *window // what aggregates see; nil before a key's first one
	// inCall makes a looked-up column have the value that the row met, not the present one.
	inCall bool
}

// A span is rows[from:to].
type span struct{ from, to int }

// A window is a span with its bounds in time.
type window struct {
	span
	start, end int64
}

func (s scope) on(row int) scope {
	s.at = row
	return s
}

func (s scope) eval(e *Expr) Value {
	switch {
	case e.column != "":
		row := s.rows[s.at]
		if !s.inCall && s.def.place(e.column) < 0 || s.Fault == PresentLimits {
			row.looked = s.look(row.values)
		}
		v := s.column(row, e.column)
		if f, ok := v.(float64); ok && math.IsNaN(f) {
			return nil
		}
		return v
	case e.op == "":
		return e.literal
	case e.aggregate():
		s.inCall = true
		return s.aggregate(e)
	case e.sequence():
		s.inCall = true
		return sequenceNamed(e.op)(s, e.args)
	}
	args := make([]Value, len(e.args))
	for i, arg := range e.args {
		args[i] = s.eval(arg)
	}
	if holds, ok := comparisons[e.op]; ok {
		for i, arg := range e.args {
			if f, ok := arg.literal.(float64); ok && s.real(e.args[1-i]) {
				args[i] = float64(float32(f))
			}
			if text, ok := arg.literal.(string); ok && e.args[1-i].op == "time_in" {
				args[i] = milliseconds(text)
			}
		}
		return s.compare(args[0], args[1], holds)
	}
	return s.scalar(e.op, args)
}

// real reports whether e is a real column, or a value in the unit of one.
func (s scope) real(e *Expr) bool {
	if e.column != "" {
		return s.def.TypeOf(e.column) == Real
	}
	return slices.Contains([]string{"min", "max", "avg", "first", "last", "med", "percentile", "prev", "move", "ffill"}, e.op) && s.real(e.args[0])
}

// comparisons gives the results of order for which each is true.
var comparisons = map[string][]int{
	"<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}, "==": {0}, "!=": {-1, 1},
	"lt": {-1}, "le": {-1, 0}, "gt": {1}, "ge": {0, 1}, "eq": {0}, "ne": {-1, 1},
}

func (s scope) compare(a, b Value, holds []int) Value {
	if a == nil || b == nil {
		if !s.def.DolphinDB {
			return nil
		}
		return slices.Contains(holds, order(a != nil, b != nil))
	}
	if (inexact(a) || inexact(b)) && near(number(a), number(b)) {
		s.doubt("a comparison hangs on rounding")
	}
	return slices.Contains(holds, order(a, b))
}

func (s scope) scalar(op string, args []Value) Value {
	switch op {
	case "&&", "||":
		if decisive := op == "||"; slices.Contains(args, Value(decisive)) {
			return decisive
		}
	case "isNull", "isValid":
		return (args[0] == nil) == (op == "isNull")
	case "nullFill", "coalesce":
		if args[0] == nil {
			return args[1]
		}
		return args[0]
	case "iif", "choose":
		if args[0] == true {
			return args[1]
		}
		if args[0] == nil && op == "iif" {
			return nil
		}
		return args[2]
	}
	if slices.Contains(args, nil) {
		return nil
	}
	switch x := args[0]; op {
	case "&&", "||":
		return x
	case "!":
		return x == false
	case "+", "-", "*", "/", "%", "mod", "ratio":
		return s.arithmetic(op, x, args[1])
	case "abs":
		if number(x) < 0 {
			return s.arithmetic("-", int64(0), x)
		}
		return x
	case "sqrt":
		s.doubtZero(x)
		return rough(math.Sqrt(number(x)))
	case "log":
		s.doubtZero(x)
		return rough(math.Log(number(x)))
	case "floor":
		s.doubtZero(s.arithmetic("-", x, math.Round(number(x))))
		return int64(math.Floor(number(x)))
	case "strlen":
		return int64(len(x.(string)))
	case "startsWith":
		return strings.HasPrefix(x.(string), args[1].(string))
	}
	panic("the model has no function " + op)
}

// doubtZero is called where it matters whether v is zero, or on which side of it.
func (s scope) doubtZero(v Value) {
	if inexact(v) && near(number(v), 0) {
		s.doubt("a zero hangs on rounding")
	}
}

// arithmetic knows nothing of overflow: tests of that have answers of their own.
func (s scope) arithmetic(op string, a, b Value) Value {
	if a == nil || b == nil {
		return nil
	}
	if !strings.Contains("+-*", op) {
		if s.doubtZero(b); number(b) == 0 {
			return nil
		}
	}
	if whole(a) && whole(b) {
		x, y := integer(a), integer(b)
		switch {
		case op == "+":
			return x + y
		case op == "-":
			return x - y
		case op == "*":
			return x * y
		case op == "/" && s.def.DolphinDB:
			return int64(math.Floor(float64(x) / float64(y)))
		case op == "mod", op == "%" && s.def.DolphinDB:
			return (x%y + y) % y
		case op == "%":
			return x % y
		}
	}
	switch x, y := number(a), number(b); op {
	case "+":
		return computed(x+y, a, b)
	case "-":
		return computed(x-y, a, b)
	case "*":
		return computed(x*y, a, b)
	case "/", "ratio":
		return computed(x/y, a, b)
	}
	panic("the model has " + op + " only for integers")
}
