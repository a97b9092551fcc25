package spec

import (
	"fmt"
	"strings"
)

// Add adds the counts that after has over before, of the rows that a writer is warned about.
func (m *Misfits) Add(after, before Misfits) {
	m.Late += after.Late - after.Backlog - (before.Late - before.Backlog)
	m.Ahead += after.Ahead - before.Ahead
	m.Skipped += after.Skipped - before.Skipped
	m.Unfilled += after.Unfilled - before.Unfilled
}

// Describe spells the counts for a WARNING. It is empty if all are 0.
func (m Misfits) Describe() string {
	var counts []string
	for _, kind := range []struct {
		n    int64
		what string
	}{
		{m.Late, "late row%s (older than the newest of the same key)"},
		{m.Ahead, "row%s too far ahead of the server's clock"},
		{m.Skipped, "skipped row%s (no time, or no room for another key or value)"},
		{m.Unfilled, "empty window%s skipped in too long a gap"},
	} {
		if kind.n == 1 {
			counts = append(counts, "1 "+fmt.Sprintf(kind.what, ""))
		} else if kind.n > 1 {
			counts = append(counts, fmt.Sprintf("%d "+kind.what, kind.n, "s"))
		}
	}
	return strings.Join(counts, ", ")
}
