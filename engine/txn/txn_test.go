package txn_test

import (
	"testing"

	"tocsin/engine/catalog"
	"tocsin/storage/sqlerr"
	"tocsin/tests/embedded"
)

func TestAMarkTakesBackStreamsAndKeyedRows(t *testing.T) {
	db := embedded.With(t, "s")
	db.CreateTable(catalog.Table{Name: "keyed", Kind: catalog.Primary, Key: []int{0}})
	s, keyed := db.Catalog().Tables["s"], db.Catalog().Tables["keyed"]
	tx := db.Writing("s", embedded.Row{1})
	db.Must(tx.Put(t.Context(), keyed, embedded.Batch(embedded.Row{1, 1})))
	mark := tx.Mark()
	db.Must(tx.Insert(t.Context(), s, embedded.Batch(embedded.Row{2})))
	db.Must(tx.Delete(keyed, embedded.Batch(embedded.Row{1})))
	tx.RollbackTo(mark)
	db.Insert("s", embedded.Row{0})
	_, err := tx.Commit(t.Context())
	db.Must(err)
	db.Expect("s", "k", "0", "1")
	db.Expect("keyed", "k n", "1|1")
	if first := tx.Committed(s); first != 1 {
		t.Errorf("its rows start at %d", first)
	}
}

func TestTheSecondOfTwoInsertsOfAKeyIsRefusedWhole(t *testing.T) {
	db := embedded.With(t, "s")
	db.CreateTable(catalog.Table{Name: "keyed", Kind: catalog.Primary, Key: []int{0}})
	tx := db.Writing("keyed", embedded.Row{1, 1})
	db.Must(tx.Insert(t.Context(), db.Catalog().Tables["s"], embedded.Batch(embedded.Row{1})))
	db.Insert("keyed", embedded.Row{1, 2})
	if _, err := tx.Commit(t.Context()); !sqlerr.Is(err, sqlerr.UniqueViolation) {
		t.Error(err)
	}
	db.Expect("s", "k")
	db.Expect("keyed", "n", "2")
}
