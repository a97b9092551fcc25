package load

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tocsin/storage/column"
)

// record is a row that is kept.
type record struct {
	number int64
	texts  []string
}

func newRecord(number int64, row []cell) record {
	r := record{number, make([]string, len(row))}
	for i, c := range row {
		r.texts[i] = strings.Clone(c.text)
	}
	return r
}

func (r record) count(test func(string) bool) (n int) {
	for _, text := range r.texts {
		if test(text) {
			n++
		}
	}
	return n
}

// at returns a field, or nothing if the row is too short.
func (r record) at(i int) string {
	if i >= len(r.texts) {
		return ""
	}
	return r.texts[i]
}

func (r record) excerpt() string { return column.Excerpt([]byte(strings.Join(r.texts, ", "))) }

func filled(text string) bool { return text != "" }

// isValue reports whether text starts as numbers and dates do, and names do not.
func isValue(text string) bool {
	text = strings.TrimLeft(text, "+-−(.")
	return text != "" && isDigit(text[0])
}

// header is what stands above a file's rows.
type header struct {
	names []string
	// above has every row before the first of data, whose number is first.
	above []record
	first int64
	// influx is set for InfluxDB's CSV, in which each table has a header of its own.
	influx bool
	// values is set if the rows have numbers or dates, and so differ from headers.
	values bool
}

// isAnnotation knows the first field of the lines above each table of InfluxDB's.
func isAnnotation(text string) bool {
	word, _, _ := strings.Cut(text, " ")
	return word == "#group" || word == "#datatype" || word == "#default"
}

func (l *loader) findHeader(f *file, top []record) (h header, err error) {
	h.values = slices.ContainsFunc(top, func(r record) bool { return r.count(isValue) > 0 })
	if l.NoHeader {
		if h.names = l.table.columns.Names(); len(h.names) == 0 {
			for i := range top[0].texts {
				h.names = append(h.names, "column"+strconv.Itoa(i+1))
			}
		}
		return h, nil
	}
	at, units := 0, 0
	switch {
	case top[0].texts[0] == "TOA5" && len(top) > 1:
		// Campbell's loggers write a title, the names, the units, and how each value was computed.
		for at = 1; at+units+1 < len(top) && top[at+units+1].number < top[0].number+4; {
			units++
		}
	case isAnnotation(top[0].texts[0]) && slices.ContainsFunc(top, func(r record) bool { return strings.HasPrefix(r.texts[0], "#datatype") }):
		h.influx, at = true, slices.IndexFunc(top, func(r record) bool { return !isAnnotation(r.texts[0]) })
	case l.Skip == nil:
		at = l.likeliestHeader(untilHeaderAgain(top))
	}
	if at < 0 {
		return h, l.noHeader(top[0])
	}
	h.influx = h.influx || top[at].at(0) == "" && top[at].at(1) == "result" && top[at].at(2) == "table"
	if at > 0 {
		f.note("the header is row %d; what is above it is left out", top[at].number)
	}
	if units == 0 && !h.influx {
		units = countUnits(top[at+1:])
	}
	for _, r := range top[at+1:][:units] {
		f.note("row %d has units, not values, and is left out", r.number)
	}
	h.names, h.above, h.first = top[at].texts, top[:at+1+units], top[at+units].number+1
	return h, nil
}

func (l *loader) noHeader(first record) error {
	problem := "no row looks like a header"
	if l.table.columns != nil {
		problem = "no row names the table's columns (" + strings.Join(l.table.columns.Names(), ", ") + ")"
	}
	return fmt.Errorf("%s; the first is: %s\nUse --no-header if there is none, --skip N if N lines (or 0) are above it, --rename FROM=TO or --delimiter",
		problem, first.excerpt())
}

// untilHeaderAgain returns the rows above one that has all of an earlier row's
// names, and maybe more, as when a logger has been given another sensor.
func untilHeaderAgain(top []record) []record {
	for i := 0; i+1 < len(top); i++ {
		if r := top[i]; r.count(filled) > 1 && r.count(isValue) == 0 && top[i+1].count(isValue) > 0 {
			for j := i + 2; j < len(top); j++ {
				if r.count(func(name string) bool { return slices.Contains(top[j].texts, name) }) == len(r.texts) {
					return top[:j]
				}
			}
		}
	}
	return top
}

