package detect

import (
	"math"
	"unsafe"
)

const (
	// A window has trendParts parts.
	trendParts = 16
	// LeastParts is how many of them must have rows.
	LeastParts = 5
)

// Trend fits a line to a window of time. Each part of the window gives its mean
// as one point, and the line is Theil and Sen's: its slope is the median of those
// between all pairs, so that a quarter of the points may be wrong.
type Trend struct {
	window int64
	// parts has those with rows, the newest first. The line is fitted when one opens.
	parts [trendParts]trendPart
	size  int
	// rows counts those in the newest part.
	rows int64
	// level is the line's value at the start of the newest part, and slope its rise in one part.
	level, slope float64
}

// trendPart has the mean of its rows, with the place within the part.
type trendPart struct {
	number int64
	mean   point
}

// Line is a trend at the time of a reading. Both parts are NaN if it is not known.
type Line struct {
	// Slope is by the unit of Time.Instant. It is 0 unless it stands out from the noise.
	Level, Slope float64
}

// TimeTo is how long the line takes to reach limit, or NaN if it is not heading there.
func (l Line) TimeTo(limit float64) float64 {
	if time := (limit - l.Level) / l.Slope; time >= 0 && time <= math.MaxFloat64 {
		return math.Abs(time) // never -0
	}
	return math.NaN()
}

// NewTrend returns a detector for a positive window, in the unit of Time.Instant.
func NewTrend(window int64) *Trend { return &Trend{window: window} }

// Next learns a reading, and returns the line at its time.
func (t *Trend) Next(at Time, x float64) Line {
	x, finite := usable(x)
	if !finite {
		return Line{math.NaN(), math.NaN()}
	}
	parts := min(t.window, trendParts)
	number, place := locate(at.Instant, t.window, parts)
	if t.size == 0 || number > t.parts[0].number {
		copy(t.parts[1:], t.parts[:])
		t.parts[0], t.size, t.rows = trendPart{number, point{place, x}}, min(t.size+1, trendParts), 0
		for uint64(number-t.parts[t.size-1].number) >= uint64(parts) {
			t.size--
		}
		t.fit()
	}
	if number == t.parts[0].number {
		t.rows++
		t.parts[0].mean.add(point{place, x}, float64(t.rows))
	}
	if t.size < LeastParts {
		return Line{math.NaN(), math.NaN()}
	}
	return Line{t.level + float64(t.slope*place), t.slope * float64(parts) / float64(t.window)}
}

func (t *Trend) fit() {
	if t.size < LeastParts {
		return
	}
	var space [trendParts]point
	var scratch [trendParts * (trendParts - 1) / 2]float64
	points, slopes := space[:t.size], scratch[:0]
	for i := range points {
		part := t.parts[i]
		points[i] = point{float64(part.number-t.parts[0].number) + part.mean.position, part.mean.value}
		for _, later := range points[:i] {
			slopes = append(slopes, (later.value-points[i].value)/max(later.position-points[i].position, 1e-9))
		}
	}
	t.slope = median(slopes)
	levels := scratch[:t.size]
	for i, p := range points {
		levels[i] = p.value - float64(t.slope*p.position)
	}
	t.level = median(levels)
	for i := range levels {
		levels[i] = math.Abs(levels[i] - t.level)
	}
	rise := math.Abs(t.slope * (points[0].position - points[t.size-1].position))
	if rise <= 4*(median(levels)+resolution(t.level)) {
		t.slope = 0
	}
}

// Size implements State.
func (t *Trend) Size() int64 { return int64(unsafe.Sizeof(*t)) }

func (t *Trend) fields(c *coder) {
	c.index(&t.size, trendParts)
	c.counts(&t.rows)
	c.floats(&t.level, &t.slope)
	for i := range t.size {
		part := &t.parts[i]
		c.integer(&part.number)
		c.floats(&part.mean.position, &part.mean.value)
	}
}
