package catalog

import (
	"fmt"
	"testing"

	"tocsin/engine/spec"
	"tocsin/storage"
)

func TestEnginesConnectTablesIntoFlows(t *testing.T) {
	const sensor, devices, alerts, raw, quotes, pages = 101, 102, 103, 104, 105, 106
	before := New()
	c := before.Next()
	for name, e := range map[string]Engine{
		"a": {Source: alerts, Output: pages}, "b": {Source: sensor, Expected: devices, Output: alerts},
		"c": {Source: raw, Output: pages}, "d": {Source: quotes},
	} {
		e.Definition = &spec.Definition{Name: spec.Text{Value: name}}
		if _, err := c.Add(Object{Engine: &e}); err != nil {
			t.Fatal(err)
		}
	}
	var order string
	for _, e := range c.FlowOrder() {
		order += e.Name()
	}
	all := []storage.ID{pages, quotes, raw, alerts, devices, sensor}
	got := fmt.Sprint(c.Flows(all), order, c.Reached(devices), c.Feeds(sensor, pages, nil), c.Feeds(sensor, raw, nil))
	if want := "[[101 103 104 106] [102] [105]]bcda[102 101] true false"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	c.Remove(Reference{EngineObject, "a"})
	if got := fmt.Sprint(c.Flows(all), len(before.Engines)); got != "[[101 103] [102] [104 106] [105]] 0" {
		t.Errorf("without the engine between them, and in the catalog before: %s", got)
	}
}
