package engines

import (
	"context"
	"encoding/json"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	"tocsin/engine"
	"tocsin/engine/backtest"
	"tocsin/engine/catalog"
	"tocsin/engine/clock"
	"tocsin/engine/spec"
	"tocsin/engine/txn"
	"tocsin/sqlfront/parse"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
	"tocsin/tests/model"
)

// A stage is a database on a fake disk and a fake clock, on which a script is performed.
type stage struct {
	t       rapid.TB
	ctx     context.Context
	options engine.Options
	disk    *vfs.MemFS
	db      *engine.DB
	def     *model.Definition
	read    map[string]int // the rows of each output table that have been observed
}

// perform returns what was seen after each step, and a backtest from before the engine's DROP.
func perform(t rapid.TB, s script) (seen []observation, tested []model.Output) {
	st := &stage{t: t, ctx: context.Background(), disk: vfs.NewCrashableMem(), def: s.def, read: map[string]int{}}
	st.options = engine.Options{
		Dir: "data", Log: slog.New(slog.DiscardHandler), Clock: clock.NewManual(time.UnixMicro(s.start)), CheckpointRows: s.checkpointRows,
	}
	st.open()
	defer func() { st.check(st.db.Close()) }()
	st.done(st.db.Define.CreateTable(st.ctx, catalog.Table{Name: s.def.Source, Kind: catalog.Stream, Columns: schemaOf(s.def.Columns)}, false))
	if s.def.ExpectedKeys != "" {
		keys := mapped(s.def.Keys, func(name string) model.Column { return model.Column{Name: name, Type: s.def.TypeOf(name)} })
		table := catalog.Table{Name: s.def.ExpectedKeys, Kind: catalog.Keyed, Columns: schemaOf(keys), Key: []int{0, 1}[:len(keys)]}
		st.done(st.db.Define.CreateTable(st.ctx, table, false))
	}
	for i, step := range s.steps {
		if step.action == drop && !s.def.Like {
			tested = st.outputs(st.scan(func(r *txn.Reader) (column.Source, error) {
				return backtest.New(backtest.Request{Host: st.db.Host, Reader: r, Definition: st.parsed(), Zone: time.UTC}, nil)
			}))
		}
		st.act(step, uint64(i))
		seen = append(seen, st.observe())
	}
	return seen, tested
}

func (st *stage) check(err error) {
	if st.t.Helper(); err != nil {
		st.t.Fatalf("%v", err)
	}
}

func (st *stage) done(_ []sqlerr.Notice, err error) {
	st.t.Helper()
	st.check(err)
}

func (st *stage) open() {
	st.options.FS = st.disk
	db, err := engine.Open(st.options)
	st.check(err)
	st.db = db
}

func (st *stage) parsed() *spec.Definition {
	statements, err := parse.Query(st.def.SQL())
	st.check(err)
	return statements[0].Node.(*parse.CreateEngine).Definition
}

func (st *stage) act(s step, seed uint64) {
	switch s.action {
	case write:
		tx, table := st.db.Begin(), st.db.Catalog().Tables[st.def.Input()]
		for piece := range slices.Chunk(s.rows, s.piece) {
			st.check(tx.Insert(st.ctx, table, batchOf(table.Columns, piece)))
		}
		st.done(tx.Commit(st.ctx))
	case list, retire:
		tx, table := st.db.Begin(), st.db.Catalog().Tables[st.def.ExpectedKeys]
		change := map[action]func(*catalog.Table, *column.Batch) error{list: func(t *catalog.Table, rows *column.Batch) error { return tx.Put(context.Background(), t, rows) }, retire: tx.Delete}[s.action]
		st.check(change(table, batchOf(table.Columns, []model.Row{s.key})))
		st.done(tx.Commit(st.ctx))
	case create, replace:
		st.def = s.def
		fallthrough
	case restate:
		st.done(st.db.Define.CreateEngine(st.ctx, st.parsed(), s.action != create, false))
	case wait, upkeep:
		st.options.Clock.Advance(time.Duration(s.duration) * time.Microsecond)
		st.check(st.db.Tick(st.ctx))
	case reset:
		var key []*string
		for i, v := range s.key {
			if key = append(key, nil); v != nil {
				key[i] = new(st.def.TypeOf(st.def.Keys[i]).Format(v))
			}
		}
		st.check(st.db.Define.ResetEngine(st.ctx, st.def.Name, key, time.UTC))
	case restart, crash:
		if s.action == crash {
			st.disk = st.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: int(seed % 3 * 50), RNG: rand.New(rand.NewPCG(seed, 0))})
		}
		st.check(st.db.Close())
		st.options.Clock.Advance(time.Duration(s.duration) * time.Microsecond)
		st.open()
	case truncate:
		st.check(st.db.Define.Truncate(st.ctx, []string{st.def.Source}))
	case drop:
		st.done(st.db.Define.Drop(st.ctx, catalog.EngineObject, []string{st.def.Name}, false, false))
	}
}

// A record is a row that was read, with the names of its columns.
type record struct {
	names  []string
	values model.Row
}

func (r record) get(name string) model.Value { return r.values[slices.Index(r.names, name)] }

