package formats

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tocsin/sqlfront/parse"
	"tocsin/storage/column"
)

var insertTypes = []string{"bool", "int2", "int8", "float4", "float8", "numeric(6,2)", "text", "varchar(3)", "date", "timestamp(0)", "timestamptz", "bytea", "jsonb"}

// fastInsert runs a statement that must take the fast path.
func fastInsert(t *testing.T, pg reference, sql string, schema column.Schema, args parse.Arguments) string {
	statements, err := parse.Query(sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	insert, ok := statements[0].Node.(*parse.Insert)
	if !ok {
		t.Fatalf("%s is not a plain INSERT", sql)
	}
	args.Zone, args.Now, args.Default = pg.zone, time.Now(), nulls
	if args.Types, err = insert.ParameterTypes(schema, args.Types); err != nil {
		return outcome("", err)
	}
	rows, err := insert.Open(schema, args)
	if err != nil {
		return outcome("", err)
	}
	b := column.NewBatch(schema)
	if _, err := rows.Fill(b); err != nil {
		return outcome("", err)
	}
	return pg.print(b)
}

func testInsert(t *testing.T, pg reference) {
	check := func(schema column.Schema, sql string) {
		_, refusal := pg.Try(sql)
		if got, want := fastInsert(t, pg, sql, schema, parse.Arguments{}), outcome(pg.drain(), refusal); got != want {
			t.Errorf("%s into %s: got %s, want %s", sql, schema[0].Type, got, want)
		}
	}
	for _, typ := range insertTypes {
		schema := pg.table(t, "x "+typ)
		for value := range strings.SplitSeq(`1|-1|+1|007|1.5|-2.5|-0.0|-0|1e2|1.50e-1|.5|5.|40000|9223372036854775808|-9223372036854775808|1e400|`+
			`'1'|'1.5'|''|'it''s'|E'a\n\x41\101\u00e9\''|$$t$$|$a$1$a$|'2024-01-31'|true|FALSE|NULL|DEFAULT|NULL::int|NULL::text|'1'::int4|('1'::int8)|`+
			`1.5::int|1.5::float8|(-1)::text|1.005::numeric|'1.005'::numeric|1.005::numeric(4,2)|CAST('2.5' AS double precision)|true::text|`+
			`DATE '2024-01-31'|timestamp '2024-01-31 12:00:00.6'|TIMESTAMP(0) WITH TIME ZONE '2024-01-31 23:00:00.6-08'|'\x01'::bytea|'{"a":1}'::json`, "|") {
			check(schema, "INSERT INTO t VALUES ("+value+")")
		}
	}
	schema := pg.table(t, "a int4; b text; time date")
	for _, rest := range []string{"VALUES (1), (2)", `(time, "a") VALUES ('2024-01-31', 1), (NULL, DEFAULT)`, "(a, a) VALUES (1, 2)",
		"(c) VALUES (1)", "(a, b) VALUES (1)", "(a) VALUES (1, 2)", "VALUES (1, 2, NULL, 4)", "VALUES (now())", "values(1,/* , */2)-- x"} {
		check(schema, "INSERT INTO t "+rest)
	}
}

func testParameters(t *testing.T, pg reference) {
	for _, typ := range insertTypes {
		schema := pg.table(t, "x "+typ)
		for _, value := range []string{"int8 '40000'", "int4 '7'", "numeric '-12345.6789'", "numeric '1e-30'", "float8 '2.5'", "text '1'", "NULL::int8",
			"bool 't'", "timestamptz '2024-01-01 03:00:00.6+00'", "date '2024-01-31'", "json '[1]'", "bpchar 'a'"} {
			forms := pg.PgConn().ExecParams(t.Context(), "SELECT "+value+", "+value, nil, nil, nil, []int16{0, 1})
			oid := forms.FieldDescriptions()[0].DataTypeOID
			data := forms.Read().Rows[0]
			for _, use := range []string{"$1", "$1::text"} {
				for _, p := range []struct {
					oid    uint32
					format int16
				}{{oid, 0}, {oid, 1}, {0, 0}} {
					sql := "INSERT INTO t VALUES (" + use + ")"
					args := parse.Arguments{Values: [][]byte{data[p.format]}, Types: []uint32{p.oid}, Formats: []int16{p.format}}
					refusal := pg.PgConn().ExecParams(t.Context(), sql, args.Values, args.Types, args.Formats, nil).Read().Err
					if got, want := fastInsert(t, pg, sql, schema, args), outcome(pg.drain(), refusal); got != want {
						t.Errorf("%s = %s %+v into %s: got %s, want %s", use, value, p, typ, got, want)
					}
				}
			}
		}
	}
	schema := pg.table(t, "a int2; b varchar(3); c timestamptz")
	for _, values := range []string{"($1, $2, $3)", "($3, $1, $2::date), ($4::int8, $1, NULL)", "($2)"} {
		sql, want := "INSERT INTO t VALUES "+values, ""
		described, refusal := pg.PgConn().Prepare(t.Context(), "", sql, nil)
		if refusal == nil {
			want = fmt.Sprint(described.ParamOIDs)
		}
		statements, _ := parse.Query(sql)
		types, err := statements[0].Node.(*parse.Insert).ParameterTypes(schema, nil)
		if got, want := outcome(fmt.Sprint(types), err), outcome(want, refusal); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}
