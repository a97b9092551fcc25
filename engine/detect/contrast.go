package detect

import "math"

// A contrast compares the mean of its newest blocks with that of the rest.
const (
	newBlocks = 4
	oldBlocks = 20
	allBlocks = newBlocks + oldBlocks
)

// plainShift is the score above which a difference is not learned as noise.
const plainShift = 3.5

// contrast is the difference between a signal's latest level and the one before.
// It looks back a fixed number of rows, so it settles after a shift of any size.
type contrast struct {
	rows int64
	// blocks has the means of whole blocks, the newest first.
	blocks [allBlocks]float64
	// open is the mean of the rows since, and newer and older those of the two parts of blocks.
	open, newer, older float64
	// center and spread are the mean of the difference, which a trend makes other
	// than 0, and its mean distance from that. sizes has the greatest distances.
	center, spread float64
	sizes          tail
	// The difference is not judged before this row.
	excusedUntil int64
	// passing counts down the rows until a shift has left the blocks. peak is its greatest size.
	passing int64
	peak    float64
}

// excuse lets a step of level pass through the blocks unjudged.
func (c *contrast) excuse(width int64) { c.excusedUntil = c.rows + (allBlocks+1)*width }

// cede is excuse for a shift that a shorter contrast has found, and does not learn it either.
func (c *contrast) cede(width int64) {
	c.excuse(width)
	c.passing = (allBlocks + 1) * width
}

// next takes a value whose noise has the given deviation. width is the number of
// rows in a block, and doubt is taken off the rarity of the difference.
func (c *contrast) next(x, deviation, doubt float64, width int64) (v Verdict) {
	inOpen := c.rows%width + 1
	c.rows++
	if inOpen == 1 {
		c.open = x
	}
	c.open = toward(c.open, x, float64(inOpen))
	if c.rows > allBlocks*width {
		v = c.judge(deviation, doubt, width, inOpen)
	}
	if inOpen == width {
		copy(c.blocks[1:], c.blocks[:])
		c.blocks[0] = c.open
		c.newer, c.older = meanOf(c.blocks[:newBlocks]), meanOf(c.blocks[newBlocks:])
	}
	return v
}

func (c *contrast) judge(deviation, doubt float64, width, inOpen int64) Verdict {
	age, newRows := c.rows-allBlocks*width, float64(newBlocks*width+inOpen)
	difference := toward(c.newer, c.open, newRows/float64(inOpen)) - c.older
	// Independent noise alone would give the difference this deviation.
	least := float64(deviation*math.Sqrt(1/newRows+1/float64(oldBlocks*width))) + float64(16*resolution(c.older))
	scale := max(1.25*c.spread, least)
	if age == 1 {
		c.center = difference
	}
	trend := c.center
	if age < 1024 && math.Abs(trend) < 3*least {
		trend = 0 // so far it may be chance
	}
	shift, before := difference-trend, c.older+trend
	size := math.Abs(shift)
	v := Verdict{Low: before - float64(3*scale), High: before + float64(3*scale)}
	latest := toward(c.blocks[0], c.open, float64(width+inOpen)/float64(inOpen))
	if lasts := (latest-before)/shift >= 0.3; lasts && deviation > 0 && size > c.sizes.floor() && c.rows >= c.excusedUntil {
		// The more a signal wanders, the more rows each of its peaks stands for.
		rarity := c.sizes.rarity(size, float64(0.3*scale)+float64(0.1*size)) - log10(min(scale/least, 30)) - doubt
		v.Score, v.Kind = min(normalScore(size/scale)-0.8, rarity), signed(shift, ShiftUp, ShiftDown)
		if v.Score > 3 {
			// A chance excursion lasts for dozens of rows, so high scores are held back.
			v.Score = 3 + float64((v.Score-3)/2)
		}
	}
	if v.Score > plainShift && c.passing == 0 {
		c.passing = (allBlocks + 1) * width
	}
	if c.passing > 0 {
		c.pass(size)
		return v
	}
	c.sizes.add(size, longestDelay)
	limit := max(2.5*scale, c.sizes.ordinary()/2)
	believed := clamp(difference-c.center, -limit, limit)
	c.center = toward(c.center, c.center+believed, span(age, 4096))
	c.spread = toward(c.spread, math.Abs(believed), span(age, 4096))
	return v
}

// pass learns a whole shift as one peak, so that it does not hide the next.
func (c *contrast) pass(size float64) {
	c.passing, c.peak = c.passing-1, max(c.peak, size)
	if c.passing == 0 {
		c.sizes.add(c.peak, longestDelay)
		c.peak = 0
	}
}

func (c *contrast) fields(to *coder) {
	to.counts(&c.rows, &c.excusedUntil, &c.passing)
	to.list(c.blocks[:])
	to.floats(&c.open, &c.newer, &c.older, &c.center, &c.spread, &c.peak)
	c.sizes.fields(to)
}
