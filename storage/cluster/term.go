package cluster

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// The ways in which a write fails. Either ends the term.
var (
	// ErrNotLeader says that the write will never take effect.
	ErrNotLeader = errors.New("this node is not the leader")
	// ErrUnknown says that the next leader may or may not have the write.
	ErrUnknown = errors.New("leadership was lost before the write was acknowledged")
)

const (
	// A larger commit goes in parts, of which only so many are under way: no
	// message is then long enough to be taken for a dead node.
	partSize     = 512 << 10
	partsAtATime = 4
)

// Term is one spell of this node's leadership, and the way in which it writes.
type Term struct {
	raft   *raft.Raft
	number uint64
	// sequence is the next commit's predecessor. It belongs to Commit's caller.
	sequence uint64
	// stages counts the calls of Stage that Raft has yet to answer.
	stages sync.WaitGroup

	mu    sync.Mutex
	ended bool
	// waiting has the callback of each commit that is under way, by its predecessor.
	waiting map[uint64]func()
}

func (t *Term) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
}

func (t *Term) lasts() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.ended && t.raft.State() == raft.Leader && t.raft.CurrentTerm() == t.number
}

func (t *Term) send(e entry) raft.ApplyFuture {
	if e.term = t.number; e.kind != stage {
		e.after = t.sequence
		t.sequence++
	}
	return t.raft.Apply(e.encode(), 0)
}

// Stage returns once this node has applied a write that nothing refers to yet.
// It may be called concurrently, and does not keep the write.
func (t *Term) Stage(write []byte) error {
	t.mu.Lock()
	if t.ended {
		t.mu.Unlock()
		return ErrNotLeader
	}
	t.stages.Add(1)
	t.mu.Unlock()
	defer t.stages.Done()
	if sent := t.send(entry{kind: stage, write: write}); sent.Error() != nil || sent.Response() != nil {
		t.end()
		return ErrNotLeader
	}
	return nil
}

// Commit starts a write, after those before it, and does not keep it. One
// goroutine calls it. applied is called right after this node has applied the
// write, before the next one, if and only if wait then returns nil.
func (t *Term) Commit(write []byte, applied func()) (wait func() error) {
	last := entry{kind: commit, write: write}
	var parts []raft.ApplyFuture
	for ; len(last.write) > partSize && t.lasts(); last.part++ {
		parts = append(parts, t.send(entry{kind: hold, part: last.part, write: last.write[:partSize]}))
		if last.kind, last.write = finish, last.write[partSize:]; len(parts) == partsAtATime {
			_ = parts[0].Error() // if it failed, the rest are skipped
			parts = slices.Delete(parts, 0, 1)
		}
	}
	if !t.lasts() {
		t.end()
		return func() error { return ErrNotLeader }
	}
	after := t.sequence
	t.mu.Lock()
	t.waiting[after] = applied
	t.mu.Unlock()
	sent := t.send(last)
	return func() error {
		err := sent.Error()
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.waiting[after] == nil {
			return nil
		}
		delete(t.waiting, after)
		t.ended = true
		if err == nil {
			err, _ = sent.Response().(error)
		}
		if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) || errors.Is(err, errSkipped) {
			return ErrNotLeader
		}
		return ErrUnknown
	}
}

func (t *Term) applied(after uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if callback := t.waiting[after]; callback != nil {
		delete(t.waiting, after)
		callback()
	}
}

// govern has the machine lead whenever Raft has made this node the leader.
func (n *Node) govern() {
	r := n.running.Load()
	for n.await() {
		if r.State() != raft.Leader || !n.formed() {
			continue
		}
		t := &Term{raft: r, number: r.CurrentTerm(), waiting: map[uint64]func(){}}
		// After the barrier, the machine has every entry of earlier terms.
		if r.Barrier(0).Error() != nil || !t.lasts() {
			continue
		}
		t.sequence = n.fsm.position().sequence
		if err := n.lead(t); err != nil {
			n.warn("cannot lead the cluster", "error", err)
			n.handOver()
			pause(n.closing, n.config.Timeout)
		}
	}
}

// await returns when leadership may have changed, and reports whether the node goes on.
func (n *Node) await() bool {
	select {
	case <-n.closing.Done():
	case <-n.running.Load().LeaderCh():
	case <-time.After(pollInterval):
	}
	return n.closing.Err() == nil
}

// lead returns when the term is over. Its error is one that is not just that.
func (n *Node) lead(t *Term) error {
	defer func() {
		t.end()
		t.stages.Wait()
		_ = n.fsm.setTerm(nil) // the machine has been told of a failure
	}()
	if err := n.fsm.setTerm(t); err != nil {
		return err
	}
	if err := n.machine.Lead(t); err != nil {
		if !t.lasts() {
			return nil
		}
		return err
	}
	n.log.Info("leading the cluster", "term", t.number)
	for t.lasts() && n.await() {
	}
	n.machine.Resign(t.lasts())
	n.log.Info("no longer leading the cluster", "term", t.number)
	return nil
}

// handOver spares the other nodes the wait for a leader that is known to be going.
func (n *Node) handOver() {
	r := n.running.Load()
	if r.State() != raft.Leader {
		return
	}
	for _, m := range n.Members() {
		if m.Role == Follower && r.LeadershipTransferToServer(raft.ServerID(m.Name), raft.ServerAddress(m.Address)).Error() == nil {
			n.log.Info("handed leadership over", "node", m.Name)
			// The successor needs this node's vote if there is no third.
			for deadline := time.Now().Add(n.config.Timeout); time.Now().Before(deadline); time.Sleep(pollInterval / 10) {
				if leader, _ := n.Leader(); leader != "" {
					break
				}
			}
			return
		}
	}
}
