package source

import (
	"context"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"tocsin/engine"
	"tocsin/engine/jobs"
	"tocsin/engine/txn"
	"tocsin/server/payload"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Of the messages in which a column's value became NULL, tocsin.rejected gets so many in a period.
const samplesPerPeriod, samplePeriod = 10, time.Minute

// intake turns a source's messages into transactions: begin, add, and commit or finish.
type intake struct {
	*reader
	db  *engine.DB
	run *jobs.Run
	// samples counts, by column, those taken since sampledFrom.
	samples     map[string]int
	sampledFrom time.Time

	tx   *txn.Txn
	rows *column.Batch
	tally
	// err is the transaction's first failure.
	err error
}

// tally counts a transaction's messages, and those of them that were rejected, whole or in part.
type tally struct{ messages, rejected int }

func (in *intake) begin(ctx context.Context, tx *txn.Txn) error {
	now := in.db.Now()
	defaults := in.db.Default(ctx, now, time.UTC)
	err := in.reader.begin(in.db.Catalog(), now, func(v *column.Vector, c column.Column, n int) error {
		err := defaults(v, c, n)
		if err != nil && in.err == nil {
			in.err = err // it is not the message's fault, so that must come again
		}
		return err
	})
	if err != nil {
		return err
	}
	in.tx, in.rows, in.tally, in.err = tx, tx.NewBatch(in.table), tally{}, nil
	return nil
}

// add takes a message's rows. The outcome is nil unless something did not fit, and is then for record.
func (in *intake) add(ctx context.Context, m message) *payload.Outcome {
	outcome := in.read(in.rows, m)
	in.messages++
	if len(in.table.Checks)+len(in.table.Uniques) > 0 && in.rows.Len() > 0 {
		in.insertAlone(ctx, outcome)
	} else if in.rows.Full() {
		in.insert(ctx)
		in.rows = in.tx.NewBatch(in.table)
	}
	if outcome.Advice != "" {
		in.run.Warn(errors.New(outcome.Advice))
	}
	if outcome.Rejected == nil && len(outcome.Misfits) == 0 {
		return nil
	}
	in.rejected++
	return outcome
}

func (in *intake) insert(ctx context.Context) {
	if in.err == nil {
		in.err = in.tx.Insert(ctx, in.table, in.rows)
	}
}

// insertAlone rejects the last message if the table's constraints refuse its rows.
func (in *intake) insertAlone(ctx context.Context, outcome *payload.Outcome) {
	rows, before := in.rows, in.tx.Mark()
	if in.rows = column.NewBatch(in.table.Columns); in.err != nil {
		return
	}
	const badData, violation = "22", "23"
	if in.err = in.tx.Insert(ctx, in.table, rows); in.err == nil {
		return
	}
	if class := sqlerr.From(in.err).Code[:2]; class == badData || class == violation {
		in.tx.RollbackTo(before)
		outcome.Rejected, in.err = in.err, nil
	}
}

// record has tx put a message in tocsin.rejected, with where it came from. One that has only lost values is sampled.
func (in *intake) record(tx *txn.Txn, m message, outcome *payload.Outcome, origin string) {
	var reasons []string
	if outcome.Rejected != nil {
		reasons = []string{outcome.Rejected.Error()}
	} else if in.sample(outcome.Misfits) {
		for _, misfit := range outcome.Misfits {
			reasons = append(reasons, describe(misfit).Error())
		}
	}
	if reasons == nil || in.err != nil {
		return
	}
	if in.host != nil { // as tocsin.try_source takes it
		m.payload = hex.AppendEncode([]byte(`\x`), m.payload)
	}
	in.err = in.run.Reject(tx, m.payload, strings.Join(reasons, "; ")+" ("+origin+")")
}

// sample reports whether a message with these misfits is to be recorded.
func (in *intake) sample(misfits []payload.Misfit) (wanted bool) {
	if in.now.Sub(in.sampledFrom) >= samplePeriod {
		in.samples, in.sampledFrom = map[string]int{}, in.now
	}
	for _, m := range misfits {
		wanted = wanted || m.Nulled == "" || in.samples[m.Nulled] < samplesPerPeriod
	}
	for i, m := range misfits {
		if wanted && (i == 0 || m.Nulled != misfits[i-1].Nulled) {
			in.samples[m.Nulled]++
		}
	}
	return wanted
}

// finish hands the last rows to the transaction, with a position unless that is nil. The
// transaction then fails if the source has been dropped, or this server no longer leads.
func (in *intake) finish(ctx context.Context, position []byte) error {
	if in.insert(ctx); in.err == nil {
		in.run.Save(in.tx, position)
	}
	return in.err
}

// commit makes the rows, the rejections and the position durable together.
func (in *intake) commit(ctx context.Context, position []byte) error {
	defer in.tx.Rollback()
	if err := in.finish(ctx, position); err != nil {
		return err
	}
	if _, err := in.tx.Commit(ctx); err != nil {
		return err
	}
	in.run.Count(in.messages, in.rejected)
	return nil
}
