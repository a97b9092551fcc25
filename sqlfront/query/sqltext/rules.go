// Package sqltext puts pieces of DuckDB's SQL together, and replaces expressions
// in it. It works on text, and knows nothing of types or of PostgreSQL.
package sqltext

import (
	"maps"
	"slices"
	"strings"
)

// Rules maps whole expressions to what takes their place. One that maps to
// itself keeps the other rules out of it.
type Rules map[string]string

// Apply replaces the leftmost and then the longest match, and goes on after it.
// It leaves the insides of strings and of names alone.
func (r Rules) Apply(sql string) string {
	if len(r) == 0 {
		return sql
	}
	olds := slices.SortedFunc(maps.Keys(r), func(a, b string) int { return len(b) - len(a) })
	var out strings.Builder
	for sql != "" {
		place := slices.IndexFunc(olds, func(old string) bool {
			return strings.HasPrefix(sql, old) && (len(sql) == len(old) || !inName(old[len(old)-1]) || !inName(sql[len(old)]))
		})
		if place >= 0 {
			out.WriteString(r[olds[place]])
			sql = sql[len(olds[place]):]
			continue
		}
		n := tokenLength(sql)
		out.WriteString(sql[:n])
		sql = sql[n:]
	}
	return out.String()
}

func tokenLength(sql string) int {
	if sql[0] == '\'' {
		return strings.IndexByte(sql[1:], '\'') + 2
	}
	n := 1
	for inName(sql[0]) && n < len(sql) && inName(sql[n]) {
		n++
	}
	return n
}

func inName(ch byte) bool {
	return ch == '_' || ch == '.' || ch >= '0' && ch <= '9' || ch|0x20 >= 'a' && ch|0x20 <= 'z'
}
