package storage

import (
	"io"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestAReusedLogIsReadAsFarAsWritten(t *testing.T) {
	fs := &logFS{FS: vfs.NewMem()}
	write := func(log vfs.File, text string) {
		_, err := log.Write([]byte(text))
		must(t, err)
	}
	old, err := fs.Create("000001.log", vfs.WriteCategoryUnspecified)
	must(t, err)
	write(old, "the records of an earlier log")
	must(t, old.Close())
	log, err := fs.ReuseForWrite("000001.log", "000002.log", vfs.WriteCategoryUnspecified)
	must(t, err)
	write(log, "before")
	backup, err := fs.Open("000002.log")
	must(t, err)
	write(log, " and after")
	if got, err := io.ReadAll(backup); err != nil || string(got) != "before" {
		t.Errorf("a backup read %q (%v)", got, err)
	}
}
