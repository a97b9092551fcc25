package query_test

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// spy is an Env with one table, which notes how it is read. What queries
// answer is compared with PostgreSQL in tests/dialect.
type spy struct {
	query.Env
	column.Rows
	zone      *time.Location
	selection column.Selection
	open      atomic.Int32
	broken    bool
}

var noon = time.Date(2024, 7, 1, 12, 0, 0, 0, time.UTC)

func newSpy() *spy {
	s := &spy{zone: time.UTC}
	s.Columns = column.Schema{{Name: "id", Type: column.Of(column.Int4)}, {Name: "ts", Type: column.Of(column.Timestamp)}}
	b := column.NewBatch(s.Columns)
	for i := range int64(column.BatchRows) {
		b.Columns[0].AppendInt(i)
		b.Columns[1].AppendInt(noon.UnixMicro())
	}
	s.Batches = slices.Repeat([]*column.Batch{b}, 100)
	return s
}

func (s *spy) Facts() query.Facts                { return query.Facts{Zone: s.zone, Transaction: noon} }
func (s *spy) Functions(string) []query.Function { return nil }

func (s *spy) Relation(_, name string) (*query.Relation, error) {
	return &query.Relation{Name: name, Source: s}, nil
}

func (s *spy) Scan(ctx context.Context, selection column.Selection) (column.Scanner, error) {
	if s.broken {
		panic("a fault in the source")
	}
	s.selection = selection
	s.open.Add(1)
	scanner, err := s.Rows.Scan(ctx, selection)
	return counted{scanner, s}, err
}

type counted struct {
	column.Scanner
	spy *spy
}

func (c counted) Close() { c.spy.open.Add(-1) }

func open(t *testing.T) *query.Engine {
	engine, err := query.Open(t.TempDir(), 256<<20)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(engine.Close)
	return engine
}

// first runs a query as far as its first row.
func first(t *testing.T, engine *query.Engine, env *spy, sql string) (*query.Result, error) {
	tree, err := pg.Parse(sql)
	if err != nil {
		t.Fatal(err)
	}
	statement, err := query.Prepare(tree.Stmts[0].Stmt.GetSelectStmt(), nil, env)
	if err != nil {
		t.Fatal(err)
	}
	result, err := engine.Run(t.Context(), statement, query.Args{}, env)
	if err == nil {
		t.Cleanup(result.Close)
		_, err = result.Next(t.Context(), nil)
	}
	return result, err
}

func TestSourcesReadOnlyWhatIsNeeded(t *testing.T) {
	engine := open(t)
	since := func(t time.Time) [][3]int64 { return [][3]int64{{1, t.UnixMicro(), math.MaxInt64}} }
	for _, c := range []struct {
		sql     string
		east    int
		columns []int
		bounds  [][3]int64
	}{
		{"SELECT count(*) FROM t", 0, nil, nil},
		{"SELECT count(*) FROM t WHERE id BETWEEN 3 AND 5", 0, []int{0}, [][3]int64{{0, 3, math.MaxInt64}, {0, math.MinInt64, 5}}},
		{"SELECT id FROM (SELECT * FROM t) v WHERE id IN (9, 4)", 0, []int{0}, [][3]int64{{0, 4, 9}}},
		{"SELECT ts FROM t WHERE ts > now() - interval '1 minute'", 0, []int{1}, since(noon.Add(-time.Minute))},
		{"SELECT ts FROM t WHERE now() <= ts", -7200, []int{1}, since(noon.Add(-2 * time.Hour))},
		{"SELECT id FROM t WHERE id = 1 OR id > 5", 0, []int{0}, nil},
		{"SELECT id FROM (SELECT id FROM t LIMIT 9) v WHERE id > 5", 0, []int{0}, nil},
	} {
		env := newSpy()
		env.zone = time.FixedZone("zone", c.east)
		result, err := first(t, engine, env, c.sql)
		if err != nil {
			t.Fatalf("%s: %v", c.sql, err)
		}
		result.Close()
		var bounds [][3]int64
		for _, b := range env.selection.Bounds {
			bounds = append(bounds, [3]int64{int64(b.Column), b.Min, b.Max})
		}
		if !slices.Equal(env.selection.Columns, c.columns) || !slices.Equal(bounds, c.bounds) {
			t.Errorf("%s read the columns %v within %v, want %v within %v", c.sql, env.selection.Columns, bounds, c.columns, c.bounds)
		}
		if n := env.open.Load(); n != 0 {
			t.Errorf("%s left %d scans open", c.sql, n)
		}
	}
}

func TestPanicEndsOnlyItsStatement(t *testing.T) {
	engine, broken := open(t), newSpy()
	broken.broken = true
	other, err := first(t, engine, newSpy(), "SELECT * FROM t")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := first(t, engine, broken, "SELECT * FROM t"); !sqlerr.Is(err, sqlerr.InternalError) {
		t.Errorf("got %v, want an internal error", err)
	}
	const rows = 100_000
	allocations := testing.AllocsPerRun(rows, func() {
		if row, err := other.Next(t.Context(), nil); row == nil {
			t.Fatalf("the other result ended: %v", err)
		}
	})
	if allocations > 0 {
		t.Errorf("a row takes %v allocations", allocations)
	}
}
