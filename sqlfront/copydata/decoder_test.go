package copydata

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

var fleet = column.Schema{
	{Name: "deviceid", Type: column.Of(column.Int4)},
	{Name: "ts", Type: column.Type{Kind: column.Timestamp}},
	{Name: "temperature", Type: column.Of(column.Float4)},
}

func options(t testing.TB, text string, columns column.Schema) *Options {
	tree, err := pg.Parse("COPY t FROM STDIN " + text)
	if err != nil {
		t.Fatal(err)
	}
	o, err := ReadOptions(tree.Stmts[0].Stmt.GetCopyStmt(), "t", columns.Names())
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func literals(v *column.Vector, c column.Column, n int) error {
	for range n {
		if c.Default == nil {
			v.AppendNull()
		} else {
			v.AppendString(c.Default.Literal)
		}
	}
	return nil
}

func target(columns column.Schema) Target {
	return Target{Name: "t", Columns: columns, Places: column.Everything(len(columns)).Columns, Default: literals}
}

func decode(r io.Reader, into Target, o *Options) (*column.Batch, error) {
	all, d := column.NewBatch(into.Columns), NewDecoder(r, into, o)
	for more := true; more; {
		b := all.Empty()
		var err error
		if more, err = d.Fill(b); err != nil {
			return nil, err
		}
		if b.Len() > column.BatchRows || b.Size() > 2*column.BatchBytes {
			return nil, fmt.Errorf("a batch has %d rows and %d bytes", b.Len(), b.Size())
		}
		all.AppendRange(b, 0, b.Len())
	}
	return all, nil
}

func encode(b *column.Batch, o *Options) []byte {
	e := NewEncoder(o)
	data := e.Header(nil)
	for i := range b.Len() {
		cells := make([][]byte, len(b.Columns))
		for c, v := range b.Columns {
			if !v.IsNull(i) && o.Binary {
				cells[c] = v.FormatBinary([]byte{}, i)
			} else if !v.IsNull(i) {
				cells[c] = v.FormatText([]byte{}, i, nil)
			}
		}
		data = e.Row(data, cells)
	}
	return e.Trailer(data)
}

func fleetRows(n int) *column.Batch {
	b, r := column.NewBatch(fleet), rand.New(rand.NewPCG(1, 2))
	for i := range int64(n) {
		b.Columns[0].AppendInt(i % 1000)
		b.Columns[1].AppendInt(time.Date(2024, 1, 1, 0, 0, int(i/1000), 0, time.UTC).UnixMicro())
		b.Columns[2].AppendFloat(float64(float32(int(2500+550*r.NormFloat64())) / 100))
	}
	return b
}

var formats = []string{"(FORMAT text)", "(FORMAT csv)", "(FORMAT binary)"}

func TestRowsSurviveBuffersAndBatches(t *testing.T) {
	want := fleetRows(70_000)
	for _, format := range formats {
		o := options(t, format, fleet)
		data := encode(want, o)
		got, err := decode(iotest.HalfReader(bytes.NewReader(data)), target(fleet), o)
		if err != nil || !bytes.Equal(encode(got, o), data) {
			t.Errorf("%s: the rows differ (%v)", format, err)
		}
		b := column.NewBatch(fleet)
		if n := testing.AllocsPerRun(10, func() { drain(t, data, b, o) }); n > 20 {
			t.Errorf("%s: %v allocations", format, n)
		}
	}
}

func TestUnevenBinaryRows(t *testing.T) {
	want, o := fleetRows(2000), options(t, "BINARY", fleet)
	for i := range 6 {
		want.Columns[i%3].MarkNull(300 * i)
	}
	want.Columns[1].Ints[1700] = column.InfiniteTimestamp
	data := encode(want, o)
	if got, err := decode(bytes.NewReader(data), target(fleet), o); err != nil || !bytes.Equal(encode(got, o), data) {
		t.Errorf("the rows differ (%v)", err)
	}
	want.Columns[1].Ints[1900] = -1 << 62
	if _, err := decode(bytes.NewReader(encode(want, o)), target(fleet), o); sqlerr.From(err).Where != "COPY t, line 1901, column ts" {
		t.Errorf("got %+v", err)
	}
}

func TestOmittedColumns(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	into := target(column.Schema{{Name: "note", Type: column.Of(column.Text), Default: &column.Default{Literal: long}}, fleet[0], fleet[1]})
	into.Places = []int{1}
	o := options(t, "", fleet[:1])
	b, err := decode(strings.NewReader(strings.Repeat("5\n", 2000)), into, o)
	if err != nil || b.Len() != 2000 || string(b.Columns[0].Bytes(1999)) != long || b.Columns[1].Ints[1999] != 5 || !b.Columns[2].IsNull(1999) {
		t.Fatal("wrong rows: ", err)
	}
	into.Columns[2].NotNull = true
	if _, err := decode(strings.NewReader("5\n6\n"), into, o); !sqlerr.Is(err, sqlerr.NotNullViolation) || sqlerr.From(err).Where != "COPY t, line 1" {
		t.Errorf("got %+v", err)
	}
}

// These are the cases in which we do more than PostgreSQL, or otherwise.
func TestDepartures(t *testing.T) {
	header := signature + strings.Repeat("\x00", 8)
	for _, c := range []struct {
		format, data string
		code         sqlerr.Code
		hint         string
	}{
		{"CSV", "\uFEFF1,epoch,2\n", "", ""},
		{"CSV", "1;epoch;2,5\n", sqlerr.InvalidTextRepresentation, "tocsin load"},
		{"", "1,epoch,2\n", sqlerr.InvalidTextRepresentation, "tocsin load"},
		{"CSV", "deviceid,ts,temperature\n", sqlerr.InvalidTextRepresentation, "HEADER"},
		{"CSV", "\xff\xfe1\x00", sqlerr.CharacterNotInRepertoire, "tocsin load"},
		{"CSV", `"` + strings.Repeat("x", MaxRowBytes), sqlerr.ProgramLimitExceeded, "quote"},
		{"BINARY", header + "\x00", sqlerr.BadCopyFileFormat, ""},
		{"BINARY", header + "\x00\x03\x7f\xff\xff\xff", sqlerr.ProgramLimitExceeded, ""},
	} {
		_, err := decode(strings.NewReader(c.data), target(fleet), options(t, c.format, fleet))
		if err == nil && c.code != "" || err != nil && (!sqlerr.Is(err, c.code) || !strings.Contains(sqlerr.From(err).Hint, c.hint)) {
			t.Errorf("%.40q: got %+v", c.data, err)
		}
	}
}

func TestFailedInputFailsTheCopy(t *testing.T) {
	failure := errors.New("the client gave up")
	for _, data := range []string{"1,epoch,2\n1,ep", "1,epoch,2\n\\.\nmore to come"} {
		r := io.MultiReader(strings.NewReader(data), iotest.ErrReader(failure))
		if _, err := decode(r, target(fleet), options(t, "CSV", fleet)); !errors.Is(err, failure) {
			t.Errorf("%q: got %v", data, err)
		}
	}
}

func drain(t testing.TB, data []byte, b *column.Batch, o *Options) {
	d := NewDecoder(bytes.NewReader(data), target(fleet), o)
	for more := true; more; b.Reset() {
		var err error
		if more, err = d.Fill(b); err != nil {
			t.Fatal(err)
		}
	}
}

func BenchmarkFleet(b *testing.B) {
	rows := fleetRows(200_000)
	for _, format := range formats {
		o := options(b, format, fleet)
		data, batch := encode(rows, o), column.NewBatch(fleet)
		b.Run(strings.Trim(format[7:], " )"), func(b *testing.B) {
			for b.Loop() {
				drain(b, data, batch, o)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows.Len()), "ns/row")
		})
	}
}

