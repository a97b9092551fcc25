package formats

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"tocsin/storage/column"
)

// compareValue checks the text, JSON and binary forms of what a type reads from text.
func compareValue(t *testing.T, pg reference, typeName, text string) {
	t.Helper()
	typ := typeNamed(t, typeName)
	value := "$1::" + typeName
	r := pg.PgConn().ExecParams(t.Context(), fmt.Sprintf("SELECT %s, to_jsonb(%[1]s), %[1]s", value),
		[][]byte{[]byte(text)}, nil, nil, []int16{0, 0, 1}).Read()
	want, got := "", ""
	if r.Err == nil {
		want = fmt.Sprintf("%s %s %x", r.Rows[0][0], r.Rows[0][1], r.Rows[0][2])
	}
	v := column.NewVector(typ)
	err := v.ParseText([]byte(text), pg.zone)
	if err == nil {
		got = fmt.Sprintf("%s %s %x", v.FormatText(nil, 0, pg.zone), v.FormatJSON(nil, 0, pg.zone), v.FormatBinary(nil, 0))
	} else if v.Size() != 0 {
		t.Errorf("%s %q: an error left a value behind", typeName, text)
	}
	// NaN has many binary forms.
	if got, want := outcome(got, err), outcome(want, r.Err); got != want && (!strings.HasPrefix(got, "NaN") || !strings.HasPrefix(want, "NaN")) {
		t.Errorf("%s %q:\n got %s\nwant %s", typeName, text, got, want)
	} else if err == nil {
		if err := v.ParseBinary(r.Rows[0][2]); err != nil || string(v.FormatText(nil, 1, pg.zone)) != string(r.Rows[0][0]) {
			t.Errorf("%s %q: its binary form reads back differently (%v)", typeName, text, err)
		}
	}
}

