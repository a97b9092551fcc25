// Package aggregate holds the functions that keep state: aggregates over panes
// or across keys, and sequence functions. It sees keys only as slot numbers,
// and knows nothing of expressions, times on the grid or alerts.
//
// Most aggregates are a monoid: a summary of fixed size that merges in order.
// Panes, Across and the cumulative functions are each written once over it, and
// cost amortised constant time per row (Across: logarithmic per result). Nothing
// is ever subtracted, so a value that has left a window leaves no trace. Order
// statistics and distinct counts keep the values, and cost logarithmic time per
// row and result. Two differ: mad about the median takes the square of that per
// result, and a percentile over a few panes is selected afresh, in time linear in
// its window. Row and time windows are Panes of one row each.
package aggregate

import (
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// State is one call's state for every key. Slots are dense, and count from 0.
type State interface {
	// Grow makes room for that many slots.
	Grow(slots int)
	// Clear returns a slot to the state of a key with no rows.
	Clear(slot int32)
	// Save appends a slot's state. After Load, results go on bit for bit as
	// they would have.
	Save(b []byte, slot int32) []byte
	// Load reads what Save wrote into a clear slot.
	Load(r *pack.Reader, slot int32)
	// Memory estimates the size of the state in bytes, in constant time.
	Memory() int64
}

// Upgrader is the State of a call whose Version has been raised.
type Upgrader interface {
	// LoadVersion is Load for what an earlier version saved.
	LoadVersion(r *pack.Reader, slot int32, version int)
}

// SlotMemory measures what a slot takes of Memory even while it is clear. It uses up
// the state, which must be new.
func SlotMemory(s State) int64 {
	const slots = 128
	empty := s.Memory()
	s.Grow(slots)
	return (s.Memory() - empty) / slots
}

// Input is the arguments of a call for a run of rows. NaN has already become
// NULL, and a boolean is 0 or 1.
type Input struct {
	// Slots holds each row's key.
	Slots []int32
	// Args has one vector for each argument that varies by row.
	Args []*column.Vector
	// Filter, if not nil, is the boolean of FILTER: only its true rows count.
	Filter *column.Vector
	// KeptOut, if not nil, forbids growth. A row that would make its key's state
	// take more memory is left out of it and marked here, and a sequence function
	// is NULL for it. That depends on what Save writes, and on nothing else.
	KeptOut []bool
}

// Step is something that happens to a key's panes between two rows, in the
// order of its fields.
type Step struct {
	// Before is the index of the row that follows, or the number of rows.
	Before int32
	Slot   int32
	// Seal moves the open pane to the back of the key's queue, and opens a new one.
	Seal bool
	// Drop removes that many panes from the front of the queue.
	Drop int32
	// Emit appends the aggregate of the queue, which may be empty, to the results.
	Emit bool
}

// Panes is an aggregate over sliding windows. Each key has an open pane, which
// takes its rows, and a queue of sealed ones.
type Panes interface {
	State
	// Run adds the rows to their keys' open panes, and takes the steps, which
	// are sorted by Before, between them.
	Run(in Input, steps []Step, results *column.Vector)
}

// Sequence gives one value for each row, from it and its key's earlier rows.
type Sequence interface {
	State
	// Run appends the rows' values to results.
	Run(in Input, results *column.Vector)
}

// Across is an aggregate over one row of each key, in the order of their slots.
// Its result depends on the rows held, never on how they came to be.
type Across interface {
	// Set makes row i of in the row of its key, in at most logarithmic time.
	Set(in Input, i int)
	// Remove takes a key's row away.
	Remove(slot int32)
	// Emit appends the aggregate to results.
	Emit(results *column.Vector)
	// Memory estimates the size of the state in bytes, in constant time.
	Memory() int64
}

// Argument is what is known of an argument when a call is checked.
type Argument struct {
	// Type is never numeric, which metrics read as float8.
	Type column.Type
	// Constant holds the one value of an argument that does not vary, or is nil.
	Constant *column.Vector
	// Residual is set on a numeric column whose whole values a float8 may round.
	Residual bool
	// Position is where the argument starts, for errors.
	Position int
	// Text is the argument as typed.
	Text string
}

// Call is a function with its arguments checked.
type Call struct {
	Result column.Type
	// Varying lists the arguments that Input.Args must hold, in order.
	Varying []int
	// Residual asks for one more vector in Input.Args: what rounding took from the first argument.
	Residual bool
	// InUnit is the argument whose unit the result has, as avg has, or -1.
	InUnit int
	// Unbounded is set on a sequence function that never forgets, as cumsum.
	Unbounded bool
	// ReadsTime is set if Input.Args must end with the engine's time column.
	ReadsTime bool
	// Details lists what a sequence function adds to the evidence, beside its value.
	Details []Detail
	// Version is that of the bytes that its state saves. Whoever changes them raises
	// it and makes the state an Upgrader; other calls' states are not affected.
	Version int
	// An aggregate has NewPanes and NewAcross, a sequence function NewSequence.
	// panes is the most that a queue will hold after a step.
	NewPanes    func(panes int) Panes
	NewAcross   func() Across
	NewSequence func() Sequence
}

// Detail is something that a sequence function says of why it gave a value.
type Detail struct {
	Name string
	Type column.Type
	// Append gives it for each row of a state's last Run. The state may come from any
	// call that computes the same thing.
	Append func(state Sequence, out *column.Vector)
}

// Load reads a slot of one of the call's states, which was saved in that version.
func (c *Call) Load(s State, r *pack.Reader, slot int32, version int) {
	if version == c.Version {
		s.Load(r, slot)
	} else if upgrader, ok := s.(Upgrader); ok {
		upgrader.LoadVersion(r, slot, version)
	} else {
		r.Fail()
	}
}

// Function is an entry of the table of functions.
type Function struct {
	// Name is the spelling in the reference; calls match it in any letter case.
	Name string
	// Signature shows the arguments, for hints and for the reference.
	Signature string
	// IsSequence tells a sequence function from an aggregate.
	IsSequence bool
	// Check refuses a call or binds it. count(*) has no arguments.
	Check func(args []Argument) (*Call, error)
}
