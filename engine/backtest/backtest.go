// Package backtest runs a definition over stored rows, with the live engines' own code,
// and gives its output to a query. It changes nothing, and holds no lock.
package backtest

import (
	"context"
	"math"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/kinds"
	"tocsin/engine/replay"
	"tocsin/engine/spec"
	"tocsin/engine/txn"
	"tocsin/storage"
	"tocsin/storage/block"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// New returns the rows that an engine with no state would write for the
// stored rows whose time is in [from, to). Either bound, a text form, may be nil.
func New(host *flow.Host, r *txn.Reader, def *spec.Definition, from, to *string, zone *time.Location) (column.Source, error) {
	source, refusal := r.Catalog().Stream(def.Source.Value)
	if refusal != nil {
		return nil, refusal
	}
	if def.Like && r.Catalog().Engines[def.Name.Value] != nil {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "engine %q does not keep its input, so it cannot be backtested", def.Name.Value).
			WithHint("Backtest a definition that has ON in place of LIKE.")
	}
	engine, _, err := kinds.Build(def, source.Columns)
	if err != nil {
		return nil, err
	}
	b := &backtest{host: host, reader: r, def: def, source: source, columns: engine.Output()}
	if len(b.columns) == 0 {
		return nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "engine %q writes nothing", def.Name.Value).WithHint("Give it METRICS.")
	}
	if from == nil && to == nil {
		return b, nil
	}
	b.times = replay.TimesFrom(def, source, math.MinInt64)
	// A bound may be finer than the column.
	bounds := column.NewVector(column.Of(source.Columns[b.times.Column].Type.Kind))
	if from != nil {
		if err := bounds.ParseText([]byte(*from), zone); err != nil {
			return nil, err
		}
		b.times.Min = bounds.Ints[0]
	}
	bounds.Reset()
	if to != nil {
		if err := bounds.ParseText([]byte(*to), zone); err != nil {
			return nil, err
		}
		b.times.Max = max(bounds.Ints[0], math.MinInt64+1) - 1
	}
	return b, nil
}

type backtest struct {
	host    *flow.Host
	reader  *txn.Reader
	def     *spec.Definition
	source  *catalog.Table
	columns column.Schema
	times   *column.Bound
}

func (b *backtest) Schema() column.Schema { return b.columns }

// Scan runs the engine in a goroutine of its own, which waits for its reader.
func (b *backtest) Scan(ctx context.Context, sel column.Selection) (column.Scanner, error) {
	snapshot, err := b.reader.Snapshot()
	if err != nil {
		return nil, err
	}
	scan := &backtestScan{batches: make(chan *column.Batch)}
	ctx, scan.cancel = context.WithCancel(ctx)
	snapshot.Hold()
	go func() {
		defer close(scan.batches)
		defer snapshot.Release()
		scan.err = sqlerr.Protect(b.host.Log, func() error { return b.run(ctx, snapshot, sel, scan.batches) })
	}()
	return scan, nil
}

func (b *backtest) run(ctx context.Context, snapshot *storage.Snapshot, sel column.Selection, batches chan<- *column.Batch) error {
	engine, _, err := kinds.Build(b.def, b.source.Columns)
	if err != nil {
		return err
	}
	extent, err := snapshot.Extent(b.source.ID)
	if err != nil {
		return err
	}
	out := &spec.Output{Rows: column.NewBatch(b.columns)}
	for _, place := range sel.Columns {
		out.Evidence = out.Evidence || place == len(b.columns)-1
	}
	take := func() error {
		if out.Rows.Len() > 0 {
			select {
			case batches <- out.Rows.Pick(sel.Columns):
			case <-ctx.Done():
			}
			out.Rows = out.Rows.Empty()
		}
		return ctx.Err()
	}
	memory := b.host.Memory.Trial(0)
	defer memory.Close()
	r := replay.Replay{Engine: engine, Source: b.source, Next: extent.First, Out: out, Take: take, Times: b.times, Exact: b.times != nil}
	r.Adjust = func(now *spec.Clock, _ block.Commit) error {
		// Gaps are judged on row times alone, so the outages that this server had excuse none.
		now.Down = 0
		memory.Hold(engine.Stats().Memory)
		if memory.Fits() {
			return nil
		}
		return sqlerr.New(sqlerr.OutOfMemory, "the backtest needs more than the %d MiB that engines leave for all backtests", memory.Room()>>20).
			WithHint("Backtest a shorter span, try again when other backtests have ended, or raise --engine-memory.")
	}
	if err := r.UpTo(ctx, snapshot, extent.Next); err != nil {
		return err
	}
	if err := out.Collect(func() { engine.Finish(out) }, take); err != nil {
		return err
	}
	return take()
}

type backtestScan struct {
	batches chan *column.Batch
	cancel  context.CancelFunc
	// err is set before batches is closed.
	err error
}

func (s *backtestScan) Next() (*column.Batch, error) {
	if rows, ok := <-s.batches; ok {
		return rows, nil
	}
	return nil, s.err
}

func (s *backtestScan) Close() {
	s.cancel()
	for open := true; open; {
		_, open = <-s.batches
	}
}
