// Package docs holds the manual to the product. The sql blocks of each page run
// in order, in one psql -X -q, on a fresh server. Where the next block is a text
// block, it is exactly what psql prints, notices and errors included; any other
// sql block must merely succeed.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tocsin/tests/server"
)

const root = "../.."

var (
	fenced  = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")
	link    = regexp.MustCompile(`\]\(([^)#:]+)[)#]`)
	failure = regexp.MustCompile(`(?m)^(psql:.*)?(ERROR|FATAL|error):|^invalid command`)
	padding = regexp.MustCompile(`(?m) +$`)
)

type example struct {
	line    int
	sql     string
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
	previous := ""
	for _, at := range fenced.FindAllStringSubmatchIndex(page, -1) {
		indent, language := page[at[2]:at[3]], page[at[4]:at[5]]
		body := strings.ReplaceAll("\n"+page[at[6]:at[7]], "\n"+indent, "\n")[1:]
		if language == "sql" {
			examples = append(examples, example{line: 1 + strings.Count(page[:at[0]], "\n"), sql: body})
		}
		if language == "text" && previous == "sql" {
			examples[len(examples)-1].printed = &body
		}
		previous = language
	}
	return examples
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
		var script strings.Builder
		for _, e := range examples {
			script.WriteString(e.sql + "\\echo " + divider)
		}
		transcript := server.Transcript(t, server.Start(t, server.Options{}).URL(), script.String())
		outputs := strings.Split(transcript, divider)
		if len(outputs) != len(examples)+1 || outputs[len(examples)] != "" {
			t.Fatalf("psql did not get through the blocks one by one; does each end in a semicolon?\n%s", transcript)
		}
		for i, e := range examples {
			if e.printed == nil && failure.MatchString(outputs[i]) {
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
