package points

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/txn"
	"tocsin/server/payload/lineprotocol"
	"tocsin/storage/column"
	"tocsin/tests/embedded"
)

// store commits a text, and returns the reasons for the lines that it rejects.
func store(t *testing.T, db *embedded.DB, lines string) (reasons []string) {
	text := &Text{
		Bytes: []byte(lines), Precision: time.Second, Now: time.Unix(60, 0),
		Default: func(v *column.Vector, c column.Column, n int) error {
			return v.AppendDefault(c, n, time.Unix(0, 0), nil)
		},
		Reject: func(number int, _ []byte, reason error) error {
			reasons = append(reasons, fmt.Sprintf("%d: %v", number, reason))
			return nil
		},
	}
	tx := db.Begin()
	err := text.Store(t.Context(), tx, db.Catalog())
	if errors.Is(err, ErrMissing) {
		tx.Rollback()
		db.Must(db.Define.Extend(t.Context(), text.Missing(db.Catalog()), MaxTables, MaxColumns))
		tx, reasons, text.Extended = db.Begin(), nil, true
		err = text.Store(t.Context(), tx, db.Catalog())
	}
	db.Must(err)
	_, err = tx.Commit(t.Context())
	db.Must(err)
	return reasons
}

func expectReasons(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("rejected\n%q\nwant\n%q", got, want)
	}
}

func TestStreamsAndColumnsAreMadeAsNeeded(t *testing.T) {
	db := embedded.With(t)
	expectReasons(t, store(t, db, "a,h=x v=1,n=2i 1\nb s=\"x\",on=t\na v=3,v=4 2"))
	expectReasons(t, store(t, db, "a,h=y v=5i,u=7u 3\na n=1.5 4\na v=\"6\" 5\nb on=1 6\na,g=z n=3 7"),
		`2: field "n": invalid input syntax for type bigint`, `3: field "v": field type conflict`, `4: field "on": field type conflict`)
	db.Expect("a", "ts h v n u g",
		"1970-01-01 00:00:01+00|x|1|2|NULL|NULL", "1970-01-01 00:00:02+00|NULL|4|NULL|NULL|NULL",
		"1970-01-01 00:00:03+00|y|5|NULL|7|NULL", "1970-01-01 00:00:07+00|NULL|NULL|3|NULL|z")
	db.Expect("b", "ts s on", "1970-01-01 00:01:00+00|x|t")
}

func TestNamesThatAreTakenOrTooLong(t *testing.T) {
	db, long := embedded.With(t), strings.Repeat("é", 40)
	expectReasons(t, store(t, db, "m,_offset=a,k=b ts=1,k=2,"+long+"1=3,"+long+"2=4\nm ts=1,ts_1=2"), `2: two of the line's keys are for the column "ts_1"`)
	names := db.Catalog().Tables["m"].Columns.Names()
	if len(names) != 7 || len(names[5]) > 63 || !strings.HasPrefix(names[5], long[:54]) {
		t.Fatalf("the columns are %q", names)
	}
	db.Expect("m", "_offset_1 k ts_1 k_1 "+names[5]+" "+names[6], "a|b|1|2|3|4")
}

func TestATableOfTheUsersKeepsItsTypesAndDefaults(t *testing.T) {
	db := embedded.With(t, "timeless")
	columns := column.SchemaOf("at", column.Timestamp, "id", column.Int4, "v", column.Float4, "site", column.Text)
	columns[1].NotNull, columns[3].Default = true, &column.Default{Literal: "north"}
	_, err := db.Define.CreateTable(t.Context(), catalog.Table{Name: "m", Kind: catalog.Stream, Columns: columns}, false)
	db.Must(err)
	expectReasons(t, store(t, db, "m,id=7 v=0.1 1\nm v=2 2\nm,id=x v=3 3\ntimeless v=1"),
		`2: column "id" is NOT NULL`, `3: tag "id": invalid input syntax`, `4: "timeless" has no column of type timestamptz`)
	db.Expect("m", "at id v site", "1970-01-01 00:00:01|7|0.1|north")
}

// Every line is either stored or rejected.
func FuzzStore(f *testing.F) {
	f.Add("a,h=x v=1,n=2i 1\na,v=1 h=\"x\",ts=t,n=1u\nb\na v=1,v=t")
	f.Fuzz(func(t *testing.T, lines string) {
		db, count := embedded.With(t), 0
		_ = (&Text{Bytes: []byte(lines), Precision: time.Second}).each(func(*lineprotocol.Parser) error { count++; return nil })
		count -= len(store(t, db, lines))
		for name := range db.Catalog().Tables {
			count -= len(db.Read(func(r *txn.Reader) (column.Source, error) { return r.Source(name) }, "ts"))
		}
		if count != 0 {
			t.Errorf("%d lines are neither stored nor rejected", count)
		}
	})
}
