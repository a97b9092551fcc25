package kinds

import (
	"testing"

	"tocsin/engine/spec"
	"tocsin/storage/column"
)

func TestEveryKindIsBuiltEmpty(t *testing.T) {
	for kind, metric := range map[spec.Kind]string{spec.Anomaly: "sum(v) > 1", spec.TimeSeries: "sum(v)", spec.CrossSection: "sum(v)"} {
		def := &spec.Definition{
			Kind: kind, Time: spec.Text{Value: "n"}, Keys: []spec.Text{{Value: "k"}}, Output: spec.Text{Value: "o"},
			Metrics: []spec.Metric{{Expression: spec.Text{Value: metric}}},
		}
		if kind != spec.CrossSection {
			def.Window = spec.Text{Value: "10"}
		}
		engine, _, err := Build(def, column.SchemaOf("k n v", column.Int8))
		if err != nil || engine.Stats().Keys != 0 || engine.Output()[0].Name != "n" {
			t.Errorf("%s: %v", kind, err)
		}
	}
}
