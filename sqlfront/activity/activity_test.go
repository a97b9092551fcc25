package activity

import (
	"strings"
	"testing"
)

type connection struct{ Connection }

func (connection) Address() string { return "" }

func TestATransactionKeepsItsStartAndATextIsCutBetweenCharacters(t *testing.T) {
	var list List
	e, local := list.Add(7, "ann", connection{}), list.Add(0, "bob", connection{})
	e.Begin("BEGIN")
	e.Rest(InTransaction, "psql")
	began := e.Row().TransactionStarted
	e.Begin("x" + strings.Repeat("é", maxQuery))
	if r := list.Rows()[0]; r.State != Active || began.IsZero() || r.TransactionStarted != began || r.Query != "x"+strings.Repeat("é", maxQuery/2-1) {
		t.Errorf("in the transaction: %+v", r)
	}
	e.Rest(Idle, "psql")
	if !e.Row().TransactionStarted.IsZero() {
		t.Error("an idle session is in a transaction")
	}
	list.Remove(e)
	if list.Find(7) != nil || list.Find(local.Row().PID) != local {
		t.Errorf("left: %v", list.Rows())
	}
}
