package duck

import (
	"context"
	"strconv"
	"time"

	db "github.com/duckdb/duckdb-go-bindings"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
)

const (
	scanFunction = "tocsin_scan"
	// unknownRows is the guess at a source's size that makes it the side of a
	// join that streams.
	unknownRows = 1 << 20
)

var chunkRows = int(db.VectorSize())

type table struct {
	source column.Source
	types  []*value.Type
	rows   int64
	bounds *[]column.Bound
}

// Table returns SQL for the rows of a source, whose columns are c0, c1 and so on
// and have the given types. bounds is read when a scan starts. rows is an
// estimate, or zero.
func (j *Job) Table(source column.Source, types []*value.Type, rows int64, bounds *[]column.Bound) string {
	j.tables = append(j.tables, &table{source, types, rows, bounds})
	return scanFunction + "(" + j.idSQL(len(j.tables)-1) + ")"
}

func (t *table) bind(info db.BindInfo) {
	add := func(name string, t *value.Type) {
		logical := logicalType(t)
		defer db.DestroyLogicalType(&logical)
		db.BindAddResultColumn(info, name, logical)
	}
	// DuckDB asks for the first column when it needs none, as for count(*).
	add("spare", value.Bool)
	for i, columnType := range t.types {
		add("c"+strconv.Itoa(i), columnType)
	}
	rows := t.rows
	if held, ok := t.source.(*column.Rows); ok && rows == 0 {
		for _, b := range held.Batches {
			rows += int64(b.Len())
		}
	} else if rows == 0 {
		rows = unknownRows
	}
	db.BindSetCardinality(info, db.IdxT(rows), false)
}

// scan is one pass over a table. DuckDB runs it on one thread at a time, which
// is what keeps the rows in order.
type scan struct {
	scanner column.Scanner
	// types has one for each column of DuckDB's chunk, and nil for the spare one.
	types []*value.Type
	batch *column.Batch
	used  int
	ended bool
}

func (j *Job) startScan(t *table, info db.InitInfo) (id int64) {
	s, selection := &scan{}, column.Selection{Bounds: *t.bounds}
	for i := range db.InitGetColumnCount(info) {
		if place := db.InitGetColumnIndex(info, i) - 1; place < db.IdxT(len(t.types)) {
			s.types = append(s.types, t.types[place])
			selection.Columns = append(selection.Columns, int(place))
		} else {
			s.types = append(s.types, nil)
		}
	}
	s.scanner = value.Must(t.source.Scan(j.ctx, selection))
	j.mu.Lock()
	defer j.mu.Unlock()
	for j.lastScan++; j.scans[j.lastScan%(1<<placeBits)] != nil; {
		j.lastScan++
	}
	j.lastScan %= 1 << placeBits
	j.scans[j.lastScan] = s
	return j.id(j.lastScan)
}

func (j *Job) scan(place int) *scan {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.scans[place]
}

func (j *Job) endScan(place int) {
	s := j.scan(place)
	j.mu.Lock()
	delete(j.scans, place)
	j.mu.Unlock()
	s.close()
}

func (s *scan) close() {
	if !s.ended {
		s.ended = true
		s.scanner.Close()
	}
}

func (s *scan) next(j *Job, chunk db.DataChunk) {
	value.Check(context.Cause(j.ctx))
	if !s.ended && (s.batch == nil || s.used == s.batch.Len()) {
		if s.batch, s.used = value.Must(s.scanner.Next()), 0; s.batch == nil {
			s.close()
		}
	}
	if s.ended {
		db.DataChunkSetSize(chunk, 0)
		return
	}
	from, to := s.used, min(s.used+chunkRows, s.batch.Len())
	s.used = to
	vectors := s.batch.Columns
	for i, t := range s.types {
		out := db.DataChunkGetVector(chunk, db.IdxT(i))
		if t == nil {
			continue
		}
		if src := vectors[0]; src.Type.Kind.IsText() && t.Rep != value.RepText || src.Type.IsBareNumeric() {
			parseInto(out, t, src, from, to)
		} else {
			fill(out, t.Rep, src, from, to)
		}
		vectors = vectors[1:]
	}
	db.DataChunkSetSize(chunk, db.IdxT(to-from))
}

// parseInto fills a column that its source holds in text form.
func parseInto(out db.Vector, t *value.Type, src *column.Vector, from, to int) {
	w, codec := newWriter(t), value.Codec{Zone: time.UTC}
	for i := from; i < to; i++ {
		d := value.Null
		if !src.IsNull(i) {
			d = codec.ParseText(t, src.Bytes(i))
		}
		w.add(&d)
	}
	w.flush(out)
}
