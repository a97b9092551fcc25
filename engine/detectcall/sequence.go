package detectcall

import (
	"math"
	"slices"

	"tocsin/engine/aggregate"
	"tocsin/engine/detect"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

type detector[D any] interface {
	*D
	detect.State
}

// kernel says how a call uses a detector D, whose answer for a row is an A.
type kernel[D any, P detector[D], A any] struct {
	create func() P
	// next takes a row's signals, with NaN for NULL.
	next func(P, detect.Time, []float64) A
	// result is the call's value, or NaN for NULL. If isInterval, it counts microseconds.
	result     func(*A) float64
	isInterval bool
}

// call describes a call whose first arguments are that many signals.
func (k kernel[D, P, A]) call(a *arguments, signals int) *aggregate.Call {
	call := &aggregate.Call{Result: column.Of(column.Float8), Varying: a.signals(signals), InUnit: -1, ReadsTime: true}
	if k.isInterval {
		call.Result = column.Of(column.Interval)
	}
	call.NewSequence = func() aggregate.Sequence {
		return &sequence[D, P, A]{kernel: k, clock: clockReader{Clock: a.clock}, size: k.create().Size(), signals: make([]float64, signals)}
	}
	return call
}

// detail is a number in an answer that goes into the evidence.
type detail[A any] struct {
	name string
	of   func(*A) float64
}

func (kernel[D, P, A]) numbers(details ...detail[A]) (list []aggregate.Detail) {
	for _, d := range details {
		list = append(list, aggregate.Detail{Name: d.name, Type: column.Of(column.Float8), Append: func(s aggregate.Sequence, out *column.Vector) {
			answers := s.(*sequence[D, P, A]).answers
			for i := range answers {
				appendNumber(out, d.of(&answers[i]))
			}
		}})
	}
	return list
}

// text is a detail in words, which is NULL where say appends none.
func (kernel[D, P, A]) text(name string, say func([]byte, *A) []byte) aggregate.Detail {
	return aggregate.Detail{Name: name, Type: column.Of(column.Text), Append: func(s aggregate.Sequence, out *column.Vector) {
		answers := s.(*sequence[D, P, A]).answers
		for i := range answers {
			before := len(out.Data)
			out.Data = say(out.Data, &answers[i])
			if len(out.Data) == before {
				out.AppendNull()
			} else {
				out.EndValue()
			}
		}
	}}
}

func appendNumber(out *column.Vector, x float64) {
	if math.IsNaN(x) {
		out.AppendNull()
	} else {
		out.AppendFloat(x)
	}
}

// sequence is a call's state for every key.
type sequence[D any, P detector[D], A any] struct {
	kernel[D, P, A]
	clock clockReader
	// detectors has nil for a key with no rows. Its memory is counted all the same, so
	// that a key never grows, and a memory limit keeps no row out.
	detectors []P
	size      int64
	// answers are those of the last run.
	answers []A
	signals []float64
}

// Run implements aggregate.Sequence.
func (s *sequence[D, P, A]) Run(in aggregate.Input, results *column.Vector) {
	times := in.Args[len(s.signals)].Ints
	s.answers = slices.Grow(s.answers[:0], len(in.Slots))[:len(in.Slots)]
	for row, slot := range in.Slots {
		if s.detectors[slot] == nil {
			s.detectors[slot] = s.create()
		}
		for i := range s.signals {
			s.signals[i] = number(in.Args[i], row)
		}
		s.answers[row] = s.next(s.detectors[slot], s.clock.read(times[row]), s.signals)
		const century = 36525 * microsecondsInDay
		switch x := s.result(&s.answers[row]); {
		case !s.isInterval:
			appendNumber(results, x)
		case x <= century:
			results.AppendInt(int64(math.Round(x/1e3)) * 1e3)
		default:
			results.AppendNull()
		}
	}
}

// Grow implements aggregate.State, as do the other methods.
func (s *sequence[D, P, A]) Grow(slots int) {
	s.detectors = append(s.detectors, make([]P, max(slots-len(s.detectors), 0))...)
}

func (s *sequence[D, P, A]) Clear(slot int32) { s.detectors[slot] = nil }

func (s *sequence[D, P, A]) Save(b []byte, slot int32) []byte {
	d := s.detectors[slot]
	if d == nil {
		return pack.Bool(b, false)
	}
	return detect.Save(pack.Bool(b, true), d)
}

func (s *sequence[D, P, A]) Load(r *pack.Reader, slot int32) {
	if r.Bool() {
		s.detectors[slot] = s.create()
		detect.Load(r, s.detectors[slot])
	}
}

func (s *sequence[D, P, A]) Memory() int64 {
	// The allocator rounds a size up by about a sixteenth.
	return int64(len(s.detectors)) * (8 + s.size + s.size/16)
}
