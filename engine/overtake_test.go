package engine

import (
	"slices"
	"testing"

	"tocsin/storage"
)

func TestEntangledTables(t *testing.T) {
	const (
		sensor = iota + 1
		devices
		alerts
		pages
		other
		raw
		quotes
		trades
		tables
	)
	var f flow
	for i, e := range []Engine{
		{Source: raw, Output: other},
		{Source: sensor, Expected: devices, Output: alerts},
		{Source: quotes},
		{Source: trades},
		{Source: other, Output: pages},
		{Source: alerts, Output: pages},
	} {
		e.ID = storage.ID(tables + i)
		f.order = append(f.order, &instance{Engine: &e})
	}
	all := []storage.ID{sensor, devices, alerts, pages, other, raw}
	for written, want := range map[storage.ID][]storage.ID{
		sensor: all, devices: all, pages: all, raw: all, quotes: {quotes}, trades: {trades},
	} {
		got := f.entangled([]storage.ID{written})
		for table := storage.ID(sensor); table < tables; table++ {
			if got[table] != slices.Contains(want, table) {
				t.Errorf("with a long commit to table %d, table %d waits: %v", written, table, got[table])
			}
		}
	}
}
