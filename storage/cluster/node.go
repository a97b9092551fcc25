// Package cluster carries a store's writes through Raft, so that every node
// makes the same ones in the same order. To it a write is bytes and a store is
// a Machine: it must not know what is in either.
package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// Defaults of Config.
const (
	DefaultGroup   = 2
	DefaultLogSize = 128 << 20
	DefaultTimeout = time.Second
)

const (
	rpcTimeout   = 5 * time.Second
	pollInterval = 100 * time.Millisecond
	// The log has every write, but only a leader can say which are committed. So a
	// node that restarts without one shows what it synced, at most this long ago.
	syncInterval = time.Second
	// maxEntries bounds one message, and so one write to the log.
	maxEntries = 32
	// A checkpoint is given up if less than this arrives in each rpcTimeout.
	slowestTransfer = 4 << 20
)

// Config describes one node.
type Config struct {
	// Name is this node's, and one of Peers.
	Name string
	// Peers gives each node's HOST:PORT. Once a node has joined, it goes by the
	// cluster's own list instead.
	Peers map[string]string
	// Listen is where this node takes its peers' calls; by default its address in Peers.
	Listen string
	// Clients is where it takes clients, and Web where it serves HTTP. Other nodes point clients to them.
	Clients, Web string
	// Group must be the same on all nodes.
	Group int64
	// LogSize is how many bytes of writes a node may miss, and still catch up from the log.
	LogSize int64
	// Timeout is how long a leader goes on without hearing from a majority. A
	// follower calls an election after one to three times as long.
	Timeout time.Duration
	// TLS has this node's certificate, and in RootCAs those that sign its peers'.
	// Without it nodes talk only on loopback, unless Insecure.
	TLS      *tls.Config
	Insecure bool
}

// Machine is the store that a node keeps. Each write stores a position with it,
// atomically, and need not be durable before Sync.
type Machine interface {
	// Position returns that of the last write, or nil.
	Position() ([]byte, error)
	Apply(write, position []byte) error
	// Hold keeps part n of a write, and Finish applies those held with the last.
	Hold(n uint64, part, position []byte) error
	Finish(last, position []byte) error
	Sync() error
	// Checkpoint fills a new directory with files, which Install puts in place
	// of all that another machine has: durably, and whole or not at all.
	Checkpoint(dir string) error
	Install(dir string) error

	// Empty reports whether there is nothing that a user would miss.
	Empty() bool
	// Show lets readers see all that has been applied. It is not called between
	// Lead and the end of Resign.
	Show() error
	// Lead starts to make writes, through term, and Resign returns once that has
	// stopped. It is orderly if the term still works.
	Lead(term *Term) error
	Resign(orderly bool)
	// Fail reports that this node cannot go on.
	Fail(cause error)
}

// Node is one member of a cluster. Once it has started, its methods may be called concurrently.
type Node struct {
	config  Config
	log     *slog.Logger
	machine Machine
	disk    *disk
	fsm     *fsm
	network *network
	// running is nil until this node is a member.
	running atomic.Pointer[raft.Raft]
	// changing lets one change of members be decided and made at a time.
	changing sync.Mutex
	// shortened is the index at which compact, whose it is, last shortened the log.
	shortened uint64

	closing    context.Context
	close      context.CancelFunc
	background sync.WaitGroup
	// logged has the time at which each message was last logged.
	logged sync.Map
}

// New opens a node's files in a data directory, and listens for its peers.
func New(config Config, dir string, machine Machine, log *slog.Logger) (_ *Node, err error) {
	config.Group, config.LogSize = cmp.Or(config.Group, DefaultGroup), cmp.Or(config.LogSize, DefaultLogSize)
	config.Listen, config.Timeout = cmp.Or(config.Listen, config.Peers[config.Name]), cmp.Or(config.Timeout, DefaultTimeout)
	if err := config.check(); err != nil {
		return nil, err
	}
	n := &Node{config: config, log: log, machine: machine}
	n.closing, n.close = context.WithCancel(context.Background())
	if n.fsm, err = newFSM(machine, log); err != nil {
		return nil, err
	}
	if n.disk, err = openDisk(dir, config, n.fsm); err != nil {
		return nil, err
	}
	if n.network, err = listen(config, n.answer, n.warn); err != nil {
		return nil, errors.Join(err, n.disk.Close())
	}
	return n, nil
}

