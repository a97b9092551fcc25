// Package tools_test runs PostgreSQL's own tools, and those that manage a schema, against the server.
package tools_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"tocsin/tests/child"
	"tocsin/tests/need"
	"tocsin/tests/server"
)

// installed returns the path of something that the script install puts in place.
func installed(t *testing.T, path string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	path = filepath.Join(cmp.Or(os.Getenv("TOCSIN_TOOLS"), filepath.Join(cache, "tocsin", "tools")), path)
	if _, err := os.Stat(path); err != nil {
		need.Missing(t, "%s, which tests/tools/install installs", filepath.Base(path))
	}
	return path
}

// run runs a program that must succeed, and returns its standard output.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	process, err := child.Start(cmd, syscall.SIGKILL)
	if err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(server.Patience, process.Kill).Stop()
	if err := process.Wait(); err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String()
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
