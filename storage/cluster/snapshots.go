package cluster

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// Raft opens a snapshot by the first id to send it, and by the second to
// restore the one that has just come.
const (
	storedID   = "stored"
	receivedID = "received"
)

var snapshotKey = []byte("Snapshot")

// snapshots implements raft.SnapshotStore without a copy of the data. A snapshot
// is only the record that the machine durably has the log up to some index. To
// send one, the machine is checkpointed as it is then: the receiver skips the
// entries that it thereby has too.
type snapshots struct {
	log *raftLog
	dir string
	fsm *fsm
	// sending counts the checkpoints under way, and sent is set by each.
	sending atomic.Int64
	sent    atomic.Bool

	mu     sync.Mutex
	latest raft.SnapshotMeta
}

func (s *snapshots) init(log *raftLog, dir string, f *fsm) error {
	s.log, s.dir, s.fsm = log, dir, f
	record, err := log.Get(snapshotKey)
	if record == nil {
		return err
	}
	return json.Unmarshal(record, &s.latest)
}

func (s *snapshots) meta() raft.SnapshotMeta {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

func (s *snapshots) index() uint64 { return s.meta().Index }

func (s *snapshots) record(meta raft.SnapshotMeta) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if meta.Index < s.latest.Index {
		return fmt.Errorf("a snapshot at index %d is older than the last one", meta.Index)
	}
	meta.ID, meta.Version = storedID, raft.SnapshotVersionMax
	record, err := json.Marshal(meta)
	if err == nil {
		err = s.log.Set(snapshotKey, record)
	}
	if err == nil {
		s.latest = meta
	}
	return err
}

// overtaken reports whether the log goes on from a snapshot that has come, late
// or twice. Raft would delete those entries, although it has vouched for them.
func (s *snapshots) overtaken(meta raft.SnapshotMeta) bool {
	if last, err := s.log.LastIndex(); err == nil && last <= meta.Index {
		return false
	}
	var entry raft.Log
	return meta.Index <= s.index() || s.log.GetLog(meta.Index, &entry) == nil && entry.Term == meta.Term
}

func (s *snapshots) List() ([]*raft.SnapshotMeta, error) {
	if meta := s.meta(); meta.Index > 0 {
		return []*raft.SnapshotMeta{&meta}, nil
	}
	return nil, nil
}

func (s *snapshots) Create(_ raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	return &sink{snapshots: s, covers: raft.SnapshotMeta{Index: index, Term: term, Configuration: members, ConfigurationIndex: membersIndex}}, nil
}

// A checkpoint travels as a line that lists its files, and then each of them,
// followed by its checksum.
type listed struct {
	Name string
	Size int64
}

func (s *snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	if id == receivedID {
		meta := s.meta()
		return &meta, io.NopCloser(bytes.NewReader(nil)), nil
	}
	scratch, err := os.MkdirTemp(s.dir, "out-")
	if err != nil {
		return nil, nil, err
	}
	s.sending.Add(1)
	s.sent.Store(true)
	done := func() {
		_ = os.RemoveAll(scratch) // or else at the next start
		s.sending.Add(-1)
	}
	meta, dir := s.meta(), filepath.Join(scratch, "checkpoint")
	files, err := s.checkpoint(dir)
	if err != nil {
		done()
		return nil, nil, err
	}
	list, _ := json.Marshal(files)
	list = append(list, '\n')
	meta.Size = int64(len(list))
	for _, f := range files {
		meta.Size += f.Size + crc32.Size
	}
	r, w := io.Pipe()
	go func() {
		defer done()
		_, err := w.Write(list)
		for i := 0; i < len(files) && err == nil; i++ {
			err = sendFile(w, dir, files[i])
		}
		w.CloseWithError(err)
	}()
	return &meta, r, nil
}

func (s *snapshots) checkpoint(dir string) (files []listed, err error) {
	if err := s.fsm.machine.Checkpoint(dir); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		info, err := e.Info()
		if err != nil {
			return nil, err
		}
		files = append(files, listed{e.Name(), info.Size()})
	}
	return files, err
}

func sendFile(w io.Writer, dir string, f listed) error {
	file, err := os.Open(filepath.Join(dir, f.Name))
	if err != nil {
		return err
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	if _, err := io.CopyN(io.MultiWriter(w, sum), file, f.Size); err != nil {
		return err
	}
	_, err = w.Write(sum.Sum(nil))
	return err
}

func receiveFiles(from io.Reader, dir string) error {
	r := bufio.NewReader(from)
	list, err := r.ReadBytes('\n')
	var files []listed
	if err == nil {
		err = json.Unmarshal(list, &files)
	}
	for i := 0; i < len(files) && err == nil; i++ {
		err = receiveFile(r, dir, files[i])
	}
	return err
}

func receiveFile(r io.Reader, dir string, f listed) error {
	file, err := os.OpenFile(filepath.Join(dir, filepath.Base(f.Name)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	if err != nil {
		return err
	}
	sum, sent := crc32.NewIEEE(), make([]byte, crc32.Size)
	if _, err = io.CopyN(io.MultiWriter(file, sum), r, f.Size); err == nil {
		_, err = io.ReadFull(r, sent)
	}
	if err == nil && !bytes.Equal(sent, sum.Sum(nil)) {
		err = fmt.Errorf("the file %s was damaged on its way", f.Name)
	}
	return errors.Join(err, file.Close())
}

// sink takes a snapshot: this node's own, to which nothing is written, or a
// checkpoint from the leader.
type sink struct {
	snapshots *snapshots
	covers    raft.SnapshotMeta
	dir       string
	pipe      *io.PipeWriter
	received  chan error
}

func (*sink) ID() string { return receivedID }

func (s *sink) Write(b []byte) (_ int, err error) {
	if s.pipe == nil {
		if s.dir, err = os.MkdirTemp(s.snapshots.dir, "in-"); err != nil {
			return 0, err
		}
		r, w := io.Pipe()
		s.pipe, s.received = w, make(chan error, 1)
		go func() {
			err := receiveFiles(r, s.dir)
			r.CloseWithError(err)
			s.received <- err
		}()
	}
	return s.pipe.Write(b)
}

// Close installs before it records: after a crash between the two, the machine
// is merely ahead of the log.
func (s *sink) Close() error {
	if s.pipe != nil {
		defer os.RemoveAll(s.dir)
		if err := errors.Join(s.pipe.Close(), <-s.received); err != nil {
			return err
		}
		if s.snapshots.overtaken(s.covers) {
			return fmt.Errorf("the log has gone past the checkpoint at index %d", s.covers.Index)
		}
		if err := s.snapshots.fsm.install(s.dir, s.covers.Index); err != nil {
			return err
		}
	}
	return s.snapshots.record(s.covers)
}

func (s *sink) Cancel() error {
	if s.pipe == nil {
		return nil
	}
	return errors.Join(s.pipe.Close(), <-s.received, os.RemoveAll(s.dir))
}
