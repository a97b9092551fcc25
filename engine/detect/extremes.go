package detect

import "math"

// extremes is both ends of a signal's distribution.
type extremes struct{ highs, lows tail }

func (e *extremes) add(x float64) {
	e.highs.add(x, 0)
	e.lows.add(-x, 0)
}

// usual is a range that holds nearly all values, and that a few wild ones cannot widen.
func (e *extremes) usual() bounds { return bounds{-e.lows.ordinary(), e.highs.ordinary()} }

// credible is the range to which a value is limited before it goes into a mean,
// which a wild one would otherwise spoil for hundreds of rows.
func (e *extremes) credible() bounds {
	b := e.usual()
	room := float64(10 * math.Abs(b.high-b.low))
	return bounds{b.low - room, b.high + room}
}

func (e *extremes) fields(c *coder) { c.parts(&e.highs, &e.lows) }