func (st *stage) scan(open func(*txn.Reader) (column.Source, error)) []record {
	tx := st.db.Begin()
	defer tx.Rollback()
	reader, err := tx.Read()
	st.check(err)
	defer reader.Close()
	source, err := open(reader)
	st.check(err)
	names := slices.DeleteFunc(source.Schema().Names(), func(name string) bool { return name == column.OffsetName })
	scanner, err := source.Scan(st.ctx, column.Everything(len(names)))
	st.check(err)
	defer scanner.Close()
	var records []record
	for {
		batch, err := scanner.Next()
		if st.check(err); batch == nil {
			return records
		}
		for i := range batch.Len() {
			records = append(records, record{names, mapped(batch.Columns, func(v *column.Vector) model.Value { return valueOf(v, i) })})
		}
	}
}

func (st *stage) table(name string) []record {
	return st.scan(func(r *txn.Reader) (column.Source, error) { return r.Source(name) })
}

func (st *stage) view(name string) []record {
	return st.scan(func(r *txn.Reader) (column.Source, error) { return st.db.Views.Source(r, name) })
}

func (st *stage) observe() (o observation) {
	if name := st.def.Output; st.db.Catalog().Tables[name] != nil {
		rows := st.table(name)
		if len(rows) < st.read[name] {
			st.t.Fatalf("%s had %d rows, and now has %d", name, st.read[name], len(rows))
		}
		o.outputs, st.read[name] = st.outputs(rows[st.read[name]:]), len(rows)
	}
	for _, r := range st.view("engines") {
		count := func(name string) int64 { return r.get(name).(int64) }
		o.keys = int(count("keys"))
		o.counts = model.Counts{In: count("rows_in"), Late: count("rows_late"), Ahead: count("rows_ahead"), Skipped: count("rows_skipped")}
		if st.def.Kind == model.CrossSection {
			o.held = mapped(st.table(st.def.Name), func(r record) model.Row { return r.values })
		}
	}
	for _, r := range st.view("active_alerts") {
		alert, key := st.alert(r), st.object(r.get("key"))
		for _, name := range st.def.Keys {
			alert.Key = append(alert.Key, key[name])
		}
		o.active = append(o.active, alert)
	}
	return o
}

func (st *stage) outputs(records []record) []model.Output {
	return mapped(records, func(r record) (out model.Output) {
		keys := len(r.values) - len(st.def.Metrics) - 1
		if st.def.Kind == model.Anomaly {
			out, keys = st.alert(r), len(st.def.Keys)
			out.Evidence = st.object(r.get("evidence"))
		} else {
			out.Values = r.values[1+keys:]
		}
		out.Time, out.Key = r.values[0].(int64), r.values[1:1+keys]
		return out
	})
}

func (st *stage) alert(r record) model.Output {
	since := r.get("since")
	if text, ok := since.(string); ok { // the view serves every type of time
		v := column.NewVector(types[st.def.TimeType()])
		st.check(v.ParseText([]byte(text), time.UTC))
		since = valueOf(v, 0)
	}
	return model.Output{Type: int(r.get("type").(int64)), Metric: r.get("metric").(string), State: model.State(r.get("state").(string)), Since: since.(int64)}
}

// object decodes a jsonb object, or NULL.
func (st *stage) object(v model.Value) (object map[string]model.Value) {
	if v == nil {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(v.(string)))
	decoder.UseNumber()
	st.check(decoder.Decode(&object))
	for name, v := range object {
		if number, ok := v.(json.Number); ok {
			var err error
			if object[name], err = number.Int64(); err != nil {
				object[name], err = strconv.ParseFloat(number.String(), 64)
				st.check(err)
			}
		}
	}
	return object
}

var types = map[model.Type]column.Type{
	model.Bool: column.Of(column.Bool), model.Int: column.Of(column.Int4), model.Bigint: column.Of(column.Int8),
	model.Real: column.Of(column.Float4), model.Float: column.Of(column.Float8), model.Text: column.Of(column.Text),
	model.Date: column.Of(column.Date), model.Zoned: column.Of(column.TimestampTZ),
	model.Seconds: {Kind: column.Timestamp, Precision: 0}, model.Milliseconds: {Kind: column.Timestamp, Precision: 3},
}

func schemaOf(columns []model.Column) column.Schema {
	return mapped(columns, func(c model.Column) column.Column { return column.Column{Name: c.Name, Type: types[c.Type]} })
}

func batchOf(schema column.Schema, rows []model.Row) *column.Batch {
	batch := column.NewBatch(schema)
	for _, row := range rows {
		for i, v := range batch.Columns {
			switch x := row[i].(type) {
			case nil:
				v.AppendNull()
			case bool:
				v.AppendBool(x)
			case float64:
				v.AppendFloat(x)
			case string:
				v.AppendString(x)
			case int64:
				if v.Type.Kind == column.Date {
					x /= model.Day
				}
				v.AppendInt(x)
			}
		}
	}
	return batch
}

func valueOf(v *column.Vector, i int) model.Value {
	switch kind := v.Type.Kind; {
	case v.IsNull(i):
		return nil
	case kind == column.Bool:
		return v.Ints[i] != 0
	case kind == column.Date:
		return v.Ints[i] * model.Day
	case kind.Class() == column.IntClass:
		return v.Ints[i]
	case kind.Class() == column.FloatClass:
		return v.Floats[i]
	}
	return string(v.Bytes(i))
}
