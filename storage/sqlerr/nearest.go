package sqlerr

import "strings"

// Suggest hints at the candidate that name is most likely a misspelling of,
// and falls back to the given hint when none is close.
func (e *Error) Suggest(name string, candidates []string, otherwise string) *Error {
	e.Hint = otherwise
	best := len(name)/3 + 2
	for _, c := range candidates {
		if max(len(c)-len(name), len(name)-len(c)) >= best {
			continue
		}
		if d := editDistance(strings.ToLower(name), strings.ToLower(c)); d < best && d < len(name) {
			best = d
			e.Hint = `Perhaps you meant "` + c + `".`
		}
	}
	return e
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
