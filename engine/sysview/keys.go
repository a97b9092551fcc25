package engine

import (
	"context"
	"time"

	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// Writers wait while this many keys are described, and no longer.
const keysPerTurn = 2048

// keySource is tocsin.keys or tocsin.active_alerts.
type keySource struct {
	db      *DB
	columns column.Schema
	alerts  bool
}

func (s *keySource) Schema() column.Schema { return s.columns }

func (s *keySource) Scan(ctx context.Context, sel column.Selection) (column.Scanner, error) {
	scan := &keyScan{keySource: s, ctx: ctx, places: sel.Columns, rows: column.NewBatch(s.columns)}
	if !s.db.Standby() {
		scan.engines = byName(s.db.Catalog().Engines)
	}
	return scan, nil
}

type keyScan struct {
	*keySource
	ctx    context.Context
	places []int
	rows   *column.Batch
	// engines are those left, and from the place in the first of them.
	engines []*Engine
	from    int
}

func (s *keyScan) Next() (*column.Batch, error) {
	for s.rows.Reset(); s.rows.Len() == 0; {
		if len(s.engines) == 0 {
			return nil, nil
		}
		e, from := s.engines[0], s.from
		var keys []spec.KeyStatus
		var times column.Type
		var next int
		err := s.db.exec(s.ctx, func(c *commit) error {
			if in := c.flow.instances[e.ID]; in != nil {
				source := c.catalog.tablesByID[e.Source].Columns
				times = source[source.Index(e.Definition.Time.Value)].Type
				keys, next = in.core.Keys(from, keysPerTurn, c.now)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if s.from = next; next == 0 {
			s.engines = s.engines[1:]
		}
		s.describe(e.Name(), times, keys)
	}
	return s.rows.Pick(s.places), nil
}

// describe shows times as text, since each engine's have their own type.
func (s *keyScan) describe(engine string, times column.Type, keys []spec.KeyStatus) {
	text := func(t int64) string {
		return string((&column.Vector{Type: times, Ints: []int64{t}}).FormatText(nil, 0, time.UTC))
	}
	for _, key := range keys {
		if !s.alerts {
			newest := ""
			if key.Accepted {
				newest = text(key.Newest)
			}
			appendRow(s.rows, engine, key.Key, newest, key.Idle, key.Late, key.Ahead)
			continue
		}
		for _, alert := range key.Alerts {
			state := "pending"
			if alert.Firing {
				state = "firing"
			}
			appendRow(s.rows, engine, key.Key, int64(alert.Type), alert.Metric, state, text(alert.Since))
		}
	}
}

func (s *keyScan) Close() {}
