package pattern_test

import (
	"strings"
	"testing"

	"tocsin/sqlfront/query/pattern"
)

// The cases follow the rules and examples in PostgreSQL's manual. tests/dialect compares many more with the server.
func TestGreed(t *testing.T) {
	for _, c := range [][3]string{
		{`Y*([0-9]{1,3})`, "XY1234Z", "Y123|123"},
		{`Y*?([0-9]{1,3})`, "XY1234Z", "Y1|1"},
		{`(.*)(\d+)(.*)`, "abc01234xyz", "abc01234xyz|abc0123|4|xyz"},
		{`(.*?)(\d+)(.*)`, "abc01234xyz", "abc0|abc|0|"},
		{`(week|wee)(night|knights)`, "weeknights", "weeknights|wee|knights"},
		{`(a|ab)(c|bcd)(d*)`, "abcd", "abcd|ab|c|d"},
	} {
		match := pattern.Regexp(t.Context(), c[0], "").Find([]byte(c[1]), 0)
		var parts []string
		for i := 0; i < len(match); i += 2 {
			parts = append(parts, c[1][match[i]:match[i+1]])
		}
		if got := strings.Join(parts, "|"); got != c[2] {
			t.Errorf("%s in %s: %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
