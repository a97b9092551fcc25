package cluster

import (
	"bytes"
	"crypto/tls"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/raft"

	"tocsin/tests/child"
)

// notebook is a machine that lists its writes. Its nodes have no peers.
type notebook struct {
	Machine
	terms chan *Term

	mu             sync.Mutex
	writes         []string
	held, position []byte
}

func (m *notebook) Apply(write, position []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.position = position; len(write) > 0 {
		m.writes = append(m.writes, string(write))
	}
	return nil
}

func (m *notebook) Hold(n uint64, part, position []byte) error {
	m.held = append(m.held[:n*partSize], part...)
	return m.Apply(nil, position)
}

func (m *notebook) Finish(last, position []byte) error {
	return m.Apply(append(m.held, last...), position)
}
func (m *notebook) Position() ([]byte, error) { return m.position, nil }
func (m *notebook) Sync() error               { return nil }
func (m *notebook) Empty() bool               { return true }
func (m *notebook) Show() error               { return nil }
func (m *notebook) Resign(bool)               {}

func (m *notebook) Lead(t *Term) error {
	defer func() { m.terms <- t }()
	return t.Commit(nil, func() {})()
}

func configAlone(t *testing.T) Config {
	port, err := child.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	return Config{Name: "a", Peers: map[string]string{"a": "127.0.0.1:" + strconv.Itoa(port)}}
}

func start(t *testing.T, config Config, dir string, m *notebook) (*Node, *Term) {
	n, err := New(config, dir, m, slog.New(slog.DiscardHandler))
	if err == nil {
		err = n.Start(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return n, <-m.terms
}

func TestWritesComputedOnALostStateAreSkipped(t *testing.T) {
	config, dir, m := configAlone(t), t.TempDir(), &notebook{terms: make(chan *Term, 1)}
	n, old := start(t, config, dir, m)
	if err := errors.Join(old.Commit([]byte("first"), func() {})(), n.Close()); err != nil {
		t.Fatal(err)
	}
	n, now := start(t, config, dir, m)
	defer n.Close()

	// Raft commits all of these, as it would for a leader that was elected again
	// between computing them and sending them.
	for name, e := range map[string]entry{
		"an earlier term's commit": {kind: commit, term: old.number, after: now.sequence},
		"an earlier term's stage":  {kind: stage, term: old.number},
		"a lost predecessor":       {kind: commit, term: now.number, after: now.sequence + 1},
		"an overtaken predecessor": {kind: commit, term: now.number, after: now.sequence - 1},
	} {
		e.write = []byte(name)
		if sent := now.raft.Apply(e.encode(), 0); sent.Error() != nil {
			t.Errorf("%s: %v", name, sent.Error())
		} else if err, _ := sent.Response().(error); !errors.Is(err, errSkipped) {
			t.Errorf("%s: got %v", name, err)
		}
	}

	// The writer is told, and the next term starts from what is really there.
	now.sequence++
	if err := now.Commit([]byte("orphan"), func() { t.Error("the orphan was applied") })(); !errors.Is(err, ErrNotLeader) {
		t.Errorf("got %v", err)
	}
	large := string(bytes.Repeat([]byte("0123456789"), partSize))
	if err := (<-m.terms).Commit([]byte(large), func() {})(); err != nil {
		t.Error(err)
	}
	if !slices.Equal(m.writes, []string{"first", large}) {
		t.Errorf("got the writes %.30q", m.writes)
	}
}

func TestFilesOfANewerFormatOrOfHalfANodeAreRefused(t *testing.T) {
	config, dir, m := configAlone(t), t.TempDir(), &notebook{terms: make(chan *Term, 1)}
	n, _ := start(t, config, dir, m)
	if err := n.Close(); err != nil {
		t.Fatal(err)
	}
	refused := func(harm error, m Machine, words string) {
		if _, err := New(config, dir, m, slog.Default()); harm != nil || err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, %v; want %q", harm, err, words)
		}
	}
	refused(nil, &notebook{}, "is missing")
	refused(os.Remove(filepath.Join(dir, directoryName, logName)), m, "is missing")
	refused(os.WriteFile(filepath.Join(dir, directoryName, memberName), []byte("tocsin raft format 3\n"), 0o600), m, "has format 3")
}

func TestOnlyLoopbackNeedsNoTLS(t *testing.T) {
	const own = "127.0.0.1:1"
	for address, loopback := range map[string]bool{"127.0.0.2:1": true, "localhost:1": true, "[::1]:1": true, "192.0.2.1:1": false, "b.example:1": false} {
		for _, c := range []Config{
			{Listen: own, Peers: map[string]string{"a": own, "b": address}},
			{Listen: address, Peers: map[string]string{"a": own}},
		} {
			c.Name, c.Group = "a", DefaultGroup
			insecure, secure := c, c
			insecure.Insecure, secure.TLS = true, &tls.Config{}
			if (c.check() == nil) != loopback || insecure.check() != nil || secure.check() != nil {
				t.Errorf("%+v: got %v, %v and %v", c, c.check(), insecure.check(), secure.check())
			}
		}
	}
}

func TestALateCheckpointDoesNotUndoTheLog(t *testing.T) {
	n, term := start(t, configAlone(t), t.TempDir(), &notebook{terms: make(chan *Term, 1)})
	defer n.Close()
	last := term.raft.LastIndex()
	for _, c := range []struct {
		index, term uint64
		taken       bool
	}{{1, 1, false}, {last - 1, term.number, false}, {last, term.number, true}} {
		sink, _ := n.disk.snapshots.Create(1, c.index, c.term, raft.Configuration{}, 1, nil)
		_, err := sink.Write([]byte("[]\n"))
		if err = errors.Join(err, sink.Close()); (err == nil) != c.taken {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
