package export

import "testing"

// tests/load runs the command against a server.

func TestAnArgumentIsATableOrAQuery(t *testing.T) {
	for source, want := range map[string]string{
		"Sensor":         "SELECT * FROM sensor",
		`"My Table"`:     `SELECT * FROM "My Table"`,
		"a;drop":         `SELECT * FROM "a;drop"`,
		"tocsin.engines": "SELECT * FROM tocsin.engines",
		" select 1;\n":   "select 1",
		"values(1)":      "values(1)",
	} {
		if got := queryOf(source); got != want {
			t.Errorf("%q: got %s", source, got)
		}
	}
}
