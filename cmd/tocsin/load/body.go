package load

import (
	"fmt"
	"slices"
	"strings"
)

// body is one scan of the rows of a CSV file. It leaves out those that are
// comments or headers, and hands the others to the footer.
type body struct {
	loader *loader
	file   *file
	header header
	// ending is taken off each row.
	ending string
	footer *footer

	// layout gives the field of each cell, once a later header has other columns.
	layout []int
	mapped []cell
	// defaults are InfluxDB's for empty cells, and announced is set between its annotations and its header.
	defaults  record
	announced bool
}

func (b *body) take(number int64, row []cell) error {
	if last := &row[len(row)-1]; b.ending != "" {
		last.text = strings.TrimSpace(strings.TrimSuffix(last.text, b.ending))
	}
	if text, found := strings.CutPrefix(row[0].text, "\uFEFF"); found { // where files were joined
		row[0].text = strings.Trim(text, `"`)
	}
	switch {
	case b.header.influx && isAnnotation(row[0].text):
		if b.announced = number >= b.header.first; row[0].text == "#default" {
			b.defaults = newRecord(number, row)
		}
	case number < b.header.first:
	case b.announced || b.isHeader(row):
		b.announced = false
		b.file.noteOnce("row %d is a header again; such rows are left out", number)
		b.arrange(newRecord(number, row).texts)
	case slices.ContainsFunc(b.header.above, func(r record) bool { return (b.header.values || len(b.header.names) > 1) && r.equals(row) }):
		b.file.noteOnce("row %d repeats one above the data; such rows are left out", number)
	case len(row) < len(b.header.names) && strings.HasPrefix(row[0].text, "# "):
		b.file.noteOnce("row %d is a comment; such rows are left out", number)
	default:
		return b.pass(number, row)
	}
	return nil
}

func (r record) equals(row []cell) bool {
	return slices.EqualFunc(r.texts, row, func(text string, c cell) bool { return text == c.text })
}

// isHeader reports whether a row has no values, and mostly the names of the first header.
func (b *body) isHeader(row []cell) bool {
	if !b.header.values || b.header.above == nil || slices.ContainsFunc(row, func(c cell) bool { return isValue(c.text) }) {
		return false
	}
	names := 0
	for _, c := range row {
		if slices.ContainsFunc(b.header.names, func(name string) bool { return name != "" && strings.EqualFold(name, c.text) }) {
			names++
		}
	}
	return 2*names > len(row)
}

// arrange has the rows that follow read by a new header.
func (b *body) arrange(names []string) {
	if b.layout = nil; slices.Equal(names, b.header.names) {
		return
	}
	for _, name := range b.loader.distinct(names) {
		place := slices.IndexFunc(b.file.fields, func(d *field) bool { return alike(d.name, name) })
		if place < 0 {
			place, b.file.fields = len(b.file.fields), append(b.file.fields, &field{name: name})
		}
		b.layout = append(b.layout, place)
	}
}

func (b *body) pass(number int64, row []cell) error {
	for i := 1; i < min(len(row), len(b.defaults.texts)); i++ {
		if row[i].text == "" {
			row[i].text = b.defaults.texts[i]
		}
	}
	width, needed := len(b.layout), len(b.layout)
	if b.layout == nil {
		// Blank names at the end come from a trailing separator.
		for width, needed = len(b.header.names), len(b.header.names); needed > 0 && b.header.names[needed-1] == ""; {
			needed--
		}
	}
	if len(row) < needed || len(row) > width && !blank(row[width:]) {
		return b.footer.take(number, row, &wrongLength{number, len(row), needed, b.file.delimiter})
	}
	row = row[:min(len(row), width)]
	if b.layout != nil {
		b.mapped = b.mapped[:0]
		for range b.file.fields {
			b.mapped = append(b.mapped, cell{shape: absent})
		}
		for i, place := range b.layout {
			b.mapped[place] = row[i]
		}
		row = b.mapped
	}
	return b.footer.take(number, row, nil)
}

// wrongLength is the error of a row with too few or too many fields.
type wrongLength struct {
	number      int64
	has, needed int
	delimiter   string
}

func (e *wrongLength) Error() string {
	hint := fmt.Sprintf("If they are not separated by %q, name the separator with --delimiter", e.delimiter)
	if e.delimiter == "" {
		hint = "Where spaces separate the fields, write NA for a missing value, and put text with spaces in quotes"
	}
	return fmt.Sprintf("row %d has %d fields, not %d\n%s", e.number, e.has, e.needed, hint)
}
