package replay

import (
	"context"

	"tocsin/engine/catalog"
	"tocsin/engine/clock"
	"tocsin/engine/committed"
	"tocsin/engine/kinds"
	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/block"
	"tocsin/storage/pack"
)

// Position is how far an engine has come.
type Position struct {
	// Offset is that of its next row, and Sequence the number of its next event.
	Offset   int64
	Sequence uint64
	Limit    spec.Limit
}

// Checkpoint is an engine's state at a position.
type Checkpoint struct {
	Position
	Clock spec.Clock
	// The first Whole of the Pieces hold every key, and the rest what has changed since.
	Pieces []storage.Blob
	Whole  int
}

// Append appends the stored form.
func (cp *Checkpoint) Append(b []byte) []byte {
	b = pack.Len(clock.Append(pack.Uint(pack.Int(b, cp.Offset), cp.Sequence), cp.Clock), len(cp.Pieces))
	for _, piece := range cp.Pieces {
		b = piece.Append(b)
	}
	return append(pack.Len(b, cp.Whole), byte(cp.Limit))
}

// ReadCheckpoint returns an engine's last checkpoint.
func ReadCheckpoint(s *storage.Snapshot, engine storage.ID) (cp Checkpoint, err error) {
	value, err := s.Progress(engine)
	if err != nil {
		return cp, err
	}
	r := pack.NewReader(value)
	cp.Offset, cp.Sequence, cp.Clock = r.Int(), r.Uint(), clock.Read(r)
	for range r.Len() {
		cp.Pieces = append(cp.Pieces, storage.ReadBlob(r))
	}
	cp.Whole = len(cp.Pieces)
	if r.Remaining() > 0 { // format 1 ends here
		cp.Whole, cp.Limit = int(min(r.Uint(), uint64(cp.Whole))), spec.Limit(r.Byte())
	}
	return cp, r.Err()
}

// Each visits the checkpoint's pieces in order.
func (cp *Checkpoint) Each(s *storage.Snapshot, engine storage.ID, visit func(piece []byte) error) (err error) {
	var piece []byte
	for _, blob := range cp.Pieces {
		if piece, err = s.Blob(piece[:0], engine, blob); err != nil {
			return err
		}
		if err := visit(piece); err != nil {
			return err
		}
	}
	return nil
}

// Recovered is an engine in the state that the store gives it.
type Recovered struct {
	Engine spec.Engine
	Position
	// Saved is the checkpoint that it was loaded from, and SavedRows its count of rows then.
	Saved     Checkpoint
	SavedRows int64
}

// Recover loads an engine's last checkpoint, and repeats what followed with the
// output muted: that output is in the store already.
func Recover(ctx context.Context, s committed.State, e *catalog.Engine) (found Recovered, err error) {
	source := s.Catalog.TableByID(e.Source)
	if found.Engine, _, err = kinds.Build(e.Definition, source.Columns[:e.Width]); err != nil {
		return found, err
	}
	if found.Saved, err = ReadCheckpoint(s.Snapshot, e.ID); err != nil {
		return found, err
	}
	if err := found.Saved.Each(s.Snapshot, e.ID, found.Engine.Load); err != nil {
		return found, err
	}
	found.Position, found.SavedRows = found.Saved.Position, found.Engine.Stats().RowsIn
	extent, err := s.Extent(e.Source)
	if err != nil {
		return found, err
	}
	r := Replay{Engine: found.Engine, Source: source, Out: &spec.Output{}, Next: found.Offset, WithDeleted: true}
	r.Adjust = func(now *spec.Clock, stored block.Commit) error {
		now.Limit = found.Limit
		if stored.NoNewKeys {
			now.Limit = spec.NoNewKeys
		}
		return nil
	}
	columns := columnsOf(found.Engine, e.Definition, source)
	err = s.Events(e.ID, found.Sequence, func(stored []byte) error {
		event, err := readEvent(stored, columns, found.Limit)
		if err != nil {
			return err
		}
		if event.Kind == LimitEvent {
			err = r.rowsBefore(ctx, s.Snapshot, event.Offset)
		} else {
			err = r.UpTo(ctx, s.Snapshot, event.Offset)
		}
		if err == nil {
			event.Happen(found.Engine, r.Out)
			found.Sequence, found.Limit = found.Sequence+1, event.Now.Limit
		}
		return err
	})
	if err == nil {
		err = r.UpTo(ctx, s.Snapshot, extent.Next)
	}
	found.Offset = r.Next
	return found, err
}
