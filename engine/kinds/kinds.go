package engine

import (
	"tocsin/engine/anomaly"
	"tocsin/engine/crosssection"
	"tocsin/engine/spec"
	"tocsin/engine/timeseries"
	"tocsin/storage/column"
)

var builders = map[spec.Kind]spec.Builder{
	spec.Anomaly:      anomaly.New,
	spec.TimeSeries:   timeseries.New,
	spec.CrossSection: crosssection.New,
}

func build(def *spec.Definition, input column.Schema) (spec.Engine, Notices, error) {
	return builders[def.Kind](def, input)
}
