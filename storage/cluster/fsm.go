package cluster

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"tocsin/storage/pack"
)

// An entry's kind says what to do with its write.
type kind uint64

const (
	stage  kind = iota // apply it; it is no link in the chain of commits
	commit             // apply it
	hold               // keep it, as one part of a large commit
	finish             // apply it, after the parts held
)

// entryCost is what an entry takes in the log besides its write, roughly.
const entryCost = 512

// entry is what the Raft log holds. A leader computes each write on top of its
// earlier ones before they are committed, and Raft may lose those and yet
// commit this one. So an entry names the term that it was computed in, and its
// predecessor; every node skips it unless both are as it supposed.
type entry struct {
	kind kind
	term uint64
	// after counts the entries, other than stages, that were applied before it.
	after uint64
	part  uint64
	write []byte
}

func (e entry) encode() []byte {
	b := make([]byte, 0, 40+len(e.write))
	for _, n := range [...]uint64{formatVersion, uint64(e.kind), e.term, e.after, e.part} {
		b = pack.Uint(b, n)
	}
	return pack.Bytes(b, e.write)
}

func decodeEntry(data []byte) (entry, error) {
	r := pack.NewReader(data)
	if version := r.Uint(); version > formatVersion {
		return entry{}, fmt.Errorf("it has format %d, which needs a newer tocsin", version)
	}
	return entry{kind(r.Uint()), r.Uint(), r.Uint(), r.Uint(), r.Bytes()}, r.Err()
}

// position is how far a machine has come: the index of the last entry that it
// applied, and the count of those other than stages.
type position struct{ index, sequence uint64 }

func (p position) encode() []byte { return pack.Uint(pack.Uint(nil, p.index), p.sequence) }

var errSkipped = errors.New("the entry was computed on a state that was lost")

// fsm applies committed entries to the machine.
type fsm struct {
	machine Machine
	log     *slog.Logger
	applied atomic.Pointer[position]
	// grown counts the bytes that the log has taken since it was last shortened.
	grown atomic.Int64

	// mu is held while the machine is written to or shown.
	mu sync.Mutex
	// term is set while this node leads.
	term *Term
	// failure stops all applying, since no entry may be left out.
	failure error
}

func newFSM(machine Machine, log *slog.Logger) (*fsm, error) {
	f := &fsm{machine: machine, log: log}
	return f, f.load()
}

func (f *fsm) load() error {
	stored, err := f.machine.Position()
	var p position
	if stored != nil {
		r := pack.NewReader(stored)
		p, err = position{r.Uint(), r.Uint()}, r.Err()
	}
	f.applied.Store(&p)
	return err
}

func (f *fsm) position() position { return *f.applied.Load() }

// Apply implements raft.FSM. It returns an error or nil.
func (f *fsm) Apply(log *raft.Log) any {
	f.grown.Add(int64(len(log.Data)) + entryCost)
	f.mu.Lock()
	defer f.mu.Unlock()
	// The machine is ahead of Raft after a restart, and after a checkpoint came.
	if f.failure != nil || log.Index <= f.position().index {
		return f.failure
	}
	err := f.apply(log)
	if err != nil && !errors.Is(err, errSkipped) {
		f.fail(fmt.Errorf("applying entry %d of the Raft log: %w", log.Index, err))
	}
	return err
}

func (f *fsm) fail(err error) {
	f.failure = err
	f.machine.Fail(err)
}

func (f *fsm) apply(log *raft.Log) error {
	e, err := decodeEntry(log.Data)
	if err != nil {
		return err
	}
	next := position{log.Index, f.position().sequence}
	if e.term != log.Term || e.kind != stage && e.after != next.sequence {
		return errSkipped
	}
	if e.kind != stage {
		next.sequence++
	}
	switch e.kind {
	case hold:
		err = f.machine.Hold(e.part, e.write, next.encode())
	case finish:
		err = f.machine.Finish(e.write, next.encode())
	default:
		err = f.machine.Apply(e.write, next.encode())
	}
	if err != nil {
		return err
	}
	defer f.applied.Store(&next)
	switch {
	case e.kind == stage || e.kind == hold:
	case f.term == nil:
		return f.machine.Show()
	case f.term.number == e.term:
		f.term.applied(e.after)
	}
	return nil
}

// install puts a checkpoint that covers the log up to index in place, unless
// the machine has come that far by itself.
func (f *fsm) install(dir string, index uint64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure != nil {
		return f.failure
	}
	if f.position().index >= index {
		return f.machine.Sync()
	}
	if err := f.machine.Install(dir); err != nil {
		return err
	}
	var err error
	if f.term == nil {
		err = f.machine.Show()
	}
	if err := errors.Join(err, f.load()); err != nil {
		f.fail(err)
	}
	f.log.Info("installed a checkpoint from the leader", "index", f.position().index)
	return f.failure
}

// setTerm says who shows the machine to readers from now on: the holder of
// term or, if that is nil, the fsm. Either starts from all that was applied.
func (f *fsm) setTerm(term *Term) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.term = term; f.failure != nil {
		return f.failure
	}
	if err := f.machine.Show(); err != nil {
		f.fail(err)
	}
	return f.failure
}

// Snapshot implements raft.FSM. The machine is its own snapshot once it is synced.
func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f, f.failure
}

// Persist implements raft.FSMSnapshot.
func (f *fsm) Persist(raft.SnapshotSink) error { return f.machine.Sync() }

// Release implements raft.FSMSnapshot.
func (f *fsm) Release() {}

// Restore implements raft.FSM. The sink that received the checkpoint has installed it.
func (f *fsm) Restore(io.ReadCloser) error { return nil }
