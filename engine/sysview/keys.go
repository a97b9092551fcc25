package sysview

import (
	"context"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/spec"
	"tocsin/engine/txn"
	"tocsin/storage/column"
)

// Writers wait while this many keys are described, and no longer.
const keysPerTurn = 2048

var (
	keyColumns = column.SchemaOf("engine", column.Text, "key", column.JSONB, "newest", column.Text, "idle", column.Interval,
		"rows_late rows_ahead", column.Int8, "lookups", column.JSONB)
	alertColumns = column.SchemaOf("engine", column.Text, "key", column.JSONB, "type", column.Int4, "metric state since", column.Text,
		"since_time", column.TimestampTZ)
)

func scanKeys(ctx context.Context, v *Views, _ *txn.Reader, sel column.Selection) (column.Scanner, error) {
	return newKeyScan(ctx, v, keyColumns, sel, describeKey), nil
}

func scanAlerts(ctx context.Context, v *Views, _ *txn.Reader, sel column.Selection) (column.Scanner, error) {
	return newKeyScan(ctx, v, alertColumns, sel, describeAlerts), nil
}

// keyRows appends the rows of one key, whose engine has times of this type.
type keyRows func(rows *column.Batch, engine string, times column.Type, key *spec.KeyStatus)

// keyScan goes over the keys of every running engine.
type keyScan struct {
	ctx      context.Context
	flows    *flow.Set
	objects  *catalog.Catalog
	describe keyRows
	places   []int
	rows     *column.Batch
	// engines are those left, and from the place in the first of them.
	engines []*catalog.Engine
	from    int
}

func newKeyScan(ctx context.Context, v *Views, columns column.Schema, sel column.Selection, describe keyRows) *keyScan {
	s := &keyScan{ctx: ctx, flows: v.Host.Current(), objects: v.Host.Latest.Catalog(), describe: describe, places: sel.Columns, rows: column.NewBatch(columns)}
	if s.flows != nil {
		s.engines = catalog.ByName(s.objects.Engines)
	}
	return s
}

func (s *keyScan) Next() (*column.Batch, error) {
	for s.rows.Reset(); s.rows.Len() == 0; {
		if len(s.engines) == 0 {
			return nil, nil
		}
		e, from := s.engines[0], s.from
		var keys []spec.KeyStatus
		var next int
		_, err := s.flows.Inspect(s.ctx, e, func(engine spec.Engine, now spec.Clock) { keys, next = engine.Keys(from, keysPerTurn, now) })
		if err != nil {
			return nil, err
		}
		s.from = next
		if next == 0 {
			s.engines = s.engines[1:]
		}
		source := s.objects.TableByID(e.Source).Columns
		times := source[source.Index(e.Definition.Time.Value)].Type
		for i := range keys {
			s.describe(s.rows, e.Name(), times, &keys[i])
		}
	}
	return s.rows.Pick(s.places), nil
}

func (s *keyScan) Close() {}

// timeText shows a time as text, since each engine's have their own type.
func timeText(times column.Type, t int64) string {
	return string((&column.Vector{Type: times, Ints: []int64{t}}).FormatText(nil, 0, time.UTC))
}

// instant is a time as a timestamptz, in UTC if it has no zone. It is nil for an integer.
func instant(times column.Type, t int64) any {
	v := column.NewVector(column.Of(column.TimestampTZ))
	if times.Kind.IsInteger() || v.AppendCast(&column.Vector{Type: times, Ints: []int64{t}}, 0, 1, time.UTC) != nil {
		return nil
	}
	return v.Ints[0]
}

func describeKey(rows *column.Batch, engine string, times column.Type, key *spec.KeyStatus) {
	newest := ""
	if key.Accepted {
		newest = timeText(times, key.Newest)
	}
	rows.AppendValues(engine, key.Key, newest, key.Idle, key.Late, key.Ahead, key.Lookups)
}

func describeAlerts(rows *column.Batch, engine string, times column.Type, key *spec.KeyStatus) {
	for _, alert := range key.Alerts {
		state := "pending"
		if alert.Firing {
			state = "firing"
		}
		rows.AppendValues(engine, key.Key, int64(alert.Type), alert.Metric, state, timeText(times, alert.Since), instant(times, alert.Since))
	}
}
