package sqltext

import (
	"fmt"
	"strconv"
	"strings"
)

// Unnested is a subquery with the elements of arrays side by side, and maybe their numbers as n.
func Unnested(arrays []string, numbered bool) string {
	var computed, selected, lengths []string
	for i, array := range arrays {
		if numbered {
			computed, array = append(computed, fmt.Sprintf("%s AS a%d", array, i)), fmt.Sprint("a", i)
		}
		selected, lengths = append(selected, fmt.Sprintf("unnest(%s) AS c%d", array, i)), append(lengths, "len("+array+")")
	}
	if !numbered {
		return "(SELECT " + strings.Join(selected, ", ") + ")"
	}
	return "(SELECT " + strings.Join(selected, ", ") + ", " + Ordinals(lengths) + " AS n FROM (SELECT " + strings.Join(computed, ", ") + "))"
}

// Ordinals is a set that counts along with those that have these lengths.
func Ordinals(lengths []string) string {
	return "unnest(generate_series(1, greatest(" + strings.Join(lengths, ", ") + ")))"
}

// Extended adds a column to an item of FROM.
func Extended(item, alias, column string) string {
	return "(SELECT *, " + column + " FROM " + item + ") AS " + alias
}

// OnlyIf is sql where the condition holds, and otherwise NULL.
func OnlyIf(condition, sql string) string {
	return "(CASE WHEN " + condition + " THEN " + sql + " END)"
}

// ColumnList names n columns c0, c1 and so on.
func ColumnList(n int) string {
	columns := make([]string, max(n, 1))
	for i := range columns {
		columns[i] = "c" + strconv.Itoa(i)
	}
	return "(" + strings.Join(columns, ", ") + ")"
}

// KeyedOperation is a set operation that compares keys in place of the columns. It counts each operand's copies of a row.
func KeyedOperation(operator string, queries, keyList []string) string {
	keys := strings.Join(keyList, ", ")
	copies := func(sides string) string {
		return "count(*) FILTER (WHERE side " + sides + ") OVER (PARTITION BY " + keys + ")"
	}
	var operands, counts []string
	for i, operand := range queries {
		operands = append(operands, fmt.Sprintf("(SELECT *, %d AS side FROM (%s))", i, operand))
		counts = append(counts, copies(fmt.Sprint("= ", i)))
	}
	rows := "* EXCLUDE (side) FROM (" + strings.Join(operands, " UNION ALL ") + ")"
	nth := "SELECT " + rows + " QUALIFY side = 0 AND row_number() OVER (PARTITION BY side, " + keys + ")"
	switch strings.TrimSpace(operator) {
	case "INTERSECT":
		return nth + " <= least(1, " + strings.Join(counts, ", ") + ")"
	case "INTERSECT ALL":
		return nth + " <= least(" + strings.Join(counts, ", ") + ")"
	case "EXCEPT":
		return nth + " = 1 AND " + copies("> 0") + " = 0"
	case "EXCEPT ALL":
		return nth + " > " + copies("> 0")
	}
	return "SELECT DISTINCT ON (" + keys + ") " + rows
}
