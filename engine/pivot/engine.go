package pivot

import (
	"slices"

	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/engine/where"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

type engine struct {
	*plan
	reader *reader
	state
	store  *keystate.Store
	timers keystate.Timers
	stats  spec.Stats

	// now and out are those of the call in progress.
	now spec.Clock
	out *spec.Output
	// heard lists the slots whose row is set.
	heard []int32
	// unvisited has the slots that are left of a call that was cut short.
	unvisited []int32
}

func newEngine(p *plan, r *reader) *engine {
	e := &engine{plan: p, reader: r}
	e.start()
	return e
}

// start gives the engine a state with no keys. Its copies of tables stay.
func (e *engine) start() {
	e.table = keystate.TableOf(e.reader.keyColumns)
	e.DropAll()
	e.store = keystate.NewStore(e.table, e)
	e.store.Include(e.reader.tables.Stores()...)
}

func (e *engine) Output() column.Schema { return e.output }

func (e *engine) Begin()  { e.store.Begin() }
func (e *engine) Commit() { e.store.Commit() }

func (e *engine) Rollback() (undone bool) {
	e.unvisited = nil
	return e.store.Rollback()
}

// A pivot engine has no use for offsets or transactions, and has no expected keys or alerts.

func (e *engine) At(int64)                                             {}
func (e *engine) EndTransaction(spec.Clock, *spec.Output)              {}
func (e *engine) Expect(*column.Batch, bool, spec.Clock, *spec.Output) {}
func (e *engine) Resolve(spec.Clock, *spec.Output)                     {}

// settles and expires return the running times at which a key's scan is written, and the key forgotten.
// A key whose scan is waiting lives on.
func (e *engine) settles(k *key) int64 {
	if !k.pending {
		return keystate.Never
	}
	return k.began + min(e.settle, keystate.Never-max(k.began, 0))
}

func (e *engine) expires(k *key) int64 {
	if e.limits.KeyTTL == 0 || k.pending {
		return keystate.Never
	}
	return k.heard + min(e.limits.KeyTTL, keystate.Never-max(k.heard, 0))
}

// arm sets a key's timer, and returns when it is due.
func (e *engine) arm(slot int32) int64 {
	at := min(e.settles(&e.keys[slot]), e.expires(&e.keys[slot]))
	e.timers.Set(slot, at)
	return at
}

func (e *engine) Tick(now spec.Clock, out *spec.Output) bool {
	if len(e.unvisited) == 0 {
		// Every timer is set again, so that a Rollback loses none. The next Tick finds those that were early.
		e.unvisited = slices.DeleteFunc(e.timers.TakeDue(nil, now.Running), func(slot int32) bool {
			return !e.table.Live(slot) || e.arm(slot) > now.Running
		})
		slices.SortFunc(e.unvisited, e.table.Compare)
	}
	changed := len(e.unvisited) > 0
	e.visit(out, func(slot int32) {
		e.finishScan(slot)
		if e.expires(&e.keys[slot]) <= now.Running {
			e.forget(slot)
		}
	})
	return changed
}

// visit changes the unvisited keys until the output is full.
func (e *engine) visit(out *spec.Output, change func(slot int32)) {
	for e.out = out; len(e.unvisited) > 0 && !out.Full(); e.unvisited = e.unvisited[1:] {
		e.store.Touch(e.unvisited[0])
		change(e.unvisited[0])
	}
	e.out = nil
	if len(e.unvisited) == 0 {
		e.unvisited = nil
		e.store.Compact()
	}
}

func (e *engine) Finish(out *spec.Output) {
	if len(e.unvisited) == 0 {
		e.unvisited = slices.DeleteFunc(e.table.Ordered(), func(slot int32) bool { return !e.keys[slot].pending })
	}
	e.visit(out, e.finishScan)
}

// forget removes a key that has been touched, with any scan that it has not written.
func (e *engine) forget(slot int32) {
	e.clear(slot)
	e.store.Remove(slot)
}

func (e *engine) forgetAll(slots []int32) {
	e.unvisited = slots
	e.visit(&spec.Output{}, e.forget)
}

func (e *engine) Reset(key *column.Batch, _ spec.Clock, _ *spec.Output) {
	if key == nil {
		e.forgetAll(e.table.Ordered())
	} else if slot := e.table.Find(key, 0); slot != keystate.NoSlot {
		e.forgetAll([]int32{slot})
	}
}

// LookedUp implements spec.TableReader, as does Edit.
func (e *engine) LookedUp(lookup int) []int { return e.reader.tables.LookedUp(lookup) }

func (e *engine) Edit(edits []spec.TableEdit, _ spec.Clock, _ *spec.Output) {
	e.reader.tables.Edit(edits)
	if condition := e.reader.condition; condition != nil && len(condition.Lookups) > 0 {
		e.forgetExcluded()
	}
}

// forgetExcluded forgets the keys of whose newest row WHERE is not true.
func (e *engine) forgetExcluded() {
	var excluded []int32
	rows := column.NewBatch(e.reader.input)
	scanned := slices.DeleteFunc(e.table.Ordered(), func(slot int32) bool { return !e.keys[slot].scanned })
	for slots := range slices.Chunk(scanned, chunkRows) {
		rows.Reset()
		for _, slot := range slots {
			r := pack.NewReader(e.keys[slot].newest)
			for _, v := range rows.Columns {
				if r.Remaining() > 0 {
					v.Unpack(r)
				} else {
					v.AppendNull() // the column has been added since
				}
			}
		}
		e.reader.filter(rows, 0, len(slots))
		for i, slot := range slots {
			if e.reader.tags[i] == where.Excluded {
				excluded = append(excluded, slot)
			}
		}
	}
	e.forgetAll(excluded)
}

func (e *engine) Stats() spec.Stats {
	s := e.stats
	s.Keys, s.Memory = int64(e.table.Len()), e.Memory()+e.reader.tables.Memory()
	return s
}

func (e *engine) Keys(from, limit int, now spec.Clock) (keys []spec.KeyStatus, next int) {
	next = e.table.Page(from, limit, func(slot int32) {
		k := &e.keys[slot]
		keys = append(keys, spec.KeyStatus{
			Key: e.table.JSON(slot), Newest: k.scan, Accepted: k.scanned, Idle: now.Running - k.heard, Late: k.late, Ahead: k.ahead,
		})
	})
	return keys, next
}
