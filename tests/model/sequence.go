package model

import "strings"

// A sequence gives its value at the current row, from that row and those before it.
type sequence func(s scope, args []*Expr) Value

// sequenceNamed returns nil if there is no such sequence function.
func sequenceNamed(name string) sequence {
	switch name {
	case "prev", "move":
		return scope.back
	case "deltas":
		return func(s scope, args []*Expr) Value { return s.arithmetic("-", s.eval(args[0]), s.back(args)) }
	case "ratios":
		return func(s scope, args []*Expr) Value { return s.arithmetic("ratio", s.eval(args[0]), s.back(args)) }
	case "percentChange":
		return func(s scope, args []*Expr) Value {
			return s.arithmetic("-", s.arithmetic("ratio", s.eval(args[0]), s.back(args)), 1.0)
		}
	case "ffill":
		return scope.ffill
	case "cumPositiveStreak":
		return scope.streak
	case "tmove":
		return scope.tmove
	case "ema":
		return scope.ema
	}
	if name == "" {
		return nil
	}
	for prefix, over := range spans {
		if rest, ok := strings.CutPrefix(name, prefix); ok && aggregates[rest] != nil {
			return func(s scope, args []*Expr) Value { return over(s, rest, args) }
		}
	}
	return nil
}

// spans holds, by prefix, the families that apply an aggregate to some earlier rows.
var spans map[string]func(s scope, aggregate string, args []*Expr) Value

func init() {
	spans = map[string]func(scope, string, []*Expr) Value{"cum": scope.cumulative, "m": scope.moving, "tm": scope.timed}
}

// option returns the integer literal at args[i], if there are that many.
func option(args []*Expr, i, otherwise int) int {
	if i >= len(args) {
		return otherwise
	}
	return int(integer(args[i].literal))
}

func (s scope) back(args []*Expr) Value {
	if n := option(args, 1, 1); n <= s.at {
		return s.on(s.at - n).eval(args[0])
	}
	return nil
}

func (s scope) ffill(args []*Expr) Value {
	for i := s.at; i >= max(0, s.at-option(args, 1, s.at)); i-- {
		if v := s.on(i).eval(args[0]); v != nil {
			return v
		}
	}
	return nil
}

func (s scope) streak(args []*Expr) Value {
	var total Value = int64(0)
	for i := s.at; i >= 0; i-- {
		v := s.on(i).eval(args[0])
		if v == nil || number(v) <= 0 {
			break
		}
		total = s.arithmetic("+", total, v)
	}
	return total
}

func (s scope) ema(args []*Expr) Value {
	in, w := s.sample(args[:1], nil, span{0, s.at + 1}).complete(), option(args, 1, 0)
	if len(in) < w {
		return nil
	}
	e := in[:w].mean(0)
	for _, row := range in[w:] {
		e += 2 / float64(w+1) * (number(row[0]) - e)
	}
	return rough(e)
}

func (s scope) cumulative(aggregate string, args []*Expr) Value {
	return aggregates[aggregate](s.sample(args, nil, span{0, s.at + 1}))
}

// moving takes the aggregate's own arguments, then w, and perhaps minPeriods.
func (s scope) moving(aggregate string, args []*Expr) Value {
	own := 1
	switch aggregate {
	case "corr", "covar", "beta", "wavg", "wsum", "percentile":
		own = 2
	}
	w, least := option(args, own, 0), option(args, own+1, 0)
	in := s.sample(args[:own], nil, span{max(0, s.at+1-w), s.at + 1})
	if len(in.complete()) < least || least == 0 && len(in) < w && aggregate != "count" {
		return nil
	}
	return aggregates[aggregate](in)
}

// reach returns the first row in the time window of a call (t, ..., w).
func (s scope) reach(args []*Expr) int {
	bound := integer(s.eval(args[0])) - integer(args[len(args)-1].literal)*s.def.TypeOf(args[0].column).Unit()
	from := s.at
	for from > 0 && integer(s.on(from-1).eval(args[0])) > bound {
		from--
	}
	return from
}

func (s scope) timed(aggregate string, args []*Expr) Value {
	return aggregates[aggregate](s.sample(args[1:len(args)-1], nil, span{s.reach(args), s.at + 1}))
}

func (s scope) tmove(args []*Expr) Value {
	if from := s.reach(args); from > 0 {
		return s.on(from - 1).eval(args[1])
	}
	return nil
}
