// Package sequence hands out the numbers of sequences. It stores a number ahead of those that
// it has given, so that most cost no write and none is given twice; a crash skips the rest.
// It knows nothing of tables or transactions: a rollback does not give a number back.
package sequence

import (
	"context"
	"sync"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/pack"
	"tocsin/storage/sqlerr"
)

// A sequence reserves as many numbers as it has given since it was loaded, within these bounds.
const (
	minReserved = 32
	maxReserved = 1 << 16
)

// State is how far a sequence has come.
type State struct {
	// Last is the last number given or, unless Called is set, the next to give.
	Last   int64
	Called bool
}

// Counters holds the sequences of one database. Its methods may be called concurrently.
type Counters struct {
	Host *flow.Host
	byID sync.Map
}

type counter struct {
	mu sync.Mutex
	// flows and def are what the rest was loaded under.
	flows *flow.Set
	def   *catalog.Sequence
	State
	// reserved counts the numbers after Last that can be given without a write.
	reserved, given uint64
}

// lock returns a sequence's counter, loaded and locked.
func (cs *Counters) lock(id storage.ID) (*counter, error) {
	flows, err := cs.Host.Flows()
	if err != nil {
		return nil, err
	}
	found, ok := cs.byID.Load(id)
	if !ok {
		found, _ = cs.byID.LoadOrStore(id, &counter{})
	}
	c := found.(*counter)
	c.mu.Lock()
	def := cs.Host.Latest.Catalog().SequenceByID(id)
	switch {
	case def == nil:
		cs.byID.Delete(id)
		err = sqlerr.New(sqlerr.UndefinedTable, "the sequence has been dropped")
	case c.flows != flows:
		c.reserved, c.given = 0, 0
		c.State, err = cs.stored(def)
	case c.def != def:
		c.reserved = 0
	}
	if err != nil {
		c.mu.Unlock()
		return nil, err
	}
	c.flows, c.def = flows, def
	return c, nil
}

func (cs *Counters) stored(def *catalog.Sequence) (State, error) {
	s, err := cs.Host.Latest.Acquire()
	if err != nil {
		return State{}, err
	}
	defer s.Release()
	value, err := s.Progress(def.ID)
	if value == nil {
		return State{Last: def.Start}, err
	}
	r := pack.NewReader(value)
	return State{Last: r.Int(), Called: r.Bool()}, r.Err()
}

func (c *counter) store(ctx context.Context, s State) error {
	_, err := c.flows.Run(ctx, flow.Request{InMemory: true, Change: func(commit *flow.Commit) error {
		if commit.Catalog.SequenceByID(c.def.ID) != nil {
			commit.Write.PutProgress(c.def.ID, pack.Bool(pack.Int(nil, s.Last), s.Called))
		}
		return nil
	}})
	return err
}

// stepsLeft counts the numbers after one that are within the sequence's bounds.
func stepsLeft(q *catalog.Sequence, after int64) uint64 {
	switch {
	case after > q.Max || after < q.Min:
		return 0
	case q.Increment > 0:
		return uint64(q.Max-after) / uint64(q.Increment)
	}
	return uint64(after-q.Min) / uint64(-q.Increment)
}

// Next takes the next n numbers, which must be at least one. They are step apart.
func (cs *Counters) Next(ctx context.Context, id storage.ID, n int) (first, step int64, err error) {
	c, err := cs.lock(id)
	if err != nil {
		return 0, 0, err
	}
	defer c.mu.Unlock()
	first, step = c.Last, c.def.Increment
	steps, left := uint64(n-1), stepsLeft(c.def, c.Last)
	if c.Called {
		first, steps = first+step, steps+1
	}
	if steps > left {
		which, limit := "maximum", c.def.Max
		if step < 0 {
			which, limit = "minimum", c.def.Min
		}
		return 0, 0, sqlerr.New(sqlerr.SequenceLimitExceeded, "nextval: reached %s value of sequence %q (%d)", which, c.def.Name, limit)
	}
	if steps > c.reserved || !c.Called {
		reserved := min(left, steps+min(max(c.given, minReserved), maxReserved))
		if err := c.store(ctx, State{c.Last + int64(reserved)*step, true}); err != nil {
			return 0, 0, err
		}
		c.reserved = reserved
	}
	c.State, c.reserved, c.given = State{c.Last + int64(steps)*step, true}, c.reserved-steps, c.given+uint64(n)
	return first, step, nil
}

// Append appends the next n numbers to a vector, as its type holds them, and returns the last.
func (cs *Counters) Append(ctx context.Context, id storage.ID, v *column.Vector, n int) (last int64, err error) {
	if n == 0 {
		return 0, nil
	}
	first, step, err := cs.Next(ctx, id, n)
	if err != nil {
		return 0, err
	}
	numbers := column.NewVector(column.Of(column.Int8))
	for i := range int64(n) {
		numbers.AppendInt(first + i*step)
	}
	return numbers.Ints[n-1], v.AppendCast(numbers, 0, n, time.UTC)
}

// Set moves a sequence.
func (cs *Counters) Set(ctx context.Context, id storage.ID, to State) error {
	c, err := cs.lock(id)
	if err != nil {
		return err
	}
	defer c.mu.Unlock()
	if q := c.def; to.Last < q.Min || to.Last > q.Max {
		return sqlerr.New(sqlerr.NumericValueOutOfRange, "setval: value %d is out of bounds for sequence %q (%d..%d)", to.Last, q.Name, q.Min, q.Max)
	}
	if err := c.store(ctx, to); err != nil {
		return err
	}
	c.State, c.reserved = to, 0
	return nil
}

// State returns how far a sequence has come. A follower counts the reserved numbers as given.
func (cs *Counters) State(q *catalog.Sequence) (State, error) {
	if cs.Host.Current() == nil {
		return cs.stored(q)
	}
	c, err := cs.lock(q.ID)
	if err != nil {
		return State{}, err
	}
	defer c.mu.Unlock()
	return c.State, nil
}

// Settle gives back the numbers that are reserved, before a clean stop. Those that it cannot are skipped.
func (cs *Counters) Settle() {
	for _, found := range cs.byID.Range {
		c := found.(*counter)
		c.mu.Lock()
		if c.reserved > 0 {
			c.reserved = 0
			_ = c.store(context.Background(), c.State)
		}
		c.mu.Unlock()
	}
}
