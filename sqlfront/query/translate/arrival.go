package translate

import (
	"slices"
	"strconv"
	"strings"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/sqltext"
	"tocsin/sqlfront/query/value"
)

// PostgreSQL passes on the rows of a sorted subquery or of a function in their
// order, and users rely on that. DuckDB's threads and joins do not. So where the
// order matters such an item numbers its rows, in a column o, to be sorted by.

const ascending = " ASC NULLS LAST"

// arrival returns keys for the order in which the rows of FROM arrive, if they have one.
func (l *level) arrival() (keys []sortKey) {
	if !slices.ContainsFunc(l.leaves, func(it *item) bool { return it.ordered }) {
		return nil
	}
	for _, it := range l.leaves {
		if (it.ordered || l.expandsRows()) && (it.function || !l.inWindow) {
			it.numbered = true
			keys = append(keys, keyOf(it.alias+".o"))
		}
	}
	return keys
}

func keyOf(sql string) sortKey { return sortKey{leaf(builtin.Raw(value.Int8, sql), 0), ascending} }

// expandsRows reports whether FROM has ordered rows for each row of an earlier item.
func (l *level) expandsRows() bool {
	return slices.ContainsFunc(l.leaves, func(it *item) bool { return it.ordered && it.lateral })
}

// passesOn reports whether the query's rows are those of one ordered item.
func (l *level) passesOn() bool { return len(l.leaves) == 1 && l.leaves[0].ordered }

// numberedSQL returns the query as an item of FROM whose rows have their numbers.
func (q *query) numberedSQL(alias string) string {
	if len(q.outer) == 0 || len(q.order) == 0 {
		return sqltext.Extended("("+q.sql()+") AS "+alias, alias, "row_number() OVER () AS o")
	}
	// DuckDB drops the ORDER BY of a correlated subquery.
	sql, order := q.withKeys(q.order)
	return sqltext.Extended("("+sql+") AS "+alias, alias, "row_number() OVER ("+order+") AS o")
}

// withKeys returns the query's SQL with a further column for each key, and the ORDER BY over those.
func (q *query) withKeys(keys []orderTerm) (sql, order string) {
	var columns, terms []string
	for i, k := range keys {
		name := "k" + strconv.Itoa(i)
		columns, terms = append(columns, k.sql+" AS "+name), append(terms, name+k.direction)
	}
	if len(terms) > 0 {
		order = "ORDER BY " + strings.Join(terms, ", ")
	}
	return q.sql(columns...), order
}

// tieBreakers returns the keys that follow a query's own in ORDER BY, so that
// its rows come as PostgreSQL's would.
func (t *translator) tieBreakers(q *query, s *scope, sorted, picks bool) (keys []sortKey) {
	if q.distinct != "" && !picks {
		return nil
	}
	if len(q.rows) > 1 && len(s.outer) > 0 { // each row of VALUES gets its number as a last column
		for i, row := range q.rows {
			q.rows[i] = append(row, t.literal(value.Int4, value.Int(i)))
		}
		return []sortKey{keyOf(q.alias + ".c" + strconv.Itoa(len(q.targets)))}
	}
	// DuckDB computes a subquery by a join, and a window by a sort, as PostgreSQL does.
	joined := s.passesOn() && !sorted && (len(s.outer) > 0 || s.hasSubLinks)
	if !s.aggregated && (picks || (joined || s.expandsRows()) && (sorted || !s.windowed)) {
		keys = s.arrival()
	}
	if !s.expands || !sorted && keys == nil && len(s.outer) == 0 {
		return keys
	}
	// Each row is sorted into place, and then expands in order.
	if !s.inWindow {
		keys = append(keys, keyOf("row_number() OVER ()"))
	}
	var lengths []string
	for _, set := range setsIn(exprsOf(q.targets)) {
		if set.Volatile() {
			return keys
		}
		lengths = append(lengths, "len("+set.elements+")")
	}
	if lengths == nil {
		return keys
	}
	return append(keys, keyOf(sqltext.Ordinals(lengths)))
}

func isSet(e *expr) bool { return e.set }

// setsIn lists the calls of set-returning functions.
func setsIn(es []*expr) (sets []*expr) {
	for _, e := range es {
		if e.set {
			sets = append(sets, e)
		} else {
			sets = append(sets, setsIn(e.kids)...)
		}
	}
	return sets
}
