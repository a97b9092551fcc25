package server

import (
	"fmt"
	"slices"
	"strings"
)

// Diff shows where two lists of rows first differ, or returns "" if they do not.
func Diff(got, want []string) string {
	if slices.Equal(got, want) {
		return ""
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	from := max(0, at-2)
	excerpt := func(rows []string) string { return strings.Join(rows[from:min(len(rows), at+8)], "\n  ") }
	return fmt.Sprintf("got %d rows, want %d; they differ at row %d. From row %d on, got:\n  %s\nwant:\n  %s",
		len(got), len(want), at, from, excerpt(got), excerpt(want))
}
