// Package need finds what a test takes from outside the repository: programs
// and the shared material. What is missing is a skip that says so, and a
// failure with CI=true. It knows nothing of the product.
package need

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing ends the test for want of something.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	what := fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		t.Fatalf("missing, and CI=true allows no skips: %s", what)
	}
	// tests/run names a file here, since go test shows skips only with -v.
	if f, err := os.OpenFile(os.Getenv("TOCSIN_TEST_SKIPS"), os.O_WRONLY|os.O_APPEND, 0); err == nil {
		fmt.Fprintln(f, what)
		f.Close()
	}
	t.Skipf("missing: %s", what)
}

// Tool returns the path of a program on PATH.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "the program %s", name)
	}
	return path
}

// Shared returns the path of a file in the folder "shared" beside the repository.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	root, err := Root()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(root, "..", "shared", filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		Missing(t, "../shared/%s", filepath.Join(elem...))
	}
	return path
}

// Long reports whether the long runs were asked for, as by tests/run --long.
func Long() bool { return os.Getenv("TOCSIN_TEST_LONG") == "1" }

// Root returns the top of the repository, which must hold the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	for err == nil {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", errors.New("no go.mod above the working directory: run this inside the repository")
		}
		dir = filepath.Dir(dir)
	}
	return "", err
}
