package expr

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"

	"tocsin/storage/column"
	"tocsin/tests/need"
)

func TestPublishedCases(t *testing.T) {
	data, err := os.ReadFile(need.Shared(t, "cases", "functions.json"))
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Cases []struct {
			Name, Expr string
			Columns    map[string][]any
			Types      map[string]string
			Expected   any
			Tolerance  float64
			DolphinDB  bool `json:"needs_dolphindb_nulls"`
		}
	}
	if err := json.Unmarshal(data, &file); err != nil || len(file.Cases) == 0 {
		t.Fatal("no cases:", err)
	}
	for _, c := range file.Cases {
		t.Run(c.Name, func(t *testing.T) {
			var lines []string
			for name, values := range c.Columns {
				texts := make([]string, len(values))
				for i, value := range values {
					texts[i] = strings.Replace(fmt.Sprint(value), "<nil>", "NULL", 1)
				}
				typ, _, _ := strings.Cut(c.Types[name], "(")
				lines = append(lines, name+" "+typ+": "+strings.Join(texts, ", "))
			}
			schema, rows := table(t, lines...)
			for i := range schema {
				if strings.HasSuffix(c.Types[schema[i].Name], "(0)") {
					schema[i].Type.Precision = 0
				}
			}
			want, ok := c.Expected.([]any)
			if !ok {
				want = []any{c.Expected}
			}
			// What DolphinDB publishes holds under its semantics, and unless marked under ours.
			for _, dolphinDB := range []bool{true, c.DolphinDB} {
				p, expressions := compile(t, schema, Options{DolphinDB: dolphinDB}, c.Expr)
				got := evaluate(p, expressions[0], rows)
				if got.Len() != len(want) {
					t.Fatalf("%s: got %s, want %v", c.Expr, show(got), want)
				}
				for i := range want {
					x, gotNumber := jsonValue(got, i).(float64)
					y, wantNumber := want[i].(float64)
					if (!gotNumber || !wantNumber || math.Abs(x-y) > c.Tolerance) && !reflect.DeepEqual(jsonValue(got, i), want[i]) {
						t.Fatalf("%s: got %s, want %v", c.Expr, show(got), want)
					}
				}
			}
		})
	}
}

func jsonValue(v *column.Vector, i int) any {
	switch k := v.Type.Kind; {
	case v.IsNull(i):
		return nil
	case k == column.Bool:
		return v.Ints[i] == 1
	case k.IsInteger():
		return float64(v.Ints[i])
	case isFloat(k):
		return v.Floats[i]
	}
	return string(v.Bytes(i))
}
