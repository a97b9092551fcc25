// Package detect holds the detectors, each of which learns one key's signal as
// it goes and judges every reading by those before it. It knows nothing of SQL,
// columns, keys or engines.
//
// A score is a rarity: on a healthy signal, a reading scores s or more about
// once in 10^s, or less often. NaN stands for no answer, and a reading that is
// not finite gets it and is not learned. A detector's size is fixed, and
// the zero value of one that has no constructor is ready for use.
//
// Results are the same to the bit on every processor. So the package uses only
// the operations that IEEE 754 defines exactly, has its own logarithm, and
// converts every product to float64, which forbids fusing it with a sum.
package detect

import "math"

// maxScore is the greatest score.
const maxScore = 30

// Kind is what was odd about a reading.
type Kind uint8

// The kinds of oddity.
const (
	Usual Kind = iota
	JumpUp
	JumpDown
	High
	Low
	Noisy
	Quiet
	Flat
	HighForHour
	LowForHour
	ShiftUp
	ShiftDown
)

var kindNames = [...]string{
	Usual: "usual", JumpUp: "jump up", JumpDown: "jump down", High: "high", Low: "low",
	Noisy: "more noise", Quiet: "less noise", Flat: "flat line",
	HighForHour: "high for the time of day", LowForHour: "low for the time of day",
	ShiftUp: "shift up", ShiftDown: "shift down",
}

func (k Kind) String() string { return kindNames[k] }

// signed picks up or down by the sign of x.
func signed(x float64, up, down Kind) Kind {
	if x < 0 {
		return down
	}
	return up
}

// Verdict is a reading's score, with the reason for it.
type Verdict struct {
	Score float64
	Kind  Kind
	// Low and High bound what would have been usual.
	Low, High float64
}

func noVerdict() Verdict { return Verdict{Score: math.NaN(), Low: math.NaN(), High: math.NaN()} }

// usable limits a reading to where sums of squares cannot overflow, and reports
// whether it is finite.
func usable(x float64) (float64, bool) {
	const largest = 1e60
	return clamp(x, -largest, largest), math.Abs(x) <= math.MaxFloat64
}

// resolution is the greatest difference that rounding could make to a value of this size.
func resolution(x float64) float64 { return float64(math.Abs(x)*0x1p-49) + 1e-60 }

// Time is when a reading was taken. Readings come in the order of their Instant.
type Time struct {
	// Instant counts microseconds, or any other unit if there is no wall clock.
	Instant int64
	// Wall is what the wall clock showed, in microseconds from a midnight, or always 0.
	Wall int64
}
