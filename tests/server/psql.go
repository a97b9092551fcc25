package server

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"tocsin/tests/child"
	"tocsin/tests/need"
)

// Printed is the outcome of a run of psql.
type Printed struct {
	Stdout, Stderr string
	Err            error // nil if its status was 0
}

// PsqlCommand returns a command for the real psql -X -q, connected to url in
// UTC and UTF-8. Start it with child.Start.
func PsqlCommand(t testing.TB, url string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(need.Tool(t, "psql"), append([]string{"-X", "-q", "-w", "-d", url}, args...)...)
	cmd.Env = append(environment(), "PGTZ=UTC", "PGCLIENTENCODING=UTF8", "LC_ALL=C")
	return cmd
}

// Psql gives script to psql on its standard input. It stops at the first error,
// unless args hold "-v", "ON_ERROR_STOP=0".
func Psql(t testing.TB, url, script string, args ...string) Printed {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := PsqlCommand(t, url, append([]string{"-v", "ON_ERROR_STOP=1"}, args...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := feed(t, cmd, script).Wait()
	return Printed{stdout.String(), stderr.String(), err}
}

// Transcript gives all of script to psql, whatever fails, and returns what a
// terminal would show: results, notices and errors, in order.
func Transcript(t testing.TB, url, script string) string {
	t.Helper()
	return feed(t, PsqlCommand(t, url), script).Output()
}

// feed runs cmd to its end, with script as its input.
func feed(t testing.TB, cmd *exec.Cmd, script string) *child.Process {
	t.Helper()
	cmd.Stdin = strings.NewReader(script)
	process, err := child.Start(cmd, syscall.SIGKILL)
	if err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(Patience, process.Kill).Stop()
	<-process.Done()
	return process
}

// Psql runs a script that must succeed, as the admin.
func (s *Server) Psql(t testing.TB, script string, args ...string) Printed {
	t.Helper()
	printed := Psql(t, s.URL(), script, args...)
	if printed.Err != nil {
		t.Fatalf("psql: %v\n%.2000s\n%s", printed.Err, script, printed.Stderr)
	}
	return printed
}
