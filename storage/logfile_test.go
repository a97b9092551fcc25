package storage

import (
	"bytes"
	"io"
	"log/slog"
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestLogIsFilledAheadAndReadAsFarAsWritten(t *testing.T) {
	disk := vfs.NewMem()
	fs := &logFS{FS: disk}
	log, err := fs.Create("000001.log", vfs.WriteCategoryUnspecified)
	if err != nil {
		t.Fatal(err)
	}
	var want []byte
	commit := func(record string) {
		want = append(want, record...)
		if _, err := log.Write([]byte(record)); err != nil || log.SyncData() != nil {
			t.Fatal("the write failed:", err)
		}
	}
	read := func(file vfs.File, err error) []byte {
		if err != nil {
			t.Fatal(err)
		}
		data, _ := io.ReadAll(file)
		return data
	}
	for i := range 3000 {
		commit("record " + strconv.Itoa(i))
	}
	backup, err := fs.Open("000001.log")
	before := len(want)
	commit("a later record")
	if got := read(backup, err); !bytes.Equal(got, want[:before]) {
		t.Errorf("a backup read %d bytes, want the %d written before it began", len(got), before)
	}
	if all := read(disk.Open("000001.log")); len(all) <= len(want) || !bytes.Equal(bytes.TrimRight(all, "\x00"), want) {
		t.Errorf("the file has %d bytes, want the %d written and then zeros", len(all), len(want))
	}
}

func TestPowerCutBeforeTheZeros(t *testing.T) {
	disk, quiet := vfs.NewCrashableMem(), slog.New(slog.DiscardHandler)
	s, err := Open(disk, "data", quiet)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for i := range 400 {
		w, want := s.NewWrite(), bytes.Repeat([]byte{byte(i + 1)}, 1+3*i)
		w.PutProgress(1, want)
		committed, err := s.Commit(w)()
		if err != nil {
			t.Fatal(err)
		}
		if committed.Release(); i%37 != 0 {
			continue
		}
		after, err := Open(disk.CrashClone(vfs.CrashCloneCfg{}), "data", quiet)
		if err != nil {
			t.Fatalf("after commit %d: %v", i, err)
		}
		recovered := after.Snapshot()
		if got, err := recovered.Progress(1); err != nil || !bytes.Equal(got, want) {
			t.Errorf("commit %d was lost: %v", i, err)
		}
		recovered.Release()
		if err := after.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
