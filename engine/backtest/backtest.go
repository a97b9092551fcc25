package engine

import (
	"context"
	"math"
	"time"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Backtest returns the rows that an engine with no state would write for the
// stored rows whose time is in [from, to). Either bound, a text form, may be nil.
func (r *Reader) Backtest(def *spec.Definition, from, to *string, zone *time.Location) (column.Source, error) {
	source, refusal := r.newest.stream(def.Source.Value)
	if refusal != nil {
		return nil, refusal
	}
	if def.Like && r.newest.Engines[def.Name.Value] != nil {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "engine %q does not keep its input, so it cannot be backtested", def.Name.Value).
			WithHint("Backtest a definition that has ON in place of LIKE.")
	}
	core, _, err := build(def, source.Columns)
	if err != nil {
		return nil, err
	}
	b := &backtest{reader: r, def: def, source: source, columns: core.Output()}
	if len(b.columns) == 0 {
		return nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "engine %q writes nothing", def.Name.Value).WithHint("Give it METRICS.")
	}
	if from == nil && to == nil {
		return b, nil
	}
	b.times = timesFrom(def, source, math.MinInt64)
	// A bound may be finer than the column.
	bounds := column.NewVector(column.Of(source.Columns[b.times.Column].Type.Kind))
	if from != nil {
		if err := bounds.ParseText([]byte(*from), zone); err != nil {
			return nil, err
		}
		b.times.Min = bounds.Ints[0]
	}
	if bounds.Reset(); to != nil {
		if err := bounds.ParseText([]byte(*to), zone); err != nil {
			return nil, err
		}
		b.times.Max = max(bounds.Ints[0], math.MinInt64+1) - 1
	}
	return b, nil
}

type backtest struct {
	reader  *Reader
	def     *spec.Definition
	source  *Table
	columns column.Schema
	times   *column.Bound
}

func (b *backtest) Schema() column.Schema { return b.columns }

// Scan runs the engine in a goroutine of its own, which waits for its reader.
func (b *backtest) Scan(ctx context.Context, sel column.Selection) (column.Scanner, error) {
	db, snapshot := b.reader.db, b.reader.Snapshot
	if snapshot == nil {
		return nil, errReaderClosed()
	}
	core, _, err := build(b.def, b.source.Columns)
	if err != nil {
		return nil, err
	}
	extent, err := snapshot.Extent(b.source.ID)
	if err != nil {
		return nil, err
	}
	scan := &backtestScan{batches: make(chan *column.Batch)}
	ctx, scan.cancel = context.WithCancel(ctx)
	out := &spec.Output{Rows: column.NewBatch(b.columns)}
	for _, place := range sel.Columns {
		out.Evidence = out.Evidence || place == len(b.columns)-1
	}
	out.Drain = func() {
		if out.Rows.Len() > 0 {
			select {
			case scan.batches <- out.Rows.Pick(sel.Columns):
			case <-ctx.Done():
			}
			out.Rows = out.Rows.Empty()
		}
	}
	r := replay{core: core, source: b.source, out: out, next: extent.First, times: b.times, exact: b.times != nil, check: func() error {
		if limit := db.options.EngineMemory; core.Stats().Memory > limit {
			return sqlerr.New(sqlerr.OutOfMemory, "the backtest needs more than the %d MiB that engines may use", limit>>20).
				WithHint("Backtest a shorter span, or raise --engine-memory.")
		}
		return nil
	}}
	// Gaps are judged on row times alone, so the outages that this server had excuse none.
	r.adjust = func(now *spec.Clock) { now.Down = 0 }
	snapshot.Hold()
	go func() {
		defer close(scan.batches)
		defer snapshot.Release()
		scan.err = db.protect(func() error {
			if err := r.upTo(ctx, snapshot, extent.Next); err != nil {
				return err
			}
			core.Finish(out)
			out.Drain()
			return ctx.Err()
		})
	}()
	return scan, nil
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
