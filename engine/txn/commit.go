package txn

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// From this many rows on, a commit keeps before-images and can be cancelled midway.
// A smaller one is over too soon for that, and would spend more on them than on its rows.
const defaultUndoRows = 2048

// Position is how far a job has come, which is committed with what it has written.
type Position struct {
	Job   *catalog.Job
	Value []byte
	// Saved is called if the commit succeeds.
	Saved func()
}

// SavePosition has the transaction commit a job's position, through the flows that the job runs under.
func (tx *Txn) SavePosition(flows *flow.Set, p Position) {
	tx.flows, tx.positions = flows, append(tx.positions, p)
}

// Attach has the transaction's commit, which must go through flows, make a further change
// to the store. No lock is taken for it, so nobody else may be making the same.
func (tx *Txn) Attach(flows *flow.Set, change func(*flow.Commit)) {
	tx.flows, tx.attached = flows, append(tx.attached, change)
}

// Commit ends the transaction. If it succeeds, the writes and the alerts that
// they caused are on disk.
func (tx *Txn) Commit(ctx context.Context) ([]sqlerr.Notice, error) {
	defer tx.Rollback()
	tx.Refresh()
	if tx.flows == nil {
		return nil, nil
	}
	if observe := tx.config.Observe; observe != nil {
		defer func(started time.Time) { observe(time.Since(started)) }(time.Now())
	}
	tx.streams = slices.DeleteFunc(tx.streams, func(s *stream) bool { return s.Rows() == 0 })
	notices, err := tx.flows.Run(ctx, tx.request())
	if err == nil {
		tx.committed = tx.streams
		tx.recycle()
		for _, p := range tx.positions {
			p.Saved()
		}
	}
	// Unless the commit was refused, the blocks may be in use.
	if err == nil || tx.flows.Ended().Err() != nil || tx.config.Host.Store.Err() != nil {
		tx.streams = nil
	}
	return notices, err
}

func (tx *Txn) request() flow.Request {
	rows := int64(len(tx.keyed.List()))
	r := flow.Request{Prepare: tx.seal, Change: tx.write, InMemory: rows == 0 && len(tx.deletions) == 0}
	if rows > 0 || len(tx.positions)+len(tx.deletions) > 0 {
		r.Tables = tx.otherTables
	}
	for _, s := range tx.streams {
		r.Streams, r.InMemory = append(r.Streams, s.Table.ID), r.InMemory && s.InMemory()
		rows += s.Rows()
	}
	r.Undo = rows >= cmp.Or(tx.config.UndoRows, defaultUndoRows)
	return r
}

// otherTables names what the commit needs besides its streams.
func (tx *Txn) otherTables(objects *catalog.Catalog) (ids []storage.ID) {
	for _, id := range tx.keyed.Tables() {
		ids = append(ids, objects.Reached(id)...)
	}
	for _, d := range tx.deletions {
		ids = append(ids, d.table.ID)
	}
	for _, p := range tx.positions {
		ids = append(ids, p.Job.ID)
	}
	return ids
}

func (tx *Txn) seal() error {
	for _, s := range tx.streams {
		if err := s.Seal(); err != nil {
			return err
		}
	}
	return nil
}

// write runs with the flows locked. All that can be refused is, before an engine has changed.
func (tx *Txn) write(c *flow.Commit) (err error) {
	// A position alone is saved on a full disk too, or a sink would deliver the same rows again.
	if err := tx.config.Host.Store.Room(); err != nil && len(tx.streams)+len(tx.keyed.List())+len(tx.deletions) > 0 {
		return err
	}
	for _, p := range tx.positions {
		switch job := c.Catalog.Jobs[p.Job.Name]; {
		case job == nil:
			return sqlerr.New(sqlerr.UndefinedObject, "%s %q was dropped", p.Job.Kind, p.Job.Name)
		case job != p.Job:
			return sqlerr.New(sqlerr.SerializationFailure, "%s %q was replaced", p.Job.Kind, p.Job.Name).WithHint("Try again.")
		case p.Value != nil:
			c.Write.PutProgress(p.Job.ID, p.Value)
		}
	}
	for _, change := range tx.attached {
		change(c)
	}
	for _, s := range tx.streams {
		if _, err := c.Current(s.Table); err != nil {
			return err
		}
	}
	if err := tx.writeDeletions(c); err != nil {
		return err
	}
	if err := c.ChangeRows(&tx.keyed); err != nil {
		return err
	}
	for _, s := range tx.streams {
		if s.first, err = c.Append(s.Appender); err != nil {
			return err
		}
	}
	return nil
}

// Committed returns the offset of the first row that Commit appended to t.
func (tx *Txn) Committed(t *catalog.Table) (firstOffset int64) {
	if s := find(tx.committed, t.ID); s != nil {
		return s.first
	}
	return 0
}
