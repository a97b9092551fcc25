package powercut

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"tocsin/engine"
	"tocsin/engine/catalog"
	"tocsin/engine/clock"
	"tocsin/engine/spec"
	"tocsin/engine/txn"
	"tocsin/sqlfront/parse"
	"tocsin/storage/column"
	"tocsin/tests/model"
)

var (
	ctx     = context.Background()
	start   = time.Date(2024, 3, 4, 8, 0, 0, 0, time.UTC)
	columns = column.Schema{
		{Name: "statement", Type: column.Of(column.Int8)}, {Name: "k", Type: column.Of(column.Int8)},
		{Name: "ts", Type: column.Type{Kind: column.Timestamp}}, {Name: "x", Type: column.Of(column.Int8)},
		{Name: "pad", Type: column.Of(column.Text)},
	}
)

// rule is the one engine that every stream gets.
func rule(name, source string) *model.Definition {
	return &model.Definition{
		Kind: model.Anomaly, Name: name, Source: source, Output: name + "_alerts", Time: "ts", Keys: []string{"k"},
		Columns: []model.Column{{Name: "k", Type: model.Bigint}, {Name: "ts", Type: model.Seconds}, {Name: "x", Type: model.Bigint}},
		Window:  6 * model.Second, Step: 2 * model.Second, Changes: source != "readings",
		Metrics: []model.Metric{
			{Expr: model.Parse("sum(x) > 150")}, {Expr: model.Parse("x > max(x)")},
			{Expr: model.Parse("x < prev(x) - 30")}, {Expr: model.Parse("x > 40"), For: 2 * model.Second},
		},
	}
}

func define(db *engine.DB, def *model.Definition, replace bool, change func(*spec.Definition)) error {
	statements, err := parse.Query(def.SQL())
	if err != nil {
		return err
	}
	parsed := statements[0].Node.(*parse.CreateEngine).Definition
	if change != nil {
		change(parsed)
	}
	_, err = db.Define.CreateEngine(ctx, parsed, replace, !replace)
	return err
}

// ledger is what the clients know: what they sent, and what was acknowledged.
type ledger struct {
	// sent has each statement's number of rows.
	sent  map[int64]int
	acked map[int64]bool
	// refused has those whose commit was cancelled.
	refused map[int64]bool
	// made says of a late engine that its creation, or else its drop, was acknowledged.
	made map[string]bool
	// asides counts the acknowledged rows of a stream that shares nothing with the others.
	asides int
}

// plant is the clients of one database through all its lives. Each statement
// writes the same rows to a stream that keeps them, to one with a retention and
// to a LIKE engine, and notes itself in a keyed table.
type plant struct {
	random *rand.Rand
	clock  *clock.Manual
	now    int64
	late   int
	// asideTime is that of the last row sent to the stream aside.
	asideTime int64

	mu    sync.Mutex
	phase string
	ledger
	// frozen stops the ledger from taking acknowledgements, which a cut has overtaken.
	frozen bool
}

func newPlant(seed uint64) *plant {
	return &plant{
		random: rand.New(rand.NewPCG(seed, 1)), clock: clock.NewManual(start), now: start.UnixMicro(),
		ledger: ledger{map[int64]int{}, map[int64]bool{}, map[int64]bool{}, map[string]bool{}, 0},
	}
}

func (p *plant) note(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *plant) acknowledge(err error, change func()) error {
	p.note(func() {
		if err == nil && !p.frozen {
			change()
		}
	})
	return err
}

func (p *plant) enter(phase string) { p.note(func() { p.phase = phase }) }

func (p *plant) build(db *engine.DB) error {
	p.enter("DDL")
	for _, t := range []catalog.Table{
		{Name: "readings", Kind: catalog.Stream, Columns: columns},
		{Name: "brief", Kind: catalog.Stream, Columns: columns, Retention: catalog.Retention{Age: 3 * time.Second}},
		{Name: "aside", Kind: catalog.Stream, Columns: columns},
		{Name: "statements", Kind: catalog.Primary, Columns: columns[:1], Key: []int{0}},
	} {
		if db.Catalog().Tables[t.Name] == nil {
			if _, err := db.Define.CreateTable(ctx, t, false); err != nil {
				return err
			}
		}
	}
	apart := rule("apart", "aside")
	apart.Changes, apart.Metrics = false, []model.Metric{{Expr: model.Parse("x > 0")}, {Expr: model.Parse("x < prev(x)")}}
	return errors.Join(define(db, apart, false, nil),
		define(db, rule("kept", "readings"), false, nil), define(db, rule("short", "brief"), false, nil),
		define(db, rule("fed", "brief"), false, func(d *spec.Definition) { d.Like = true }))
}

