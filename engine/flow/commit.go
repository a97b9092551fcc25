package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"slices"

	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// commit is one request's turn in the loop. Either all that it changes joins
// the group, or none of it does.
type commit struct {
	*leader
	request *request
	now     spec.Clock
	w       *storage.Write
	// catalog is the loop's own until the first change to it.
	catalog *Catalog
	// failure is the first fault met where no error can be returned.
	failure error

	// changed has the extents that the request has changed, as they were before.
	changed []tableExtent
	// begun lists the streams that the current transaction has written to.
	begun []storage.ID
	// touched lists the engines whose memory is ahead of the store until this
	// commit is in it, and running is the one that is being called.
	touched []*instance
	running *instance
	// staged lists the blobs to discard if the commit fails.
	staged []stagedBlob
	rows   []writtenRow
	blocks []tableBlock
	// blocked has the tables whose writers cannot overtake this commit, once one has asked.
	blocked map[storage.ID]bool
}

type tableExtent struct {
	table storage.ID
	storage.Extent
}

func indexOf(extents []tableExtent, table storage.ID) int {
	return slices.IndexFunc(extents, func(e tableExtent) bool { return e.table == table })
}

type stagedBlob struct {
	owner storage.ID
	blob  storage.Blob
}

func (l *leader) execute(r *request) {
	defer func() { l.members = append(l.members, r) }()
	r.running.Lock()
	defer r.running.Unlock()
	if r.err = r.ctx.Err(); r.err != nil || r.abandoned {
		return
	}
	c := l.commit
	c.w.Reset()
	clear(c.touched)
	clear(c.blocks)
	*c = commit{
		leader: l, request: r, w: c.w, catalog: l.catalog,
		changed: c.changed[:0], begun: c.begun[:0], touched: c.touched[:0], blocks: c.blocks[:0],
	}
	l.progress.clock = l.clock.advance(l.db.store.Room() == nil, l.overtaking() || l.stalled())
	c.now = l.progress.clock
	r.err = l.db.protect(func() error {
		if err := r.change(c); err != nil {
			return err
		}
		return c.finish()
	})
	if r.err != nil {
		c.undo()
		return
	}
	for _, e := range c.changed {
		if c.catalog.tablesByID[e.table] == nil {
			delete(l.extents, e.table)
		} else {
			l.fresh.setExtent(e.table, *l.extents[e.table])
		}
	}
	l.fresh.blocks = append(l.fresh.blocks, c.blocks...)
	for _, in := range c.touched {
		in.toucher = nil
	}
	l.recent.add(c.rows)
	l.catalog = c.catalog
	l.group.Add(c.w)
}

// protect turns a panic into an error, which ends only the work at hand.
func (db *DB) protect(work func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			db.log.Error("internal error", "panic", p, "stack", string(debug.Stack()))
			err = sqlerr.New(sqlerr.InternalError, "internal error: %v", p).WithHint("The server's log has the details.")
		}
	}()
	return work()
}

func (c *commit) finish() error {
	if err := c.endTransaction(); err != nil {
		return err
	}
	c.warnOfMisfits()
	for _, in := range c.touched {
		if err := c.checkpointIfDue(in); err != nil {
			return err
		}
	}
	return nil
}

// undo takes back a failed request. Engines cannot step back, so those that it
// touched recover from the store, as after a crash.
func (c *commit) undo() {
	l := c.leader
	for _, e := range c.changed {
		if l.catalog.tablesByID[e.table] != nil {
			*l.extents[e.table] = e.Extent
		} else {
			delete(l.extents, e.table)
		}
	}
	for _, s := range c.staged {
		l.discard(l.group, s.owner, s.blob)
	}
	if len(c.touched) == 0 && c.catalog == l.catalog {
		return
	}
	for _, in := range c.touched {
		l.abandonCheckpoint(l.group, in)
		delete(l.flow.instances, in.ID)
	}
	s, err := l.settle()
	if err != nil {
		return
	}
	defer s.Release()
	lost, err := l.recoverEngines(s)
	for _, cause := range lost {
		err = cause
	}
	if err != nil {
		l.db.store.Fail(fmt.Errorf("recovering an engine: %w", err))
		l.end(l.db.Err())
	}
}

func (l *leader) discard(w *storage.Write, owner storage.ID, blob storage.Blob) {
	w.DiscardBlob(owner, blob)
	l.upkeep.note(storage.Garbage{Owner: owner, Blob: blob.ID}, int64(blob.Size))
}

func (c *commit) ctx() context.Context { return c.request.ctx }

func (c *commit) say(notices ...sqlerr.Notice) {
	c.request.notices = append(c.request.notices, notices...)
}

// storeClock makes sure that the commit is written, and with it the clock.
func (c *commit) storeClock() { c.w.PutProgress(databaseID, c.progress.append(nil)) }

// extent returns a table's extent, for the caller to change.
func (c *commit) extent(table storage.ID) *storage.Extent {
	e := c.extents[table]
	if e == nil {
		e = new(storage.Extent)
		c.extents[table] = e
	}
	if indexOf(c.changed, table) < 0 {
		c.changed = append(c.changed, tableExtent{table, *e})
	}
	return e
}

func (c *commit) newID() storage.ID {
	c.progress.lastID++
	return c.progress.lastID
}

// edit returns the catalog, for the caller to change.
func (c *commit) edit() *Catalog {
	if c.catalog == c.leader.catalog {
		c.catalog = c.catalog.successor()
	}
	return c.catalog
}

// put adds an object to the catalog, or replaces it.
func (c *commit) put(o object) error {
	id, err := c.edit().add(o)
	if err != nil {
		return err
	}
	definition, err := json.Marshal(o)
	c.w.PutObject(id, definition)
	return err
}
