package clients

import (
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	_ "github.com/jackc/pgx/v5/stdlib"
)

const (
	insertEvery   = "INSERT INTO every VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)"
	insertReading = "INSERT INTO sensor VALUES ($1, $2, $3)"
)

var every = []any{
	true, int16(-2), int32(40000), int64(5000000000), float32(1.5), 0.1, "-1234.50", "it's 25 °C", "pump",
	time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC), "23:59:58", time.Date(2024, 2, 29, 12, 0, 0, 125e6, time.UTC),
	time.Date(2024, 2, 29, 10, 0, 0, 0, time.UTC), "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", []byte{0, 255, 92}, `{"a": [1]}`, `{"a": [1]}`,
}

func reading(i int) []any {
	return []any{i % 2, time.Date(2024, 1, 1, 0, 0, i, 0, time.UTC), float32(i % 50)}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// scanEvery checks that a row reads back as the Go values that were written.
func scanEvery(t *testing.T, row pgx.Row) {
	t.Helper()
	targets := make([]any, len(every))
	for i, value := range every {
		targets[i] = reflect.New(reflect.TypeOf(value)).Interface()
	}
	if err := row.Scan(targets...); err != nil {
		t.Fatal(err)
	}
	for i, want := range every {
		got := reflect.ValueOf(targets[i]).Elem().Interface()
		if moment, ok := got.(time.Time); ok {
			got = moment.UTC()
		}
		// pgx spells a binary time with all six digits.
		if !reflect.DeepEqual(got, want) && got != fmt.Sprint(want, ".000000") {
			t.Errorf("column %d is %#v, want %#v", i+1, got, want)
		}
	}
}

func TestPgx(t *testing.T) {
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			p, ctx := newPlant(t), t.Context()
			conn := must(pgx.Connect(ctx, p.URL()+"&default_query_exec_mode="+mode))(t)
			defer conn.Close(ctx)

			must(conn.Exec(ctx, insertEvery, every...))(t)
			must(conn.Exec(ctx, insertEvery, make([]any, len(every))...))(t)
			scanEvery(t, conn.QueryRow(ctx, "SELECT * FROM every WHERE i4 = ANY($1) LIMIT $2", []int32{1, 40000}, 1))

			// A batch is one transaction.
			failing := &pgx.Batch{}
			failing.Queue(insertReading, reading(45)...)
			failing.Queue(insertReading, nil, nil, nil)
			if e, ok := errors.AsType[*pgconn.PgError](conn.SendBatch(ctx, failing).Close()); !ok || e.Code != "23502" {
				t.Fatalf("a NULL got %v", e)
			}
			batch := &pgx.Batch{}
			for i := range 50 {
				batch.Queue(insertReading, reading(i)...)
			}
			must(0, conn.SendBatch(ctx, batch).Close())(t)

			must(0, pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
				rest := pgx.CopyFromSlice(50, func(i int) ([]any, error) { return reading(50 + i), nil })
				_, err := tx.CopyFrom(ctx, pgx.Identifier{"sensor"}, []string{"deviceid", "ts", "temperature"}, rest)
				return err
			}))(t)
			p.expectReadings()
			p.expectEvery()
		})
	}
}

func TestDatabaseSQL(t *testing.T) {
	t.Parallel()
	p := newPlant(t)
	db := must(sql.Open("pgx", p.URL()))(t)
	defer db.Close()

	must(db.Exec(insertEvery, every...))(t)
	must(db.Exec(insertEvery, make([]any, len(every))...))(t)
	scanEvery(t, db.QueryRow("SELECT * FROM every WHERE t = $1", every[7]))

	tx := must(db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead}))(t)
	insert := must(tx.Prepare(insertReading))(t)
	for i := range 100 {
		if n := must(must(insert.Exec(reading(i)...))(t).RowsAffected())(t); n != 1 {
			t.Fatalf("%d rows affected", n)
		}
	}
	must(0, tx.Commit())(t)

	rows := must(db.Query("SELECT n, v FROM every"))(t)
	defer rows.Close()
	columns := must(rows.ColumnTypes())(t)
	precision, scale, _ := columns[0].DecimalSize()
	length, _ := columns[1].Length()
	if got := fmt.Sprintln(columns[0].DatabaseTypeName(), precision, scale, columns[1].DatabaseTypeName(), length); got != "NUMERIC 10 2 VARCHAR 8\n" {
		t.Errorf("the columns are %s", got)
	}
	p.expectReadings()
	p.expectEvery()
}
