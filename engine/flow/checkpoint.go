package engine

import (
	"time"

	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/pack"
	"tocsin/storage/sqlerr"
)

// An engine is checkpointed when replaying would take longer than maxReplay,
// and several times as long as a checkpoint does; or, if it has changed at all,
// after maxCheckpointAge. The overheads are what a replay spends on reading.
const (
	maxReplay        = 50 * time.Millisecond
	replayPerSave    = 8
	maxCheckpointAge = time.Minute
	replayOverhead   = 2 * time.Microsecond
	eventOverhead    = 300 * time.Microsecond
	// Writers wait for at most one piece.
	checkpointPiece = 128 << 10
	rowsPerPiece    = 512
)

// checkpoint is an engine's state before the row at offset and the event with
// that sequence number.
type checkpoint struct {
	offset   int64
	sequence uint64
	clock    spec.Clock
	pieces   []storage.Blob
}

func (cp *checkpoint) append(b []byte) []byte {
	b = pack.Len(appendClock(pack.Uint(pack.Int(b, cp.offset), cp.sequence), cp.clock), len(cp.pieces))
	for _, piece := range cp.pieces {
		b = piece.Append(b)
	}
	return b
}

func readCheckpoint(s *storage.Snapshot, engine storage.ID) (checkpoint, error) {
	value, err := s.Progress(engine)
	if err != nil {
		return checkpoint{}, err
	}
	r := pack.NewReader(value)
	cp := checkpoint{offset: r.Int(), sequence: r.Uint(), clock: readClock(r)}
	for range r.Len() {
		cp.pieces = append(cp.pieces, storage.ReadBlob(r))
	}
	return cp, r.Err()
}

// each visits the checkpoint's pieces in order.
func (cp *checkpoint) each(s *storage.Snapshot, engine storage.ID, visit func(piece []byte) error) (err error) {
	var piece []byte
	for _, blob := range cp.pieces {
		if piece, err = s.Blob(piece[:0], engine, blob); err != nil {
			return err
		}
		if err := visit(piece); err != nil {
			return err
		}
	}
	return nil
}

// checkpoints is an instance's last checkpoint, and the one under way.
type checkpoints struct {
	saved  checkpoint
	saving *saving
	// work estimates a replay from the newer of the two, and cost is what
	// making the last one took.
	work, cost time.Duration
	// files is where snapshot files go, and filed is rows_in as of the last one.
	files snapshotOptions
	filed int64
}

// saving is a checkpoint that is being staged.
type saving struct {
	checkpoint
	saver spec.Saver
	piece []byte
	spent time.Duration
	// toFile copies the checkpoint to a snapshot file when it is done.
	toFile bool
}

func startSaving(core spec.Engine, offset int64, sequence uint64, now spec.Clock) *saving {
	return &saving{checkpoint: checkpoint{offset: offset, sequence: sequence, clock: now}, saver: core.Save()}
}

// step stages the next piece.
func (s *saving) step(l *leader, engine storage.ID) (last bool, err error) {
	started := time.Now()
	s.piece, last = s.saver.Next(s.piece[:0], checkpointPiece)
	blob, err := l.db.store.StageBlob(l.log, engine, s.piece)
	s.pieces = append(s.pieces, blob)
	s.spent += time.Since(started)
	return last, err
}

func (c *commit) checkpointIfDue(in *instance) error {
	if in.saving != nil || c.flow.instances[in.ID] != in {
		return nil
	}
	rows, every := in.next-in.saved.offset, c.db.options.CheckpointRows
	toFile := in.files.interval > 0 && in.core.Stats().RowsIn/in.files.interval > in.filed/in.files.interval
	due := toFile || in.work > max(maxReplay, replayPerSave*in.cost) || every > 0 && rows >= every ||
		in.work > 0 && c.now.Running-in.saved.clock.Running > maxCheckpointAge.Microseconds()
	if !due || c.db.store.Room() != nil || c.roomToSave(in) != nil {
		return nil
	}
	c.startCheckpoint(in, toFile)
	return c.continueCheckpoint(in)
}

