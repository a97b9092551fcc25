package define

import (
	"context"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/replay"
	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// ResetEngine forgets the key with these text forms, nil being NULL, or every
// key if there are none.
func (d *Definer) ResetEngine(ctx context.Context, name string, key []*string, zone *time.Location) error {
	needs := func(objects *catalog.Catalog) []storage.ID {
		if e := objects.Engines[name]; e != nil {
			return []storage.ID{e.Source}
		}
		return nil
	}
	_, err := d.Host.Run(ctx, flow.Request{Tables: needs, Change: func(c *flow.Commit) (err error) {
		if err := d.Host.Store.Room(); err != nil {
			return err
		}
		if err := c.Catalog.Find(catalog.Reference{Kind: catalog.EngineObject, Name: name}); err != nil {
			return err
		}
		e := c.Catalog.Engines[name]
		in := c.Instance(e.ID)
		if in == nil {
			return flow.ErrFailed(e)
		}
		reset := replay.Event{Kind: replay.ResetEvent}
		if key != nil {
			if reset.Keys, err = parseKey(name, c.Catalog.TableByID(e.Source).EngineKeys(e.Definition, in.Engine), key, zone); err != nil {
				return err
			}
		}
		if err := c.Record(in, reset); err != nil {
			return err
		}
		c.EndAlarms(e, reset.Keys, spec.KeyReset)
		return nil
	}})
	return err
}

func parseKey(engine string, columns column.Schema, key []*string, zone *time.Location) (*column.Batch, error) {
	if len(key) != len(columns) {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "engine %q has %d key columns, but %d values were given", engine, len(columns), len(key)).
			WithHint("Give one value for each KEY column, or leave KEY out to reset every key.")
	}
	row := column.NewBatch(columns)
	for i, v := range row.Columns {
		if key[i] == nil {
			v.AppendNull()
		} else if err := v.ParseText([]byte(*key[i]), zone); err != nil {
			return nil, err
		}
	}
	return row, nil
}
