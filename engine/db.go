// Package engine is the database's face: Open, Begin and Subscribe. It only wires
// together the packages below it, and knows nothing of SQL text or sockets.
package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tocsin/engine/alarmstage"
	"tocsin/engine/catalog"
	"tocsin/engine/clock"
	"tocsin/engine/committed"
	"tocsin/engine/define"
	"tocsin/engine/flow"
	"tocsin/engine/idempotency"
	"tocsin/engine/jobs"
	"tocsin/engine/memory"
	"tocsin/engine/selfcheck"
	"tocsin/engine/sequence"
	"tocsin/engine/snapshotfile"
	"tocsin/engine/subscribe"
	"tocsin/engine/sysview"
	"tocsin/engine/txn"
	"tocsin/engine/upkeep"
	"tocsin/storage"
	"tocsin/storage/cluster"
	"tocsin/storage/column"
)

// Options configure a database. Only Dir must be set.
type Options struct {
	Dir string
	// FS holds the directory, backups and snapshot files; nil is the real disk.
	FS  vfs.FS
	Log *slog.Logger
	// MaxTransaction and EngineMemory are limits in bytes; 0 is the default.
	MaxTransaction, EngineMemory int64
	// Clock, if set, replaces the system's. Timers and upkeep then run only in Tick.
	Clock *clock.Manual
	// CheckpointRows, if set, checkpoints an engine after that many rows too.
	CheckpointRows int64
	// UndoRows, if set, is the number of rows from which a commit keeps before-images.
	UndoRows int64
	// Cluster, if set, makes this server one of its nodes, on the real disk. Open
	// then waits for a new node to join, or for the end of Joining if that is set.
	Cluster *cluster.Config
	Joining context.Context
	// ObserveCommit, if set, is told how long each transaction took to commit.
	ObserveCommit func(time.Duration)
}

// DB is an open database. Its methods and parts may be used concurrently.
type DB struct {
	// Host is what the packages below share. Define changes definitions, Jobs runs
	// handlers, sources and sinks, and Views reads the schema tocsin.
	Host   *flow.Host
	Define *define.Definer
	Jobs   *jobs.Supervisor
	Views  *sysview.Views
	// Alarms acknowledges alarms, defines mutes and routes, and opens sinks' outboxes.
	Alarms *alarmstage.Alarms
	// Sequences hands out numbers.
	Sequences *sequence.Counters
	// Idempotency keeps the answers to writes that a client may repeat.
	Idempotency *idempotency.Keys

	options Options
	txns    *txn.Config
	// upkeep and checker are those of the last flows started.
	upkeep  atomic.Pointer[upkeep.Upkeep]
	checker atomic.Pointer[selfcheck.Checker]
	// node is nil for a single server.
	node *cluster.Node
	left sync.Once
}

// Open opens or creates a database, and recovers its engines.
func Open(options Options) (*DB, error) {
	disk, log := cmp.Or(options.FS, vfs.Default), cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	store, err := storage.Open(disk, options.Dir, log)
	if err != nil {
		return nil, err
	}
	db := &DB{options: options}
	db.Host = &flow.Host{
		Store: store, Latest: &committed.Latest{}, Log: log, Files: &snapshotfile.Files{FS: disk, Log: log},
		Memory: memory.NewBudget(cmp.Or(options.EngineMemory, memory.DefaultLimit(memory.Machine()))),
		Clock:  options.Clock, CheckpointRows: options.CheckpointRows, ErrStandby: db.errStandby,
	}
	db.Alarms = alarmstage.New(db.Host)
	db.txns = &txn.Config{Host: db.Host, MaxSize: options.MaxTransaction, UndoRows: options.UndoRows, Observe: options.ObserveCommit}
	db.Jobs = jobs.NewSupervisor(db.txns)
	db.Define = &define.Definer{Host: db.Host, Verify: db.txns.Verify, Dropped: db.Jobs.Reconcile}
	db.Sequences = &sequence.Counters{Host: db.Host}
	db.Views = &sysview.Views{Host: db.Host, Txns: db.txns, Jobs: db.Jobs}
	db.Idempotency = &idempotency.Keys{Host: db.Host}
	if err := db.start(); err != nil {
		db.Host.Latest.Close()
		_ = store.Close()
		return nil, err
	}
	return db, nil
}

// start shows what is stored, and then takes writes or, in a cluster, follows whoever does.
func (db *DB) start() error {
	if err := db.Host.Latest.Load(db.Host.Store.Snapshot()); err != nil {
		return err
	}
	if db.options.Cluster != nil {
		return db.joinCluster()
	}
	if err := cluster.RefuseMember(db.options.Dir); err != nil {
		return err
	}
	return db.takeWrites(db.Host.Store)
}

