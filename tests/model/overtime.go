package model

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// lasting reports whether e is an aggregate in which a value lasts until the next.
func (e *Expr) lasting() bool { return e.op == "twa" || e.op == "integral" || e.op == "time_in" }

func (e *Expr) counter() bool { return e.op == "increase" || e.op == "rate" }

// milliseconds reads an interval as "1500 milliseconds", the one form that the model knows.
func milliseconds(text string) int64 {
	n, err := strconv.ParseInt(strings.TrimSuffix(text, " milliseconds"), 10, 64)
	if err != nil {
		panic(err)
	}
	return n * Millisecond
}

// second returns the length of a second, for which an integer time column has its unit.
func (d *Definition) second() float64 {
	if d.TimeType().Calendar() {
		return float64(Second)
	}
	return 1
}

// A reading is a value that is not NULL, and its row.
type reading struct {
	value Value
	row   int
}

// readings returns those of a call in the window, after the last one before it.
func (s scope) readings(call *Expr) []reading {
	var readings []reading
	for i := s.window.to - 1; i >= 0; i-- {
		in := s.sample(call.args[:1], call.filter, span{i, i + 1}).complete()
		if len(in) == 0 {
			continue
		}
		if readings = append(readings, reading{in[0][0], i}); i < s.window.from {
			break
		}
	}
	slices.Reverse(readings)
	return readings
}

// lasted returns each value that lasted in the window, with its duration there.
func (s scope) lasted(call *Expr) sample {
	var lasted sample
	readings := s.readings(call)
	for i, r := range readings {
		from, to := s.rows[r.row].time, s.window.end
		if i+1 < len(readings) {
			to = s.rows[readings[i+1].row].time
		}
		expiry := from + cmp.Or(s.def.Hold, Forever)
		s.noteIf(expiry < to, valueExpired)
		if d := min(to, expiry) - max(from, s.window.start); d > 0 {
			lasted = append(lasted, []Value{r.value, d})
		}
	}
	return lasted
}

func (s scope) anyLasts() bool {
	return slices.ContainsFunc(s.def.Calls(), func(call *Expr) bool { return call.lasting() && len(s.lasted(call)) > 0 })
}

func (s scope) overTime(call *Expr) Value {
	in := s.lasted(call)
	if len(in) == 0 {
		return nil
	}
	s.note(aggregateEffects[call.op])
	switch call.op {
	case "twa":
		return rough(in.products(0, 1) / in.products(1))
	case "integral":
		return rough(in.products(0, 1) / s.def.second())
	}
	total := int64(0)
	for _, row := range in {
		total += integer(row[0]) * integer(row[1])
	}
	return total
}

// increase serves rate too.
func (s scope) increase(call *Expr) Value {
	readings := s.readings(call)
	if len(readings) < 2 {
		return nil
	}
	var total Value = int64(0)
	for i, r := range readings[1:] {
		step := s.arithmetic("-", r.value, readings[i].value)
		switch fell := order(r.value, readings[i].value) < 0; {
		case fell && len(call.args) > 1:
			s.note(counterWrapped)
			step = s.arithmetic("+", step, call.args[1].literal)
		case fell:
			s.note(counterRestart)
			step = r.value
		}
		total = s.arithmetic("+", total, step)
	}
	s.note(aggregateEffects[call.op])
	if call.op == "rate" {
		return rough(number(total) * s.def.second() / float64(s.window.end-s.window.start))
	}
	return total
}
