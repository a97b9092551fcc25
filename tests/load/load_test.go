// Package load runs "tocsin load" on files as people have them, and on those of "tocsin export".
package load

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"tocsin/tests/need"
	"tocsin/tests/server"
)

// bench is a server with an empty table "readings".
type bench struct {
	*server.Conn
	t   *testing.T
	url string
}

func TestLoad(t *testing.T) {
	s := server.Start(t, server.Options{})
	for name, test := range map[string]func(bench){
		"spellings": testSpellings, "refusals": testRefusals, "new tables": testNewTables, "parquet": testParquet,
		"bad row": testBadRow, "real readings": testRealReadings, "engine": testEngine,
		"files": testFiles, "export": testExport, "export refusals": testExportRefusals,
	} {
		t.Run(name, func(t *testing.T) {
			b := bench{s.Connect(t), t, s.URL()}
			b.Exec("DROP TABLE IF EXISTS readings, fresh CASCADE")
			b.Exec("CREATE TABLE readings (device_id int, ts timestamp(0), value float8, site text)")
			test(b)
		})
	}
}

// file has a name that a shell, a pattern or an SQL string would stumble over.
func (b bench) file(content string) string {
	path := filepath.Join(b.t.TempDir(), "it's [1]*.CSV")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		b.t.Fatal(err)
	}
	return path
}

func (b bench) load(stdin string, args ...string) (output string, err error) {
	return b.run("load", stdin, args...)
}

func (b bench) run(command, stdin string, args ...string) (output string, err error) {
	cmd, err := server.Command(append([]string{command, "--url", b.url}, args...)...)
	if err != nil {
		b.t.Fatal(err)
	}
	cmd.Stdin = strings.NewReader(stdin)
	printed, err := cmd.CombinedOutput()
	return string(printed), err
}

func (b bench) mustLoad(args ...string) string {
	b.t.Helper()
	output, err := b.load("", args...)
	if err != nil {
		b.t.Fatalf("%v: %s", err, output)
	}
	return output
}

func gzipped(text string) string {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return zipped.String()
}

const (
	header = "device_id,ts,value,site\n"
	first  = "1000,2024-03-04 08:15:00,-1234.5,Köln\n"
	second = "7,2024-03-24 18:00:00,2.25,\n"
	plain  = header + first + second
	lines  = `{"Device_ID": 1000, "ts": "2024-03-04T09:15:00+01:00", "value": -1234.5, "site": "K\u00f6ln"}` + "\n" +
		`{"value": 2.25, "ts": "2024-03-24T18:00:00Z", "device_id": 7}` + "\n"
)

var plainRows = []string{"1000|2024-03-04 08:15:00|-1234.5|Köln", "7|2024-03-24 18:00:00|2.25|NULL"}

func with(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plain) }

func testSpellings(b bench) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with(",", "\t"))
	windows, _ := charmap.Windows1252.NewEncoder().String(plain)
	for name, c := range map[string]struct{ content, flags string }{
		"plain":              {plain, ""},
		"gzip":               {gzipped(plain), ""},
		"byte-order mark":    {"\uFEFF" + with("\n", "\r\n"), ""},
		"UTF-16 with tabs":   {utf16, ""},
		"Windows":            {windows, "--encoding windows-1252"},
		"mixed line ends":    {with("site\n", "site\r\n"), ""},
		"German":             {with(",", ";", "1000", "1.000", "1234.5", "1.234,5", "2.25", "2,25", "2024-03-04", "04.03.2024", "2024-03-24", "24.03.2024"), ""},
		"American":           {with("-1234.5", `"(1,234.5)"`, "2024-03-04 08:15:00", "3/4/2024 8:15 AM", "2024-03-24 18:00:00", "3/24/2024 6:00 PM"), ""},
		"day first":          {with("2024-03-04", "04/03/2024", "2024-03-24", "24/03/2024"), ""},
		"short years":        {with("2024-03-04", "24/03/04", "2024-03-24", "24/03/24"), "--date-order ymd"},
		"epoch":              {with("2024-03-04 08:15:00", "1709540100000", "2024-03-24 18:00:00", "1.7113032e12"), "--epoch ms"},
		"spreadsheet serial": {with("2024-03-04 08:15:00", "45355.34375", "2024-03-24 18:00:00", "45375.75"), "--epoch excel"},
		"local zone":         {with("08:15:00", "07:15:00Z"), "--timezone Europe/Berlin"},
		"report":             {"Plant 3\nExported,2024-04-01\n\n" + header + "-,UTC,kWh,\n" + first + "  \n" + second + ",,,\n", ""},
		"other order":        {"Site, VALUE ,note,Device ID,TS\nKöln, −1234.5 ,x,1000.0,4 Mar 2024 08:15\n,2.25,,7,2024/03/24 18:00\n", ""},
		"no header":          {first + second, "--no-header"},
		"renamed":            {with("value", "kWh", "2.25,", "2.25,?"), "--rename kwh=value --null ?"},
		"JSON Lines":         {lines, ""},
		"JSON array":         {gzipped("[" + strings.Replace(lines, "\n", ",", 1) + "]"), ""},
	} {
		output, err := b.load("", append(strings.Fields(c.flags), "Readings", b.file(c.content))...)
		if diff := server.Diff(b.Rows("SELECT * FROM readings"), plainRows); err != nil || diff != "" {
			b.t.Errorf("%s: %v\n%s%s", name, err, output, diff)
		}
		b.Exec("TRUNCATE readings")
	}
	if output, err := b.load(plain, "readings", "-"); err != nil {
		b.t.Fatal(output)
	}
	b.Expect("SELECT * FROM readings", plainRows...)
}

