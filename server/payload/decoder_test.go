package payload

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

var (
	columns = column.Schema{
		{Name: "id", Type: column.Of(column.Int4)}, {Name: "ts", Type: column.Type{Kind: column.Timestamp, Precision: 3}},
		{Name: "x", Type: column.Of(column.Float4)}, {Name: "Note", Type: column.Of(column.Text)}, {Name: "doc", Type: column.Of(column.JSONB)},
		{Name: "ok", Type: column.Of(column.Bool)},
	}
	// loose needs no column. watched has an engine, whose time is ts and whose key is id.
	loose   = &catalog.Table{ID: 1, Name: "loose", Kind: catalog.Keyed, Columns: columns}
	watched = &catalog.Table{ID: 2, Name: "watched", Kind: catalog.Stream, Columns: columns}
	objects = &catalog.Catalog{Engines: map[string]*catalog.Engine{
		"e": {Source: watched.ID, Definition: &spec.Definition{Time: text("ts"), Keys: []spec.Text{text("id")}}},
	}}
	now = time.Date(2024, 6, 1, 12, 0, 0, 0, time.UTC)
)

const notePlace = 3

func text(s string) spec.Text { return spec.Text{Value: s} }

// mapped takes a column and its path in turn. An empty path is NAME.
func mapped(pairs ...string) (entries []spec.Mapped) {
	for i := 0; i < len(pairs); i += 2 {
		entries = append(entries, spec.Mapped{Column: text(pairs[i]), Path: text(pairs[i+1])})
	}
	return entries
}

func newDecoder(t testing.TB, m Mapping, table *catalog.Table) *Decoder {
	t.Helper()
	d, err := New(m, objects, table)
	if err != nil {
		t.Fatal(err)
	}
	d.Begin(now, defaults)
	return d
}

func defaults(v *column.Vector, c column.Column, n int) error {
	return v.AppendDefault(c, n, now, time.UTC)
}

// decoded returns each row's values that are not NULL, and then the outcome. A message may follow a topic's level and a tab.
func decoded(t testing.TB, d *Decoder, message string) string {
	var levels [][]byte
	if d.mapping.FromTopic != nil {
		level, rest, _ := strings.Cut(message, "\t")
		levels, message = [][]byte{[]byte(level)}, rest
	}
	rows := column.NewBatch(columns)
	rows.AppendValues(int64(-1), nil, nil, "an earlier message's")
	d.Begin(now, defaults)
	outcome := d.Decode(rows, []byte(message), levels)
	var parts []string
	for _, v := range rows.Columns {
		if v.Len() != rows.Len() || v.Len() == 0 || outcome.Rejected != nil && v.Len() > 1 {
			t.Fatalf("%q leaves a column with %d values", message, v.Len())
		}
	}
	for i := 1; i < rows.Len(); i++ {
		var values []string
		for _, v := range rows.Columns {
			if !v.IsNull(i) {
				values = append(values, string(v.FormatText(nil, i, nil)))
			}
		}
		parts = append(parts, "("+strings.Join(values, "|")+")")
	}
	if outcome.Rejected != nil {
		parts = append(parts, "error: "+outcome.Rejected.Error())
	}
	if outcome.Dropped > 0 {
		parts = append(parts, fmt.Sprint("dropped ", outcome.Dropped))
	}
	for _, m := range outcome.Misfits {
		parts = append(parts, fmt.Sprintf("[%s] %v", m.Nulled, m.Reason))
	}
	if _, entries, given := strings.Cut(outcome.Advice, "write "); given {
		parts = append(parts, entries)
	}
	return strings.Join(parts, " ")
}

