package aggregate

import "tocsin/storage/pack"

// coder saves or loads the fields that it is shown, so that each state lists
// its fields once and the two directions cannot disagree.
type coder struct {
	out []byte
	in  *pack.Reader
	// texts measures the text that was loaded.
	texts lengths
}

// stored is a state that can show a slot to a coder.
type stored interface {
	code(c *coder, slot int32)
}

func (c *coder) save(s stored, b []byte, slot int32) []byte {
	c.out = b
	s.code(c, slot)
	b, c.out = c.out, nil
	return b
}

func (c *coder) load(s stored, r *pack.Reader, slot int32) {
	c.in = r
	s.code(c, slot)
	c.in = nil
}

func (c *coder) loading() bool { return c.in != nil }

// length saves and returns n, or returns the count that was saved.
func (c *coder) length(n int) int {
	if c.loading() {
		return c.in.Len()
	}
	c.out = pack.Len(c.out, n)
	return n
}

// require marks what is being loaded as damaged unless ok, which it returns.
func (c *coder) require(ok bool) bool {
	if !ok && c.loading() {
		c.in.Fail()
	}
	return ok
}

func codeInt(x *int64, c *coder) {
	if c.loading() {
		*x = c.in.Int()
	} else {
		c.out = pack.Int(c.out, *x)
	}
}

func codeUint(x *uint64, c *coder) {
	signed := int64(*x)
	codeInt(&signed, c)
	*x = uint64(signed)
}

func codeBool(x *bool, c *coder) {
	if c.loading() {
		*x = c.in.Bool()
	} else {
		c.out = pack.Bool(c.out, *x)
	}
}

func codeFloats(c *coder, fields ...*float64) {
	for _, x := range fields {
		if c.loading() {
			*x = c.in.Float()
		} else {
			c.out = pack.Float(c.out, *x)
		}
	}
}

func codeValue[V value](x *V, c *coder) {
	switch x := any(x).(type) {
	case *int64:
		codeInt(x, c)
	case *string:
		if c.loading() {
			*x = string(c.in.Bytes())
			c.texts.add(len(*x), 1)
		} else {
			c.out = pack.Bytes(c.out, *x)
		}
	}
}
