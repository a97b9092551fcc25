// Package server runs the real tocsin program and talks to it as a user does,
// through pgx and psql. It must not import the product: it sees only what a
// user sees, and its callers are spared the linking of DuckDB.
package server

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"tocsin/tests/child"
)

// Patience bounds every wait. It only turns a hang into a failure, so it is
// long enough for a loaded machine and the race detector.
const Patience = 2 * time.Minute

// Options say how to start a server. The zero value is a plain one.
type Options struct {
	Dir    string   // the data directory; Start makes one if it is empty
	Listen string   // by default a free port of 127.0.0.1
	Flags  []string // further flags of serve
	Env    []string // further variables, as "NAME=value"
	Under  []string // a program and its arguments to run it under, such as prlimit; it must exec the server
}

// A Server is a data directory and an address, and the process that serves
// them, if any. Changes to Options hold from the next Restart. Kill, Stop and
// Restart belong to one goroutine; any may connect meanwhile.
type Server struct {
	Options
	Addr    string // HOST:PORT, the same after every Restart
	process *child.Process
	earlier string // the logs of earlier processes
}

// Start starts a server that lasts as long as the test, and shows its log if
// the test fails. A data race or a fatal panic in the server fails the test.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	s, err := Launch(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.Kill()
		log := s.Log()
		if fault := faults.FindString(log); fault != "" {
			t.Errorf("the server reported %q", fault)
		}
		if t.Failed() {
			t.Logf("the end of the server's log:\n%s", log[max(0, len(log)-8000):])
		}
	})
	return s
}

var (
	listening = regexp.MustCompile(`msg=listening address=(\S+)\s`)
	faults    = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: |SIGSEGV).*`)
)

// Launch starts a server and returns once it is ready. The caller must Kill or Stop it.
func Launch(options Options) (*Server, error) {
	if options.Dir == "" {
		return nil, errors.New("a server needs a data directory")
	}
	if options.Listen == "" {
		options.Listen = "127.0.0.1:0"
	}
	s := &Server{Options: options}
	if err := s.launch(s.Listen); err != nil {
		return nil, err
	}
	s.Addr = listening.FindStringSubmatch(s.process.Output())[1]
	return s, nil
}

func (s *Server) launch(address string) error {
	cmd, err := Command(append([]string{"serve", "--data", s.Dir, "--listen", address}, s.Flags...)...)
	if err != nil {
		return err
	}
	cmd.Env = append(cmd.Env, s.Env...)
	if len(s.Under) > 0 {
		cmd = under(s.Under, cmd)
	}
	process, err := child.Start(cmd, syscall.SIGKILL)
	if err != nil {
		return err
	}
	s.earlier, s.process = s.Log(), process
	return process.Await(Patience, func() bool { return listening.MatchString(process.Output()) })
}

// Kill ends the server as kill -9 does, and waits until it is gone.
func (s *Server) Kill() { s.process.Kill() }

// Stop sends SIGTERM and waits. It fails unless the server ends with status 0.
func (s *Server) Stop() error { return s.process.Stop(syscall.SIGTERM, Patience) }

// Restart serves the same directory on the same address again, after a clean
// Stop if the server is still running.
func (s *Server) Restart() error {
	if !s.process.Ended() {
		if err := s.Stop(); err != nil {
			return fmt.Errorf("stopping the server: %w", err)
		}
	}
	// Some client may have been given the port for a moment.
	for deadline := time.Now().Add(Patience); ; time.Sleep(100 * time.Millisecond) {
		err := s.launch(s.Addr)
		if err == nil || time.Now().After(deadline) || !strings.Contains(s.process.Output(), "already in use") {
			return err
		}
	}
}

// Process returns the newest process, to watch it end.
func (s *Server) Process() *child.Process { return s.process }

// Pid returns the id of the newest process.
func (s *Server) Pid() int { return s.process.Pid() }

// Log returns all that the server has printed, across restarts.
func (s *Server) Log() string {
	if s.process == nil {
		return ""
	}
	return s.earlier + s.process.Output()
}

// Resident returns the bytes of memory that the server holds, as Linux counts them.
func (s *Server) Resident() (int64, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", s.Pid()))
	if err != nil {
		return 0, err
	}
	var size, pages int64
	_, err = fmt.Sscan(string(statm), &size, &pages)
	return pages * int64(os.Getpagesize()), err
}

// Port returns the port of Addr.
func (s *Server) Port() int {
	_, port, _ := net.SplitHostPort(s.Addr)
	n, _ := strconv.Atoi(port)
	return n
}

// URL returns the admin's connection string, with the TOCSIN_PASSWORD of Env if there is one.
func (s *Server) URL() string {
	u := url.URL{Scheme: "postgres", User: url.User("tocsin"), Host: s.Addr, Path: "/tocsin", RawQuery: "sslmode=disable"}
	for _, variable := range s.Env {
		if password, ok := strings.CutPrefix(variable, "TOCSIN_PASSWORD="); ok {
			u.User = url.UserPassword("tocsin", password)
		}
	}
	return u.String()
}

func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "TOCSIN_") || strings.HasPrefix(variable, "PG")
	})
}
