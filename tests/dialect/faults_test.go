package dialect_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var entryHead = regexp.MustCompile(`(?m)^-- ([a-z-]+\.[a-z-]+): .*\n`)

func TestFaults(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/faults.sql")
	if err != nil {
		t.Fatal(err)
	}
	p := startEmptyPair(t)
	names, entries := entryHead.FindAllStringSubmatch(string(text), -1), entryHead.Split(string(text), -1)[1:]
	if len(entries) < 28 {
		t.Fatalf("only %d entries were found", len(entries))
	}
	for i, entry := range entries {
		name, statements := names[i][1], strings.Split(entry, ";\n")
		last := len(statements) - 2
		for _, sql := range append([]string{"SET TimeZone = 'UTC'"}, statements[:last]...) {
			p.exec(sql)
		}
		q := query{sql: statements[last], ordered: true}
		if difference := p.difference(q); difference != "" { // which runs it in both formats
			t.Errorf("%s: %s", name, difference)
		}
		if strings.HasPrefix(name, "invalid.") && ask(p.ours, q, 0).code == "" {
			t.Errorf("%s was answered", name)
		}
	}
}
