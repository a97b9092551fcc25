package flow

import (
	"slices"
	"time"

	"tocsin/engine/replay"
	"tocsin/engine/spec"
	"tocsin/engine/table"
	"tocsin/storage"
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
	// After a checkpoint, none that could wait starts for this many times as long as it took.
	restPerSave = 2
	// Writers wait for at most one piece.
	checkpointPiece = 128 << 10
	rowsPerPiece    = 512
)

// checkpoints is an instance's last checkpoint, and the one under way.
type checkpoints struct {
	saved  replay.Checkpoint
	saving *Saving
	// published is when saved was, if in this run. needsWhole says that the next cannot build on it.
	published  time.Time
	needsWhole bool
	// work estimates a replay from the newer of the two, and cost is what
	// making the last one took.
	work, cost time.Duration
	// filed is rows_in as of the last snapshot file.
	filed int64
}

// Saving is a checkpoint that is being staged.
type Saving struct {
	checkpoint replay.Checkpoint
	extent     spec.SaveExtent
	owner      storage.ID
	saver      spec.Saver
	piece      []byte
	spent      time.Duration
	// toFile copies the checkpoint to a snapshot file when it is done.
	toFile bool
}

// StartSaving starts a checkpoint of an engine that has this id, at a position between transactions.
func StartSaving(engine spec.Engine, id storage.ID, at replay.Position, now spec.Clock, extent spec.SaveExtent) *Saving {
	return &Saving{checkpoint: replay.Checkpoint{Position: at, Clock: now}, extent: extent, owner: id, saver: engine.Save(extent)}
}

// Step stages the next piece.
func (s *Saving) Step(stager *table.Stager) (last bool, err error) {
	started := time.Now()
	s.piece, last = s.saver.Next(s.piece[:0], checkpointPiece)
	blob, err := stager.Blob(s.owner, s.piece)
	s.checkpoint.Pieces = append(s.checkpoint.Pieces, blob)
	s.spent += time.Since(started)
	return last, err
}

// Discard deletes the pieces staged so far.
func (s *Saving) Discard(stager *table.Stager) { stager.Discard(s.owner, s.checkpoint.Pieces...) }

func (in *Instance) unsaved() bool { return in.Position != in.saved.Position }

func (in *Instance) resting() bool { return time.Since(in.published) < restPerSave*in.cost }

// nextExtent saves only the changes, until those add up to half of the whole state.
func (in *Instance) nextExtent() spec.SaveExtent {
	size := func(pieces []storage.Blob) (n int) {
		for _, piece := range pieces {
			n += max(piece.Size, checkpointPiece/16) // so that the list stays short
		}
		return n
	}
	whole, changes := in.saved.Pieces[:in.saved.Whole], in.saved.Pieces[in.saved.Whole:]
	if in.needsWhole || len(whole) <= 1 || 2*size(changes) >= size(whole) {
		return spec.WholeState
	}
	return spec.ChangesOnly
}

func (c *Commit) checkpointIfDue(in *Instance) error {
	if in.saving != nil || in.fault != nil {
		return nil
	}
	every, interval := c.set.host.CheckpointRows, in.files.Interval
	toFile := interval > 0 && in.Engine.Stats().RowsIn/interval > in.filed/interval
	slow := in.work > max(maxReplay, replayPerSave*in.cost)
	old := in.work > 0 && in.source.now.Running-in.saved.Clock.Running > maxCheckpointAge.Microseconds()
	due := toFile || every > 0 && in.Offset-in.saved.Offset >= every || (slow || old) && !in.resting()
	if !due || !c.runs(in) || c.set.host.Store.Room() != nil || c.roomToSave(in) != nil {
		return nil
	}
	c.startCheckpoint(in, toFile)
	return c.stepCheckpoint(in)
}

// roomToSave refuses a checkpoint that could use up the disk's reserve.
func (c *Commit) roomToSave(in *Instance) error {
	size := in.Engine.Stats().Memory
	if c.set.host.Store.Fits(size) {
		return nil
	}
	return sqlerr.New(sqlerr.DiskFull, "the disk has no room for the state of engine %q, which must be saved before its rows are dropped", in.Def.Name()).
		WithHint("Free %d MiB in another way, or drop the engine.", size>>20+1)
}

// startCheckpoint must be called between transactions.
func (c *Commit) startCheckpoint(in *Instance, toFile bool) {
	toFile = toFile || in.saving != nil && in.saving.toFile
	c.touch(in)
	c.abandonCheckpoint(in)
	in.needsWhole = in.needsWhole || toFile // a file holds one state, not a history
	c.running = in
	in.saving, in.work = StartSaving(in.Engine, in.ID, in.Position, c.clockOf(in), in.nextExtent()), 0
	c.running = nil
	in.saving.toFile = toFile
	if toFile {
		in.filed = in.Engine.Stats().RowsIn
	}
}

