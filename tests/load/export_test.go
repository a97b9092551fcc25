package load

import (
	"os"
	"path/filepath"
	"strings"
)

const everyType = `b boolean, i2 smallint, i4 integer, i8 bigint, f4 real, f8 double precision, n numeric(38,10), small numeric(4,1), ` +
	`t text, "Short ""Name""" character varying(5), d date, at time(3), ts timestamp(0), tz timestamptz, u uuid, raw bytea, j json, jb jsonb`

const edgeValues = `
	(true, -32768, 2147483647, -9223372036854775808, 3.4028235e38, 0.30000000000000004, -9999999999999999999999999999.9999999999, 0.5,
		E' a,"b"\r\n\\. ', '', '0044-03-15 BC', '24:00:00', '0044-03-15 12:00:00 BC', '2024-10-27 02:30:00.000001+02',
		'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '\x00ff0a', '{"b": 1.10,  "a": [null], "a": 1e400}', '{"big": 123456789012345678901234567890}'),
	(false, 0, 0, 0, 'NaN', '-0', 0, -999.9, 'NULL', 'NA', 'infinity', '00:00:00.001', '-infinity', '0001-01-01 00:00:00+00 BC', NULL, '', 'null', '"x"'),
	(NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(NULL, NULL, NULL, NULL, '-Infinity', 5e-324, NULL, NULL, 'Total', '007', '5874897-12-31', NULL, '294246-12-31 23:59:59', 'infinity', NULL, NULL, '""', 'null')`

func (b bench) mustExport(args ...string) string {
	b.t.Helper()
	output, err := b.run("export", "", args...)
	if err != nil {
		b.t.Fatalf("%v: %s", err, output)
	}
	return output
}

func testExport(b bench) {
	b.Exec("CREATE TABLE everything (" + everyType + "); INSERT INTO everything VALUES " + edgeValues)
	defer b.Exec("DROP TABLE everything")
	dir := filepath.Join(b.t.TempDir(), "it's [1]*")
	if err := os.Mkdir(dir, 0o700); err != nil {
		b.t.Fatal(err)
	}
	want, parquet := b.Rows("SELECT * FROM everything"), filepath.Join(dir, "all.parquet")
	if output := b.mustExport("Everything", parquet); !strings.Contains(output, "4 rows exported") {
		b.t.Error(output)
	}
	if output := b.mustLoad("fresh", parquet); !strings.Contains(output, "("+everyType+")") {
		b.t.Error(output)
	}
	b.Expect("SELECT * FROM fresh", want...)
	for _, name := range []string{"all.csv", "all.csv.gz"} {
		b.Exec("TRUNCATE fresh")
		b.mustExport("everything", filepath.Join(dir, name))
		b.mustLoad("fresh", filepath.Join(dir, name), "--exact")
		b.Expect("SELECT * FROM fresh", want...)
	}

	for query, c := range map[string]struct {
		columns string
		rows    []string
	}{
		"SELECT t FROM (VALUES (1, NULL), (2, ''), (3, 'x'), (4, NULL)) v (n, t) ORDER BY n -- one column": {"(t text)", []string{"NULL", "", "x", "NULL"}},
		"SELECT i4 FROM everything WHERE false;":                                                           {"(i4 integer)", nil},
		"SELECT sum(small), ARRAY[1, 2] AS list, interval '90 minutes' AS span FROM everything":            {"(sum numeric(38,1), list text, span text)", []string{"-999.4|{1,2}|01:30:00"}},
	} {
		b.Exec("DROP TABLE fresh")
		b.mustExport(query, parquet, "--overwrite")
		if output := b.mustLoad("fresh", parquet); !strings.Contains(output, c.columns) {
			b.t.Error(output)
		}
		b.Expect("SELECT * FROM fresh", c.rows...)
		b.Exec("TRUNCATE fresh")
		if output, err := b.load(b.mustExport(query, "-"), "fresh", "-", "--exact"); err != nil {
			b.t.Error(output)
		}
		b.Expect("SELECT * FROM fresh", c.rows...)
	}
	if files, _ := os.ReadDir(dir); len(files) != 3 {
		b.t.Errorf("the directory has %v", files)
	}
}

func testExportRefusals(b bench) {
	old := b.file("old")
	fresh := filepath.Join(filepath.Dir(old), "new.parquet")
	b.Exec("INSERT INTO readings (device_id) VALUES (1), (0)")
	for message, args := range map[string][]string{
		"--overwrite":      {"readings", old},
		"--format":         {"readings", fresh + ".xlsx"},
		"does not exist":   {"nothing", fresh},
		"no rows":          {"SET TIME ZONE 'UTC'", fresh},
		"division by zero": {"SELECT 1 / device_id FROM readings", old, "--overwrite"},
		"cannot write in":  {"readings", filepath.Join(fresh, "x.csv")},
		"only CSV":         {"readings", "-", "--format", "parquet"},
	} {
		if output, err := b.run("export", "", args...); err == nil || !strings.Contains(output, message) {
			b.t.Errorf("%v: want %s, got %s", args, message, output)
		}
	}
	files, _ := os.ReadDir(filepath.Dir(old))
	if content, _ := os.ReadFile(old); len(files) != 1 || string(content) != "old" {
		b.t.Errorf("the directory has %v, and the old file %q", files, content)
	}
}