// statement draws rows. Those of a large one mostly have no time, which spares the model.
func (p *plant) statement(timeless, padding int) *column.Batch {
	id, rows := int64(len(p.sent)), column.NewBatch(columns)
	n := 1 + p.random.IntN(4)
	for i := range timeless + n {
		rows.Columns[0].AppendInt(id)
		rows.Columns[1].AppendInt(p.random.Int64N(3))
		if i < timeless {
			rows.Columns[2].AppendNull()
		} else {
			p.now += p.random.Int64N(2) * model.Second
			rows.Columns[2].AppendInt(p.now - p.random.Int64N(12)/11*3*model.Second)
		}
		rows.Columns[3].AppendInt(p.random.Int64N(100))
		for pad := rows.Columns[4]; len(pad.Data) < padding; {
			pad.Data = strconv.AppendUint(pad.Data, p.random.Uint64(), 36)
		}
		rows.Columns[4].EndValue()
	}
	p.note(func() { p.sent[id] = rows.Len() })
	return rows
}

// cancelled is a context that ends once it has been asked a number of times.
type cancelled struct {
	context.Context
	left atomic.Int64
}

func (c *cancelled) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

// drawContext gives some commits a context that ends at one of the points where they look at it.
func (p *plant) drawContext() context.Context {
	if p.random.IntN(4) > 0 {
		return ctx
	}
	c := &cancelled{Context: ctx}
	c.left.Store(2 + p.random.Int64N(8))
	return c
}

func (p *plant) write(ctx context.Context, db *engine.DB, rows *column.Batch) error {
	tx, tables := db.Begin(), db.Catalog().Tables
	defer tx.Rollback()
	err := tx.Insert(ctx, tables["statements"], rows.Slice(0, 1).Pick([]int{0}))
	for _, name := range []string{"readings", "brief", "fed"} {
		if err == nil {
			err = tx.Insert(ctx, tables[name], rows.Slice(0, rows.Len()))
		}
	}
	if err == nil {
		_, err = tx.Commit(ctx)
	}
	if errors.Is(err, context.Canceled) {
		p.note(func() { p.refused[rows.Columns[0].Ints[0]] = true })
		return nil
	}
	return p.acknowledge(err, func() { p.acked[rows.Columns[0].Ints[0]] = true })
}

// beside runs work while another flow takes small commits, each of which raises an alert.
func (p *plant) beside(db *engine.DB, work func() error) error {
	answer := make(chan error, 1)
	go func() { answer <- work() }()
	var err error
	for turns := 0; turns < 4 && len(answer) == 0 && err == nil; turns++ {
		tx, rows := db.Begin(), column.NewBatch(columns)
		p.asideTime += model.Second
		rows.AppendValues(nil, int64(0), p.asideTime, int64(1))
		if t := db.Catalog().Tables["aside"]; t == nil {
			err = errors.New("the stream aside was not created")
		} else if err = tx.Insert(ctx, t, rows); err == nil {
			_, err = tx.Commit(ctx)
		}
		tx.Rollback()
		err = p.acknowledge(err, func() { p.asides++ })
	}
	return errors.Join(err, <-answer)
}

// step does one thing at random.
func (p *plant) step(db *engine.DB) error {
	switch n := p.random.IntN(100); {
	case n < 40:
		p.enter("writes and checkpoints")
		errs := make([]error, 1+p.random.IntN(8))
		var writers sync.WaitGroup
		for i := range errs {
			ctx, rows := p.drawContext(), p.statement(0, 0)
			writers.Go(func() { errs[i] = p.write(ctx, db, rows) })
		}
		return p.beside(db, func() error {
			writers.Wait()
			return errors.Join(errs...)
		})
	case n < 42:
		p.enter("staged writes")
		ctx, rows := p.drawContext(), p.statement(column.BatchRows, 0)
		return p.beside(db, func() error { return p.write(ctx, db, rows) })
	case n < 46:
		p.enter("staged writes")
		return p.write(p.drawContext(), db, p.statement(0, 20_000+p.random.IntN(4)/3*600_000))
	case n < 75:
		p.enter("merges and retention")
		p.clock.Advance(time.Second)
		return db.Tick(ctx)
	case n < 80:
		p.enter("DDL")
		return db.Define.Truncate(ctx, []string{"brief"})
	case n < 87:
		p.enter("DDL")
		return p.beside(db, func() error { return define(db, rule("short", "brief"), true, nil) })
	}
	p.enter("DDL")
	name := fmt.Sprint("late", p.late)
	if db.Catalog().Engines[name] == nil {
		p.late++
		def := rule(fmt.Sprint("late", p.late), "readings")
		def.Extra = []string{"offset = 0"}
		return p.acknowledge(define(db, def, false, nil), func() { p.made[def.Name] = true })
	}
	p.note(func() { delete(p.made, name) })
	_, err := db.Define.Drop(ctx, catalog.TableObject, []string{name + "_alerts"}, false, true)
	return p.acknowledge(err, func() { p.made[name] = false })
}