// A case is a message and what decoded gives, of which "..." leaves out the end.
var stories = []struct {
	name    string
	mapping Mapping
	table   *catalog.Table
	cases   [][2]string
}{
	{"by name", Mapping{Epoch: time.Second}, loose, [][2]string{
		{` { "ID" : 7 , "note" : 1.50, "other": [{"}": "]"}] } `, "(7|1.50)"},
		{`[{"id": 1}, {"x": -2.5e1, "id": 2.0}]`, "(1) (2|-25)"},
		{`{"id":1,"x":0.5,"id":2,"x":null,"ts":"2024-01-01 00:00:00","ts":"2024-01-02T00:00:00+01"}`, "(2|2024-01-01 23:00:00)"},
		{`{"id":"1","id":-0,"x":-0.25,"ts":"2024-01-01T00:00:00 PST"}`, "(0|2024-01-01 08:00:00|-0.25)"},
		{`{"id":01}`, "error: malformed..."},
		{`{"x":-01.5}`, "error: malformed..."},
		{`{"x":1.}`, "error: malformed..."},
		{`{"ts":"2024-01-01T00:00:00}`, "error: malformed..."},
		{`[]`, ""},
		{`{"id": 1, "id": null, "\u0078": "3"}`, "(3)"},
		{`{"note": "\ud83d\ude00 \ud83d\/\n"}`, "(😀 \uFFFD/\n)"},
		{`{"doc": {"b":1,"a":[true]}}`, `({"a": [true], "b": 1})`},
		{`{"ts": 1704067200.25}`, "(2024-01-01 00:00:00.25)"},
		{`{"ts": "1717220101"}`, "(2024-06-01 05:35:01)"},
		{`{"ts": "20240601"}`, "(2024-06-01 00:00:00)"},
		{`{"ts": 86400}`, "(1970-01-02 00:00:00)"},
		{`{"ts": "2024-01-01T02:00:00.0004+02:00"}`, "(2024-01-01 00:00:00)"},
		{`{"ts": 1704067200000}`, `error: column "ts": 1704067200000 is a time of these years only with epoch = 'ms': 2024-01-01 00:00:00`},
		{`{"ts": 904067200000}`, `error: column "ts": 904067200000 is outside the years...`},
		{`{"id": true, "x": "OFF", "ok": "ON", "note": "on"}`, "(1|0|on|t)"},
		{`{"id": nan, "x": NaN, "ok": -nan, "doc": {"a": [NaN, "nan"]}}`, `({"a": [null, "nan"]})`},
		{`{"id": 1.5}`, `error: column "id": 1.5 is not a value of type integer`},
		{`{"id": 3000000000}`, `error: column "id"...`},
		{`{"note": {}}`, `error: column "Note"...`},
		{`{"note": "\u0000"}`, `error: column "Note"...`},
		{"{\"note\": \"\xff\"}", `error: column "Note"...`},
		{`{"other": 1}`, "error: no field has the name of a column"},
		{`{"id": 1,}`, "error: malformed..."},
		{`{"id": 1} {"id": 2}`, "error: malformed..."},
		{`[{"id": 1}, 2]`, "error: element 2: malformed..."},
		{`[{"id": 1}, {"id": "one"}]`, `error: element 2: column "id"...`},
		{`{"id": 1, "y": ` + strings.Repeat("[", 1<<20), "error: malformed..."},
		{``, "error: malformed..."},
	}},
	{"a zone", Mapping{Zone: time.FixedZone("", 7200), Epoch: time.Millisecond}, loose, [][2]string{
		{`[{"ts": "2024-06-01T10:00:00"}, {"ts": "2024-06-01T10:00:00Z"}, {"ts": 1717228800000}]`, "(2024-06-01 08:00:00) (2024-06-01 10:00:00) (2024-06-01 08:00:00)"},
		{`{"ts": 1717228800}`, `error: column "ts": 1717228800 is a time of these years only with epoch = 's'...`},
	}},
	{"paths", Mapping{Columns: mapped("x", `$.a['b:0'].c`, "id", "$.l[-1].n", "doc", "$.l[0]", "Note", `@["l"][0].n`)}, loose, [][2]string{
		{`{"a": {"b:0": {"c": 1.5}}, "l": [ {"n": 1}, {"n": 2} ], "x": 9, "ok": true}`, `(2|1.5|1|{"n": 1}|t)`},
		{`{"l": [{"n": 1}]}`, `(1|1|{"n": 1})`},
		{`{"A": {"b:0": {"c": 1}}, "a": 5, "l": {}}`, "()"},
		{`17`, "error: malformed JSON: expected an object at byte 1"},
	}},
	{"rows", Mapping{Rows: text("$.lines[*].values[*]"), Columns: mapped("Note", "$.gateway", "x", "@.v", "doc", "$.lines[0].values[0].v")}, loose, [][2]string{
		{`{"lines": [{"values": [{"id": 1, "v": 2}, {"id": 3}]}, {}, {"values": [{"v": 4}]}], "gateway": "g"}`, "(1|2|g|2) (3|g|2) (4|g|2)"},
		{`{"lines": [{"values": []}], "gateway": {}}`, ""},
		{`{"lines": [{"values": [{}]}], "gateway": {}}`, `error: column "Note"...`},
		{`{"status": "up"}`, "error: ROWS finds nothing at $.lines[*].values[*]"},
		{`{"gateway": "` + strings.Repeat("g", 1<<16) + `", "lines": [{"values": [` + strings.Repeat("{},", 1<<11) + `{}]}]}`, "error: the rows of one message may take at most 64 MiB"},
	}},
	{"a number for all rows", Mapping{Rows: text("$.v[*]"), Columns: mapped("id", "$.n", "x", "@.a.b")}, loose, [][2]string{
		{`{"n":1,"v":[{"a":{"b":2}},{"a":{"b":3,"b":4}},{}]}`, "(1|2) (1|4) (1)"},
		{`{"n":1,"v":[{},{}],"n":5}`, "(5) (5)"},
		{`{"n":1,"v":[]}`, ""},
		{`{"v":[{}]}`, "()"},
	}},
	{"a forgotten wildcard", Mapping{Rows: text("$.values"), Columns: mapped("x", "@.v")}, loose, [][2]string{
		{`{"values": {"v": 1}}`, "(1)"},
		{`{"values": [{"v": 1}]}`, "error: element 1: malformed JSON: expected an object at byte 12; for a row of each element, end ROWS with [*]"},
	}},
	{"an array as one row", Mapping{Rows: text("$"), Columns: mapped("id", "@[0]", "x", "$[1]")}, loose, [][2]string{{`[1, 2.5]`, "(1|2.5)"}}},
	{"a row of each field", Mapping{Rows: text("$.*"), Columns: mapped("Note", "", "x", "@", "id", "$.id"), Where: text(`"Note" NOT IN ('id', 'mode')`)}, loose, [][2]string{
		{`{"a": 1, "mode": "auto", "b\u00e9": 2, "id": 7}`, "(7|1|a) (7|2|bé) dropped 2"},
		{`{"a": "auto"}`, `error: element 1: column "x"...`},
	}},
	{"where", Mapping{Where: text("x IS NOT NULL")}, watched, [][2]string{
		{`{"state": "online"}`, "dropped 1"},
		{`[{"id": "bad"}, {"x": 1, "ts": "2024-01-01"}, {}]`, "(2024-01-01 00:00:00|1) dropped 2"},
		{`{"x": "warm", "ts": "2024-01-01"}`, `error: column "x"...`},
		{`{"x": 1}`, `error: the time, "ts", is missing or null`},
		{`online`, "error: malformed..."},
	}},
	{"where on the topic", Mapping{FromTopic: []int{notePlace}, Where: text(`"Note" NOT LIKE '%/availability'`)}, loose, [][2]string{
		{"a/b\t" + `[{"x": 1, "note": "own"}, {"x": 2}]`, "(1|a/b) (2|a/b)"},
		{"a/availability\tonline", "dropped 1"},
		{"a\tonline", "error: malformed..."},
		{"\xff\t{\"x\": 1}", `error: column "Note", from the topic...`},
	}},
	{"on_error", Mapping{NullOnError: true}, watched, [][2]string{
		{`{"ts": "2024-01-01", "x": "", "ok": true}`, `(2024-01-01 00:00:00|t) [x] column "x": invalid input syntax for type real: ""`},
		{`[{"ts": "soon"}, {"ts": "2024-01-01"}]`, `(2024-01-01 00:00:00) [] element 1: column "ts"...`},
		{`[{"ts": "2024-01-01", "id": 1}, {"ts": "2024-01-01", "id": "two"}]`, `(1|2024-01-01 00:00:00) [] element 2: column "id"...`},
		{`[{"x": 1}, {"ts": "2024-01-01"}]`, `(2024-01-01 00:00:00) [] element 1: the time, "ts", is missing or null`},
		{`[{"ts": "2024-01-01"}, `, "error: element 2: malformed..."},
	}},
	{"advice", Mapping{}, loose, [][2]string{
		{`{"id": 1, "a": {"id": 2, "x": {}}}`, "(1)"},
		{`{"a": {"b:0": [{"X": 1}]}, "more": {"note": "n"}}`, `error: no field has the name of a column COLUMNS (x = '$.a["b:0"][0].X', "Note" = '$.more.note')`},
		{`[{"id": 1, "a": {"x": 1, "ok": true}}]`, "(1) COLUMNS (ok = '@.a.ok')"},
	}},
	{"bare values", Mapping{Format: Value, Columns: mapped("x", "$", "Note", "$")}, loose, [][2]string{
		{" 412.5\n", "(412.5|412.5)"}, {"on", "(1|on)"}, {"nan", "(nan)"}, {`"7"`, "(7|7)"}, {"null", "()"},
		{"unavailable", `error: column "x"...`}, {"", "error: the message is empty"},
	}},
	{"csv", Mapping{Format: CSV, Delimiter: ';', Epoch: time.Second, Columns: mapped("ts", "$[0]", "Note", "$[1]", "id", "$[-1]")}, loose, [][2]string{
		{"1704067200;\"a;\"\"b\"; 7.0\r\n\n;;\n", `(7|2024-01-01 00:00:00|a;"b) ()`},
		{"1704067200;a;1\n1704067200;a;b", `error: line 2: column "id"...`},
		{";a;1\n;\"a", "error: line 2: malformed CSV..."},
	}},
	{"csv with a header", Mapping{Format: CSV, Header: true}, loose, [][2]string{
		{"X,other,id\n1.5,a,2\n", "(2|1.5)"},
		{"x,id\n1\n", "error: line 2: it has 1 fields, and the header has 2"},
		{"1,2\n", "error: line 1: no field has the name of a column"},
	}},
	{"json lines", Mapping{Format: JSONLines}, loose, [][2]string{
		{"{\"id\": 1}\n\n{\"id\": 2}", "(1) (2)"}, {"{\"id\": 1}\n\n{\"id\": {}}", `error: line 3: column "id"...`},
	}},
	{"line protocol", Mapping{Format: Influx, NullOnError: true, Columns: mapped("Note", "$.measurement")}, watched, [][2]string{
		{"cpu,id=7 x=1.5,ok=t 1704067200123000000\nmem x=2i", "(7|2024-01-01 00:00:00.123|1.5|cpu|t) (2024-06-01 12:00:00|2|mem)"},
		{"cpu\ncpu x=1", "(2024-06-01 12:00:00|1|cpu) [] line 1: the line has no fields"},
		{"cpu x=1 1717228800", "[] line 1: the timestamp is a time of these years only with epoch = 's'..."},
	}},
	{"a row of each field of a line", Mapping{Format: Influx, Epoch: time.Second, Rows: text("$.fields.*"), Columns: mapped("Note", "", "x", "@", "id", "$.tags.n")}, watched, [][2]string{
		{"cpu,n=7 a=1,b=2 1704067200", "(7|2024-01-01 00:00:00|1|a) (7|2024-01-01 00:00:00|2|b)"},
	}},
}

