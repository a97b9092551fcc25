package payload

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tocsin/storage/column"
)

var columns = column.Schema{
	{Name: "id", Type: column.Of(column.Int4)}, {Name: "ts", Type: column.Type{Kind: column.Timestamp, Precision: 3}},
	{Name: "x", Type: column.Of(column.Float4)}, {Name: "Note", Type: column.Of(column.Text)}, {Name: "doc", Type: column.Of(column.JSONB)},
}

func newDecoder(epoch time.Duration) *Decoder {
	return New(Target{Columns: columns, Epoch: epoch, Default: func(v *column.Vector, _ column.Column) error { v.AppendNull(); return nil }})
}

// decoded returns the values that are not NULL, or the error.
func decoded(t interface{ Fatalf(string, ...any) }, d *Decoder, message string) string {
	rows := column.NewBatch(columns)
	err := d.Decode(rows, []byte(message), nil)
	var values []string
	for _, v := range rows.Columns {
		if v.Len() != rows.Len() || err != nil && v.Len() > 0 {
			t.Fatalf("%s leaves a column with %d values", message, v.Len())
		}
		for i := range v.Len() {
			if !v.IsNull(i) {
				values = append(values, string(v.FormatText(nil, i, nil)))
			}
		}
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return strings.Join(values, "|")
}

func TestMessages(t *testing.T) {
	d := newDecoder(time.Second)
	for _, c := range [][2]string{
		{` { "ID" : 7 , "note" : 1.50, "other": [{"}": "]"}] } `, "7|1.50"},
		{`[{"id": 1}, {"x": -2.5e1, "id": 2.0}]`, "1|2|-25"},
		{`[]`, ""},
		{`{"id": 1, "id": null, "\u0078": "3"}`, "3"},
		{`{"note": "\ud83d\ude00 \ud83d\/\n"}`, "😀 \uFFFD/\n"},
		{`{"doc": {"b":1,"a":[true]}}`, `{"a": [true], "b": 1}`},
		{`{"ts": 1704067200.25}`, "2024-01-01 00:00:00.25"},
		{`{"ts": "2024-01-01T02:00:00.0004+02:00"}`, "2024-01-01 00:00:00"},
		{`{"ts": 1704067200000}`, `error: column "ts": 1704067200000 is outside the years`},
		{`{"id": 1.5}`, `error: column "id": 1.5 is not a value of type integer`},
		{`{"id": 3000000000}`, `error: column "id"`},
		{`{"note": {}}`, `error: column "Note"`},
		{`{"note": "\u0000"}`, `error: column "Note"`},
		{"{\"note\": \"\xff\"}", `error: column "Note"`},
		{`{"other": 1}`, "error: no field"},
		{`{"id": 1,}`, "error: malformed"},
		{`{"id": 1} {"id": 2}`, "error: malformed"},
		{`[{"id": 1}, 2]`, "error: element 2: malformed"},
		{`{"id": 1, "y": ` + strings.Repeat("[", 1<<20), "error: malformed"},
		{``, "error: malformed"},
	} {
		if got := decoded(t, d, c[0]); got != c[1] && (!strings.HasPrefix(c[1], "error") || !strings.HasPrefix(got, c[1])) {
			t.Errorf("%.80s\ngot  %s\nwant %s", c[0], got, c[1])
		}
	}
	for epoch, number := range map[time.Duration]string{time.Millisecond: "1704067200123", time.Microsecond: "1.704067200123e15", time.Nanosecond: "1704067200123000001"} {
		if got := decoded(t, newDecoder(epoch), `{"ts": `+number+`}`); got != "2024-01-01 00:00:00.123" {
			t.Errorf("%s in units of %v is %s", number, epoch, got)
		}
	}
}

func TestGrammarIsTheLibrarys(t *testing.T) {
	d := newDecoder(0)
	pieces := []string{`"`, `"a"`, `\`, `\u00e9`, `\ud83d`, `n`, "null", "true", "0", "12", "-", ".", "e", "+", "[", "]", "{", "}", ":", ",", " ", "\n", "\x00"}
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			message := `{"id": 1, "other": ` + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 5).Draw(t, "value"), "") + "}"
			if got := decoded(t, d, message); (got == "1") != json.Valid([]byte(message)) {
				t.Fatalf("%q gives %s", message, got)
			}
		}
	})
}

func TestRowsCostNoAllocation(t *testing.T) {
	d, rows := newDecoder(time.Second), column.NewBatch(columns)
	message := []byte(`[{"id": 7, "ts": "2024-01-01T00:00:00Z", "x": 21.53, "note": "a\tb"}, {"id": 8, "ts": 1704067200, "x": 3}]`)
	if n := testing.AllocsPerRun(100, func() {
		if rows.Reset(); d.Decode(rows, message, nil) != nil {
			t.Fail()
		}
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
