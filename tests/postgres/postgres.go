// Package postgres starts a real PostgreSQL, as the reference of tests and the
// yardstick of benchmarks. It knows nothing of the product.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/tests/child"
	"tocsin/tests/need"
)

// ErrMissing says that PostgreSQL's server is not installed.
var ErrMissing = errors.New("PostgreSQL's server (Debian's package postgresql)")

const patience = 2 * time.Minute

// A Server is a PostgreSQL on 127.0.0.1 that trusts the user postgres. It is in
// UTC, with UTF-8 and the C locale, and otherwise as it ships.
type Server struct {
	Port    int
	Dir     string // the data directory
	process *child.Process
}

// Start starts a server that lasts as long as the test, with fsync off unless
// settings say otherwise. A setting is "name=value".
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s, err := Launch(append([]string{"fsync=off"}, settings...)...)
	if errors.Is(err, ErrMissing) {
		need.Missing(t, "%v", err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Stop(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// Launch starts a server in a new temporary directory; the caller must Stop it.
// A setting is "name=value".
func Launch(settings ...string) (*Server, error) {
	dir, err := os.MkdirTemp("", "tocsin-postgres-")
	if err != nil {
		return nil, err
	}
	s := &Server{Dir: dir}
	if err := s.launch(settings); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return s, nil
}

func (s *Server) launch(settings []string) error {
	bin, err := Programs()
	if err != nil {
		return err
	}
	owner, err := handOver(s.Dir)
	if err != nil {
		return err
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), append([]string{"-D", s.Dir}, args...)...)
		cmd.Dir = s.Dir
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
		return cmd
	}
	initdb := command("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	args := []string{"--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--timezone=UTC"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	for range 3 { // another process can take the port first
		if s.Port, err = child.FreePort(); err != nil {
			return err
		}
		// SIGQUIT, unlike SIGKILL, lets it take its own children along.
		if s.process, err = child.Start(command("postgres", append(args, "-p", strconv.Itoa(s.Port))...), syscall.SIGQUIT); err != nil {
			return err
		}
		if err = s.process.Await(patience, s.ready); err == nil || !strings.Contains(s.Log(), "Address already in use") {
			break
		}
	}
	return err
}

// ready reads the status that pg_ctl waits for, which needs no connection.
func (s *Server) ready() bool {
	status, err := os.ReadFile(filepath.Join(s.Dir, "postmaster.pid"))
	return err == nil && strings.Contains(string(status), "\nready")
}

// Programs returns the directory of initdb, postgres and pgbench, or ErrMissing.
func Programs() (string, error) {
	for _, pattern := range []string{"/usr/lib/postgresql/15/bin/initdb", "/usr/lib/postgresql/*/bin/initdb"} {
		if found, _ := filepath.Glob(pattern); len(found) > 0 {
			return filepath.Dir(found[len(found)-1]), nil
		}
	}
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path), nil
	}
	return "", ErrMissing
}

// handOver gives dir to the user postgres if we are root, as whom the server
// refuses to run, and returns whom to run it as: nil for ourselves.
func handOver(dir string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	u, err := user.Lookup("postgres")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMissing, err)
	}
	var owner syscall.Credential
	if _, err := fmt.Sscan(u.Uid+" "+u.Gid, &owner.Uid, &owner.Gid); err != nil {
		return nil, err
	}
	return &owner, os.Chown(dir, int(owner.Uid), int(owner.Gid))
}

// URL returns the connection string of the database postgres.
func (s *Server) URL() string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable", s.Port)
}

// Version returns the server's version, for a benchmark's report.
func (s *Server) Version(ctx context.Context) (string, error) {
	conn, err := pgconn.Connect(ctx, s.URL())
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	return conn.ParameterStatus("server_version"), nil
}

// Pid returns the id of the server's main process.
func (s *Server) Pid() int { return s.process.Pid() }

// Log returns what the server has logged.
func (s *Server) Log() string { return s.process.Output() }

// Stop ends the server, without a checkpoint, and removes its directory.
func (s *Server) Stop() error {
	return errors.Join(s.process.Stop(syscall.SIGQUIT, patience), os.RemoveAll(s.Dir))
}