// roomToSave refuses a checkpoint that could use up the disk's reserve.
func (c *commit) roomToSave(in *instance) error {
	if c.db.store.Fits(in.memory) {
		return nil
	}
	return sqlerr.New(sqlerr.DiskFull, "the disk has no room for the state of engine %q, which must be saved before its rows are dropped", in.Name()).
		WithHint("Free %d MiB in another way, or drop the engine.", in.memory>>20+1)
}

// startCheckpoint must be called between transactions.
func (c *commit) startCheckpoint(in *instance, toFile bool) {
	toFile = toFile || in.saving != nil && in.saving.toFile
	c.touch(in)
	c.abandonCheckpoint(c.w, in)
	in.saving, in.work = startSaving(in.core, in.next, in.sequence, c.now), 0
	if in.saving.toFile = toFile; toFile {
		in.filed = in.core.Stats().RowsIn
	}
	c.flow.saving++
}

func (c *commit) continueCheckpoint(in *instance) error {
	c.touch(in)
	last, err := in.saving.step(c.leader, in.ID)
	if last && err == nil {
		s := in.saving
		in.saving = nil
		c.flow.saving--
		c.publishCheckpoint(in, s)
	}
	return err
}

// keepUp advances a checkpoint in step with the rows applied. Each key that they
// change is first saved in memory, which would otherwise hold all until the commit ends.
func (c *commit) keepUp(in *instance, rows int) (err error) {
	for ; rows >= rowsPerPiece && in.saving != nil && err == nil; rows -= rowsPerPiece {
		err = c.continueCheckpoint(in)
	}
	return err
}

func (c *commit) publishCheckpoint(in *instance, s *saving) {
	for _, piece := range in.saved.pieces {
		c.w.DropBlob(in.ID, piece)
		c.upkeep.note(storage.Garbage{Owner: in.ID, Blob: piece.ID}, int64(piece.Size))
	}
	for _, piece := range s.pieces {
		c.w.PublishBlob(in.ID, piece)
		c.staged = append(c.staged, stagedBlob{in.ID, piece})
	}
	c.w.DropEvents(in.ID, in.saved.sequence, s.sequence)
	c.w.PutProgress(in.ID, s.append(nil))
	in.saved, in.cost = s.checkpoint, s.spent
	if s.toFile {
		db, name := c.db, in.Name()
		c.request.after = append(c.request.after, func() Notices { return db.snapshotEngine(name) })
	}
}

// checkpointNow saves an engine within this commit, which its writers wait for.
func (c *commit) checkpointNow(in *instance, toFile bool) error {
	c.startCheckpoint(in, toFile)
	for in.saving != nil {
		if err := c.continueCheckpoint(in); err != nil {
			return err
		}
		c.makeWay()
	}
	return nil
}

func (l *leader) abandonCheckpoint(w *storage.Write, in *instance) {
	if in.saving == nil {
		return
	}
	for _, piece := range in.saving.pieces {
		l.discard(w, in.ID, piece)
	}
	in.saving = nil
	l.flow.saving--
}

func (c *commit) continueCheckpoints() error {
	for _, in := range c.flow.order {
		if in.saving != nil {
			return c.continueCheckpoint(in)
		}
	}
	return nil
}

// checkpointAll is the last request before a clean stop.
func (c *commit) checkpointAll() error {
	c.storeClock()
	if c.db.store.Room() != nil {
		return nil
	}
	for _, in := range c.flow.order {
		if c.roomToSave(in) != nil {
			continue
		}
		if toFile := in.files.interval > 0; toFile || in.next > in.saved.offset || in.sequence > in.saved.sequence {
			if err := c.checkpointNow(in, toFile); err != nil {
				return err
			}
		}
	}
	return nil
}
