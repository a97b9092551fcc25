package detect

import "unsafe"

// Spike finds sudden jumps: values far from their forecast. It has no answer for
// its first 100 readings.
type Spike struct{ forecast forecast }

// Next judges a reading and learns it.
func (s *Spike) Next(t Time, x float64) Verdict {
	x, finite := usable(x)
	if !finite {
		return noVerdict()
	}
	m := s.forecast.next(t.Instant, x)
	if s.forecast.pace.rows <= warmUp {
		return noVerdict()
	}
	return m.verdict(m.score)
}

// Size implements State.
func (s *Spike) Size() int64 { return int64(unsafe.Sizeof(*s)) }

func (s *Spike) fields(c *coder) { s.forecast.fields(c) }
