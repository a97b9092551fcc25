package backtest

import (
	"context"

	"tocsin/engine/flow"
	"tocsin/engine/kinds"
	"tocsin/engine/replay"
	"tocsin/engine/spec"
	"tocsin/engine/table"
	"tocsin/storage"
	"tocsin/storage/block"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// pass is one run of an engine over the stored rows.
type pass struct {
	engine spec.Engine
	// times, if set, bounds the rows that it takes. check, if set, comes before each step.
	times *column.Bound
	check func() error
}

// run sends the selected columns of the engine's output to batches.
func (b *backtest) run(ctx context.Context, snapshot *storage.Snapshot, sel column.Selection, batches chan<- *column.Batch) error {
	start := b.startBacktest
	if b.tracing {
		start = b.startTrace
	}
	p, err := start(ctx, snapshot)
	if p == nil {
		return err
	}
	out := &spec.Output{Rows: column.NewBatch(b.columns)}
	for _, place := range sel.Columns {
		out.Evidence = out.Evidence || b.columns[place].Type.Kind == column.JSONB
	}
	take := func() error {
		rows := out.Rows
		out.Rows = rows.Empty()
		if b.tracing {
			rows = within(rows, b.times)
		}
		if rows.Len() > 0 {
			select {
			case batches <- rows.Pick(sel.Columns):
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	}
	if !b.tracing {
		defer b.warn(p.engine)
	}
	if err := b.play(ctx, snapshot, p, out, take); err != nil {
		return err
	}
	return take()
}

func (b *backtest) startBacktest(context.Context, *storage.Snapshot) (*pass, error) {
	engine, _, err := kinds.Build(b.def, b.input)
	if err != nil {
		return nil, err
	}
	p := &pass{engine: engine}
	if b.times == nil {
		return p, nil
	}
	p.times = &column.Bound{Column: b.times.Column, Min: b.warmFrom, Max: b.times.Max}
	if b.warmFrom < b.times.Min {
		p.engine = &warming{Engine: engine, until: b.times.Min, place: b.times.Column}
		if warmer, ok := engine.(spec.Warmer); ok {
			warmer.WarmUntil(b.times.Min)
		}
	}
	return p, nil
}

// warn tells of the rows out of place, as a write does.
func (b *backtest) warn(engine spec.Engine) {
	var misfits, unseen spec.Misfits
	if w, ok := engine.(*warming); ok {
		unseen = w.misfits
	}
	misfits.Add(engine.Stats().Misfits, unseen)
	if counts := misfits.Describe(); counts != "" {
		b.reader.Warn(sqlerr.Warningf("backtest of engine %q: %s", b.def.Name.Value, counts).
			WithHint("These rows are in no window. tocsin.trace shows which they are, and the options lateness and backlog let late rows in."))
	}
}

// play gives an engine its tables and the stored rows, and finishes it.
func (b *backtest) play(ctx context.Context, snapshot *storage.Snapshot, p *pass, out *spec.Output, take func() error) error {
	engine := p.engine
	extent, err := snapshot.Extent(b.source.ID)
	if err != nil {
		return err
	}
	inner := engine
	if w, ok := engine.(*warming); ok {
		inner = w.Engine
	}
	if err := b.loadTables(snapshot, inner); err != nil {
		return err
	}
	// Gaps are judged on row times alone, so the outages that this server had excuse none.
	if counter, ok := inner.(spec.GapCounter); ok {
		counter.CountWholeGaps()
	}
	memory := b.host.Memory.Trial(0)
	defer memory.Close()
	r := replay.Replay{Engine: engine, Source: b.source, Next: extent.First, Out: out, Take: take, Times: p.times, Exact: p.times != nil}
	r.Adjust = func(*spec.Clock, block.Commit) error {
		memory.Hold(engine.Stats().Memory)
		if !memory.Fits() {
			return sqlerr.New(sqlerr.OutOfMemory, "the backtest needs more than the %d MiB that engines leave for all backtests", memory.Room()>>20).
				WithHint("Backtest a shorter span, try again when other backtests have ended, or raise --engine-memory.")
		}
		if p.check != nil {
			return p.check()
		}
		return nil
	}
	if err := r.UpTo(ctx, snapshot, extent.Next); err != nil {
		return err
	}
	return out.Collect(func() { engine.Finish(out) }, take)
}

// loadTables gives an engine with no state the tables that it looks up, and its expected keys, as the query sees them.
func (b *backtest) loadTables(snapshot *storage.Snapshot, engine spec.Engine) error {
	edits, err := flow.WholeTables(snapshot, b.reader.Changes(), engine, b.lookups)
	if err != nil {
		return err
	}
	if len(edits) > 0 {
		engine.(spec.TableReader).Edit(edits, spec.Clock{}, &spec.Output{})
	}
	if b.expected == nil {
		return nil
	}
	scan, err := table.ScanKeyed(snapshot, b.expected, column.Selection{Columns: b.expected.Key}, b.reader.Changes())
	if err != nil {
		return err
	}
	defer scan.Close()
	keys, err := scan.Next()
	for ; keys != nil; keys, err = scan.Next() {
		engine.Expect(keys, true, spec.Clock{}, &spec.Output{})
	}
	return err
}
