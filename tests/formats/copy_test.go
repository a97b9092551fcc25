package formats

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/sqlfront/copydata"
	"tocsin/sqlfront/parse"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func copyOptions(t *testing.T, sql string, schema column.Schema) (*copydata.Options, error) {
	statements, err := parse.Query(sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return copydata.ReadOptions(statements[0].Node.(*parse.Postgres).Tree.GetCopyStmt(), "t", schema.Names())
}

// compareCopy checks the rows or the error, with the data whole and a byte at a time.
func compareCopy(t *testing.T, pg reference, schema column.Schema, options, data string, withContext bool) {
	t.Helper()
	sql := "COPY t FROM STDIN " + options
	_, refusal := pg.PgConn().CopyFrom(t.Context(), strings.NewReader(data), sql)
	want := outcome(pg.drain(), refusal)
	if e, ok := errors.AsType[*pgconn.PgError](refusal); ok && withContext {
		want += " " + e.Where
	}
	for _, r := range []io.Reader{strings.NewReader(data), iotest.OneByteReader(strings.NewReader(data))} {
		b := column.NewBatch(schema)
		o, err := copyOptions(t, sql, schema)
		if err == nil {
			target := copydata.Target{Name: "t", Columns: schema, Places: column.Everything(len(schema)).Columns, Zone: pg.zone, Default: nulls}
			_, err = copydata.NewDecoder(r, target, o).Fill(b)
		}
		got := outcome("", err)
		if err == nil {
			got = pg.print(b)
		} else if withContext {
			got += " " + sqlerr.From(err).Where
		}
		if got != want {
			t.Errorf("%s with %q:\n got %q\nwant %q", options, data, got, want)
			return
		}
	}
}

func testCopyFrom(t *testing.T, pg reference) {
	schema := pg.table(t, "a int4 NOT NULL; b text; c timestamptz(0)")
	const first = "1,x,2024-01-31 12:00:00\n"
	for _, options := range []string{"CSV", "(FORMAT csv, HEADER)", "(FORMAT csv, NULL '7')", "(DELIMITER ',')", "DELIMITER AS ',' NULL AS ''",
		"CSV FORCE NOT NULL b", "(FORMAT csv, FORCE_NULL (b, c))", `CSV QUOTE '''' ESCAPE '\'`, "(FORMAT csv, FREEZE off, ENCODING 'latin1')"} {
		for _, data := range []string{"", "2,,\n", "7,7,7\n", `2,"",""`, "\"2\",\"a,b\",\"epoch\"\n\"7\",\"\",\n", `2,\N,\N` + "\n", "x,y,\n", ",y,\n", "2,y\n", "2,y,,\n", "\n", "2x,y,\n", " 2 , y ,epoch\n",
			"2,\"a\nb\"\"\",epoch\nx,,\n", `2,'a\'b,',epoch`, "2,\"open,\n", `2,a\tb\x41\101\,\\,epoch`, "\\.\nignored", "2,y,epoch\r\n", "2,é,2024-07-01T12:00:00.5+02\n",
			"2,y,2024-01-31 12:00:00 BC\n", "99999999999,y,epoch\n"} {
			compareCopy(t, pg, schema, options, first+data, true)
		}
		compareCopy(t, pg, schema, options, strings.Repeat("1,x,epoch\r\n", 3)+"\\.\r\n", true)
		compareCopy(t, pg, schema, options, strings.Repeat("1,x,epoch\r", 3), true)
	}
	for _, header := range []string{"a,b,c\n", "\"a\",b,c\n", "a,c,b\n", "a,b\n", "a,b,\n"} {
		compareCopy(t, pg, schema, "(FORMAT csv, HEADER match)", header+first, true)
	}
	for _, options := range []string{"(FORMAT xml)", "(colour 1)", "(FORMAT csv, FORMAT csv)", "(DELIMITER ',,')", "(DELIMITER 'a')", "(DELIMITER E'\\n')", "(QUOTE 'x')",
		"(FORMAT binary, NULL '')", "(FORMAT binary, HEADER)", "(HEADER maybe)", "CSV QUOTE ','", "CSV NULL ','", `CSV NULL '"'`, "CSV FORCE QUOTE a",
		"CSV FORCE NOT NULL z", "(FORCE_NULL (a))", "(DELIMITER)", "(FORMAT csv, FORCE_NULL 1)", "(HEADER 1)"} {
		compareCopy(t, pg, schema, options, "", false)
	}
}

func testRandomCopy(t *testing.T, pg reference) {
	r := rand.New(rand.NewPCG(3, 4))
	pieces := []string{",", ",", "\n", "\n", "\r", "\r\n", `"`, `"`, `\`, `\N`, "\\.\n", "a", "1", "x4", " "}
	for _, columns := range []string{"a text", "a text; b text"} {
		schema := pg.table(t, columns)
		for range 400 {
			data := []string{"", strings.Repeat(",", len(schema)-1) + "\n"}[r.IntN(2)]
			for range r.IntN(8) {
				data += pieces[r.IntN(len(pieces))]
			}
			compareCopy(t, pg, schema, []string{"CSV", `CSV ESCAPE '\'`, "(DELIMITER ',')"}[r.IntN(3)], data, false)
		}
	}
}