func (c *Commit) stepCheckpoint(in *Instance) error {
	c.touch(in)
	c.running = in
	last, err := in.saving.Step(c.set.Stager)
	c.running = nil
	if last && err == nil {
		c.PublishCheckpoint(in, in.saving)
	}
	return err
}

// keepUp advances a checkpoint in step with the rows applied. Each key that they
// change is first saved in memory, which would otherwise hold all until the commit ends.
func (c *Commit) keepUp(in *Instance, rows int) (err error) {
	for ; rows >= rowsPerPiece && in.saving != nil && err == nil; rows -= rowsPerPiece {
		err = c.stepCheckpoint(in)
	}
	return err
}

// continueCheckpoint takes an engine's checkpoint to its end, a piece at a time between other commits.
func (s *Set) continueCheckpoint(in *Instance) {
	for more := true; more; {
		_, err := s.run(s.working, Request{Tables: Only(in.Def.Source), Change: func(c *Commit) (err error) {
			if c.runs(in) && in.saving != nil {
				return c.stepCheckpoint(in)
			}
			more, in.continued = false, false
			return nil
		}})
		if err != nil {
			return // only the end of the set fails a step
		}
	}
}

// PublishCheckpoint makes a checkpoint whose pieces are all staged the one that recovery starts from.
func (c *Commit) PublishCheckpoint(in *Instance, s *Saving) {
	c.touch(in)
	cp := s.checkpoint
	for _, piece := range cp.Pieces {
		c.Write.PublishBlob(in.ID, piece)
		c.staged = append(c.staged, stagedBlob{in.ID, piece})
	}
	if s.extent == spec.ChangesOnly {
		cp.Pieces, cp.Whole = slices.Concat(in.saved.Pieces, cp.Pieces), in.saved.Whole
	} else {
		cp.Whole = len(cp.Pieces)
		for _, piece := range in.saved.Pieces {
			c.Write.DropBlob(in.ID, piece)
			c.set.host.Store.NoteGarbage(storage.GarbageOf(in.ID, piece))
		}
	}
	c.Write.DropEvents(in.ID, in.saved.Sequence, cp.Sequence)
	c.Write.PutProgress(in.ID, cp.Append(nil))
	in.saved, in.saving, in.cost, in.published, in.needsWhole = cp, nil, s.spent, time.Now(), false
	if s.toFile {
		host, name := c.set.host, in.Def.Name()
		c.After(func() []sqlerr.Notice { return host.Files.CopyCheckpoint(host.Latest, name) })
	}
}

// CheckpointNow saves an engine within this commit, which its flow waits for.
func (c *Commit) CheckpointNow(in *Instance) error {
	in.filed = in.Engine.Stats().RowsIn
	return c.checkpointNow(in, false)
}

func (c *Commit) checkpointNow(in *Instance, toFile bool) (err error) {
	for c.startCheckpoint(in, toFile); in.saving != nil && err == nil; {
		err = c.stepCheckpoint(in)
	}
	return err
}

func (c *Commit) abandonCheckpoint(in *Instance) {
	if in.saving == nil {
		return
	}
	if in.fault == nil {
		in.saving.saver.Abandon()
	}
	in.saving.Discard(c.set.Stager)
	in.saving, in.needsWhole = nil, true
}

// checkpointAll saves what has changed, before a clean stop.
func (c *Commit) checkpointAll() error {
	for in := range c.instances {
		toFile := in.files.Interval > 0
		if c.set.host.Store.Room() != nil || c.roomToSave(in) != nil || !toFile && !in.unsaved() {
			continue
		}
		if err := c.checkpointNow(in, toFile); err != nil {
			return err
		}
	}
	return nil
}

// CheckpointReaders saves now the engines that a recovery would give any of a stream's rows.
func (c *Commit) CheckpointReaders(stream storage.ID) error {
	t := c.table(stream)
	for _, in := range t.readers {
		if in.saved.Offset >= t.extent.Next {
			continue
		}
		if err := c.roomToSave(in); err != nil {
			return err
		}
		if err := c.checkpointNow(in, false); err != nil {
			return err
		}
	}
	return nil
}

// StartCheckpoints starts to save the engines that a recovery would give a stream's rows
// before an offset. noRoom says why one of them cannot be.
func (c *Commit) StartCheckpoints(stream storage.ID, offset int64) (noRoom, err error) {
	for _, in := range c.table(stream).readers {
		if in.saved.Offset >= offset || in.saving != nil || c.set.host.Clock == nil && in.resting() {
			continue
		}
		if err := c.roomToSave(in); err != nil {
			return err, nil
		}
		c.startCheckpoint(in, false)
		if err := c.stepCheckpoint(in); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// ReplayedFrom lowers an offset of a stream to the oldest that a recovery needs.
func (c *Commit) ReplayedFrom(stream storage.ID, offset int64) int64 {
	for _, in := range c.table(stream).readers {
		offset = min(offset, in.saved.Offset)
	}
	return offset
}