func TestMessages(t *testing.T) {
	for _, story := range stories {
		d := newDecoder(t, story.mapping, story.table)
		for _, c := range story.cases {
			start, cut := strings.CutSuffix(c[1], "...")
			if got := decoded(t, d, c[0]); got != c[1] && (!cut || !strings.HasPrefix(got, start)) {
				t.Errorf("%s: %.80s\ngot  %.300s\nwant %s", story.name, c[0], got, c[1])
			}
		}
	}
	for epoch, number := range map[time.Duration]string{time.Millisecond: "1704067200123", time.Microsecond: "1.704067200123e15", time.Nanosecond: "1704067200123000001"} {
		if got := decoded(t, newDecoder(t, Mapping{Epoch: epoch}, loose), `{"ts": `+number+`}`); got != "(2024-01-01 00:00:00.123)" {
			t.Errorf("%s in units of %v is %s", number, epoch, got)
		}
	}
}

func TestBadMappingsAreRefused(t *testing.T) {
	for code, mappings := range map[sqlerr.Code][]Mapping{
		sqlerr.UndefinedColumn:  {{Columns: mapped("y", "$.y")}, {Where: text("y > 0")}},
		sqlerr.DuplicateColumn:  {{Columns: mapped("x", "$.a", "x", "$.b")}},
		sqlerr.DatatypeMismatch: {{Where: text("x + 1")}},
		sqlerr.InvalidObjectDefinition: {
			{Columns: mapped("x", "$.*")}, {Columns: mapped("Note", "")}, {Rows: text("@.a")}, {Format: Value}, {Format: CSV},
			{Format: Value, Columns: mapped("x", "$.a")}, {Format: CSV, Columns: mapped("x", "$.a")},
			{Format: CSV, Rows: text("$"), Columns: mapped("x", "$[0]")}, {FromTopic: []int{notePlace}, Columns: mapped("Note", "$.a")},
		},
	} {
		for _, m := range mappings {
			if _, err := New(m, objects, loose); !sqlerr.Is(err, code) || sqlerr.From(err).Hint == "" {
				t.Errorf("%+v gives %v, not %s with a hint", m, err, code)
			}
		}
	}
	for _, bad := range []string{"a", "$a", "$.", "$..a", "$.a-b", "$.0", "$[01]", "$[-0]", "$[1:2]", "$[1,2]", "$[?@.a]", "$['a]", `$["\q"]`, "$[", "$" + strings.Repeat(".a", 33)} {
		if _, err := parsePath(text(bad)); !sqlerr.Is(err, sqlerr.SyntaxError) {
			t.Errorf("the path %s gives %v", bad, err)
		}
	}
}

