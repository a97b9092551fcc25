package duck_test

import (
	"os"
	"path/filepath"
	"testing"

	"tocsin/sqlfront/query/duck"
)

// The translator never writes such SQL. This is the second lock.
func TestLockedDown(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "x.csv")
	if err := os.WriteFile(file, []byte("a\n1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	database, err := duck.Open(filepath.Join(dir, "spill"), 64<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer database.Close()
	for sql, allowed := range map[string]bool{
		"SELECT * FROM range(3)":                  true,
		"SELECT * FROM read_text('" + file + "')": false,
		"SELECT * FROM '" + file + "'":            false,
		"COPY (SELECT 1) TO '" + file + ".out'":   false,
		"ATTACH '" + file + ".db'":                false,
		"SET enable_external_access = true":       false,
		"SET memory_limit = '1GB'":                false,
	} {
		job := database.NewJob()
		if err := job.Start(t.Context(), sql); (err == nil) != allowed {
			t.Errorf("%s: got %v, but allowed is %v", sql, err, allowed)
		}
		job.Close()
	}
}
