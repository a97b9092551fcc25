package engines

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	"tocsin/engine"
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
	t        rapid.TB
	ctx      context.Context
	options  engine.Options
	disk     *vfs.MemFS
	db       *engine.DB
	def      *model.Definition
	neighbor *neighbor
	read     map[string]int // the rows of each output table that have been observed
}

// A performance is what a script made the product do.
type performance struct {
	seen      []observation // after each step
	hindsight *hindsight    // nil unless the script is replayable
}

func perform(t rapid.TB, s script) (p performance) {
	st := &stage{t: t, ctx: context.Background(), disk: vfs.NewCrashableMem(), def: s.def, read: map[string]int{}}
	st.options = engine.Options{
		Dir: "data", Log: slog.New(slog.DiscardHandler), Clock: clock.NewManual(time.UnixMicro(s.start)),
		CheckpointRows: s.checkpointRows, UndoRows: s.undoRows,
	}
	st.open()
	defer func() { st.check(st.db.Close()) }()
	st.createTable(s.def.Source, s.def.Columns, 0)
	if s.def.ExpectedKeys != "" {
		st.createTable(s.def.ExpectedKeys, keyColumns(s.def), len(s.def.Keys))
	}
	lookups := s.def.Lookups
	if len(lookups) > 0 && s.has(replace) {
		lookups = append(slices.Clone(lookups), unread)
	}
	for _, l := range lookups {
		st.createTable(l.Table, l.Columns, l.Using)
	}
	if s.beside {
		st.neighbor = newNeighbor(s)
		st.createTable(st.neighbor.def.Source, st.neighbor.def.Columns, 0)
		st.done(st.db.Define.CreateEngine(st.ctx, st.parsed(st.neighbor.def), false, false))
	}
	for i, step := range s.steps {
		if step.action == drop && s.replayable() {
			p.hindsight = st.lookBack(s)
		}
		var o observation
		before := st.def
		if step.action == restart || step.action == crash {
			st.reopen(step, uint64(i))
		} else {
			st.beside(func() { st.act(step, &o) })
		}
		if before.Output != st.def.Output {
			o.left = st.news(before)
		}
		st.observe(&o)
		p.seen = append(p.seen, o)
	}
	if s.beside {
		st.checkNeighbor()
	}
	return p
}

// createTable creates a table with its first columns as its key, or else a stream.
func (st *stage) createTable(name string, columns []model.Column, keys int) {
	table := catalog.Table{Name: name, Kind: catalog.Stream, Columns: schemaOf(columns)}
	if keys > 0 {
		table.Kind, table.Key = catalog.Keyed, []int{0, 1}[:keys]
	}
	st.done(st.db.Define.CreateTable(st.ctx, table, false))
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

func (st *stage) parsed(def *model.Definition) *spec.Definition {
	statements, err := parse.Query(def.SQL())
	st.check(err)
	return statements[0].Node.(*parse.CreateEngine).Definition
}

func (st *stage) reopen(s step, seed uint64) {
	if s.action == crash {
		st.disk = st.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: int(seed % 3 * 50), RNG: rand.New(rand.NewPCG(seed, 0))})
	}
	st.check(st.db.Close())
	st.options.Clock.Advance(time.Duration(s.duration) * time.Microsecond)
	st.open()
}

func (st *stage) act(s step, o *observation) {
	switch s.action {
	case write:
		cancelled, committed := st.write(s)
		o.cancelled, o.undone = cancelled, !committed
	case list, retire:
		tx := st.db.Begin()
		st.change(tx, st.def.ExpectedKeys, s.key, s.action == retire)
		st.done(tx.Commit(st.ctx))
	case create, replace:
		st.def = s.def
		fallthrough
	case restate:
		st.done(st.db.Define.CreateEngine(st.ctx, st.parsed(st.def), s.action != create, false))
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

// view returns the rows of a system view that name the script's engine in a column.
func (st *stage) view(name, engine string) []record {
	rows := st.scan(func(r *txn.Reader) (column.Source, error) { return st.db.Views.Source(r, name) })
	return slices.DeleteFunc(rows, func(r record) bool { return r.get(engine) != st.def.Name })
}

// news returns the rows of an engine's output that have not been observed.
func (st *stage) news(def *model.Definition) []model.Output {
	if st.db.Catalog().Tables[def.Output] == nil {
		return nil
	}
	rows, read := st.table(def.Output), st.read[def.Output]
	if len(rows) < read {
		st.t.Fatalf("%s had %d rows, and now has %d", def.Output, read, len(rows))
	}
	st.read[def.Output] = len(rows)
	return st.outputs(def, rows[read:])
}

func (st *stage) observe(o *observation) {
	o.outputs = st.news(st.def)
	for _, r := range st.view("engines", "name") {
		count := func(name string) int64 { return r.get(name).(int64) }
		o.keys = int(count("keys"))
		o.counts = model.Counts{In: count("rows_in"), Late: count("rows_late"), Ahead: count("rows_ahead"), Skipped: count("rows_skipped")}
		if st.def.Kind == model.CrossSection {
			o.held = mapped(st.table(st.def.Name), func(r record) model.Row { return r.values })
		}
	}
	for _, r := range st.view("active_alerts", "engine") {
		alert, key := st.alert(r), st.object(r.get("key"))
		for _, name := range st.def.Keys {
			alert.Key = append(alert.Key, key[name])
		}
		o.active = append(o.active, alert)
	}
}

func (st *stage) outputs(def *model.Definition, records []record) []model.Output {
	return mapped(records, func(r record) (out model.Output) {
		keys := len(r.values) - len(def.Metrics) - len(def.Tags) - 1
		if def.Kind == model.Anomaly {
			out, keys = st.alert(r), len(def.Keys)
			out.Evidence, out.Backlog = st.object(r.get("evidence")), def.Backlog > 0 && r.get("backlog").(bool)
			for i := range def.Carry {
				out.Values = append(out.Values, r.get(fmt.Sprint("carried_", i)))
			}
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
		since = st.parse(st.def.TimeType(), text)
	}
	return model.Output{Type: int(r.get("type").(int64)), Metric: r.get("metric").(string), State: model.State(r.get("state").(string)), Since: since.(int64)}
}

func (st *stage) parse(t model.Type, text string) model.Value {
	v := column.NewVector(types[t])
	st.check(v.ParseText([]byte(text), time.UTC))
	return valueOf(v, 0)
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
		if text, ok := v.(string); ok && strings.HasPrefix(name, "time_in(") {
			object[name] = st.parse(model.Interval, text)
		}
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
	model.Date: column.Of(column.Date), model.Zoned: column.Of(column.TimestampTZ), model.Interval: column.Of(column.CalendarInterval),
	model.Seconds: {Kind: column.Timestamp, Precision: 0}, model.Milliseconds: {Kind: column.Timestamp, Precision: 3},
}

func schemaOf(columns []model.Column) column.Schema {
	return mapped(columns, func(c model.Column) column.Column { return column.Column{Name: c.Name, Type: types[c.Type]} })
}

func (st *stage) batchOf(schema column.Schema, rows []model.Row) *column.Batch {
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
				switch v.Type.Kind {
				case column.Date:
					v.AppendInt(x / model.Day)
				case column.CalendarInterval:
					st.check(v.ParseText([]byte(model.Interval.Format(x)), time.UTC))
				default:
					v.AppendInt(x)
				}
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
	case kind == column.CalendarInterval:
		return v.Parts(i).Duration()
	case kind.Class() == column.IntClass:
		return v.Ints[i]
	case kind.Class() == column.FloatClass:
		return v.Floats[i]
	}
	return string(v.Bytes(i))
}