// spellings maps types, with spaces between them, to inputs, with | between them.
var spellings = map[string]string{
	"bool": "t|TRUE|tr| yes |y|on|of|o|OFF|1|0|10|n|no|nope||f",
	"int2 int4 int8": "0|-0|+5| 12 |1 2||-|+|1.0|1e3|0x10|1_000|32767|32768|-32768|-32769|2147483647|2147483648|-2147483648|" +
		"9223372036854775807|9223372036854775808|-9223372036854775808|000000000000000000000007|--1|\xff|12\x00",
	"float4 float8": "0|-0|1.5|.5|5.|.|-.5e1|1e|1e+|40.1|25.37|1e6|999999|1e15|123456789012345|0.0001|0.00001|1e23|3.3554448e7|16777217|" +
		"nan|NaN|-nan|inf|-Infinity|+inf|infi|1e39|1e-46|1e-40|1e309|1e-400|4.9e-324|0e999| 1 |1_0|0x10|0x1p-2||1,5|1.2.3|0.1234567891",
	"numeric(5,2) numeric(38,0) numeric(38,38) numeric(20,10)": "0|-0|1.005|-1.005|0.004|-0.004|999.994|999.995|1e2|1e-2|1E3|.5|5.|.||1e|abc| 7 |+3|inf|" +
		"10000|0.00001|99999999999999999999999999999999999999|99999999999999999999999999999999999999.5|0.99999999999999999999999999999999999999|" +
		"12345678901234567890|1e40|0e100|1e-100|18446744073709551616",
	"text": "|a|é\"\\\n\t\x01\x7f|\xc3|a\x00|\xed\xa0\x80",
	"date timestamp timestamp(0) timestamp(3) timestamptz timestamptz(1)": "2024-01-31|2024-02-29 12:00:00|2023-02-29|2024-13-01|2024-00-10|0000-01-01|" +
		"2024-01-31T23:59:59.9995|1999-12-31 23:59:59.5|1969-12-31 23:59:59.9999995|2024-01-31 12:00:00.123456789|2024-01-31 12:00|2024-1-2 3:4:5|" +
		"2024-01-31 24:00:00|2024-01-31 24:00:01|2024-01-31 23:59:60|2024-01-31 25:00:00|2024-01-31 12:60:00|2024-01-31t12:00:00z|2024-01-31 12:00:00Z|" +
		"2024-01-31 12:00:00+02|2024-01-31 12:00:00-0830|2024-01-31 12:00:00+05:30|2024-01-31 12:00:00 +01:02:03|2024-01-31 12:00:00+16|2024-01-31 +02|" +
		"2024-01-31 12:00:00 UTC|2024-01-31 12:00:00 PST|2024-07-01 12:00:00 Europe/Berlin|2024-07-01 12:00:00 europe/berlin|2024-07-01 12:00 No/Where|" +
		"2024-03-10 02:30:00|2024-11-03 01:30:00|2024-11-03 00:59:59|2024-03-10 03:00:00|1800-01-01 00:00:00|2500-07-01 00:00:00|" +
		"1/2/2024|1/2/24|13/2/2024|01.02.2024|2024/01/31|2024.01.31|Jan 8 1999|January 8, 1999|8 Jan 1999|1999-Jan-08|08-Jan-1999|Jan-08-99|31 Jan 2024 08:15:00|" +
		"19990108|990108|19990108T040506|19990108 0405|1999.008|Wed, 31 Jan 2024 12:00:00 GMT|Wed Jan 31 12:00:00 2024|2024-01-31 12:05 AM|2024-01-31 1:05 pm|" +
		"2024-01-31 13:05 pm|0044-03-15 BC|0044-03-15 12:00:00+00 BC|0001-01-01|4714-11-24 BC|4714-11-22 BC|10000-01-01|200000-01-01 00:00:00|5874897-12-31|5874898-01-01|" +
		"infinity|-infinity|Infinity|epoch| 2024-01-31 ||x|12:00:00|2024|2024-01|1706702400|2024-01-31 12:00:00 x|2024-01-31 12:00:00.|2024-01-31 12:00:00 GMT+2|2024-01-31-05",
	"time time(0) time(2)": "00:00:00|23:59:59.999|24:00:00|24:00:01|4:05|04:05:06.789|040506|04:05 PM|12:00 am|04:05:06+02|04:05:06 PST|allballs|" +
		"2024-01-31 04:05:06|25:00|04:60|x||2024-01-31|T04:05:06|04:05:06.",
	"interval": "0|90|1 mon|-1 year 2 mons|1.5 months|1.5 days|36 hours|1 day -01:00:00.5|-1 day 2 hours|2 weeks ago|1 12:30:00|1-2|P1Y2M3DT4H5M6.5S|" +
		"@ 5 min|12:30|2562047788:00:54.775807|178956970 years|2147483648 days|1 fortnight|1 day 1 day|x||12:61",
	"uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|A0EEBC999C0B4EF8BB6D6BB9BD380A11|{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}|a0ee-bc99-9c0b-4ef8-bb6d-6bb9-bd38-0a11|" +
		"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11-|a0e-ebc999c0b4ef8bb6d6bb9bd380a11|{a0eebc999c0b4ef8bb6d6bb9bd380a11|",
	"bytea": `|\x|\xDEADbeef|\x de ad|\xd e|\xabc|\xzz|abc|a\\b|\001\377|\400|\1|a\|é`,
	"json jsonb": `1|-0|1.50|1e2|1E-3|0.0e5|-1.5e+1|01|1.|.5|+1|-|1e|true|tru|truex|null||[]|[1,]|[,1]|[1 2]|{}|{"a":1,}|{a:1}|{"a" 1}| [ 1 , {"b" : [ ] } ] |` +
		`{"bb":1,"a":2,"c":{"z":0,"y":1,"z":2},"a":3}|{"":1,"\u0061":2,"a":3}|"\u00e9\ud83d\ude00\/\b\u001f"|"\x"|"\u12"|"a|1 1|"é"|` + "\"a\nb\"",
	"jsonb": `"\u0000"|"\ud83d"|"\ude00"|"\ud83dx"|1e1000000`,
}

func testSpellings(t *testing.T, pg reference) {
	for types, inputs := range spellings {
		for typ := range strings.FieldsSeq(types) {
			for input := range strings.SplitSeq(inputs, "|") {
				compareValue(t, pg, typ, input)
			}
		}
	}
}

