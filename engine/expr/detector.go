package expr

import "tocsin/engine/detectcall"

// clock describes the engine's TIME column.
func (c *Compiler) clock() detectcall.Clock {
	clock := detectcall.Clock{Zone: c.options.Zone}
	if place := c.input.Index(c.options.Time); place >= 0 {
		clock.Kind = c.input[place].Type.Kind
	}
	return clock
}

// timeColumn reads the TIME column for a call, without making it evidence.
func (c *Compiler) timeColumn(call *syntax) *node {
	outer := c.within
	c.within = call
	n := c.column(&syntax{name: c.options.Time, at: call.at})
	c.within = outer
	return n
}

// noteDetails adds to the evidence what a call, whose node is n, says of its value.
func (c *Compiler) noteDetails(call *Call, n *node) {
	if c.within != nil {
		return
	}
	for i, d := range call.Details {
		// A detail may quote the arguments, so calls that are typed differently do not share it.
		key := call.Text.Value + "." + d.Name
		detail, _ := c.intern("detail "+key, &node{typ: d.Type, source: fromDetail, place: n.place, detail: &call.Details[i]}, n)
		c.noteRead(key, detail)
	}
}
