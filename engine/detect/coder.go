package detect

import "tocsin/storage/pack"

// State is any detector.
type State interface {
	// Size is the number of bytes that it takes in memory, which never changes.
	Size() int64
	part
}

// Save appends what a detector has learned.
func Save(b []byte, s State) []byte {
	c := coder{out: b}
	s.fields(&c)
	return c.out
}

// Load reads what Save wrote into a new detector that was made like the saved one.
// Its results then go on bit for bit as they would have.
func Load(r *pack.Reader, s State) { s.fields(&coder{in: r}) }

// part is something that can show its fields to a coder.
type part interface{ fields(*coder) }

// coder saves or loads the fields that it is shown, so that each part lists them
// once and the two directions cannot disagree.
type coder struct {
	out []byte
	in  *pack.Reader
}

func (c *coder) parts(parts ...part) {
	for _, p := range parts {
		p.fields(c)
	}
}

func (c *coder) floats(fields ...*float64) {
	for _, x := range fields {
		if c.in != nil {
			*x = c.in.Float()
		} else {
			c.out = pack.Float(c.out, *x)
		}
	}
}

func (c *coder) list(xs []float64) {
	for i := range xs {
		c.floats(&xs[i])
	}
}

func (c *coder) flag(x *bool) {
	if c.in != nil {
		*x = c.in.Bool()
	} else {
		c.out = pack.Bool(c.out, *x)
	}
}

func (c *coder) integer(x *int64) {
	if c.in != nil {
		*x = c.in.Int()
	} else {
		c.out = pack.Int(c.out, *x)
	}
}

// within is integer for a value from 0 to most. Any other is damage.
func (c *coder) within(x *int64, most int64) {
	c.integer(x)
	if c.in != nil && (*x < 0 || *x > most) {
		*x = 0
		c.in.Fail()
	}
}

func (c *coder) counts(fields ...*int64) {
	for _, n := range fields {
		c.within(n, 1<<62)
	}
}

func (c *coder) index(i *int, most int) {
	wide := int64(*i)
	c.within(&wide, int64(most))
	*i = int(wide)
}
