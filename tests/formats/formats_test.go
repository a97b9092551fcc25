// Package formats compares the value formats, the VALUES fast path and COPY
// with a real PostgreSQL.
package formats

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
	"tocsin/tests/postgres"
	"tocsin/tests/server"
)

// reference is a connection to PostgreSQL, in a zone that has summer time.
type reference struct {
	*server.Conn
	zone *time.Location
}

func TestAgainstPostgres(t *testing.T) {
	const zoneName = "America/New_York"
	zone, err := column.LoadZone(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	url := postgres.Start(t).URL()
	for name, test := range map[string]func(*testing.T, reference){
		"spellings": testSpellings, "random values": testRandomValues, "casts": testCasts, "durations": testDurations,
		"zones": testZones, "insert": testInsert, "parameters": testParameters,
		"copy from": testCopyFrom, "random copy": testRandomCopy, "copy to": testCopyTo, "copy binary": testCopyBinary,
	} {
		t.Run(name, func(t *testing.T) {
			pg := reference{server.Connect(t, url), zone}
			pg.Exec("SET TimeZone = '" + zoneName + "'")
			test(t, pg)
		})
	}
}

// outcome is the result, or else the SQLSTATE of either side's error.
func outcome(result string, err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return "ERROR " + e.Code
	} else if err != nil {
		return "ERROR " + string(sqlerr.From(err).Code)
	}
	return result
}

func typeNamed(t *testing.T, spelled string) column.Type {
	name, rest, _ := strings.Cut(spelled, "(")
	var precision, scale int
	n, _ := fmt.Sscanf(rest, "%d,%d", &precision, &scale)
	typ, err := column.TypeNamed(name, []int{precision, scale}[:n])
	if err != nil {
		t.Fatal(err)
	}
	return typ
}

// table makes a temporary table t in PostgreSQL from "name type; name type".
func (pg reference) table(t *testing.T, columns string) (schema column.Schema) {
	pg.Exec("DROP TABLE IF EXISTS t; CREATE TEMP TABLE t (" + strings.ReplaceAll(columns, ";", ",") + ")")
	for c := range strings.SplitSeq(columns, "; ") {
		words := strings.Fields(c)
		schema = append(schema, column.Column{Name: words[0], Type: typeNamed(t, words[1]), NotNull: len(words) > 2})
	}
	return schema
}

// drain returns the rows of t, and empties it.
func (pg reference) drain() string {
	return strings.Join(pg.Rows("WITH gone AS (DELETE FROM t RETURNING *) TABLE gone"), "\n")
}

// print spells a batch as drain does.
func (pg reference) print(b *column.Batch) string {
	rows := make([]string, b.Len())
	for i := range rows {
		var cells []string
		for _, v := range b.Columns {
			if v.IsNull(i) {
				cells = append(cells, "NULL")
			} else {
				cells = append(cells, string(v.FormatText(nil, i, pg.zone)))
			}
		}
		rows[i] = strings.Join(cells, "|")
	}
	return strings.Join(rows, "\n")
}

func nulls(v *column.Vector, _ column.Column, n int) error {
	for range n {
		v.AppendNull()
	}
	return nil
}
