package window

import (
	"slices"

	"tocsin/engine/expr"
	"tocsin/engine/keystate"
	"tocsin/engine/latest"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// recall is what is remembered of each key's newest accepted row and last closed window.
type recall struct {
	rows, windows *latest.Set
	// ends has the end of that window. It is nil unless the Plan recalls windows.
	ends *keystate.Values
}

func (p *Pipeline) newRecall(input column.Schema) recall {
	items := p.plan.RecallRows
	if p.where != nil && len(p.where.Lookups) > 0 {
		items = slices.Concat(items, p.where.Evidence)
	}
	return recall{
		rows:    latest.New(items, p.newFrame(), input, p.Table.Columns),
		windows: latest.New(p.plan.RecallWindows, p.newFrame(), input, p.Table.Columns),
	}
}

// RecallRow returns a frame of one row, with what the Plan recalls of a key's newest accepted row.
// While a chunk is being taken, that is the newest before its NextRow.
func (p *Pipeline) RecallRow(slot int32) *expr.Frame {
	if c := p.taking; c != nil {
		p.noteRows(c, c.NextRow)
	}
	return p.recall.rows.Recall(p.Table, slot)
}

// RecallWindow is RecallRow for a key's last closed window, between chunks. ok is false if
// it has none, or the Plan recalls none.
func (p *Pipeline) RecallWindow(slot int32) (frame *expr.Frame, end int64, ok bool) {
	frame = p.recall.windows.Recall(p.Table, slot)
	if ends := p.recall.ends; ends != nil && !ends.IsNull(slot) {
		return frame, ends.Int(slot), true
	}
	return frame, 0, false
}

// noteRows remembers a chunk's rows before that one.
func (p *Pipeline) noteRows(c *pending, to int) {
	if to > c.noted && !p.recall.rows.Empty() {
		p.recall.rows.Note(c.Rows, c.noted, c.Slots[c.noted:to])
		c.noted = to
	}
}

// note remembers the rest of a chunk that has been taken.
func (p *Pipeline) note(c *pending) {
	p.noteRows(c, len(c.Slots))
	if c.windows == 0 || p.recall.windows.Empty() {
		return
	}
	p.recall.windows.Note(c.Windows, 0, c.windowSlots)
	if p.recall.ends == nil {
		return
	}
	var end [1]int64
	for i := range c.Events {
		if e := &c.Events[i]; e.Kind.IsWindow() {
			end[0] = e.Time
			p.recall.ends.Set(e.Slot, &column.Vector{Ints: end[:]}, 0)
		}
	}
}

func (r *recall) grow(slots int) {
	r.rows.Grow(slots)
	r.windows.Grow(slots)
	if r.ends != nil {
		r.ends.Grow(slots)
	}
}

func (r *recall) clear(slot int32) {
	r.rows.Clear(slot)
	r.windows.Clear(slot)
	if r.ends != nil {
		r.ends.Clear(slot)
	}
}

func (p *Pipeline) dropRecall() {
	p.recall.rows.DropAll()
	p.recall.windows.DropAll()
	if len(p.plan.RecallWindows) > 0 {
		p.recall.ends = keystate.NewValues(p.Axis.Type)
	}
}

func (r *recall) memory(keys int) int64 { return r.rows.Memory(keys) + r.windows.Memory(keys) }

func (r *recall) parts() []keystate.Part {
	parts := append(r.rows.Parts("newest row"), r.windows.Parts("last window")...)
	if ends := r.ends; ends != nil {
		parts = append(parts, keystate.Part{Name: "last window", Save: ends.Save, Load: func(r *pack.Reader, slot int32, _ int) { ends.Load(r, slot) }})
	}
	return parts
}

// adoptRecall takes over what old remembers, and moves the rest to the old slots.
func (p *Pipeline) adoptRecall(old *Pipeline, kept inheritance, slots []int32, sources []refilled) {
	source := func(e expr.Evidence, slot int32) int32 {
		if c := p.plan.Program.Call(e); c != nil && c.Unbounded {
			return keystate.NoSlot
		}
		return sources[slot].slot
	}
	r, usable := &p.recall, p.inherits(kept)
	switch {
	case r.ends == nil:
	case old.recall.ends != nil && kept.sameWindows:
		r.ends = old.recall.ends
	default:
		refilled := r.ends
		r.ends = keystate.NewValues(p.Axis.Type)
		r.ends.Grow(old.Table.Slots())
		for _, slot := range slots {
			if mine := sources[slot].slot; mine != keystate.NoSlot {
				r.ends.Copy(slot, refilled, mine)
			}
		}
	}
	r.rows.Adopt(old.recall.rows, usable, slots, source)
	r.windows.Adopt(old.recall.windows, usable, slots, source)
}

// inherits returns the test of whether an item means what it did in the engine being replaced.
func (p *Pipeline) inherits(kept inheritance) func(expr.Evidence) bool {
	program := p.plan.Program
	return func(e expr.Evidence) bool {
		c := program.Call(e)
		if i := slices.Index(program.Aggregates, c); i >= 0 {
			return kept.aggregates[i] >= 0
		}
		return c == nil || kept.sequences[slices.Index(program.Sequences, c)] >= 0
	}
}
