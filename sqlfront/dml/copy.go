package dml

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/copydata"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func planCopy(s plan.Session, stmt *pg.CopyStmt, in plan.Input) (*plan.Plan, error) {
	if stmt.IsFrom {
		return planCopyIn(s, stmt)
	}
	var inner *plan.Plan
	var err error
	if r := stmt.Relation; r != nil {
		inner, err = planSelect(s, pgtree.SelectAll(r.Schemaname, r.Relname, pgtree.Words(stmt.Attlist)), plan.Input{})
	} else {
		inner, err = s.Plan(in.Inner(pgtree.Content(stmt.Query)))
	}
	if err != nil {
		return nil, err
	}
	if inner.Fields == nil {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "COPY query must have a RETURNING clause").WithHint("Add RETURNING *.")
	}
	names := make([]string, len(inner.Fields))
	for i, f := range inner.Fields {
		names[i] = f.Name
	}
	options, err := copydata.ReadOptions(stmt, stmt.Relation.GetRelname(), names)
	if err != nil {
		return nil, err
	}
	pl := *inner
	pl.Fields, pl.Explain, pl.Once = nil, nil, true
	pl.Run = func(ctx context.Context, p *plan.Call) (plan.Outcome, error) {
		source := &plan.Call{Args: p.Args}
		if options.Binary {
			source.Formats = []int16{plan.BinaryFormat}
		}
		out, err := inner.Run(ctx, source)
		if err != nil {
			return plan.Outcome{}, err
		}
		if out.AfterCommit != nil {
			return plan.Outcome{}, plan.ErrOffsetsUnknown()
		}
		defer out.Rows.Close()
		return copyOut(ctx, s, out.Rows, source.Formats, options, len(names))
	}
	return &pl, nil
}

func planCopyIn(s plan.Session, stmt *pg.CopyStmt) (*plan.Plan, error) {
	t, err := plan.TableOf(s, stmt.Relation)
	store := insertAll
	if temporary := s.Temporary(stmt.Relation.Relname); temporary != nil && stmt.Relation.Schemaname == "" {
		t, store, err = temporary.Table, fillTemporary, nil
	}
	if err != nil {
		return nil, err
	}
	var places []int
	for _, name := range pgtree.Words(stmt.Attlist) {
		if places, err = plan.AddPlace(places, t, name, 0); err != nil {
			return nil, err
		}
	}
	if places == nil {
		places = t.Columns.Visible()
	}
	options, err := copydata.ReadOptions(stmt, t.Name, t.Columns.Pick(places).Names())
	if err != nil {
		return nil, err
	}
	pl := writePlan("COPY FROM", t, nil)
	pl.Once = true
	pl.Run = func(ctx context.Context, _ *plan.Call) (plan.Outcome, error) {
		data, err := s.Copier().CopyIn(ctx, options.Binary, len(places))
		if err != nil {
			return plan.Outcome{}, err
		}
		target := copydata.Target{Name: t.Name, Columns: t.Columns, Places: places, Zone: s.Zone(), Default: s.Default}
		n, err := store(ctx, s, t, copydata.NewDecoder(timedReader{ctx, data}, target, options).Fill)
		return plan.Affected("COPY", n), err
	}
	return pl, nil
}

// fillTemporary is insertAll for a temporary table.
func fillTemporary(_ context.Context, s plan.Session, t *catalog.Table, fill filler) (n int64, err error) {
	for more := true; more; {
		b := column.NewBatch(t.Columns)
		if more, err = fill(b); err != nil {
			return 0, err
		}
		n += int64(b.Len())
		grown := plan.Temporary{Table: t, Batches: append(slices.Clip(s.Temporary(t.Name).Batches), b)}
		if err := cmp.Or(t.CheckNulls(b), s.PutTemporary(grown)); err != nil {
			return 0, err
		}
	}
	return n, nil
}

// timedReader holds data that trickles in to statement_timeout.
type timedReader struct {
	ctx  context.Context
	data io.Reader
}

func (r timedReader) Read(b []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.data.Read(b)
}

