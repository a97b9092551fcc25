package column

import (
	"strings"
	"testing"

	"tocsin/storage/sqlerr"
)

// tests/formats compares all that PostgreSQL also does. This is the rest.

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		typ  Type
		text string
		code sqlerr.Code
	}{
		{Type{Kind: Numeric, Precision: 5}, "NaN", sqlerr.FeatureNotSupported},
		{Of(Timestamp), "now", sqlerr.FeatureNotSupported},
		{Of(Timestamp), "294276-01-01", sqlerr.DatetimeFieldOverflow},
		{Of(Interval), "1 month", sqlerr.InvalidParameterValue},
		{Of(Interval), "999999999999 weeks", sqlerr.DatetimeFieldOverflow},
		{Of(Interval), "2147483647:00:00", ""},
		{Of(JSON), strings.Repeat("[", 1<<20), sqlerr.StatementTooComplex},
		{Of(JSONB), strings.Repeat(`{"a":`, 1<<20), sqlerr.StatementTooComplex},
		{Of(JSONB), "[" + strings.Repeat("1e131071,", 1000) + "1]", sqlerr.ProgramLimitExceeded},
	} {
		err := NewVector(c.typ).ParseText([]byte(c.text), nil)
		if (err == nil) != (c.code == "") || err != nil && !sqlerr.Is(err, c.code) {
			t.Errorf("%s %.30q: got %v", c.typ, c.text, err)
		}
	}
}

func TestTypeNamed(t *testing.T) {
	for name, want := range map[string]string{"symbol": "text", "decimal": "numeric", "datetime": "timestamp(0)", "double": "double precision", "long": "bigint", "pg_catalog.int4": "integer"} {
		if got, err := TypeNamed(name, nil); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v", name, got.Kind, err)
		}
	}
	for name, hint := range map[string]string{"bpchar": "varchar(n)", "timestmp": `"timestamp"`} {
		if _, err := TypeNamed(name, nil); err == nil || !strings.Contains(sqlerr.From(err).Hint, hint) {
			t.Errorf("%s: got %+v", name, err)
		}
	}
}

func TestParseBytes(t *testing.T) {
	for text, want := range map[string]int64{"50GB": 50 << 30, "64 MiB": 64 << 20, "1.5kB": 1536, "12": 12, "12 bytes": 12, "": -1, "-1": -1, "5XB": -1, "9000PB": -1} {
		if got, err := ParseBytes(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
}

func TestQuoteName(t *testing.T) {
	for name, want := range map[string]string{"a_1": "a_1", "key": "key", "time": `"time"`, "A": `"A"`, "1a": `"1a"`, `a"b c`: `"a""b c"`, "": `""`} {
		if got := QuoteName(name); got != want {
			t.Errorf("%q: got %s", name, got)
		}
	}
}
