package client

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestTableNamesFoldAsInSQL(t *testing.T) {
	for argument, want := range map[string]string{"Sensor": "sensor", "public.Sensor": "sensor", `"A ""b"`: `A "b`, `public."A"`: "A"} {
		if got := TableName(argument); got != want {
			t.Errorf("%s: got %s", argument, got)
		}
	}
}

func TestAnErrorKeepsItsHint(t *testing.T) {
	err := fmt.Errorf("wrapped: %w", &pgconn.PgError{Code: "42P01", Message: "no such table", Hint: "Create it."})
	if got := Explain(err).Error(); got != "no such table\nCreate it." {
		t.Error(got)
	}
}