// copyWriter sends the data of a COPY TO, a row to a message.
type copyWriter struct {
	client  plan.Copier
	encoder *copydata.Encoder
	// pending is what goes out with the next row. Clients expect the binary
	// format's header there, not in a message of its own.
	pending []byte
}

func startCopyOut(s plan.Session, options *copydata.Options, columns int) (*copyWriter, error) {
	if err := s.Copier().CopyOut(options.Binary, columns); err != nil {
		return nil, err
	}
	w := &copyWriter{client: s.Copier(), encoder: copydata.NewEncoder(options)}
	if w.pending = w.encoder.Header(nil); options.Binary {
		return w, nil
	}
	return w, w.send()
}

func (w *copyWriter) row(cells [][]byte) error {
	w.pending = w.encoder.Row(w.pending, cells)
	return w.send()
}

func (w *copyWriter) send() error {
	data := w.pending
	if w.pending = data[:0]; len(data) == 0 {
		return nil
	}
	return w.client.CopyData(data)
}

func copyOut(ctx context.Context, s plan.Session, rows plan.Rows, formats []int16, options *copydata.Options, columns int) (plan.Outcome, error) {
	w, err := startCopyOut(s, options, columns)
	var n int64
	for err == nil {
		var cells [][]byte
		if cells, err = rows.Next(ctx, formats); cells == nil {
			break
		}
		n++
		err = w.row(cells)
	}
	if err != nil {
		return plan.Outcome{}, err
	}
	w.pending = w.encoder.Trailer(w.pending)
	if err := w.send(); err != nil {
		return plan.Outcome{}, err
	}
	return plan.Affected("COPY", n), s.Copier().CopyDone()
}

// planSubscribe plans a COPY that follows a stream, and only ends with an error.
func planSubscribe(s plan.Session, stmt *parse.Subscribe, _ plan.Input) (*plan.Plan, error) {
	return plan.Command("COPY", func(ctx context.Context) error {
		subscriber, err := s.DB().Subscribe(stmt.Stream.Value, stmt.From)
		if err != nil {
			return err
		}
		names := slices.Insert(subscriber.Table().Columns.Names(), 0, column.OffsetName)
		options, err := copydata.ReadOptions(stmt.Copy, "", names)
		if err != nil {
			return err
		}
		w, err := startCopyOut(s, options, len(names))
		if err != nil {
			return err
		}
		s.ReleaseSnapshot("SUBSCRIBE began")
		encoder := cellEncoder{binary: options.Binary, zone: s.Zone(), cells: make([][]byte, len(names))}
		for {
			if subscriber.Waiting() == 0 {
				if err := s.Copier().Flush(); err != nil {
					return err
				}
			}
			rows, first, err := subscriber.Next(ctx)
			if err == nil {
				err = ctx.Err()
			}
			if err == nil {
				_, err = s.Role()
			}
			for i := 0; err == nil && i < rows.Len(); i++ {
				err = w.row(encoder.row(rows, i, first+int64(i)))
			}
			if err != nil {
				return err
			}
		}
	}), nil
}

// cellEncoder gives a stream's rows as cells, with the offset first. Columns
// that were added since it was made are left out.
type cellEncoder struct {
	zone   *time.Location
	binary bool
	cells  [][]byte
	data   []byte
}

// row returns cells that are valid until the next call.
func (e *cellEncoder) row(rows *column.Batch, i int, offset int64) [][]byte {
	if e.binary {
		e.data = binary.BigEndian.AppendUint64(e.data[:0], uint64(offset))
	} else {
		e.data = strconv.AppendInt(e.data[:0], offset, 10)
	}
	e.cells[0] = e.data
	for c, v := range rows.Columns[:len(e.cells)-1] {
		start := len(e.data)
		switch {
		case v.IsNull(i):
			e.cells[c+1] = nil
			continue
		case e.binary:
			e.data = v.FormatBinary(e.data, i)
		default:
			e.data = v.FormatText(e.data, i, e.zone)
		}
		e.cells[c+1] = e.data[start:]
	}
	return e.cells
}
