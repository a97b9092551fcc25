package server

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"tocsin/tests/need"
)

// Binary returns the path of the tocsin program: TOCSIN_TEST_BINARY, or else
// .cache/tocsin in the repository, brought up to date once per process.
func Binary() (string, error) { return binary() }

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("TOCSIN_TEST_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	root, err := need.Root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, ".cache", "tocsin")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	// Packages are tested side by side: one links, and the rest find it done.
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	// Without the commit's stamp, only a change to the product links it again.
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/tocsin")
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building tocsin: %w\n%s", err, out)
	}
	return path, nil
})

// Command returns a command that runs tocsin with args, free of the TOCSIN_*
// and PG* variables of whoever runs the tests.
func Command(args ...string) (*exec.Cmd, error) {
	path, err := Binary()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, args...)
	cmd.Env = environment()
	return cmd, nil
}

func under(wrapper []string, cmd *exec.Cmd) *exec.Cmd {
	wrapped := exec.Command(wrapper[0], slices.Concat(wrapper[1:], cmd.Args)...)
	wrapped.Env = cmd.Env
	return wrapped
}
