package backtest

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"tocsin/engine/kinds"
	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Trace returns a row for each time that an anomaly engine with no state would judge a
// metric for one key, as tocsin.keys spells it, at a time in the request's range. The
// engine takes as many of that key's earlier rows as could matter, so each state is what it was.
func Trace(r Request, key *string) (column.Source, error) {
	if r.Definition.Kind != spec.Anomaly {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "engine %q has no alerts to trace", r.Definition.Name.Value).
			WithHint("Trace an anomaly engine. tocsin.backtest shows what the other kinds would write.")
	}
	b, engine, err := prepare(r)
	if err != nil {
		return nil, err
	}
	b.tracing, b.key = true, key
	err = engine.(spec.Alerter).Trace(key, math.MinInt64)
	b.columns = engine.Output()
	return b, err
}

// within returns the rows of a trace whose times are in a range, if there is one.
func within(rows *column.Batch, times *column.Bound) *column.Batch {
	if times == nil {
		return rows
	}
	var picked []int32
	for i, t := range rows.Columns[0].Ints {
		if times.Min <= t && t <= times.Max && !rows.Columns[0].IsNull(i) {
			picked = append(picked, int32(i))
		}
	}
	kept := rows.Empty()
	kept.AppendRows(rows, picked)
	return kept
}

// startTrace returns the pass that writes a trace, or nil if that has no key.
func (b *backtest) startTrace(ctx context.Context, snapshot *storage.Snapshot) (*pass, error) {
	if b.key == nil {
		return nil, nil
	}
	def, err := b.withOrigin(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	if b.times == nil {
		return b.tracePass(def, nil)
	}
	since, err := b.lookBack(ctx, snapshot, def)
	if err != nil {
		return nil, err
	}
	p, err := b.tracePass(def, &column.Bound{Column: b.times.Column, Min: since, Max: math.MaxInt64})
	if err == nil && !def.Option(spec.OptionBacklog).Given() {
		// Later rows matter until the key has one, which closes the last windows in the range.
		p.check = func() error {
			if keys, _ := p.engine.Keys(0, 1, spec.Clock{}); keys[0].Accepted && keys[0].Newest > b.times.Max {
				p.times.Max = b.times.Max
			}
			return nil
		}
	}
	return p, err
}

func (b *backtest) tracePass(def *spec.Definition, times *column.Bound) (*pass, error) {
	engine, _, err := kinds.Build(def, b.input)
	if err != nil {
		return nil, err
	}
	since := int64(math.MinInt64)
	if times != nil {
		since = times.Min
	}
	return &pass{engine: engine, times: times}, engine.(spec.Alerter).Trace(b.key, since)
}

// lookBack returns a time before which the key's rows make no difference within the range. No
// duration can tell, since rows may be far apart, so it tries ever longer runs up to the range.
func (b *backtest) lookBack(ctx context.Context, snapshot *storage.Snapshot, def *spec.Definition) (since int64, err error) {
	const growth = 8
	span := int64(1)
	if b.input[b.times.Column].Type.Kind.IsTimestamp() {
		span = time.Minute.Microseconds()
	}
	for ; span < math.MaxInt64/growth && b.times.Min > math.MinInt64+span; span *= growth {
		before := &column.Bound{Column: b.times.Column, Min: b.times.Min - span, Max: b.times.Min - 1}
		p, err := b.tracePass(def, before)
		if err != nil {
			return 0, err
		}
		_, possible := p.engine.(spec.Alerter).Settled()
		if saves, err := b.hasBlockBefore(snapshot, before.Min); !possible || !saves {
			return math.MinInt64, err
		}
		err = b.play(ctx, snapshot, p, &spec.Output{}, nil)
		if settled, _ := p.engine.(spec.Alerter).Settled(); settled || err != nil {
			return before.Min, err
		}
	}
	return math.MinInt64, nil
}

// hasBlockBefore reports whether any block of the stream has only rows older than a time.
func (b *backtest) hasBlockBefore(snapshot *storage.Snapshot, t int64) (found bool, err error) {
	extent, err := snapshot.Extent(b.source.ID)
	if err != nil || extent.First == extent.Next {
		return false, err
	}
	later := []column.Bound{{Column: b.times.Column, Min: t, Max: math.MaxInt64}}
	err = snapshot.EachBlock(b.source.ID, extent.First, extent.Next, func(e *storage.Entry) (bool, error) {
		found = e.Zones.Excludes(later)
		return !found, nil
	})
	return found, err
}

var errOriginFound = errors.New("the origin is fixed")

// withOrigin returns the definition with the origin that the first rows of all keys give it.
func (b *backtest) withOrigin(ctx context.Context, snapshot *storage.Snapshot) (*spec.Definition, error) {
	engine, _, err := kinds.Build(b.def, b.input)
	if err != nil || !b.def.Window.Given() || engine.Stats().Origin != "" {
		return b.def, err
	}
	err = b.play(ctx, snapshot, &pass{engine: engine, check: func() error {
		if engine.Stats().Origin != "" {
			return errOriginFound
		}
		return nil
	}}, &spec.Output{}, nil)
	origin := engine.Stats().Origin
	if origin == "" {
		return b.def, err
	}
	def := *b.def
	def.Options = append(slices.Clip(def.Options), spec.Option{Name: spec.Text{Value: "origin"}, Value: spec.Text{Value: origin, Quoted: true}})
	return &def, nil
}
