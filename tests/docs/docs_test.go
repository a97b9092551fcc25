// Package docs holds the manual to the product. The sql blocks of each page run
// in order, in one psql -X -q, on a fresh server, and among them the sh blocks that
// call its --web with curl. Where the next block is a text block, it is exactly what
// is printed, notices and errors included; any other block must merely succeed.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tocsin/tests/need"
	"tocsin/tests/server"
)

const (
	root = "../.."
	// webAddress stands for the server's --web.
	webAddress = "localhost:8086"
)

var (
	fenced  = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")
	link    = regexp.MustCompile(`\]\(([^)#:]+)[)#]`)
	failure = regexp.MustCompile(`(?m)^(psql:.*)?(ERROR|FATAL|error):|^invalid command`)
	padding = regexp.MustCompile(`(?m) +$`)
)

type example struct {
	line int
	sql  string
	// shell says that sql is a script for bash.
	shell   bool
	printed *string
}

func forEachPage(t *testing.T, check func(t *testing.T, path, page string)) {
	paths, _ := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	for _, path := range append(paths, filepath.Join(root, "README.md")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			page, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			check(t, path, string(page))
		})
	}
}

func examplesOf(page string) []example {
	var examples []example
	afterExample := false
	for _, at := range fenced.FindAllStringSubmatchIndex(page, -1) {
		indent, language := page[at[2]:at[3]], page[at[4]:at[5]]
		body := strings.ReplaceAll("\n"+page[at[6]:at[7]], "\n"+indent, "\n")[1:]
		shell := language == "sh" && strings.Contains(body, "curl ") && strings.Contains(body, webAddress)
		if language == "text" && afterExample {
			examples[len(examples)-1].printed = &body
		}
		if afterExample = language == "sql" || shell; afterExample {
			examples = append(examples, example{line: 1 + strings.Count(page[:at[0]], "\n"), sql: body, shell: shell})
		}
	}
	return examples
}

// forPsql has psql start a shell for a script, which fails silently nowhere: a refusal has a body.
func (e example) forPsql(t *testing.T, s *server.Server) string {
	if !e.shell {
		return e.sql
	}
	need.Tool(t, "curl")
	path := filepath.Join(t.TempDir(), "example")
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(e.sql, webAddress, s.WebAddr())), 0o600); err != nil {
		t.Fatal(err)
	}
	return "\\! no_proxy='*' bash -e " + path + " || echo error: the script failed\n"
}

// visible drops the white space that an editor would.
func visible(text string) string { return strings.Trim(padding.ReplaceAllString(text, ""), "\n") }

func TestExamples(t *testing.T) {
	forEachPage(t, func(t *testing.T, path, page string) {
		examples := examplesOf(page)
		if len(examples) == 0 {
			return
		}
		const divider = "-- the end of a block --\n"
		s := server.Start(t, server.Options{Flags: []string{server.WebFlag}})
		var script strings.Builder
		for _, e := range examples {
			script.WriteString(e.forPsql(t, s) + "\\echo " + divider)
		}
		transcript := server.Transcript(t, s.URL(), script.String())
		outputs := strings.Split(transcript, divider)
		if len(outputs) != len(examples)+1 || outputs[len(examples)] != "" {
			t.Fatalf("psql did not get through the blocks one by one; does each end in a semicolon?\n%s", transcript)
		}
		for i, e := range examples {
			if e.printed == nil && (failure.MatchString(outputs[i]) || e.shell && outputs[i] != "") {
				t.Errorf("%s:%d:\n%sfailed:\n%s", filepath.Base(path), e.line, e.sql, outputs[i])
			}
			if e.printed != nil && visible(outputs[i]) != visible(*e.printed) {
				t.Errorf("%s:%d:\n%sprinted:\n%s\nbut the page says:\n%s", filepath.Base(path), e.line, e.sql, outputs[i], *e.printed)
			}
		}
	})
}

func TestLinks(t *testing.T) {
	forEachPage(t, func(t *testing.T, path, page string) {
		for _, found := range link.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), found[1])); err != nil {
				t.Errorf("the link to %s leads nowhere", found[1])
			}
		}
	})
}
