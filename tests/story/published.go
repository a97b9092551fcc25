package story

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/tests/need"
)

type publishedCase struct {
	Name, Time, Order string
	Columns           [][2]string
	Keys, Metrics     []string
	Window, Step      int64
	Options           map[string]any
	Batches           [][][]any
	Expected          [][]any
}

// Published checks an engine against a shared file of DolphinDB's examples.
func Published(t *testing.T, file string, kind spec.Kind, build spec.Builder) {
	data, err := os.ReadFile(need.Shared(t, "cases/"+file))
	if err != nil {
		t.Fatal(err)
	}
	var all struct{ Cases []publishedCase }
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&all); err != nil || len(all.Cases) == 0 {
		t.Fatalf("no cases in %s: %v", file, err)
	}
	for _, c := range all.Cases {
		for _, way := range []string{asWritten, rowByRow} {
			t.Run(c.Name+"/"+way, func(t *testing.T) { c.run(&story{t: t, kind: kind, build: build, way: way}) })
		}
	}
}

func (c *publishedCase) run(s *story) {
	var columns []string
	for _, pair := range c.Columns {
		columns = append(columns, pair[0]+" "+pair[1])
	}
	text := strings.ToLower(strings.Join(columns, ", "))
	text = fmt.Sprintf("ON %s\nTIME %s\nKEY %s\nWINDOW %d\nSTEP %d\n", text, c.Time, strings.ToLower(strings.Join(c.Keys, " ")), c.Window, c.Step)
	for _, m := range c.Metrics {
		text += "METRIC " + m + "\n"
	}
	for name, value := range c.Options {
		text += fmt.Sprintf("WITH %s %v\n", name, value)
	}
	s.def, s.input = s.definition(text)
	s.engine = s.built()
	out := NewCollector(s.engine, column.BatchRows)
	for _, batch := range c.Batches {
		s.apply(s.parse(s.input, lines(batch)), spec.Clock{Wall: 1 << 60}, out)
	}
	width := len(c.Expected[0])
	got, want := &column.Batch{Columns: out.Rows.Columns[:width]}, s.parse(s.engine.Output()[:width], lines(c.Expected))
	// Floats are published to six places.
	for _, v := range slices.Concat(got.Columns, want.Columns) {
		for i, x := range v.Floats {
			v.Floats[i] = math.Round(x*1e6) / 1e6
		}
	}
	gotRows, wantRows := texts(got), texts(want)
	if c.Order == "per_key" {
		byKey := func(a, b []string) int { return slices.Compare(a[1:1+len(c.Keys)], b[1:1+len(c.Keys)]) }
		slices.SortStableFunc(gotRows, byKey)
		slices.SortStableFunc(wantRows, byKey)
	}
	if !slices.EqualFunc(gotRows, wantRows, slices.Equal) {
		s.t.Errorf("got  %v\nwant %v", gotRows, wantRows)
	}
}

func lines(rows [][]any) (text string) {
	for _, row := range rows {
		var values []string
		for _, value := range row {
			values = append(values, fmt.Sprint(value))
		}
		text += strings.Join(values, "|") + "\n"
	}
	return text
}