// read visits each row of a table.
func read(r *txn.Reader, table string, places []int, visit func(rows *column.Batch, i int)) error {
	source, err := r.Source(table)
	if err != nil {
		return err
	}
	scan, err := source.Scan(ctx, column.Selection{Columns: places})
	if err != nil {
		return err
	}
	defer scan.Close()
	for {
		rows, err := scan.Next()
		if rows == nil {
			return err
		}
		for i := range rows.Len() {
			visit(rows, i)
		}
	}
}

// broken is a finding of check, as against an error of the database's.
type broken struct{ error }

func brokenf(format string, args ...any) error { return broken{fmt.Errorf(format, args...)} }

// check compares the database with the ledger and the model.
func (p *plant) check(db *engine.DB) error {
	tx := db.Begin()
	defer tx.Rollback()
	r, err := tx.Read()
	if err != nil {
		return err
	}
	defer r.Close()
	objects := r.Catalog()
	if objects.Engines["fed"] == nil && len(p.acked) == 0 {
		return nil
	}
	var stored []int64
	var input []model.Row
	counts, noted := map[int64]int{}, map[int64]bool{}
	var misplaced error
	err = errors.Join(read(r, "readings", []int{0, 1, 2, 3, 5}, func(rows *column.Batch, i int) {
		c := rows.Columns
		if c[4].Ints[i] != int64(len(stored)) {
			misplaced = brokenf("row %d has offset %d", len(stored), c[4].Ints[i])
		}
		stored = append(stored, c[0].Ints[i]<<8|c[3].Ints[i])
		if counts[c[0].Ints[i]]++; !c[2].IsNull(i) {
			input = append(input, model.Row{c[1].Ints[i], c[2].Ints[i], c[3].Ints[i]})
		}
	}), read(r, "statements", []int{0}, func(rows *column.Batch, i int) { noted[rows.Columns[0].Ints[i]] = true }))
	asides := 0
	if err := errors.Join(err, read(r, "aside", []int{0}, func(*column.Batch, int) { asides++ })); err != nil {
		return err
	}
	alerts := 0
	if err := read(r, "apart_alerts", []int{0}, func(*column.Batch, int) { alerts++ }); err != nil && asides > 0 {
		return err
	}
	if asides < p.asides || alerts != asides {
		return brokenf("of %d commits in another flow, %d are there, with %d alerts", p.asides, asides, alerts)
	}
	err = read(r, "brief", []int{0, 3, 5}, func(rows *column.Batch, i int) {
		c := rows.Columns
		if at := c[2].Ints[i]; at >= int64(len(stored)) || stored[at] != c[0].Ints[i]<<8|c[1].Ints[i] {
			misplaced = brokenf("the two streams differ at offset %d", at)
		}
	})
	if err != nil || misplaced != nil {
		return errors.Join(err, misplaced)
	}
	for id, n := range p.sent {
		switch got := counts[id]; {
		case got == 0 && p.acked[id]:
			return brokenf("acknowledged statement %d is lost", id)
		case got > 0 && p.refused[id]:
			return brokenf("statement %d was cancelled, and is there", id)
		case got != 0 && got != n || noted[id] != (got > 0):
			return brokenf("statement %d has %d of its %d rows, and its keyed row is there: %v", id, got, n, noted[id])
		case got > 0:
			p.note(func() { p.acked[id] = true }) // what was seen must stay
		}
	}
	for name, made := range p.made {
		if (objects.Engines[name] != nil) != made || (objects.Tables[name+"_alerts"] != nil) != made {
			return brokenf("engine %s and its output should be there: %v", name, made)
		}
	}
	return checkAlerts(r, input)
}

func checkAlerts(r *txn.Reader, input []model.Row) error {
	expected := map[bool][]string{}
	for _, name := range slices.Sorted(maps.Keys(r.Catalog().Engines)) {
		e := r.Catalog().Engines[name]
		if name == "apart" {
			continue
		}
		def := rule(name, e.Definition.Source.Value)
		if expected[def.Changes] == nil {
			outputs, sure := model.Run(def, input)
			if !sure {
				return brokenf("the model is unsure")
			}
			expected[def.Changes] = def.Lines(outputs)
		}
		var got []string
		err := read(r, def.Output, []int{0, 1, 2, 3, 4, 5}, func(rows *column.Batch, i int) {
			var cells []string
			for _, v := range rows.Columns {
				cells = append(cells, string(v.FormatText(nil, i, time.UTC)))
			}
			got = append(got, strings.Join(cells, "|"))
		})
		if err != nil {
			return err
		}
		if want := expected[def.Changes]; e.Failure != "" || !slices.Equal(got, want) {
			return brokenf("engine %s %s has %d alerts, not the model's %d", name, e.Failure, len(got), len(want))
		}
	}
	return nil
}