// takeWrites recovers the engines, and starts all that writes, through log.
func (db *DB) takeWrites(log storage.Log) error {
	flows, err := db.Host.Start(log)
	if err != nil {
		return err
	}
	tending := upkeep.New(db.Host, flows)
	db.upkeep.Store(tending)
	checker := selfcheck.New(db.Host, flows, db.Jobs)
	db.checker.Store(checker)
	if db.options.Clock == nil {
		flows.Every(clock.Tick, "alarms' timers", alarmstage.Of(flows).Tick)
		flows.Every(clock.Tick, "dropping ended mutes", alarmstage.Of(flows).DropEndedMutes)
		flows.Every(selfcheck.Interval, "the server's own alarms", checker.Check)
		if db.node != nil {
			flows.Every(2*selfcheck.Interval, "asking the nodes", func(context.Context) error {
				checker.Survey(db.node)
				return nil
			})
		}
		flows.Every(upkeep.Interval, "merging and retention", tending.Round)
		flows.Every(idempotency.Interval, "deleting old idempotency keys", db.Idempotency.Expire)
	}
	return nil
}

// Close checkpoints the engines and closes the store. Every transaction and reader must have ended.
func (db *DB) Close() error {
	db.Jobs.Stop()
	db.Sequences.Settle()
	err := db.leaveCluster()
	if flows := db.Host.Current(); flows != nil {
		err = flows.Settle()
		if flows.Ended().Err() == nil {
			if untidy := db.upkeep.Load().LastRound(flows.Ended()); untidy != nil {
				db.Host.Log.Error("merging and retention failed", "error", untidy)
			}
		}
		flows.Stop(committed.ErrShutdown())
	}
	first := db.Host.Latest.Close()
	if !first {
		return nil
	}
	return errors.Join(err, db.Host.Store.Close())
}

// Begin starts a transaction.
func (db *DB) Begin() *txn.Txn { return db.txns.Begin() }

// CheckWith sets what works out CHECK constraints. It must be called before the first write.
func (db *DB) CheckWith(check func(context.Context, *catalog.Table, *column.Batch) error) {
	db.txns.Check = check
}

// Default returns what appends n values of a column's default, for rows that are written at now.
func (db *DB) Default(ctx context.Context, now time.Time, zone *time.Location) func(v *column.Vector, c column.Column, n int) error {
	return func(v *column.Vector, c column.Column, n int) error {
		if c.Default == nil || c.Default.Sequence == 0 {
			return v.AppendDefault(c, n, now, zone)
		}
		_, err := db.Sequences.Append(ctx, c.Default.Sequence, v, n)
		return err
	}
}

// Subscribe reads a stream from an offset on, or from subscribe.NewRows.
func (db *DB) Subscribe(stream string, from int64) (*subscribe.Subscriber, error) {
	return subscribe.Start(db.Host.Latest, stream, from)
}

// Catalog returns the objects as of the last commit.
func (db *DB) Catalog() *catalog.Catalog { return db.Host.Latest.Catalog() }

// Commits returns a channel that is closed when another commit is durable.
func (db *DB) Commits() <-chan struct{} { return db.Host.Latest.Changed() }

// Failed is closed when the disk has failed. The process must then exit with
// Err; the next start recovers.
func (db *DB) Failed() <-chan struct{} { return db.Host.Store.Failed() }

// Err says why Failed was closed, or is nil.
func (db *DB) Err() error { return db.Host.Store.Err() }

// Now is the database's wall clock.
func (db *DB) Now() time.Time { return db.Host.Now() }

// Standby reports whether this server refuses writes, as a cluster's follower does.
func (db *DB) Standby() bool { return db.Host.Current() == nil }

// Writable says why a write would be refused now, or is nil.
func (db *DB) Writable() error {
	_, err := db.Host.Flows()
	return cmp.Or(db.Err(), err, db.Host.Store.Room())
}

// Tick runs the timers that are due, and one round of merges and retention.
func (db *DB) Tick(ctx context.Context) error {
	flows, err := db.Host.Flows()
	if err != nil {
		return err
	}
	if err := flows.Tick(ctx); err != nil {
		return err
	}
	if err := db.checker.Load().Check(ctx); err != nil {
		return err
	}
	if err := errors.Join(alarmstage.Of(flows).Tick(ctx), alarmstage.Of(flows).DropEndedMutes(ctx)); err != nil {
		return err
	}
	return errors.Join(db.upkeep.Load().Round(ctx), db.Idempotency.Expire(ctx))
}

// Backup writes a consistent copy of the database to dir, while writes go on.
func (db *DB) Backup(_ context.Context, dir string) error {
	s, err := db.Host.Latest.Acquire() // keeps the store open
	if err != nil {
		return err
	}
	defer s.Release()
	return db.Host.Store.Backup(dir)
}
