package engine

import (
	"context"
	"errors"
	"strings"
	"time"

	"tocsin/storage/column"
	"tocsin/storage/pack"
	"tocsin/storage/sqlerr"
)

// JobKind names a kind of job as tocsin.jobs shows it.
type JobKind string

// The kinds of job.
const (
	Handler JobKind = "handler"
	Source  JobKind = "source"
	Sink    JobKind = "sink"
)

// Job is work that goes on by itself, with a position that commits with its writes.
type Job struct {
	ID   uint32  `json:"id"`
	Name string  `json:"name"`
	Kind JobKind `json:"kind"`
	// Stream is what a handler or sink reads, or a source writes.
	Stream    string            `json:"stream"`
	Connector string            `json:"connector,omitempty"`
	Options   map[string]string `json:"options,omitempty"`
	Body      string            `json:"body,omitempty"`
	// Shown is the definition in tocsin.jobs. It holds no credentials.
	Shown string `json:"shown"`
	// Uses names the other relations that the job reads or writes.
	Uses []string `json:"uses,omitempty"`
}

// Runner does one kind of job.
type Runner interface {
	// Check refuses a definition, or completes it.
	Check(*Job) error
	// Run works until ctx ends. An error is shown, and Run is called again
	// after a pause that grows.
	Run(ctx context.Context, run *Run) error
}

// CreateJob adds a job and starts it. A handler or sink starts at the offset
// from, where 0 is the oldest row left, or at NewRows.
func (db *DB) CreateJob(ctx context.Context, j Job, from int64, ifNotExists bool) (Notices, error) {
	runner := db.jobs.runner(j.Kind)
	if runner == nil {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "this server runs no %ss", j.Kind)
	}
	if err := runner.Check(&j); err != nil {
		return nil, err
	}
	defer db.jobs.reconcile()
	return db.define(ctx, func(c *commit) error {
		if old := c.catalog.Jobs[j.Name]; old != nil && ifNotExists {
			c.say(sqlerr.Noticef("%s %q already exists, skipping", old.Kind, j.Name))
			return nil
		} else if old != nil {
			return sqlerr.New(sqlerr.DuplicateObject, "%s %q already exists", old.Kind, j.Name).
				WithHint("Handlers, sources and sinks share their names. Choose another.")
		}
		if err := c.catalog.checkUsed(append([]string{j.Stream}, j.Uses...)); err != nil {
			return err
		}
		if j.ID = c.newID(); j.Kind == Source {
			if _, refusal := c.catalog.table(j.Stream); refusal != nil && c.catalog.Tables[j.Stream] == nil {
				return refusal
			}
			return c.put(object{Job: &j})
		}
		t, refusal := c.catalog.stream(j.Stream)
		if refusal != nil {
			return refusal
		}
		switch extent := c.extents[t.ID]; {
		case from == NewRows:
			from = extent.Next
		case from == 0:
			from = extent.First
		case from < extent.First:
			return errDropped(t, from, extent.First)
		case from > extent.Next:
			return sqlerr.New(sqlerr.InvalidObjectDefinition, "stream %q has no offset %d yet", t.Name, from).
				WithHint("Its next row will have offset %d.", extent.Next)
		}
		c.w.PutProgress(j.ID, pack.Int(nil, from))
		return c.put(object{Job: &j})
	})
}

// Run is a job at work. Report and SetLag may be called from any goroutine.
type Run struct {
	Job *Job

	db       *DB
	leader   *leader
	position []byte
	jobStatus
}

// position is a job's part of a transaction.
type position struct {
	run   *Run
	value []byte
}

// Position is what Save last committed, or nil.
func (r *Run) Position() []byte { return r.position }

// Offset is the next row of a handler or sink, as last committed.
func (r *Run) Offset() int64 { return pack.NewReader(r.position).Int() }

// Follow reads the job's stream from Offset on, passing over rows that were dropped.
func (r *Run) Follow(ctx context.Context) (*Follower, error) {
	for {
		f, err := r.db.Follow(r.Job.Stream, r.Offset())
		lost, overtaken := errors.AsType[*Overtaken](err)
		if !overtaken {
			return f, err
		}
		if err := r.PassOver(ctx, lost); err != nil {
			return nil, err
		}
	}
}

// PassOver records, once, that rows were dropped before the job could read them.
// The job must be done with all that came before them.
func (r *Run) PassOver(ctx context.Context, lost *Overtaken) error {
	r.Report(lost)
	err := r.CommitOffset(ctx, lost.Oldest)
	if err == nil {
		r.Report(nil)
	}
	return err
}

// CommitOffset is SaveOffset in a transaction of its own.
func (r *Run) CommitOffset(ctx context.Context, next int64) error {
	tx := r.db.Begin()
	r.SaveOffset(tx, next)
	_, err := tx.Commit(ctx)
	return err
}

// Save has tx commit a new position with its writes.
func (r *Run) Save(tx *Txn, value []byte) {
	tx.leader = r.leader
	tx.positions = append(tx.positions, position{r, value})
}

// SaveOffset is Save for a handler or sink, whose next row is at next.
func (r *Run) SaveOffset(tx *Txn, next int64) { r.Save(tx, pack.Int(nil, next)) }

func (c *commit) savePositions(positions []position) error {
	for _, p := range positions {
		job := p.run.Job
		if c.catalog.Jobs[job.Name] != job {
			return sqlerr.New(sqlerr.UndefinedObject, "%s %q was dropped", job.Kind, job.Name)
		}
		c.w.PutProgress(job.ID, p.value)
	}
	return nil
}

// tocsin.rejected keeps this many messages, and this much of each.
const (
	keptRejections  = 10_000
	keptPayloadSize = 8 << 10
)

var rejectedTable = func() *Table {
	t := &Table{ID: 1, Name: "tocsin.rejected", Kind: Stream, Columns: SystemViews["rejected"]}
	_ = t.prepare() // it has no text to parse
	return t
}()

// Reject has tx record a message that does not fit in tocsin.rejected.
func (r *Run) Reject(tx *Txn, payload []byte, reason string) error {
	text := func(s string) string {
		return strings.ReplaceAll(strings.ToValidUTF8(s[:min(len(s), keptPayloadSize)], "\uFFFD"), "\x00", "\uFFFD")
	}
	rows := column.NewBatch(rejectedTable.Columns)
	appendRow(rows, r.db.Now().Truncate(time.Millisecond).UnixMicro(), r.Job.Name, text(string(payload[:min(len(payload), keptPayloadSize)])), text(reason))
	return tx.Insert(context.Background(), rejectedTable, rows)
}
