package expr

import (
	"math"
	"slices"

	"tocsin/engine/aggregate"
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// Frame evaluates a program over one run of rows, or of closed windows, at a
// time. It computes a sub-expression when it is first needed, once per run, and
// allocates nothing once it has seen a run as large. The vectors that it
// returns are read-only, and valid until its next run starts; they may point
// into those it was given, which must not change meanwhile. Frames of one
// program are independent.
type Frame struct {
	program *Program
	lookups KeyColumns
	cells   []cell
	// run numbers the runs, so that starting one need not visit the cells.
	run        uint64
	rows       *column.Batch
	from, size int
	slots      []int32
	sequences  []aggregate.Sequence
	// keptOut is as in aggregate.Input.
	keptOut []bool
}

// cell is a node's place in a frame.
type cell struct {
	// value is the node's vector in the run numbered run.
	value *column.Vector
	run   uint64
	// own has the cell's memory. view points into it, or into the input.
	own, view column.Vector
	in        []*column.Vector
	// gathered has a looked-up column as its table has it.
	gathered *column.Vector
}

// NewFrame returns a frame with no rows. lookups may be nil if the program reads none.
func (p *Program) NewFrame(lookups KeyColumns) *Frame {
	f := &Frame{program: p, lookups: lookups, cells: make([]cell, len(p.nodes)), run: 1}
	for i, n := range p.nodes {
		f.cells[i].own.Type = n.typ
		f.cells[i].in = make([]*column.Vector, len(n.args))
		if n.source == fromLookup {
			f.cells[i].gathered = column.NewVector(n.stored)
		}
	}
	return f
}

// Start begins a run over all of rows; slots has each row's key. sequences has
// a state for each of Program.Sequences, and Start advances them all, once per
// row. If it is nil, as for rows out of place, sequence calls are NULL.
func (f *Frame) Start(rows *column.Batch, slots []int32, sequences []aggregate.Sequence) {
	f.StartRange(rows, 0, rows.Len(), slots, sequences)
}

// StartRange is Start for rows [from, to). slots and the frame's vectors count
// from the first of them.
func (f *Frame) StartRange(rows *column.Batch, from, to int, slots []int32, sequences []aggregate.Sequence) {
	f.run++
	f.rows, f.from, f.size, f.slots = rows, from, to-from, slots
	f.sequences = sequences
	for i, state := range sequences {
		call := f.program.Sequences[i]
		results := &f.cells[call.node.id].own
		results.Reset()
		state.Run(f.input(call), results)
		f.set(call.node, results)
	}
}

// LimitGrowth applies a memory limit to the calls in the next run, of n rows.
func (f *Frame) LimitGrowth(limit spec.Limit, n int) {
	if limit != spec.NoGrowth {
		f.keptOut = nil
		return
	}
	f.keptOut = slices.Grow(f.keptOut[:0], n)[:n]
	clear(f.keptOut)
}

// KeptOut counts the rows of this run that the limit has kept out of some call.
func (f *Frame) KeptOut() (rows int64) {
	for _, out := range f.keptOut {
		rows += bit(out)
	}
	return rows
}

// StartWindows begins a run over n closed windows of no key. Columns and sequence
// calls are NULL in it.
func (f *Frame) StartWindows(n int) { f.StartRange(nil, 0, n, nil, nil) }

// Release lets go of the input. The frame then has no rows.
func (f *Frame) Release() {
	for i := range f.cells {
		f.cells[i].value, f.cells[i].view = nil, column.Vector{}
		clear(f.cells[i].in)
	}
	f.StartWindows(0)
}

// Len is the number of rows or windows in the run.
func (f *Frame) Len() int { return f.size }

// Input returns what Program.Aggregates[i] takes from the rows. It needs no
// aggregate to have been set.
func (f *Frame) Input(i int) aggregate.Input { return f.input(f.program.Aggregates[i]) }

// SetAggregate gives Program.Aggregates[i] one value for each row or window of
// this run. It must come before any expression that has the aggregate is read.
// An aggregate that is not set is NULL.
func (f *Frame) SetAggregate(i int, v *column.Vector) { f.set(f.program.Aggregates[i].node, v) }

// Sequence returns the values of Program.Sequences[i].
func (f *Frame) Sequence(i int) *column.Vector { return f.eval(f.program.Sequences[i].node) }

// SetSequence is SetAggregate for a sequence call, in a run started without states.
func (f *Frame) SetSequence(i int, v *column.Vector) { f.set(f.program.Sequences[i].node, v) }

// Value returns an expression's values. A boolean is true exactly where Ints
// holds 1; where it holds 0, it is false unless IsNull.
func (f *Frame) Value(e *Expression) *column.Vector { return f.eval(e.root) }

// Evidence returns the values of an item of evidence.
func (f *Frame) Evidence(e Evidence) *column.Vector { return f.eval(e.node) }

// SetEvidence is SetAggregate for any item of evidence.
func (f *Frame) SetEvidence(e Evidence, v *column.Vector) { f.set(e.node, v) }

func (f *Frame) set(n *node, v *column.Vector) {
	f.cells[n.id].value, f.cells[n.id].run = v, f.run
}

func (f *Frame) input(call *Call) aggregate.Input {
	in := aggregate.Input{Slots: f.slots, Args: f.operands(call.node), KeptOut: f.keptOut}
	if call.filter != nil {
		in.Filter = f.eval(call.filter)
	}
	return in
}

func (f *Frame) operands(n *node) []*column.Vector {
	in := f.cells[n.id].in
	for i, arg := range n.args {
		in[i] = f.eval(arg)
	}
	return in
}

func (f *Frame) eval(n *node) *column.Vector {
	c := &f.cells[n.id]
	if c.run == f.run {
		return c.value
	}
	c.run, c.value = f.run, &c.own
	switch {
	case n.source == fromKernel:
		c.own.Reset()
		n.kernel(&c.own, f.operands(n))
	case n.source == fromConstant:
		for c.own.Len() < f.size {
			c.own.AppendValue(n.constant, 0)
		}
		c.view, c.value = c.own, &c.view
		c.view.Truncate(f.size)
	case n.source == fromDetail && f.sequences != nil:
		c.own.Reset()
		n.detail.Append(f.sequences[n.place], &c.own)
	case n.source == fromResidual && f.rows != nil:
		c.own.Reset()
		for i := range f.size {
			c.own.AppendFloat(f.rows.Columns[n.place].NumericResidual(f.from + i))
		}
	case n.source == fromColumn && f.rows != nil:
		c.value = c.read(f.rows.Columns[n.place], f.from, f.from+f.size)
	case n.source == fromLookup && f.slots != nil:
		c.gathered.Reset()
		f.lookups.Gather(n.place, f.slots, c.gathered)
		c.value = c.read(c.gathered, 0, f.size)
	default:
		c.own.Reset()
		for range f.size {
			c.own.AppendNull()
		}
	}
	return c.value
}

// read returns rows [from, to) of a column as metrics see them, copying only
// what it must.
func (c *cell) read(v *column.Vector, from, to int) *column.Vector {
	own := &c.own
	own.Reset()
	c.view = column.Vector{Type: own.Type, Nulls: v.Nulls[min(from, len(v.Nulls)):min(to, len(v.Nulls))]}
	if !slices.Contains(c.view.Nulls, true) {
		c.view.Nulls = nil
	}
	switch {
	case v.Type.Kind == column.Numeric:
		for i := from; i < to; i++ {
			if v.IsNull(i) {
				own.AppendNull()
			} else {
				own.AppendFloat(v.NumericFloat(i))
			}
		}
		return own
	case v.Type.Kind == column.CalendarInterval:
		_ = own.AppendCast(v, from, to, nil) // every interval has a duration
		return own
	case v.Type.Kind.Class() == column.IntClass:
		c.view.Ints = v.Ints[from:to]
	case v.Type.Kind.Class() == column.FloatClass:
		c.view.Floats = v.Floats[from:to]
		if hasNaN(c.view.Floats) {
			own.AppendRange(v, from, to)
			for i, x := range own.Floats {
				if math.IsNaN(x) {
					own.Floats[i] = 0
					own.MarkNull(i)
				}
			}
			return own
		}
	case from == 0 && to > 0:
		c.view.Ends, c.view.Data = v.Ends[:to], v.Data[:v.Ends[to-1]]
	default:
		own.AppendRange(v, from, to)
		return own
	}
	return &c.view
}

func hasNaN(xs []float64) bool {
	for _, x := range xs {
		if math.IsNaN(x) {
			return true
		}
	}
	return false
}