func testCopyTo(t *testing.T, pg reference) {
	for _, columns := range []string{"a text", "a text; b text"} {
		schema := pg.table(t, columns)
		rows := [][][]byte{make([][]byte, len(schema))}
		pg.Exec("INSERT INTO t VALUES (NULL)")
		for _, text := range []string{"", "a,b", `"q'`, "\t\n\r\b\f\v\x01", `\.`, `\N`, "a|b", "nil"} {
			pg.Exec("INSERT INTO t VALUES (" + column.QuoteLiteral(text) + ")")
			rows = append(rows, append([][]byte{[]byte(text)}, make([][]byte, len(schema)-1)...))
		}
		for _, options := range []string{"", "(HEADER, DELIMITER '|')", "CSV HEADER", "CSV HEADER FORCE QUOTE *", `CSV NULL 'nil' QUOTE '''' ESCAPE '\'`, "BINARY"} {
			var want bytes.Buffer
			if _, err := pg.PgConn().CopyTo(t.Context(), &want, "COPY t TO STDOUT "+options); err != nil {
				t.Fatal(err)
			}
			o, err := copyOptions(t, "COPY t TO STDOUT "+options, schema)
			if err != nil {
				t.Fatal(err)
			}
			e := copydata.NewEncoder(o)
			got := e.Header(nil)
			for _, row := range rows {
				got = e.Row(got, row)
			}
			if got = e.Trailer(got); string(got) != want.String() {
				t.Errorf("%s:\n got %q\nwant %q", options, got, want.String())
			}
		}
	}
}

func testCopyBinary(t *testing.T, pg reference) {
	schema := pg.table(t, "a int4; b text; c numeric(6,2); d timestamp(0)")
	pg.Exec("INSERT INTO t VALUES (1, 'x', -1.5, '2024-01-31'), (NULL, '', NULL, 'infinity')")
	var dump bytes.Buffer
	if _, err := pg.PgConn().CopyTo(t.Context(), &dump, "COPY t TO STDOUT BINARY"); err != nil {
		t.Fatal(err)
	}
	pg.drain()
	// The data is cut at every byte, and then goes on past its trailer.
	data := dump.String() + "x"
	// PostgreSQL takes half a field count for the end. We refuse it, as copydata's tests check.
	halfCounts := []int{20, strings.Index(data, "\x00\x04\xff\xff") + 1, dump.Len() - 1}
	for size := range len(data) + 1 {
		if !slices.Contains(halfCounts, size) {
			compareCopy(t, pg, schema, "BINARY", data[:size], false)
		}
	}
}
