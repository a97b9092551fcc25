package spec

import (
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Clock is the time of a commit, in microseconds. It is stored with the
// commit, so a replay sees the same values.
type Clock struct {
	// Wall is the system's time since 1970, which may step either way.
	Wall int64
	// Running counts the time during which a server could commit. It never falls.
	Running int64
	// Down counts the time during which none could. It never falls.
	Down int64
	// Limit is how the memory limit restricts the engine at this time.
	Limit Limit
}

// Limit says what an engine that holds more than its share of memory must do
// without. Its values are stored.
type Limit uint8

// The limits, from the mildest on.
const (
	Unlimited Limit = iota
	// NoNewKeys skips the rows of new keys, as max_keys does.
	NoNewKeys
	// NoGrowth also keeps a row out of any state that it would enlarge, and counts it
	// as skipped. The row still closes windows and is a sign of life, so that the
	// state shrinks by itself, and keys whose state has a fixed size are checked as ever.
	NoGrowth
)

// Builder checks a definition against its input's columns, and returns an
// engine with no state and the notices for whoever defined it.
type Builder func(def *Definition, input column.Schema) (Engine, []sqlerr.Notice, error)

// Engine turns rows into output rows. Its state and output are a function of
// the calls made, with their arguments, and of nothing else: recovery repeats
// those calls. One goroutine uses it at a time, and it keeps no reference to a
// batch that it is given.
//
// A call that takes an Output appends to it, and returns early once it is Full.
// The caller then takes the rows away and repeats the call, with the same clock
// and no other call between, until it leaves the Output not Full. A batch that the
// call was given must not change meanwhile. Only Stats, Rollback and a Saver may be
// used between. Where calls are cut never changes the state or the rows.
type Engine interface {
	// Output lists the columns of an output table created for the engine, which
	// are those of Output.Rows. An engine that writes nothing has none.
	Output() column.Schema

	// Begin starts to keep a before-image of each key that changes, in constant time.
	Begin()
	// Commit forgets the before-images.
	Commit()
	// Rollback restores the state as of Begin, also after a call that was cut short,
	// in time proportional to the keys that have changed. A checkpoint that began
	// before Begin stays valid. It returns false if the before-images were given up
	// for their size; the engine must then be loaded anew, which costs no more than
	// some times as much.
	Rollback() (undone bool)

	// At gives the _offset of the next row that Apply takes.
	At(offset int64)
	// Apply takes rows [from, to), and returns the place of the first that it has
	// not taken, which is where a repeated call starts. The first columns of rows are
	// those that the engine was built on; there may be more. How rows are split
	// into calls with the same clock never changes a result.
	Apply(rows *column.Batch, from, to int, now Clock, out *Output) (next int)
	// EndTransaction follows the last Apply of each transaction.
	EndTransaction(now Clock, out *Output)
	// Tick runs the timers that are due, in time proportional to their number.
	// It returns false only if it changed nothing: such a call is not replayed.
	Tick(now Clock, out *Output) bool
	// Reset forgets the key in the one row of key, which has the KEY columns,
	// or every key if it is nil. It resolves their alerts.
	Reset(key *column.Batch, now Clock, out *Output)
	// Expect lists or retires expected keys; keys has the KEY columns. Listing a
	// listed key changes nothing, and nil with listed false retires them all.
	Expect(keys *column.Batch, listed bool, now Clock, out *Output)
	// Resolve ends every firing alert and keeps all else, before a DROP.
	Resolve(now Clock, out *Output)
	// Finish ends a backtest: it accepts the rows that lateness holds, and
	// reports the keys that are silent as of the newest row read.
	Finish(out *Output)

	// Succeed starts the replacement of old, which has the same kind, source,
	// TIME and KEY, by this engine, which has no state yet. It only reads old.
	// The database then applies the stored rows that the answer asks for, muted,
	// while old goes on, and calls Adopt when both have seen the same last row.
	Succeed(old Engine) History
	// Adopt takes over from old what a replacement keeps, resolves the alerts
	// that it does not keep, and returns their number in this call. old is not used again.
	// whole says that no row which the History asked for had been dropped.
	Adopt(old Engine, whole bool, now Clock, out *Output) (resolved int)

	// Save starts a checkpoint of the state as it is now, in constant time. The
	// engine goes on meanwhile: a key that is about to change is saved first.
	// No other checkpoint may be under way.
	Save(extent SaveExtent) Saver
	// Load takes the pieces of a whole checkpoint in order, on an engine with no
	// state, and then those of the checkpoints of changes that followed it. It
	// keeps no reference to piece.
	Load(piece []byte) error
	// Rebase moves the running time and down time in a loaded state from the
	// clock of the server that saved it to the clock of this one.
	Rebase(saved, now Clock)

	// Stats takes constant time, and allocates nothing.
	Stats() Stats
	// Keys describes up to limit keys, from the place given on, and returns the
	// place to go on from, or 0 at the end. The first place is 0.
	Keys(from, limit int, now Clock) (keys []KeyStatus, next int)
}

// Holder is an engine that can be read like a table.
type Holder interface {
	// Held returns a copy of the rows held, with the input's columns.
	Held() []*column.Batch
}

// Lister is an engine that takes expected keys.
type Lister interface {
	// Listed returns the keys that are listed, as Expect takes them.
	Listed() *column.Batch
}

// Warmer is an engine that may accept a row in a later call than the one that brought it.
type Warmer interface {
	// WarmUntil mutes what it then writes for a row older than that time.
	WarmUntil(t int64)
}

// GapCounter is an engine that finds silences in the gaps between a key's rows.
type GapCounter interface {
	// CountWholeGaps makes the time that the server was down excuse no part of a gap.
	CountWholeGaps()
}

// Saver hands out a checkpoint in pieces, between other calls to the engine.
type Saver interface {
	// Next appends the next piece, of about size bytes, to b.
	Next(b []byte, size int) (piece []byte, last bool)
	// Abandon ends a checkpoint before its last piece. The next one must be whole.
	Abandon()
}

// SaveExtent says which keys a checkpoint holds.
type SaveExtent uint8

// The extents of a checkpoint.
const (
	// WholeState is every key.
	WholeState SaveExtent = iota
	// ChangesOnly is at least the keys that were added, changed or forgotten since the
	// start of the checkpoint that was last saved or loaded.
	ChangesOnly
)

// History says which stored rows a replacement needs to fill its new state.
type History struct {
	Needed bool
	// Since is a value of the TIME column: older rows need not be applied.
	Since int64
}

// Misfits counts what a writer is warned about.
type Misfits struct {
	Late, Ahead, Skipped int64
	// Unfilled counts the empty windows that fill left out of long gaps.
	Unfilled int64
	// Backlog counts those of the late rows that were judged as a backlog, and draw no warning.
	Backlog int64
	// NoRoom counts those of the skipped rows that max_keys or the memory limit kept out.
	NoRoom int64
}

// KeepOut counts rows that are skipped for want of room.
func (m *Misfits) KeepOut(rows int64) { m.Skipped, m.NoRoom = m.Skipped+rows, m.NoRoom+rows }

// Stats are the engine's part of tocsin.engines. Checkpoints save the counters.
type Stats struct {
	Keys, RowsIn, RowsOut int64
	Misfits
	// Unmatched counts the keys that have sent, and for which a lookup finds no row.
	Unmatched int64
	// Origin is a text form of the TIME column's type, or empty until it is fixed.
	Origin string
	// Memory estimates the state's size in bytes.
	Memory int64
}

// KeyStatus is a key's part of tocsin.keys and tocsin.active_alerts.
type KeyStatus struct {
	// Key is a jsonb object by column name.
	Key string
	// Newest is the newest accepted value of the TIME column, if Accepted.
	Newest   int64
	Accepted bool
	// Idle is the running time since the last row that was in place.
	Idle        int64
	Late, Ahead int64
	Alerts      []ActiveAlert
	// Lookups is a jsonb object by lookup, or empty if the engine has none.
	Lookups string
}

// ActiveAlert is a metric that is pending or firing for a key.
type ActiveAlert struct {
	Type   int
	Metric string
	Firing bool
	// Since is a value of the TIME column.
	Since int64
}

// Output receives an engine's rows.
type Output struct {
	// Rows has the engine's Output columns. It is nil when the output is muted:
	// the engine then changes state and counts as ever, but builds no rows.
	Rows *column.Batch
	// Evidence asks an anomaly engine to fill that column, which is else NULL.
	Evidence bool
	// Alarms asks an anomaly engine to append to Changes, whatever its emit, and also if
	// Rows is nil. They are in order, and belong to the caller.
	Alarms  bool
	Changes []Change
}

// fullChanges is the number of Changes at which an Output is full.
const fullChanges = 1024

// Full reports whether the rows and the changes must be taken away before the engine goes on.
func (o *Output) Full() bool { return o.Rows != nil && o.Rows.Full() || len(o.Changes) >= fullChanges }

// Collect repeats a call that writes to o until it is done, and has take empty o
// each time that it is Full. The last rows are left in o.
func (o *Output) Collect(call func(), take func() error) error {
	for call(); o.Full(); call() {
		if err := take(); err != nil {
			return err
		}
	}
	return nil
}
