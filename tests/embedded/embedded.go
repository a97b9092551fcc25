// Package embedded opens a database in the test's own process, on a disk in memory and with a
// clock that moves only when told to, for the tests of the packages below engine.
package embedded

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tocsin/engine"
	"tocsin/engine/catalog"
	"tocsin/engine/clock"
	"tocsin/engine/jobs"
	"tocsin/engine/spec"
	"tocsin/engine/subscribe"
	"tocsin/engine/txn"
	"tocsin/sqlfront/parse"
	"tocsin/storage/column"
)

// Columns are those of every table that DB creates.
var Columns = column.SchemaOf("k n v", column.Int8)

// Row is a row of Columns.
type Row [3]int64

// DB is a database whose methods fail the test on an error.
type DB struct {
	*engine.DB
	Clock *clock.Manual
	Disk  *vfs.MemFS

	t       testing.TB
	options engine.Options
}

// Open returns a database with these streams, which lasts as long as the test.
func Open(t testing.TB, options engine.Options, streams ...string) *DB {
	db := &DB{t: t, Clock: clock.NewManual(time.Unix(1e9, 0)), Disk: vfs.NewCrashableMem(), options: options}
	db.open()
	t.Cleanup(func() { db.Must(db.Close()) })
	for _, name := range streams {
		db.CreateTable(catalog.Table{Name: name, Kind: catalog.Stream})
	}
	return db
}

// With returns a database with these streams and no options.
func With(t testing.TB, streams ...string) *DB { return Open(t, engine.Options{}, streams...) }

func (db *DB) open() {
	db.options.Dir, db.options.FS, db.options.Clock = "data", db.Disk, db.Clock
	opened, err := engine.Open(db.options)
	db.Must(err)
	db.DB = opened
}

// Crash goes on with a database that has only what was synced.
func (db *DB) Crash() {
	db.Disk = db.Disk.CrashClone(vfs.CrashCloneCfg{})
	db.Must(db.Close())
	db.open()
}

// Must fails the test if err is not nil.
func (db *DB) Must(err error) {
	db.t.Helper()
	if err != nil {
		db.t.Fatal(err)
	}
}

// CreateTable creates a table of Columns.
func (db *DB) CreateTable(t catalog.Table) {
	t.Columns = Columns
	_, err := db.Define.CreateTable(db.t.Context(), t, false)
	db.Must(err)
}

// Parse returns the definition in a CREATE ENGINE statement.
func (db *DB) Parse(sql string) *spec.Definition {
	statements, err := parse.Query(sql)
	db.Must(err)
	return statements[0].Node.(*parse.CreateEngine).Definition
}

// Anomaly creates or replaces an anomaly engine with TIME n and KEY (k), and these further clauses.
func (db *DB) Anomaly(name, source, output, clauses string) {
	db.t.Helper()
	def := db.Parse(fmt.Sprintf("CREATE ANOMALY ENGINE %s ON %s INTO %s TIME n KEY (k) %s", name, source, output, clauses))
	_, err := db.Define.CreateEngine(db.t.Context(), def, true, false)
	db.Must(err)
}

// Batch returns rows as a batch.
func Batch(rows ...Row) *column.Batch {
	batch := column.NewBatch(Columns)
	for _, row := range rows {
		batch.AppendValues(row[0], row[1], row[2])
	}
	return batch
}

// Writing returns a transaction that has inserted rows.
func (db *DB) Writing(table string, rows ...Row) *txn.Txn {
	tx := db.Begin()
	db.t.Cleanup(tx.Rollback)
	db.Must(tx.Insert(db.t.Context(), db.Catalog().Tables[table], Batch(rows...)))
	return tx
}

// Insert commits rows, and returns the notices' messages as one text.
func (db *DB) Insert(table string, rows ...Row) (said string) {
	db.t.Helper()
	notices, err := db.Writing(table, rows...).Commit(db.t.Context())
	db.Must(err)
	for _, notice := range notices {
		said += notice.Message + "\n"
	}
	return said
}

// Read returns the named columns of a source's rows as text, with | between them.
func (db *DB) Read(open func(*txn.Reader) (column.Source, error), columns string) (lines []string) {
	db.t.Helper()
	tx := db.Begin()
	defer tx.Rollback()
	reader, err := tx.Read()
	db.Must(err)
	defer reader.Close()
	source, err := open(reader)
	db.Must(err)
	var sel column.Selection
	for name := range strings.FieldsSeq(columns) {
		sel.Columns = append(sel.Columns, source.Schema().Index(name))
	}
	scan, err := source.Scan(db.t.Context(), sel)
	db.Must(err)
	defer scan.Close()
	for {
		rows, err := scan.Next()
		db.Must(err)
		if rows == nil {
			return lines
		}
		lines = append(lines, Lines(rows)...)
	}
}

// Lines returns rows as text, with | between the columns.
func Lines(rows *column.Batch) (lines []string) {
	for i := range rows.Len() {
		var cells []string
		for _, v := range rows.Columns {
			if v.IsNull(i) {
				cells = append(cells, "NULL")
			} else {
				cells = append(cells, string(v.FormatText(nil, i, time.UTC)))
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return lines
}

// Expect checks the named columns of a table, or of a view tocsin.<name>.
func (db *DB) Expect(relation, columns string, want ...string) {
	db.t.Helper()
	got := db.Read(func(r *txn.Reader) (column.Source, error) {
		if view, ok := strings.CutPrefix(relation, "tocsin."); ok {
			return db.Views.Source(r, view)
		}
		return r.Source(relation)
	}, columns)
	if !slices.Equal(got, want) {
		db.t.Errorf("%s (%s) has\n%.50q\nnot\n%q", relation, columns, got[:min(len(got), 20)], want)
	}
}

// Options is engine.Options, which the packages below engine cannot import.
type Options = engine.Options

// Runner runs jobs that do only what it says, and then wait for their end. It may be nil.
type Runner func(*jobs.Run)

// Check implements jobs.Runner.
func (Runner) Check(*catalog.Job) error { return nil }

// Run implements jobs.Runner.
func (r Runner) Run(ctx context.Context, run *jobs.Run) error {
	if r != nil {
		r(run)
	}
	<-ctx.Done()
	return nil
}

// Route creates a sink whose job does nothing, and a route of the same name that tells it of every alarm.
func (db *DB) Route(name string, rate catalog.Rate) {
	db.Jobs.Start(map[catalog.JobKind]jobs.Runner{catalog.Sink: Runner(nil)})
	_, err := db.Jobs.Create(db.t.Context(), catalog.Job{Name: name, Kind: catalog.Sink}, subscribe.NewRows, jobs.Refuse)
	db.Must(err)
	_, err = db.Alarms.CreateRoute(db.t.Context(), catalog.Route{Name: name, Steps: []catalog.Step{{Sinks: []string{name}}}, MaxRate: rate}, false)
	db.Must(err)
}
