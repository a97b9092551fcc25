package remotewrite

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"tocsin/storage/column"
	"tocsin/tests/prompb"
)

// decode gives a line for each row and each rejection. It fills batches of two rows.
func decode(cache *Cache, message []byte) (lines []string) {
	d := &Decoder{Rest: message, Cache: cache, Reject: func(_ []byte, reason error) error {
		lines = append(lines, "rejected: "+reason.Error())
		return nil
	}}
	for more := true; more; {
		rows := column.NewBatch(Columns)
		var err error
		if more, err = d.Fill(rows, 2); err != nil {
			return []string{err.Error()}
		}
		for i := range rows.Len() {
			var cells []string
			for _, v := range rows.Columns {
				cells = append(cells, string(v.FormatJSON(nil, i, time.UTC)))
			}
			lines = append(lines, strings.Join(cells, " "))
		}
	}
	return lines
}

var (
	one  = prompb.Sample(1000, 1)
	good = slices.Concat(
		prompb.Series(prompb.Labels("__name__", "up", "instance", "a:1", "job", `x"y`, "none", ""),
			one, prompb.Sample(-1, math.NaN()), prompb.Sample(0, math.Float64frombits(0x7ff0000000000002))),
		prompb.Field(3, []byte("metadata")),
		prompb.Series(prompb.Field(2, nil), prompb.Labels("__name__", "late")),
	)
)

func TestSamples(t *testing.T) {
	var cache Cache
	for message, want := range map[string][]string{
		string(good): {
			`"1970-01-01T00:00:01+00:00" "up" {"job": "x\"y", "instance": "a:1"} 1`,
			`"1969-12-31T23:59:59.999+00:00" "up" {"job": "x\"y", "instance": "a:1"} "NaN"`,
			`"1970-01-01T00:00:00+00:00" "up" {"job": "x\"y", "instance": "a:1"} null`,
			`"1970-01-01T00:00:00+00:00" "late" {} 0`,
		},
		string(good[:len(good)-1]): {"the body is not a WriteRequest of remote write 1.0"},
		"\x08\x01":                 {"the body is not a WriteRequest of remote write 1.0"},
		string(prompb.Series(prompb.Labels("a", "b"), one)):                               {"rejected: it has no label __name__"},
		string(prompb.Series(prompb.Labels("__name__", "a", "b", "1", "b", "2"), one)):    {`rejected: it has the label "b" twice`},
		string(prompb.Series(prompb.Labels("__name__", "\xff"), one)):                     {`rejected: invalid byte sequence for encoding "UTF8": 0xff`},
		string(prompb.Series(prompb.Labels("__name__", strings.Repeat("a", 1<<16)), one)): {"rejected: its labels have more than 64 kB"},
		string(prompb.Series(prompb.Labels("__name__", "a"), prompb.Field(4, nil))):       {"rejected: " + errHistogram.Error()},
		string(prompb.Series(prompb.Labels("__name__", "a"), prompb.Sample(1<<60, 1))):    {"rejected: the timestamp 1152921504606846976 is outside the years 1 to 9999"},
	} {
		for range 2 { // the second time from the cache
			if got := decode(&cache, []byte(message)); !slices.Equal(got, want) {
				t.Errorf("%.100q gives\n%q\nwant\n%q", message, got, want)
			}
		}
	}
}

func TestTheExpectedSeriesNeedNotCome(t *testing.T) {
	var cache Cache
	first, name := prompb.Series(prompb.Labels("__name__", "a"), one), prompb.Labels("__name__", "b")
	for _, c := range []struct {
		parts []byte
		want  string
	}{
		{slices.Concat(name, one), `"b" {} 1`},
		{slices.Concat(name, prompb.Labels("k", "v"), one), `"b" {"k": "v"} 1`},
		{slices.Concat(name, one), `"b" {} 1`},
		{slices.Concat(name, one, prompb.Labels("k", "w")), `"b" {"k": "w"} 1`},
	} {
		for range 2 {
			if got := decode(&cache, slices.Concat(first, prompb.Series(c.parts))); len(got) != 2 || !strings.HasSuffix(got[1], c.want) {
				t.Errorf("got %q, want %s", got, c.want)
			}
		}
	}
}

func TestKnownSeriesTakeNoAllocation(t *testing.T) {
	d, rows := &Decoder{Cache: new(Cache)}, column.NewBatch(Columns)
	if n := testing.AllocsPerRun(10, func() {
		rows.Reset()
		d.Rest = good
		if _, err := d.Fill(rows, 100); err != nil || rows.Len() != 4 {
			t.Fatal(rows.Len(), err)
		}
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestCacheIsBounded(t *testing.T) {
	var s shard
	for i := range 100 {
		s.add(uint64(i), &series{sent: strings.Repeat("x", shardBytes/10)})
	}
	if len(s.entries) != 9 {
		t.Errorf("the shard has %d entries of a tenth of its size", len(s.entries))
	}
}

// Labels must be jsonb as SQL would have stored it, whatever the cache holds.
func FuzzDecoder(f *testing.F) {
	f.Add(good)
	var used Cache
	f.Fuzz(func(t *testing.T, message []byte) {
		if got, want := fmt.Sprint(decode(&used, message)), fmt.Sprint(decode(new(Cache), message)); got != want {
			t.Fatalf("a used cache gives\n%s\nand a new one\n%s", got, want)
		}
		rows := column.NewBatch(Columns)
		d := &Decoder{Rest: message, Cache: &used, Reject: func([]byte, error) error { return nil }}
		_, _ = d.Fill(rows, 100)
		for i := range rows.Len() {
			labels := rows.Columns[2].Bytes(i)
			if canonical, err := column.CanonicalJSON(nil, labels); err != nil || string(canonical) != string(labels) {
				t.Errorf("%s is not jsonb, which would be %s: %v", labels, canonical, err)
			}
		}
	})
}