func testRefusals(b bench) {
	for content, message := range map[string]string{
		header + "1,03/04/2024,1,\n":                   "--date-order",
		header + "1,13/04/2024,1,\n1,04/13/2024,1,\n":  `row 3, column ts: "04/13/2024"`,
		header + "1,2024-03-04,\"1,234\",\n":           "--decimal",
		"device_id;ts;value;site\n1;2024-03-04;1.234;": "--decimal",
		header + "1,240304,1,\n":                       "--epoch",
		with("2.25", "#DIV/0!"):                        `row 3, column value: "#DIV/0!"`,
		with("7,", "7.5,"):                             `row 3, column device_id: "7.5"`,
		with("2.25,", "2,25,x"):                        "row 3 has 5 fields",
		with("2.25,\n", "2."):                          "row 3 has 3 fields",
		with("Köln", `"Kö"ln`):                         "Line: 2",
		with("Köln", "K\xf6ln"):                        "--encoding",
		with("value", "valeu"):                         "--rename",
		first + second:                                 "--no-header",
		"1,5;2,5\n3,5;4,5\n":                           "--delimiter",
		lines + "[1]\n":                                "row 3",
		gzipped(plain)[:40]:                            "unexpected EOF",
		"":                                             "empty",
	} {
		output, err := b.load("", "readings", b.file(content))
		if err == nil || !strings.Contains(output, message) || !strings.Contains(output, "0 rows were committed") {
			b.t.Errorf("%q: want %s, got %s", content, message, output)
		}
	}
	b.Expect("SELECT count(*) FROM readings", "0")
}

func testNewTables(b bench) {
	output := b.mustLoad("fresh", b.file("Device ID;Zip;Day;Select;kWh;At\n1;01234;31.01.2024;true;5;2024-01-31T12:00:00+01:00\n"),
		b.file(`{"device_id": 2, "zip": "99999", "kwh": 0.5, "tags": ["a"], "big": 123456789012345678901}`))
	const want = `CREATE TABLE fresh (device_id bigint, zip text, day date, "select" boolean, kwh double precision, at timestamptz, tags jsonb, big numeric(38,0));`
	if !strings.Contains(output, want) {
		b.t.Error(output)
	}
	b.Expect("SELECT * FROM fresh", "1|01234|2024-01-31|t|5|2024-01-31 11:00:00+00|NULL|NULL", `2|99999|NULL|NULL|0.5|NULL|["a"]|123456789012345678901`)
	b.Exec("DROP TABLE fresh")

	if output, err := b.load("", "fresh", b.file("name\na|b\nc|d\n")); err == nil || !strings.Contains(output, "--skip") {
		b.t.Error(output)
	}
	mostlyNumbers := b.file("a,b\n1,x\n2,\"y\\\t\"\"\nz\"\n3a,\n")
	if output, err := b.load("", "fresh", mostlyNumbers); err == nil || !strings.Contains(output, "--text") {
		b.t.Error(output)
	}
	b.mustLoad("fresh", mostlyNumbers, "--text", "a")
	b.Expect("SELECT * FROM fresh", "1|x", "2|y\\\t\"\nz", "3a|NULL")
}

// The file was written by DuckDB from the statement in testdata/types.sql.
func testParquet(b bench) {
	output := b.mustLoad("fresh", "testdata/types.parquet")
	if !strings.Contains(output, "(id integer, ts timestamptz, value real, price numeric(6,2), site text, raw bytea, tags jsonb)") {
		b.t.Error(output)
	}
	b.Expect("SELECT * FROM fresh", `1|2024-03-04 07:15:00.5+00|40.1|1.50| 03/04/2024|\x00ff|[1, 2]`, "2|NULL|-Infinity|NULL||NULL|NULL")
}

func testBadRow(b bench) {
	output, err := b.load("", "readings", b.file(header+strings.Repeat("1,2024-03-04,1,\n", 500_010)+"99999999999,2024-03-04,1,\n"))
	if err == nil || !strings.Contains(output, `row 500012, column device_id: "99999999999"`) || !strings.Contains(output, "500000 rows were committed") {
		b.t.Error(output)
	}
	b.Expect("SELECT count(*) FROM readings", "500000")
}

func testRealReadings(b bench) {
	path := need.Shared(b.t, "data", "nab", "machine_temperature_system_failure.csv")
	b.mustLoad("fresh", path)
	b.Exec(`CREATE TABLE copied ("timestamp" timestamp, value float8)`)
	data, err := os.ReadFile(path)
	if err != nil {
		b.t.Fatal(err)
	}
	b.Copy("COPY copied FROM STDIN CSV HEADER", bytes.NewReader(data))
	b.Expect("SELECT * FROM fresh", b.Rows("SELECT * FROM copied")...)
}

func testEngine(b bench) {
	b.Exec("CREATE ANOMALY ENGINE watch LIKE readings INTO alerts TIME ts KEY (site) METRICS (value > 0)")
	output := b.mustLoad("watch", b.file(fmt.Sprint(plain, "7,2024-03-01 00:00:00,0,\n")))
	if !strings.Contains(output, "WARNING") || !strings.Contains(output, "3 rows loaded") {
		b.t.Error(output)
	}
	b.Expect("SELECT ts FROM alerts", "2024-03-24 18:00:00")
	b.Exec("DROP ENGINE watch")
}
