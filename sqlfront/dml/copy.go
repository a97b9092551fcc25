package sqlfront

import (
	"context"
	"encoding/binary"
	"io"
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/copydata"
	"tocsin/sqlfront/parse"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func (s *Session) planCopy(st *prepared, stmt *pg.CopyStmt) (*plan, error) {
	if stmt.IsFrom {
		return s.planCopyIn(stmt)
	}
	var inner *plan
	var err error
	if r := stmt.Relation; r != nil {
		inner, err = s.planSelect(selectAll(r.Schemaname, r.Relname, words(stmt.Attlist)), nil)
	} else {
		inner, err = s.planInner(st, stmt.Query)
	}
	if err != nil {
		return nil, err
	}
	if inner.fields == nil {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "COPY query must have a RETURNING clause").WithHint("Add RETURNING *.")
	}
	names := make([]string, len(inner.fields))
	for i, f := range inner.fields {
		names[i] = f.Name
	}
	options, err := copydata.ReadOptions(stmt, stmt.Relation.GetRelname(), names)
	if err != nil {
		return nil, err
	}
	pl := *inner
	pl.fields, pl.explain, pl.once = nil, nil, true
	pl.run = func(ctx context.Context, p *portal) (_ outcome, err error) {
		source := &portal{args: p.args}
		if options.Binary {
			source.formats = []int16{binaryFormat}
		}
		if source.outcome, err = inner.run(ctx, source); err != nil {
			return outcome{}, err
		}
		defer source.close()
		if source.outcome.afterCommit != nil {
			return outcome{}, errOffsetsUnknown()
		}
		return s.copyOut(ctx, source, options, len(names))
	}
	return &pl, nil
}

func (s *Session) planCopyIn(stmt *pg.CopyStmt) (*plan, error) {
	t, err := s.tableOf(stmt.Relation)
	if err != nil {
		return nil, err
	}
	var places []int
	for _, name := range words(stmt.Attlist) {
		if places, err = addPlace(places, t, name, 0); err != nil {
			return nil, err
		}
	}
	if places == nil {
		places = allPlaces(t)
	}
	options, err := copydata.ReadOptions(stmt, t.Name, t.Columns.Pick(places).Names())
	if err != nil {
		return nil, err
	}
	pl := writePlan("COPY FROM", t, nil)
	pl.once = true
	pl.run = func(ctx context.Context, _ *portal) (outcome, error) {
		data, err := s.client.CopyIn(ctx, options.Binary, len(places))
		if err != nil {
			return outcome{}, err
		}
		target := copydata.Target{Name: t.Name, Columns: t.Columns, Places: places, Zone: s.values.Zone, Default: s.fillDefault}
		n, err := s.insertAll(ctx, t, copydata.NewDecoder(timedReader{ctx, data}, target, options).Fill)
		return affected("COPY", n), err
	}
	return pl, nil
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
	client  Client
	encoder *copydata.Encoder
	// pending is what goes out with the next row. Clients expect the binary
	// format's header there, not in a message of its own.
	pending []byte
}

func (s *Session) startCopyOut(options *copydata.Options, columns int) (*copyWriter, error) {
	if err := s.client.CopyOut(options.Binary, columns); err != nil {
		return nil, err
	}
	w := &copyWriter{client: s.client, encoder: copydata.NewEncoder(options)}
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

func (s *Session) copyOut(ctx context.Context, source *portal, options *copydata.Options, columns int) (outcome, error) {
	w, err := s.startCopyOut(options, columns)
	for err == nil && !source.ended {
		var cells [][]byte
		if cells, err = source.next(ctx, source.formats); cells != nil {
			err = w.row(cells)
		}
	}
	if err != nil {
		return outcome{}, err
	}
	w.pending = w.encoder.Trailer(w.pending)
	if err := w.send(); err != nil {
		return outcome{}, err
	}
	return affected("COPY", source.position), s.client.CopyDone()
}

// planSubscribe plans a COPY that follows a stream, and only ends with an error.
func (s *Session) planSubscribe(stmt *parse.Subscribe) *plan {
	return command("COPY", func(ctx context.Context) error {
		subscriber, err := s.front.db.Subscribe(stmt.Stream.Value, stmt.From)
		if err != nil {
			return err
		}
		names := slices.Insert(subscriber.Table().Columns.Names(), 0, column.OffsetName)
		options, err := copydata.ReadOptions(stmt.Copy, "", names)
		if err != nil {
			return err
		}
		w, err := s.startCopyOut(options, len(names))
		if err != nil {
			return err
		}
		s.txn.releaseSnapshot("SUBSCRIBE began")
		encoder := cellEncoder{binary: options.Binary, s: s, cells: make([][]byte, len(names))}
		for {
			if subscriber.Waiting() == 0 {
				if err := s.client.Flush(); err != nil {
					return err
				}
			}
			rows, first, err := subscriber.Next(ctx)
			if err == nil {
				err = ctx.Err()
			}
			if err == nil {
				_, err = s.role()
			}
			for i := 0; err == nil && i < rows.Len(); i++ {
				err = w.row(encoder.row(rows, i, first+int64(i)))
			}
			if err != nil {
				return err
			}
		}
	})
}

// cellEncoder gives a stream's rows as cells, with the offset first. Columns
// that were added since it was made are left out.
type cellEncoder struct {
	s      *Session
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
			e.data = v.FormatText(e.data, i, e.s.values.Zone)
		}
		e.cells[c+1] = e.data[start:]
	}
	return e.cells
}
