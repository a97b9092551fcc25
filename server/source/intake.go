package source

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/txn"
	"tocsin/server/connector"
	"tocsin/server/payload"
	"tocsin/storage/column"
)

// messageFormat holds the options that every source has.
type messageFormat struct {
	epoch     time.Duration
	limit     int
	fromTopic []int
}

func readMessageFormat(d *connector.Definition) messageFormat {
	units := map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}
	return messageFormat{
		epoch: units[d.Choice("epoch", "", "s", "ms", "us", "ns")],
		limit: int(d.Quantity("max_message", column.ParseBytes, 1<<20, 1<<10, 16<<20, "'1kB' to '16MB'")),
	}
}

// intake turns a source's messages into transactions: begin, add, commit.
type intake struct {
	*connector.Job
	messageFormat
	// objects is the one that table and decoder were made for.
	catalog *catalog.Catalog
	table   *catalog.Table
	decoder *payload.Decoder

	tx   *txn.Txn
	now  time.Time
	rows *column.Batch
	// err is the transaction's first failure, which commit returns.
	err error
}

func (in *intake) begin() error {
	if objects := in.DB.Catalog(); objects != in.catalog {
		if in.table = objects.Tables[in.Run.Job.Stream]; in.table == nil {
			return fmt.Errorf("table %q was dropped", in.Run.Job.Stream)
		}
		in.catalog = objects
		in.decoder = payload.New(payload.Target{
			Columns: in.table.Columns, Times: timeColumns(objects, in.table), FromTopic: in.fromTopic, Epoch: in.epoch,
			Default: func(v *column.Vector, c column.Column) error { return v.AppendDefault(c, 1, in.now, time.UTC) },
		})
	}
	in.tx, in.now, in.err = in.DB.Begin(), in.DB.Now(), nil
	in.rows = in.tx.NewBatch(in.table)
	return nil
}

// timeColumns returns the columns that a row is of no use without: its
// engines' times, or else a stream's first timestamp.
func timeColumns(objects *catalog.Catalog, t *catalog.Table) (places []int) {
	for _, e := range objects.Engines {
		if e.Source == t.ID {
			places = append(places, t.Columns.Index(e.Definition.Time.Value))
		}
	}
	first := slices.IndexFunc(t.Columns, func(c column.Column) bool { return c.Type.Kind.IsTimestamp() })
	if places == nil && first >= 0 && t.Kind == catalog.Stream {
		return []int{first}
	}
	return places
}

// add takes the rows of a message of size bytes, or returns why it does not fit.
func (in *intake) add(ctx context.Context, payload []byte, size int, fromTopic [][]byte) (reason error) {
	if size > in.limit {
		return fmt.Errorf("the message has %d bytes, and max_message is %d", size, in.limit)
	}
	if reason = in.decoder.Decode(in.rows, payload, fromTopic); reason == nil && in.rows.Full() {
		in.insert(ctx)
		in.rows = in.tx.NewBatch(in.table)
	}
	return reason
}

func (in *intake) insert(ctx context.Context) {
	if in.err == nil {
		in.err = in.tx.Insert(ctx, in.table, in.rows)
	}
}

// reject records a message in tocsin.rejected, with where it came from.
func (in *intake) reject(payload []byte, reason error, origin string) {
	if in.err == nil {
		in.err = in.Run.Reject(in.tx, payload, fmt.Sprintf("%v (%s)", reason, origin))
	}
}

// commit makes the rows, the rejections and the position durable together. It
// fails if the source has been dropped, or this server no longer leads.
func (in *intake) commit(ctx context.Context, position []byte) error {
	defer in.tx.Rollback()
	if in.insert(ctx); in.err != nil {
		return in.err
	}
	in.Run.Save(in.tx, position)
	_, err := in.tx.Commit(ctx)
	return err
}