// Start founds or joins the cluster if this node is new to it, and returns once
// the machine holds the cluster's data, however old.
func (n *Node) Start(ctx context.Context) error {
	if !n.disk.member {
		if err := n.enter(ctx); err != nil {
			return err
		}
	}
	logger := hclog.New(&hclog.LoggerOptions{Level: hclog.Warn, Output: io.Discard,
		Exclude: func(_ hclog.Level, message string, args ...any) bool {
			n.warn("raft: "+message, "detail", fmt.Sprintf("%v", args))
			return true
		}})
	config := raft.DefaultConfig()
	config.LocalID, config.Logger, config.NoLegacyTelemetry = raft.ServerID(n.config.Name), logger, true
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = n.config.Timeout, n.config.Timeout, n.config.Timeout-1
	config.MaxAppendEntries, config.BatchApplyCh, config.ShutdownOnRemove = maxEntries, true, false
	// The machine outlives the process, and compact decides when to shorten the log.
	config.NoSnapshotRestoreOnStart, config.SnapshotThreshold = true, math.MaxUint64
	transport := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: n.network, Logger: logger, MaxPool: 3, MaxRPCsInFlight: 1, Timeout: rpcTimeout, MsgpackUseNewTimeFormat: true,
	})
	transport.TimeoutScale = slowestTransfer
	cache, err := raft.NewLogCache(2*maxEntries, n.disk)
	if err != nil {
		return err
	}
	r, err := raft.NewRaft(config, n.fsm, cache, n.disk, &n.disk.snapshots, persistent{transport, n})
	if err != nil {
		return err
	}
	n.shortened = n.disk.snapshots.index()
	n.running.Store(r)
	n.network.open.Store(true)
	if !n.disk.member && r.GetConfiguration().Configuration().Servers != nil {
		// A founder has no leader to wait for, and a lowered timeout makes Raft look at once.
		settings := r.ReloadableConfig()
		settings.HeartbeatTimeout--
		if err := r.ReloadConfig(settings); err != nil {
			return err
		}
	}
	n.background.Go(n.govern)
	n.every(pollInterval, n.promote)
	n.every(pollInterval, n.compact)
	n.every(syncInterval, func() { _ = n.machine.Sync() }) // a machine that cannot has failed, and knows it
	for n.fsm.position().sequence == 0 {
		if !pause(ctx, pollInterval/5) {
			return ctx.Err()
		}
	}
	return n.machine.Sync()
}

// Close hands leadership over, if this node has it, and stops. It is called once.
func (n *Node) Close() (err error) {
	n.close()
	n.background.Wait()
	if r := n.running.Load(); r != nil {
		n.handOver()
		n.network.hangUp()
		err = r.Shutdown().Error()
	}
	return errors.Join(err, n.network.Close(), n.disk.Close())
}

// Group is the number of the cluster's Raft group.
func (n *Node) Group() int64 { return n.config.Group }

// Leader returns the leader's name and where it takes clients, as far as they are known.
func (n *Node) Leader() (name, clients string) {
	name, h := n.leader()
	return name, h.Clients
}

// LeaderWeb returns where the leader serves HTTP, if that is known and the leader is another node.
func (n *Node) LeaderWeb() string {
	_, h := n.leader()
	return h.Web
}

func (n *Node) leader() (name string, h hello) {
	if r := n.running.Load(); r != nil {
		_, id := r.LeaderWithID()
		name = string(id)
	}
	if last, ok := n.network.hellos.Load(name); ok && name != n.config.Name {
		h = last.(hello)
	}
	return name, h
}

// compact shortens the log to the entries since it last did, once those fill
// LogSize. It waits for checkpoints being sent, whose receivers need what follows.
// After one, it takes a snapshot in any case, since a node whose log has gone
// past the last can only use a newer one.
func (n *Node) compact() {
	r, snapshots, grown := n.running.Load(), &n.disk.snapshots, n.fsm.grown.Load()
	full := grown >= n.config.LogSize
	if snapshots.sending.Load() > 0 || !snapshots.sent.Swap(false) && !full {
		return
	}
	settings := r.ReloadableConfig()
	if settings.TrailingLogs = math.MaxUint64; full {
		settings.TrailingLogs = r.LastIndex() - n.shortened + maxEntries
	}
	if err := cmp.Or(r.ReloadConfig(settings), r.Snapshot().Error()); err != nil && full {
		n.warn("cannot shorten the Raft log", "error", err)
	} else if full {
		n.fsm.grown.Add(-grown)
		n.shortened = snapshots.index()
	}
}

func (n *Node) every(interval time.Duration, work func()) {
	n.background.Go(func() {
		for pause(n.closing, interval) {
			work()
		}
	})
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// warn logs a message at most every ten seconds, since all that fails here is tried again.
func (n *Node) warn(message string, args ...any) {
	if last, ok := n.logged.Load(message); !ok || time.Since(last.(time.Time)) > 10*time.Second {
		n.logged.Store(message, time.Now())
		n.log.Warn(message, args...)
	}
}

// persistent repeats a message with entries until it is answered. Raft itself
// would pause for up to ten seconds between tries, and so leave a node that has
// just come back without entries when the next majority may need it.
type persistent struct {
	*raft.NetworkTransport
	node *Node
}

func (p persistent) AppendEntries(id raft.ServerID, address raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	for {
		err := p.NetworkTransport.AppendEntries(id, address, request, response)
		r, heartbeat := p.node.running.Load(), request.PrevLogEntry == 0 && len(request.Entries) == 0
		if err == nil || heartbeat || r == nil || r.State() != raft.Leader || r.CurrentTerm() != request.Term {
			return err
		}
		if server, _ := p.node.find(string(id)); server.Address != address || !pause(p.node.closing, pollInterval) {
			return err
		}
	}
}