// fuzz checks that how the data arrives changes nothing, which sets the
// one-pass path against the general one, and that what was read can be written
// and read again.
func fuzz(f *testing.F, format string) {
	samples := []string{column.Bool: "t", column.Int2: "-1", column.Int4: "70000", column.Int8: "1", column.Float4: "1.5", column.Float8: "1e-7",
		column.Numeric: "12.345", column.Text: "a,\"b\\\n", column.Varchar: "é", column.Date: "Jan 8 1999 BC", column.Time: "04:05:06.7 pm",
		column.Timestamp: "2024-01-31 12:00:00.5", column.TimestampTZ: "2024-01-31T12:00:00+01:30", column.UUID: strings.Repeat("a1", 16),
		column.Bytea: `\x00ff`, column.JSON: `[1, {"a": "\u00e9"}]`, column.JSONB: `{"b": 1e2, "a": [null]}`, column.Interval: "1 day 1:30", column.CalendarInterval: "1 mon -2 days 1:30"}
	schema := func(a, b uint8) column.Schema {
		s := column.Schema{{Name: "a"}, {Name: "b"}}
		for i, n := range []uint8{a, b} {
			if s[i].Type = column.Of(column.Kind(n%uint8(column.CalendarInterval) + 1)); s[i].Type.Kind == column.Numeric {
				s[i].Type.Precision, s[i].Type.Scale = 30, 5
			}
		}
		return s
	}
	o := options(f, format, schema(0, 0))
	for n := range uint8(column.CalendarInterval) {
		b := column.NewBatch(schema(n, n+5))
		for _, v := range b.Columns {
			v.AppendNull()
			if err := v.ParseText([]byte(samples[v.Type.Kind]), nil); err != nil {
				f.Fatal(err)
			}
		}
		f.Add(n, n+5, encode(b, o))
	}
	f.Fuzz(func(t *testing.T, a, b uint8, data []byte) {
		read := func(r io.Reader) (rows []byte, refusal string) {
			batch, err := decode(r, target(schema(a, b)), o)
			if sqlerr.Is(err, sqlerr.InternalError) {
				t.Fatal(err)
			} else if err != nil {
				return nil, "refused"
			}
			return encode(batch, o), ""
		}
		rows, refusal := read(bytes.NewReader(data))
		if slowRows, slowRefusal := read(iotest.OneByteReader(bytes.NewReader(data))); !bytes.Equal(rows, slowRows) || refusal != slowRefusal {
			t.Fatalf("whole: %q %s; by bytes: %q %s", rows, refusal, slowRows, slowRefusal)
		}
		if refusal != "" || bytes.HasPrefix(rows, []byte("\uFEFF")) {
			return
		}
		if again, refusal := read(bytes.NewReader(rows)); !bytes.Equal(again, rows) {
			t.Fatalf("%q reads back as %q %s", rows, again, refusal)
		}
	})
}

func FuzzText(f *testing.F)   { fuzz(f, "") }
func FuzzCSV(f *testing.F)    { fuzz(f, "CSV") }
func FuzzBinary(f *testing.F) { fuzz(f, "BINARY") }