func TestRowsCostNoAllocation(t *testing.T) {
	rows := column.NewBatch(columns)
	message := []byte(`[{"id": 7, "ts": "2024-01-01T00:00:00Z", "x": 21.53, "note": "a\tb"}, {"id": 8, "ts": 1704067200, "x": 3, "a": {"b": [1]}}]`)
	for _, m := range []Mapping{{Epoch: time.Second}, {Epoch: time.Second, Columns: mapped("x", "@.a.b[0]", "ok", "$[1].a.b[0]"), Where: text("id > 0")}} {
		d := newDecoder(t, m, watched)
		d.adviser.budget = 0 // as it soon is in a busy source
		if n := testing.AllocsPerRun(100, func() {
			if rows.Reset(); d.Decode(rows, message, nil).Rejected != nil {
				t.Fail()
			}
		}); n > 0 {
			t.Errorf("%v allocations", n)
		}
	}
}

// FuzzMessages holds every format and mapping to whole rows, and to the same outcome whatever came before.
func FuzzMessages(f *testing.F) {
	var decoders []*Decoder
	for i, story := range stories {
		decoders = append(decoders, newDecoder(f, story.mapping, story.table))
		for _, c := range story.cases {
			f.Add(uint8(i), c[0][:min(len(c[0]), 300)])
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, message string) {
		i := int(which) % len(stories)
		// Space before a comma or a brace changes nothing, though it keeps values from being scanned.
		if i == 0 && json.Valid([]byte(message)) && strings.Count(message, "{") == 1 && !strings.Contains(message, "[") {
			var spaced bytes.Buffer
			_ = json.Indent(&spaced, []byte(message), "", " ")
			tight, _, _ := strings.Cut(decoded(t, decoders[0], message), "error")
			if wide, _, _ := strings.Cut(decoded(t, decoders[0], strings.ReplaceAll(spaced.String(), ",\n", " ,")), "error"); wide != tight {
				t.Errorf("it gives %s, and with spaces %s", tight, wide)
			}
		}
		used, _, _ := strings.Cut(decoded(t, decoders[i], message)+" ", "COLUMNS (")
		fresh, _, _ := strings.Cut(decoded(t, newDecoder(t, stories[i].mapping, stories[i].table), message)+" ", "COLUMNS (")
		if used != fresh {
			t.Errorf("a used decoder gives %s, and a new one %s", used, fresh)
		}
	})
}

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"$", "@.a_1.é[0][-2].*", `$[ 'a\'"' ]["\u00e9\n"][*]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spelled string) {
		p, err := parsePath(text(spelled))
		if err != nil {
			return
		}
		if again, err := parsePath(text(p.String())); err != nil || fmt.Sprint(again.relative, again.steps) != fmt.Sprint(p.relative, p.steps) {
			t.Errorf("%s is written %s, which gives %v, %v", spelled, p, again, err)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	for name, c := range map[string]struct {
		mapping Mapping
		message string
	}{
		"flat":   {Mapping{}, `{"id":17,"ts":"2024-01-01T00:00:00Z","x":21.53}`},
		"mapped": {Mapping{Columns: mapped("id", "$.ids.device", "ts", "$.at", "x", "$.up.t")}, `{"ids":{"device":17},"at":"2024-01-01T00:00:00Z","up":{"t":21.53}}`},
	} {
		b.Run(name, func(b *testing.B) {
			table := *watched
			table.Columns = columns[:3]
			d, rows, message := newDecoder(b, c.mapping, &table), column.NewBatch(table.Columns), []byte(c.message)
			for b.Loop() {
				if d.Decode(rows, message, nil); rows.Len() == 1024 {
					rows.Reset()
				}
			}
		})
	}
}
