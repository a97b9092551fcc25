package crosssection

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/tests/need"
)

func TestPublishedCases(t *testing.T) {
	data, err := os.ReadFile(need.Shared(t, "cases", "crosssection.json"))
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Cases []struct {
			Name, Time    string
			Columns       [][2]string
			Keys, Metrics []string
			Options       struct{ Trigger string }
			Batches       [][][]any
			Expected      [][]float64
		}
	}
	if err := json.Unmarshal(data, &file); err != nil || len(file.Cases) == 0 {
		t.Fatal("no cases:", err)
	}
	for _, c := range file.Cases {
		t.Run(c.Name, func(t *testing.T) {
			var input column.Schema
			for _, named := range c.Columns {
				name, _, _ := strings.Cut(named[1], "(")
				typ, err := column.TypeNamed(name, nil)
				if err != nil {
					t.Fatal(err)
				}
				input = append(input, column.Column{Name: named[0], Type: typ})
			}
			def := define(strings.Join(c.Metrics, "; "), "trigger="+c.Options.Trigger)
			def.Time.Value, def.Keys = c.Time, nil
			for _, key := range c.Keys {
				def.Keys = append(def.Keys, spec.Text{Value: key})
			}
			r := start(t, def, input)
			r.now.Wall = time.Now().UnixMicro()
			for _, batch := range c.Batches {
				rows := column.NewBatch(input)
				for _, row := range batch {
					for i, value := range row {
						if err := rows.Columns[i].ParseText(fmt.Append(nil, value), time.UTC); err != nil {
							t.Fatal(err)
						}
					}
				}
				r.apply(rows)
				r.EndTransaction(r.now, &r.out)
			}
			same := r.out.Rows.Len() == len(c.Expected)
			for m, v := range r.out.Rows.Columns[1:] {
				got := column.NewVector(column.Of(column.Float8))
				same = same && got.AppendCast(v, 0, v.Len(), nil) == nil
				for i, want := range c.Expected {
					same = same && math.Abs(got.Floats[i]-want[m]) <= 1e-6
				}
			}
			if !same {
				t.Errorf("wrote %s, want %v", show(r.out.Rows), c.Expected)
			}
		})
	}
}
