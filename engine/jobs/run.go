package jobs

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/subscribe"
	"tocsin/engine/txn"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// Run is a job at work. The methods that change its Health may be called from any goroutine.
type Run struct {
	Job *catalog.Job

	host     *flow.Host
	txns     *txn.Config
	flows    *flow.Set
	position []byte
	keeping  sync.Once
	kept     any

	mu     sync.Mutex
	health Health
}

// Position is what Save last committed, or nil.
func (r *Run) Position() []byte { return r.position }

// Database tells this database from any other.
func (r *Run) Database() uint64 { return r.flows.Identity() }

// Offset is the next row of a handler or sink, as last committed.
func (r *Run) Offset() int64 { return pack.NewReader(r.position).Int() }

// Subscribe reads the job's stream from Offset on, passing over rows that were dropped.
func (r *Run) Subscribe(ctx context.Context) (*subscribe.Subscriber, error) {
	for {
		f, err := subscribe.Start(r.host.Latest, r.Job.Stream, r.Offset())
		lost, dropped := errors.AsType[*subscribe.RowsDropped](err)
		if !dropped {
			return f, err
		}
		if err := r.PassOver(ctx, lost); err != nil {
			return nil, err
		}
	}
}

// PassOver records, once, that rows were dropped before the job could read them.
// The job must be done with all that came before them.
func (r *Run) PassOver(ctx context.Context, lost *subscribe.RowsDropped) error {
	r.Report(lost)
	err := r.CommitOffset(ctx, lost.Oldest)
	if err == nil {
		r.Report(nil)
	}
	return err
}

// CommitOffset is SaveOffset in a transaction of its own.
func (r *Run) CommitOffset(ctx context.Context, next int64) error {
	tx := r.txns.Begin()
	r.SaveOffset(tx, next)
	_, err := tx.Commit(ctx)
	return err
}

// Save has tx commit a new position with its writes, or with nil keep the one that is stored.
// Either way, tx fails if the job has been dropped or replaced.
func (r *Run) Save(tx *txn.Txn, value []byte) {
	tx.SavePosition(r.flows, txn.Position{Job: r.Job, Value: value, Saved: func() {
		if value != nil {
			r.position = value
		}
	}})
}

// sharedID owns the record that Shared reads. No object has it.
const sharedID = catalog.FirstID - 1

// Shared returns the record that all jobs share, and that outlives them, or nil.
func (r *Run) Shared() ([]byte, error) { return readProgress(r.host, sharedID) }

// SaveShared commits a new shared record. Its users must take turns from Shared to here.
func (r *Run) SaveShared(ctx context.Context, record []byte) error {
	_, err := r.flows.Run(ctx, flow.Request{Defines: true, Change: func(c *flow.Commit) error {
		c.Write.PutProgress(sharedID, record)
		return nil
	}})
	return err
}

func readProgress(host *flow.Host, id storage.ID) ([]byte, error) {
	s, err := host.Latest.Acquire()
	if err != nil {
		return nil, err
	}
	defer s.Release()
	return s.Progress(id)
}

// Keep returns what first returned the first time, so that a runner can remember something from one call of Run to the next.
func (r *Run) Keep(first func() any) any {
	r.keeping.Do(func() { r.kept = first() })
	return r.kept
}

// SaveOffset is Save for a handler or sink, whose next row is at next.
func (r *Run) SaveOffset(tx *txn.Txn, next int64) { r.Save(tx, pack.Int(nil, next)) }

// tocsin.rejected keeps this much of each message.
const keptPayloadSize = 8 << 10

// Reject has tx record a message that does not fit in tocsin.rejected.
func (r *Run) Reject(tx *txn.Txn, payload []byte, reason string) error {
	return Reject(tx, r.host.Now(), r.Job.Name, payload, reason)
}

// Reject is Run.Reject for a message that came by a way which is no job.
func Reject(tx *txn.Txn, now time.Time, source string, payload []byte, reason string) error {
	text := func(s string) string {
		return strings.ReplaceAll(strings.ToValidUTF8(s[:min(len(s), keptPayloadSize)], "\uFFFD"), "\x00", "\uFFFD")
	}
	rows := column.NewBatch(catalog.Rejected.Columns)
	rows.AppendValues(now.Truncate(time.Millisecond).UnixMicro(), source, text(string(payload[:min(len(payload), keptPayloadSize)])), text(reason))
	return tx.Insert(context.Background(), catalog.Rejected, rows)
}
