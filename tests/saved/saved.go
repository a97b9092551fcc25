// Package saved keeps what an earlier version of the server stored, for the
// tests that open it. It knows nothing of the product.
//
// "go test PACKAGE -run Earlier -regenerate" writes a package's archive anew.
// That of a released format is never written again: the next format adds its own.
package saved

import (
	"archive/zip"
	"errors"
	"flag"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"tocsin/tests/server"
)

const archivePath = "testdata/format-1.zip"

var regenerate = flag.Bool("regenerate", false, "write "+archivePath+" anew")

// Regenerate has fill make the archive's contents in a subtest, if the flag asks
// for that. No server may be writing to dir when fill returns.
func Regenerate(t *testing.T, fill func(t *testing.T, dir string)) {
	if !*regenerate {
		return
	}
	if !t.Run("regenerate", func(t *testing.T) {
		dir := t.TempDir()
		if fill(t, dir); t.Failed() {
			return
		}
		if err := pack(dir); err != nil {
			t.Fatal(err)
		}
	}) {
		t.FailNow()
	}
}

func pack(dir string) error {
	if err := os.MkdirAll(filepath.Dir(archivePath), 0o750); err != nil {
		return err
	}
	file, err := os.Create(archivePath)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(file)
	return errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close())
}

// Unpack returns a directory with a copy of the archive's contents.
func Unpack(t *testing.T) string {
	archive, err := zip.OpenReader(archivePath)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	dir := t.TempDir()
	if err := os.CopyFS(dir, archive); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Listen takes an address that is written in an archive, once no other run of
// the tests has it. It must come before the server starts, which then calls nobody else.
func Listen(t *testing.T, address string) net.Listener {
	for deadline := time.Now().Add(server.Patience); ; time.Sleep(100 * time.Millisecond) {
		if listener, err := net.Listen("tcp", address); err == nil {
			return listener
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
