package engine

import (
	"cmp"
	"context"
	"errors"

	"tocsin/storage"
	"tocsin/storage/cluster"
	"tocsin/storage/sqlerr"
)

// member is the database as a cluster's node sees it: a cluster.Machine.
type member struct {
	storage.Replica
	db *DB
}

func (db *DB) joinCluster() (err error) {
	if db.node, err = cluster.New(*db.options.Cluster, db.options.Dir, member{db.Host.Store.Replica(), db}, db.Host.Log); err != nil {
		return err
	}
	db.Views.Node, db.Define.RaftGroup = db.node, db.node.Group()
	ctx, cancel := context.WithCancel(cmp.Or(db.options.Joining, context.Background()))
	defer cancel()
	go func() {
		select {
		case <-db.Failed():
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := db.node.Start(ctx); err != nil {
		return errors.Join(cmp.Or(db.Err(), err), db.leaveCluster())
	}
	return nil
}

// leaveCluster hands leadership over and stops following, the first time that it is called.
func (db *DB) leaveCluster() (err error) {
	if db.node != nil {
		db.left.Do(func() { err = db.node.Close() })
	}
	return err
}

func (m member) Empty() bool { return m.db.Catalog().Version == 0 }

func (m member) Show() error { return m.db.Host.Latest.Load(m.db.Host.Store.Snapshot()) }

func (m member) Fail(cause error) { m.db.Host.Store.Fail(cause) }

func (m member) Lead(term *cluster.Term) error {
	if err := m.db.takeWrites(raftLog{m.db, term}); err != nil {
		return err
	}
	m.db.Jobs.Reconcile()
	return nil
}

func (m member) Resign(orderly bool) {
	flows := m.db.Host.Detach()
	if orderly {
		// The successor then has nothing to replay. It can do without.
		_ = flows.Settle()
	}
	flows.Stop(m.db.errStandby())
	m.db.Jobs.Reconcile()
}

// raftLog is the storage.Log of a cluster's leader.
type raftLog struct {
	db   *DB
	term *cluster.Term
}

func (r raftLog) Stage(w *storage.Write) error { return r.db.clusterError(r.term.Stage(w.Bytes())) }

func (r raftLog) Commit(w *storage.Write) storage.Pending {
	var snapshot *storage.Snapshot
	wait := r.term.Commit(w.Bytes(), func() { snapshot = r.db.Host.Store.Snapshot() })
	return func() (*storage.Snapshot, error) {
		err := wait()
		return snapshot, r.db.clusterError(err)
	}
}

func (db *DB) clusterError(err error) error {
	switch {
	case errors.Is(err, cluster.ErrNotLeader):
		return db.errStandby()
	case errors.Is(err, cluster.ErrUnknown):
		return sqlerr.New(sqlerr.TransactionResolutionUnknown, "this server lost the leadership, and does not know whether the write took effect").
			WithHint("Connect to the new leader, and look for the write there before you repeat it.")
	}
	return err
}

// errStandby refuses a write, and says where to take it.
func (db *DB) errStandby() error {
	const hint = "Name every node in the connection string, with target_session_attrs=read-write."
	var leader, address string
	if db.node != nil {
		leader, address = db.node.Leader()
	}
	if leader == "" || leader == db.options.Cluster.Name {
		return sqlerr.New(sqlerr.ReadOnlyTransaction, "this server takes no writes, and knows of no leader that does").
			WithHint("Try again in a moment. " + hint)
	}
	if address != "" {
		leader += ", at " + address
	}
	return sqlerr.New(sqlerr.ReadOnlyTransaction, "this server is a follower and takes no writes: the leader is node %s", leader).WithHint(hint)
}

// LeaderWeb returns the HOST:PORT at which another node that leads serves HTTP, or is empty.
func (db *DB) LeaderWeb() string {
	if db.node == nil {
		return ""
	}
	return db.node.LeaderWeb()
}

// AddNode makes a node a member of the cluster.
func (db *DB) AddNode(name, address string) error {
	return db.alterCluster(func() error { return db.node.Add(name, address) })
}

// DropNode ends a node's membership.
func (db *DB) DropNode(name string) error {
	return db.alterCluster(func() error { return db.node.Drop(name) })
}

func (db *DB) alterCluster(change func() error) error {
	if db.node == nil {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "this server is not part of a cluster").
			WithHint("Start it with --node and --peers to make it one.")
	}
	if _, err := db.Host.Flows(); err != nil {
		return err
	}
	return db.clusterError(change())
}