// likeliestHeader picks the row that names most of the table's columns or, for
// a new table, the first that is as wide as the data and holds no values.
func (l *loader) likeliestHeader(top []record) int {
	widest, best, most := 0, -1, 0
	// A title may have more separators than the rows, but then has fewer values.
	rows := slices.DeleteFunc(slices.Clone(top), func(r record) bool { return r.count(isValue) == 0 })
	length := 0
	for _, r := range rows {
		length = max(length, len(r.texts))
	}
	for _, r := range top {
		if width := r.count(filled); width <= length || len(rows) == 0 {
			widest = max(widest, width)
		}
	}
	for i, r := range top {
		values, width := r.count(isValue), r.count(filled)
		matches := r.count(func(name string) bool { return l.table.place(l.renamed(name)) >= 0 })
		if matches > most && (values == 0 || matches > values) {
			best, most = i, matches
		}
		if strings.HasPrefix(r.texts[0], "#") && i+1 < len(top) && top[i+1].count(isValue) == 0 && len(rows) > 0 {
			continue // a comment, unless it is itself the header
		}
		// An index column may have no name.
		wide := width == widest || width > 1 && width == widest-1 && r.texts[0] == ""
		if l.table.columns == nil && values == 0 && (wide || width > widest && i+1 < len(top) && top[i+1].count(isValue) > 0) {
			if i > 0 && !slices.ContainsFunc(top[i:], func(r record) bool { return r.count(isValue) > 0 }) {
				return -1 // where all is text, a title and a header look alike
			}
			return i
		}
		if values > 0 && (wide || width > 2) {
			break
		}
	}
	return best
}

// countUnits counts the rows under a header that describe its columns.
func countUnits(rows []record) int {
	const mostUnits = 3
	n := slices.IndexFunc(rows, func(r record) bool { return r.count(isValue) > 0 })
	if n < 0 || n > mostUnits || slices.ContainsFunc(rows[:n], func(r record) bool { return !isUnits(r, rows[n]) }) {
		return 0
	}
	return n
}

// isUnits reports whether r, which has no values, has words where data has several.
func isUnits(r, data record) bool {
	overValues, overText := 0, 0
	for i, text := range r.texts {
		switch {
		case isMissing(text) || isSpecialFloat(text):
		case isValue(data.at(i)):
			overValues++
		default:
			overText++
		}
	}
	return data.count(isValue) > 1 && overValues > 0 && (overText == 0 || overValues+overText > 1)
}

// distinct numbers the names that an earlier column has too: the second Temp is Temp_2.
func (l *loader) distinct(names []string) []string {
	key := func(name string) string {
		if l.table.columns.Index(name) >= 0 {
			return fmt.Sprint(" ", name)
		}
		if place := l.table.place(l.renamed(name)); place >= 0 && alike(name, l.renamed(name)) {
			return fmt.Sprint(" ", l.table.columns[place].Name)
		}
		return squeeze(name) + " " + squeeze(l.renamed(name))
	}
	names, given, seen := slices.Clone(names), map[string]bool{}, map[string]bool{}
	for _, name := range names {
		given[key(name)] = true
	}
	for i, name := range names {
		for n := 2; fold(name) != "" && (seen[key(names[i])] || names[i] != name && given[key(names[i])]); n++ {
			names[i] = name + "_" + strconv.Itoa(n)
		}
		seen[key(names[i])] = true
	}
	return names
}

func (l *loader) addFields(f *file, h header) {
	for i, name := range l.distinct(h.names) {
		d := &field{name: name}
		if name != h.names[i] {
			d.namesake = h.names[i]
			f.note("column %d is named %q like an earlier one, and is called %q", i+1, d.namesake, name)
		}
		if h.influx && (name == "result" || name == "table") && l.table.place(l.renamed(name)) < 0 {
			d.unwanted = true
			f.note("InfluxDB's column %q is left out", name)
		}
		f.fields = append(f.fields, d)
	}
}
