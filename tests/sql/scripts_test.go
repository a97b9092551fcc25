package sql_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"tocsin/tests/postgres"
	"tocsin/tests/server"
)

// Each line of testdata/postgres must draw the same messages from both servers.
// A line that starts with "2: " goes to a second connection.
func TestSameAsPostgres(t *testing.T) {
	reference := postgres.Start(t)
	files, err := filepath.Glob("testdata/postgres/*")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			script, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			server.Connect(t, reference.URL()).Exec("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
			url := server.Start(t, server.Options{}).URL()
			first := [2]*wire{dial(t, url), dial(t, reference.URL())}
			second := [2]*wire{dial(t, url), dial(t, reference.URL())}
			for n, line := range strings.Split(string(script), "\n") {
				if line == "" || line[0] == '#' {
					continue
				}
				pair := first
				if rest, ok := strings.CutPrefix(line, "2: "); ok {
					pair, line = second, rest
				}
				got, want := settled(pair[0].exchange(line)), settled(pair[1].exchange(line))
				if !slices.Equal(got, want) {
					t.Errorf("%s:%d: %s\n got %q\nwant %q", file, n+1, line, got, want)
				}
			}
		})
	}
}

// settled leaves out what comes before an error in its statement, since two
// servers may find the same fault before or after they have described the rows.
func settled(answers []pgAnswer) (lines []string) {
	var kept []pgAnswer
	for _, a := range answers {
		for a.kind == "ErrorResponse" && len(kept) > 0 && slices.Contains([]string{"RowDescription", "BindComplete"}, kept[len(kept)-1].kind) {
			kept = kept[:len(kept)-1]
		}
		kept = append(kept, a)
	}
	for _, a := range kept {
		lines = append(lines, strings.TrimSpace(a.kind+" "+a.text))
	}
	return lines
}

// In testdata/contract, "exec" takes lines that must succeed, and "run" gives
// one line for each: its rows, notices, notifications, tags and errors.
func TestContract(t *testing.T) {
	datadriven.Walk(t, "testdata/contract", func(t *testing.T, path string) {
		url := server.Start(t, server.Options{}).URL()
		first, second := dial(t, url), dial(t, url)
		shown := []string{"DataRow", "CopyData", "CommandComplete", "ErrorResponse", "NoticeResponse", "NotificationResponse"}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			for line := range strings.SplitSeq(d.Input, "\n") {
				conn := first
				if rest, ok := strings.CutPrefix(line, "2: "); ok {
					conn, line = second, rest
				}
				var parts []string
				for _, a := range conn.exchange(line) {
					if d.Cmd == "run" && slices.Contains(shown, a.kind) || a.kind == "ErrorResponse" {
						parts = append(parts, a.text)
					}
				}
				if d.Cmd == "run" || parts != nil {
					out.WriteString(strings.Join(parts, "; ") + "\n")
				}
			}
			return out.String()
		})
	})
}
