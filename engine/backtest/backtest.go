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
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Request is what a backtest and a trace both take.
type Request struct {
	Host       *flow.Host
	Reader     *txn.Reader
	Definition *spec.Definition
	// From and To are the text forms, in Zone, of a range [From, To) of times. Either may be nil.
	From, To *string
	Zone     *time.Location
}

type backtest struct {
	host   *flow.Host
	reader *txn.Reader
	def    *spec.Definition
	source *catalog.Table
	// input is the columns that the engine is built on, and columns those that it writes.
	input, columns column.Schema
	lookups        []*catalog.Table
	expected       *catalog.Table
	// times is the request's range, or nil. Rows from warmFrom on are taken too.
	times    *column.Bound
	warmFrom int64
	// tracing is set on a trace, whose key is nil while a parameter has no value.
	tracing bool
	key     *string
}

// New returns the rows that an engine with no state would write for the stored rows whose
// time is in the range. Those of the warm-up, which is an interval before it or nil, only
// change its state.
func New(r Request, warmUp *string) (column.Source, error) {
	b, _, err := prepare(r)
	if err != nil {
		return nil, err
	}
	if len(b.columns) == 0 {
		return nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "engine %q writes nothing", b.def.Name.Value).WithHint("Give it METRICS.")
	}
	if warmUp == nil {
		return b, nil
	}
	span, err := spanOf(*warmUp, b.input[b.input.Index(b.def.Time.Value)].Type)
	if b.times != nil {
		b.warmFrom = max(b.times.Min, math.MinInt64+span) - span
	}
	return b, err
}

// spanOf reads a warm-up as a number of values of the time column.
func spanOf(text string, times column.Type) (int64, error) {
	v := column.NewVector(column.Of(column.CalendarInterval))
	if times.Kind.IsInteger() {
		v = column.NewVector(column.Of(column.Int8))
	}
	if err := v.ParseText([]byte(text), nil); err != nil {
		return 0, sqlerr.From(err).WithHint("The warm-up is an interval, or an integer if the time column is one.")
	}
	var span int64
	if times.Kind.IsInteger() {
		span = v.Ints[0]
	} else {
		span = v.Parts(0).Duration()
	}
	if span < 0 {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "the warm-up of a backtest cannot be negative").WithHint("Say how long before the start it begins.")
	}
	if times.Kind == column.Date {
		span /= (24 * time.Hour).Microseconds()
	}
	return span, nil
}

// prepare checks a request, and also returns an engine with no state.
func prepare(r Request) (*backtest, spec.Engine, error) {
	objects, named := r.Reader.Catalog(), r.Reader.Catalog().Engines[r.Definition.Name.Value]
	source, refusal := objects.Stream(r.Definition.Source.Value)
	if refusal != nil {
		return nil, nil, refusal
	}
	if r.Definition.Like && named != nil {
		return nil, nil, sqlerr.New(sqlerr.FeatureNotSupported, "engine %q does not keep its input, so it cannot be backtested", named.Name()).
			WithHint("Backtest a definition that has ON in place of LIKE.")
	}
	b := &backtest{host: r.Host, reader: r.Reader, source: source, input: source.Columns}
	if named != nil && named.Definition == r.Definition {
		// A column that was added since must not take a looked-up one's name.
		b.input = source.Columns[:named.Width]
	}
	var err error
	if b.def, b.lookups, err = objects.BindLookups(r.Definition); err != nil {
		return nil, nil, err
	}
	engine, _, err := kinds.Build(b.def, b.input)
	if err != nil {
		return nil, nil, err
	}
	if b.expected, err = objects.Expected(b.def, source); err != nil {
		return nil, nil, err
	}
	b.columns = engine.Output()
	return b, engine, b.readRange(r)
}

func (b *backtest) readRange(r Request) error {
	if r.From == nil && r.To == nil {
		return nil
	}
	b.times = replay.TimesFrom(b.def, b.source, math.MinInt64)
	// A bound may be finer than the column.
	bounds := column.NewVector(column.Of(b.input[b.times.Column].Type.Kind))
	if r.From != nil {
		if err := bounds.ParseText([]byte(*r.From), r.Zone); err != nil {
			return err
		}
		b.times.Min = bounds.Ints[0]
	}
	bounds.Reset()
	if r.To != nil {
		if err := bounds.ParseText([]byte(*r.To), r.Zone); err != nil {
			return err
		}
		b.times.Max = max(bounds.Ints[0], math.MinInt64+1) - 1
	}
	b.warmFrom = b.times.Min
	return nil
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
