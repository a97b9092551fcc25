// Package kinds lists the kinds of engine, so that no other package needs to.
package kinds

import (
	"tocsin/engine/anomaly"
	"tocsin/engine/crosssection"
	"tocsin/engine/pivot"
	"tocsin/engine/spec"
	"tocsin/engine/timeseries"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

var builders = map[spec.Kind]spec.Builder{
	spec.Anomaly:      anomaly.New,
	spec.TimeSeries:   timeseries.New,
	spec.CrossSection: crosssection.New,
	spec.Pivot:        pivot.New,
}

// Build checks a definition against its input, and returns an engine with no state.
func Build(def *spec.Definition, input column.Schema) (spec.Engine, []sqlerr.Notice, error) {
	if def.Pivot != nil && def.Kind != spec.Pivot {
		return nil, nil, spec.Refuse(def.Pivot.Value, "PIVOT belongs to pivot engines").WithHint("Create a pivot engine, and put this one on its output.")
	}
	return builders[def.Kind](def, input)
}
