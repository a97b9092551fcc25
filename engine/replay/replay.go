package engine

import (
	"context"
	"math"

	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// replay passes stored rows to an engine as they were first committed. It
// serves recovery, catching up, replacement and backtests alike.
type replay struct {
	core   spec.Engine
	source *Table
	out    *spec.Output
	// next is the offset of the next row.
	next int64
	// times, if set, leaves out the blocks with no time within it, and if exact
	// is set, every such row.
	times *column.Bound
	exact bool
	// adjust, if set, may change each commit's clock.
	adjust func(*spec.Clock)
	// check, if set, is asked after each block whether to go on.
	check func() error

	unpacker *storage.Unpacker
	part     *column.Batch
	picked   []int32
	open     bool
	now      spec.Clock
}

// timesFrom bounds an engine's TIME column from below.
func timesFrom(def *spec.Definition, source *Table, since int64) *column.Bound {
	return &column.Bound{Column: source.Columns.Index(def.Time.Value), Min: since, Max: math.MaxInt64}
}

// upTo replays the rows before an offset, which lies between two transactions.
func (r *replay) upTo(ctx context.Context, s *storage.Snapshot, to int64) error {
	if r.next >= to {
		return nil
	}
	if r.unpacker == nil {
		r.unpacker = storage.NewUnpacker(&r.source.layout, column.Everything(len(r.source.Columns)).Columns)
		r.part = column.NewBatch(r.source.Columns)
	}
	cursor, err := s.Cursor(r.source.ID, r.next, to)
	if err != nil {
		return err
	}
	defer cursor.Close()
	for r.next < to {
		e, err := cursor.Next()
		if err == nil && (r.times == nil || !e.Zones.Excludes([]column.Bound{*r.times})) {
			err = r.block(s, e, to)
		}
		if err == nil && r.check != nil {
			err = r.check()
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
		r.next = min(e.End(), to)
	}
	r.endTransaction()
	return nil
}

func (r *replay) block(s *storage.Snapshot, e *storage.Entry, to int64) error {
	rows, err := r.unpacker.Read(s, e)
	if err != nil {
		return err
	}
	commits, err := r.unpacker.Commits()
	if err != nil {
		return err
	}
	end := e.First
	for _, c := range commits {
		start := end
		end += int64(c.Rows)
		from, until := max(start, r.next), min(end, to)
		if from >= until {
			continue
		}
		if c.Begins {
			r.endTransaction()
		}
		if part := r.cut(rows, int(from-e.First), int(until-e.First)); part.Len() > 0 {
			if r.now, r.open = clockOf(c), true; r.adjust != nil {
				r.adjust(&r.now)
			}
			r.core.At(from)
			r.core.Apply(part, r.now, r.out)
		}
	}
	return nil
}

// cut returns those of rows [from, to) that are wanted.
func (r *replay) cut(rows *column.Batch, from, to int) *column.Batch {
	r.part.Reset()
	switch {
	case r.exact:
		times := rows.Columns[r.times.Column]
		r.picked = r.picked[:0]
		for i := from; i < to; i++ {
			if t := times.Ints[i]; t >= r.times.Min && t <= r.times.Max && !times.IsNull(i) {
				r.picked = append(r.picked, int32(i))
			}
		}
		r.part.AppendRows(rows, r.picked)
	case to-from < rows.Len():
		r.part.AppendRange(rows, from, to)
	default:
		return rows
	}
	return r.part
}

func (r *replay) endTransaction() {
	if r.open {
		r.open = false
		r.core.EndTransaction(r.now, r.out)
	}
}

// recoverEngines starts every engine of s that is not running, and returns
// those whose stored state is beyond recovery.
func (l *leader) recoverEngines(s state) (lost map[*Engine]error, err error) {
	lost = map[*Engine]error{}
	if l.flow.instances == nil {
		l.flow.instances = map[storage.ID]*instance{}
	}
	for _, e := range s.catalog.Engines {
		if l.flow.instances[e.ID] != nil || e.Failure != "" {
			continue
		}
		err := l.db.protect(func() error {
			in, err := recoverEngine(s, e)
			if err == nil {
				l.flow.instances[e.ID] = in
			}
			return err
		})
		if sqlerr.Is(err, sqlerr.IOError) {
			return nil, err
		} else if err != nil {
			lost[e] = err
		}
	}
	return lost, l.rewire(s.catalog)
}

// recoverEngine loads the last checkpoint, and repeats what followed with the
// output muted: that output is in the store already.
func recoverEngine(s state, e *Engine) (*instance, error) {
	source := s.catalog.tablesByID[e.Source]
	core, _, err := build(e.Definition, source.Columns[:e.Width])
	if err != nil {
		return nil, err
	}
	in := &instance{Engine: e, core: core}
	if in.files, err = readSnapshotOptions(e.Definition); err != nil {
		return nil, err
	}
	if in.saved, err = readCheckpoint(s.Snapshot, e.ID); err != nil {
		return nil, err
	}
	if err := in.saved.each(s.Snapshot, e.ID, core.Load); err != nil {
		return nil, err
	}
	extent, err := s.Extent(e.Source)
	if err != nil {
		return nil, err
	}
	ctx, keys := context.Background(), keyColumns(e.Definition, source)
	r := replay{core: core, source: source, out: &spec.Output{}, next: in.saved.offset}
	in.sequence, in.filed = in.saved.sequence, core.Stats().RowsIn
	err = s.Events(e.ID, in.sequence, func(stored []byte) error {
		event, err := readEvent(stored, keys)
		if err == nil {
			err = r.upTo(ctx, s.Snapshot, event.offset)
		}
		if err == nil {
			event.happen(core, r.out)
			in.sequence++
		}
		return err
	})
	if err == nil {
		err = r.upTo(ctx, s.Snapshot, extent.Next)
	}
	in.next, in.memory = r.next, core.Stats().Memory
	if in.next > in.saved.offset || in.sequence > in.saved.sequence {
		in.work = maxReplay
	}
	return in, err
}
