package subscribe_test

import (
	"errors"
	"testing"

	"tocsin/engine/subscribe"
	"tocsin/tests/embedded"
)

func TestASubscriberIsToldOfDroppedRowsAndGoesOn(t *testing.T) {
	db := embedded.With(t, "s")
	db.Insert("s", embedded.Row{0})
	s, err := db.Subscribe("s", subscribe.NewRows)
	db.Must(err)
	db.Insert("s", embedded.Row{1}, embedded.Row{2})
	db.Must(db.Define.Truncate(t.Context(), []string{"s"}))
	db.Insert("s", embedded.Row{3})
	_, _, err = s.Next(t.Context())
	if lost, ok := errors.AsType[*subscribe.RowsDropped](err); !ok || lost.From != 1 || lost.Oldest != 3 {
		t.Fatal(err)
	}
	rows, first, err := s.Next(t.Context())
	if err != nil || first != 3 || embedded.Lines(rows)[0] != "3|0|0" || s.Waiting() != 0 {
		t.Errorf("then come %v from offset %d (%v)", rows, first, err)
	}
}
