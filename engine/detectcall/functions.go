// Package detectcall offers the detectors as sequence functions. It checks a
// call's arguments, keeps a detector for each key, and words the evidence. It
// knows nothing of expressions or alerts, nor of how a detector decides.
package detectcall

import (
	"math"
	"strings"

	"tocsin/engine/aggregate"
	"tocsin/engine/detect"
	"tocsin/storage/sqlerr"
)

var functions = []struct {
	signature   string
	least, most int
	bind        func(*arguments) *aggregate.Call
}{
	{"anomaly_score(x)", 1, 1, score[detect.Anomaly]},
	{"spike_score(x)", 1, 1, score[detect.Spike]},
	{"change_score(x)", 1, 1, score[detect.Change]},
	{"joint_score(x, y, ...)", 2, detect.MaxSignals, joint},
	{"expected(x, period)", 2, 2, expectation(value, detail[detect.Expectation]{"low", low}, detail[detect.Expectation]{"high", high})},
	{"expected_low(x, period, [score=3])", 2, 3, expectation(low, detail[detect.Expectation]{"expected", value})},
	{"expected_high(x, period, [score=3])", 2, 3, expectation(high, detail[detect.Expectation]{"expected", value})},
	{"time_to(x, limit, w)", 3, 3, timeTo},
}

// Functions lists the detectors for an engine with that clock, in the order of the reference.
func Functions(clock Clock) (list []*aggregate.Function) {
	for _, entry := range functions {
		name, _, _ := strings.Cut(entry.signature, "(")
		f := &aggregate.Function{Name: name, Signature: entry.signature, IsSequence: true}
		f.Check = func(given []aggregate.Argument) (*aggregate.Call, error) {
			if len(given) < entry.least {
				return nil, sqlerr.New(sqlerr.UndefinedFunction, "too few arguments for %s", name)
			}
			if len(given) > entry.most {
				return nil, sqlerr.New(sqlerr.UndefinedFunction, "too many arguments for %s: it takes at most %d", name, entry.most).At(given[entry.most].Position)
			}
			a := &arguments{function: name, given: given, clock: clock}
			call := entry.bind(a)
			if a.fault != nil {
				return nil, a.fault
			}
			return call, nil
		}
		list = append(list, f)
	}
	return list
}

// Lookup finds a detector by its name in any letter case, or returns nil.
func Lookup(name string, clock Clock) *aggregate.Function {
	for i, entry := range functions {
		if known, _, _ := strings.Cut(entry.signature, "("); strings.EqualFold(known, name) {
			return Functions(clock)[i]
		}
	}
	return nil
}

// scorer is a detector of one signal.
type scorer[D any] interface {
	*D
	detect.State
	Next(detect.Time, float64) detect.Verdict
}

func score[D any, P scorer[D]](a *arguments) *aggregate.Call {
	k := kernel[D, P, detect.Verdict]{
		create: func() P { return new(D) },
		next:   func(d P, t detect.Time, xs []float64) detect.Verdict { return d.Next(t, xs[0]) },
		result: func(v *detect.Verdict) float64 { return v.Score },
	}
	call := k.call(a, 1)
	call.Details = append(k.numbers(
		detail[detect.Verdict]{"usual_low", func(v *detect.Verdict) float64 { return v.Low }},
		detail[detect.Verdict]{"usual_high", func(v *detect.Verdict) float64 { return v.High }},
	), k.text("kind", func(b []byte, v *detect.Verdict) []byte {
		if math.IsNaN(v.Score) {
			return b
		}
		return append(b, v.Kind.String()...)
	}))
	return call
}

func joint(a *arguments) *aggregate.Call {
	k := kernel[detect.Joint, *detect.Joint, detect.JointVerdict]{
		create: func() *detect.Joint { return detect.NewJoint(len(a.given)) },
		next:   (*detect.Joint).Next,
		result: func(v *detect.JointVerdict) float64 { return v.Score },
	}
	call := k.call(a, len(a.given))
	call.Details = []aggregate.Detail{k.text("blame", func(b []byte, v *detect.JointVerdict) []byte {
		for i, signal := range v.Blamed[:v.Count] {
			if i > 0 {
				b = append(b, ", "...)
			}
			b = append(b, a.given[signal].Text...)
		}
		return b
	})}
	return call
}

func value(e *detect.Expectation) float64 { return e.Value }
func low(e *detect.Expectation) float64   { return e.Low }
func high(e *detect.Expectation) float64  { return e.High }

func expectation(result func(*detect.Expectation) float64, details ...detail[detect.Expectation]) func(*arguments) *aggregate.Call {
	return func(a *arguments) *aggregate.Call {
		period, score := a.duration(1, "period"), a.score(2)
		k := kernel[detect.Cycle, *detect.Cycle, detect.Expectation]{
			create: func() *detect.Cycle { return detect.NewCycle(period, a.clock.hasWall()) },
			next:   func(c *detect.Cycle, t detect.Time, xs []float64) detect.Expectation { return c.Next(t, xs[0], score) },
			result: result,
		}
		call := k.call(a, 1)
		call.Details = k.numbers(details...)
		return call
	}
}

// approach is a trend with the time that it takes to a limit.
type approach struct {
	detect.Line
	time float64
}

func timeTo(a *arguments) *aggregate.Call {
	window := a.duration(2, "w")
	if shortest := a.clock.scale() * detect.LeastParts; window < shortest {
		a.refuse(2, "w", sqlerr.InvalidObjectDefinition, "must hold at least %d values of the time column", detect.LeastParts)
	}
	k := kernel[detect.Trend, *detect.Trend, approach]{
		create: func() *detect.Trend { return detect.NewTrend(window) },
		next: func(trend *detect.Trend, t detect.Time, xs []float64) approach {
			line := trend.Next(t, xs[0])
			return approach{line, line.TimeTo(xs[1])}
		},
		result: func(p *approach) float64 { return p.time },
	}
	slope := detail[approach]{"per_unit", func(p *approach) float64 { return p.Slope }}
	if a.clock.hasWall() {
		k.isInterval = true
		slope = detail[approach]{"per_hour", func(p *approach) float64 { return p.Slope * microsecondsInHour }}
	}
	call := k.call(a, 2)
	call.Details = k.numbers(detail[approach]{"level", func(p *approach) float64 { return p.Level }}, slope)
	return call
}