func testRandomValues(t *testing.T, pg reference) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 400 {
		compareValue(t, pg, "float8", strconv.FormatFloat(math.Float64frombits(r.Uint64()), 'e', -1, 64))
		compareValue(t, pg, "float8", strconv.FormatUint(r.Uint64()>>r.IntN(12), 10))
		compareValue(t, pg, "float4", strconv.FormatFloat(float64(math.Float32frombits(r.Uint32())), 'e', -1, 32))
		compareValue(t, pg, "float4", strconv.FormatUint(r.Uint64()>>(30+r.IntN(12)), 10))
		decimal := strconv.FormatFloat(r.NormFloat64()*math.Pow10(r.IntN(12)-3), 'f', r.IntN(12), 64)
		for _, typ := range []string{"float4", "float8", "numeric(12,5)"} {
			compareValue(t, pg, typ, decimal)
		}
		moment := time.Unix(r.Int64N(8e9)-4e9, r.Int64N(1e9)).UTC().Format("2006-01-02 15:04:05.999999999")
		compareValue(t, pg, fmt.Sprintf("timestamp(%d)", r.IntN(7)), moment)
		compareValue(t, pg, "timestamptz", moment)
	}
}

func testCasts(t *testing.T, pg reference) {
	values := map[string]string{
		"bool": "t", "int2": "-7", "int4": "40000", "int8": "9007199254740993|12", "float4": "2.5|40.1|1e20|NaN",
		"float8": "3.5|-0.5|0.1234567890123456|1e300|1e-300|Infinity|9223372036854775808", "numeric(20,3)": "2.5|-2.5|32767.5|0.001",
		"text": "ab   |abcd|12", "varchar(3)": "é", "date": "2024-07-01|infinity|300000-01-01", "time(1)": "23:59:59.9",
		"timestamp": "2024-03-10 02:30:00.75|-infinity|1960-01-01 23:00", "timestamptz": "2024-01-01 03:00:00.5+00|infinity",
		"uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "bytea": `\x01`, "json": `{"b":1, "a":2}`, "jsonb": "[1]", "timestamp(0)": "epoch",
		"interval": "1 mon 2 days 27:00:00.26|-00:30",
	}
	for to := range values {
		schema := pg.table(t, "x "+to)
		for from, texts := range values {
			for text := range strings.SplitSeq(texts, "|") {
				if text == "NaN" && schema[0].Type.Kind == column.Numeric {
					continue // which only PostgreSQL can hold
				}
				_, refusal := pg.Try("INSERT INTO t VALUES ('" + text + "'::" + from + ")")
				src, b := column.NewVector(typeNamed(t, from)), column.NewBatch(schema)
				if err := src.ParseText([]byte(text), pg.zone); err != nil {
					t.Fatal(err)
				}
				err := b.Columns[0].AppendCast(src, 0, 1, pg.zone)
				if got, want := outcome(pg.print(b), err), outcome(pg.drain(), refusal); got != want {
					t.Errorf("%s %s as %s: got %s, want %s", from, text, to, got, want)
				}
			}
		}
	}
}

func testDurations(t *testing.T, pg reference) {
	for text := range strings.SplitSeq("3 minutes|30s|1h 30m|1h30m|00:05:00|1:30|1:30.5|1 day 12:00:00|1 12:00:00|1.5 hours|.5s|2 weeks|250ms|7 us|90|"+
		"-5 min|1 hour -5 min|@ 1 hour ago|PT5M|P1DT2H|P2W|0 months 1 day|1 HOUR, 5 MINS|100:00:00||x|5 parsecs|1h 1h|1 2|minutes", "|") {
		rows, refusal := pg.Try("SELECT (extract(epoch FROM interval '" + text + "') * 1e6)::int8")
		micros, err := column.ParseDuration(text)
		if got, want := outcome(fmt.Sprint(micros), err), outcome(strings.Join(rows, ""), refusal); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func testZones(t *testing.T, pg reference) {
	for _, name := range []string{"UTC", "utc", "Etc/UTC", "europe/berlin", "US/EASTERN", "america/port-au-prince", "Asia/Kolkata",
		"GMT-05:00", "UTC+3", "+03:00", "-7", "5.5", "Etc/GMT+2", "Mars/Olympus", "Local", "../UTC", ""} {
		rows, refusal := pg.Try("SET TimeZone = '" + name + "'; SELECT timestamptz '2024-07-01 12:00+00', current_setting('TimeZone')")
		zone, err := column.LoadZone(name)
		v := column.Vector{Type: column.Of(column.TimestampTZ), Ints: []int64{time.Date(2024, 7, 1, 12, 0, 0, 0, time.UTC).UnixMicro()}}
		got := fmt.Sprintf("%s|%s", v.FormatText(nil, 0, zone), zone)
		if got, want := outcome(got, err), outcome(strings.Join(rows, ""), refusal); got != want {
			t.Errorf("%q: got %s, want %s", name, got, want)
		}
	}
}
