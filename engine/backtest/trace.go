package backtest

import (
	"context"
	"errors"
	"slices"

	"tocsin/engine/kinds"
	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Trace returns a row for each time that an anomaly engine with no state would judge a
// metric for one key, as tocsin.keys spells it, at a time in the request's range. The
// engine takes all of that key's stored rows, so that each state is what it was.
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
	err = engine.(spec.Alerter).Trace(key)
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

var errOriginFound = errors.New("the origin is fixed")

// withOrigin returns the definition with the origin that the first rows of all keys give it.
func (b *backtest) withOrigin(ctx context.Context, snapshot *storage.Snapshot) (*spec.Definition, error) {
	engine, _, err := kinds.Build(b.def, b.input)
	if err != nil || !b.def.Window.Given() || engine.Stats().Origin != "" {
		return b.def, err
	}
	muted := &spec.Output{}
	err = b.play(ctx, snapshot, engine, muted, nil, func() error {
		if engine.Stats().Origin != "" {
			return errOriginFound
		}
		return nil
	})
	origin := engine.Stats().Origin
	if origin == "" {
		return b.def, err
	}
	def := *b.def
	def.Options = append(slices.Clip(def.Options), spec.Option{Name: spec.Text{Value: "origin"}, Value: spec.Text{Value: origin, Quoted: true}})
	return &def, nil
}
