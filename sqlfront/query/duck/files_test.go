package duck

import (
	"path/filepath"
	"strings"
	"testing"

	"tocsin/sqlfront/query/value"
)

func TestACommandReadsAndWritesFiles(t *testing.T) {
	d, err := OpenForFiles(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	path, got := "'"+filepath.Join(t.TempDir(), "a.parquet")+"'", ""
	if err := d.Exec(t.Context(), "COPY (SELECT timestamptz '2024-06-01 10:00+02' AS ts) TO "+path); err != nil {
		t.Fatal(err)
	}
	err = d.Each(t.Context(), "SELECT ts::VARCHAR FROM "+path, 1, func(row []value.Datum) error {
		got += string(row[0].Bytes)
		return nil
	})
	if err != nil || got != "2024-06-01 08:00:00+00" {
		t.Errorf("got %q, %v", got, err)
	}
	if err := d.Exec(t.Context(), "FROM read_csv("+strings.Replace(path, "a.parquet", "none.csv", 1)+")"); err == nil || !strings.Contains(err.Error(), "none.csv") {
		t.Errorf("the error does not name the file: %v", err)
	}
}
