// Package web checks the HTTP routes of the real program from outside, on loopback: with plain
// requests, with real agents and clients, and beside a real InfluxDB.
package web

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"tocsin/tests/child"
	"tocsin/tests/need"
	"tocsin/tests/server"
)

// site is a server with --web, and an admin's connection to it.
type site struct {
	*server.Server
	*server.Conn
	t *testing.T
}

const (
	contentType = "Content-Type"
	asJSON      = "application/json"
	password    = "TOCSIN_PASSWORD=secret"
)

func start(t *testing.T, options server.Options) *site {
	t.Parallel()
	options.Flags = append(options.Flags, server.WebFlag)
	s := server.Start(t, options)
	return &site{s, s.Connect(t), t}
}

func (s *site) url() string { return "http://" + s.WebAddr() }

// token returns one for a new user in a role.
func (s *site) token(role string) string {
	s.Exec(fmt.Sprintf("CREATE USER a_%s IN ROLE %[1]s", role))
	return s.Value(fmt.Sprintf("CREATE TOKEN %s FOR a_%[1]s", role))
}

// expect sends "METHOD /path", and checks the status and that the answer has some words.
func (s *site) expect(status int, words, route, body string, header ...string) server.Answer {
	s.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	a, err := server.Send(s.t.Context(), http.DefaultClient, method, s.url()+path, body, header...)
	must(s.t, err)
	if a.Status != status || !strings.Contains(a.Body, words) {
		s.t.Errorf("%s with %.200q and %q\ngave %d %.600s\nwant %d %s", route, body, header, a.Status, a.Body, status, words)
	}
	return a
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func command(t *testing.T, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(need.Tool(t, program), args...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir}
	return cmd
}

// daemon runs a program for as long as the test.
func daemon(t *testing.T, program string, args ...string) *child.Process {
	process, err := child.Start(command(t, program, args...), syscall.SIGKILL)
	must(t, err)
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Logf("%s said:\n%.6000s", program, process.Output())
		}
	})
	return process
}

// fromManual returns the first block in a language from the manual's page that has some words.
func fromManual(t *testing.T, language, words string) string {
	page, err := os.ReadFile("../../docs/http.md")
	must(t, err)
	for _, rest := range strings.Split(string(page), "```"+language+"\n")[1:] {
		if block, _, _ := strings.Cut(rest, "```"); strings.Contains(block, words) {
			return block
		}
	}
	t.Fatalf("the manual has no %s block with %q", language, words)
	return ""
}
