// Package saved keeps what an earlier version of the server stored, for the
// tests that open it. It knows nothing of the product.
//
// "go test PACKAGE -run Earlier -regenerate NAME" writes a package's archives
// NAME-stopped.zip and NAME-killed.zip, with the program in TOCSIN_TEST_BINARY.
// Those of a release are never written again: the next release adds its own.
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

var regenerate = flag.String("regenerate", "", "write the archives of this `name`")

// Regenerate has fill make the archives' contents in subtests, if the flag asks for that.
// fill must pass each of its servers to end, which stops it or kills it.
func Regenerate(t *testing.T, fill func(t *testing.T, dir string, end func(*server.Server))) {
	if *regenerate == "" {
		return
	}
	for _, ending := range []string{"stopped", "killed"} {
		if !t.Run("regenerate", func(t *testing.T) {
			dir := t.TempDir()
			fill(t, dir, func(s *server.Server) {
				if ending == "killed" {
					s.Kill()
				} else if err := s.Stop(); err != nil {
					t.Error(err)
				}
			})
			if t.Failed() {
				return
			}
			if err := pack(dir, filepath.Join("testdata", *regenerate+"-"+ending+".zip")); err != nil {
				t.Fatal(err)
			}
		}) {
			t.FailNow()
		}
	}
}

func pack(dir, archivePath string) error {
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

// Each runs check for each of the package's archives, with a function that returns a new copy of its contents.
func Each(t *testing.T, check func(t *testing.T, unpack func(*testing.T) string)) {
	paths, err := filepath.Glob("testdata/format-*.zip")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no archives: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { check(t, func(t *testing.T) string { return unpack(t, path) }) })
	}
}

func unpack(t *testing.T, archivePath string) string {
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
