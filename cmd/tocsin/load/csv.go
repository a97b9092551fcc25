package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tocsin/storage/column"
)

// readCSV finds the separator and the header, and sets up the scan.
func (l *loader) readCSV(ctx context.Context, f *file) error {
	width, err := l.sniff(ctx, f)
	if err != nil {
		return err
	}
	records := func(ctx context.Context, visit visitor) error { return l.records(ctx, f, width, visit) }
	const sampleRows = 100
	var top []record
	errEnough := errors.New("enough")
	err = records(ctx, func(number int64, row []cell) error {
		r := record{number: number}
		for _, c := range row {
			r.texts = append(r.texts, strings.Clone(c.text))
		}
		if top = append(top, r); len(top) == sampleRows {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	if err := l.checkDelimiter(f, top); err != nil {
		return err
	}
	names, first, err := l.findHeader(f, top)
	if err != nil {
		return err
	}
	// Blank names at the end come from a trailing separator.
	needed := len(names)
	for needed > 0 && names[needed-1] == "" {
		needed--
	}
	for _, name := range names {
		f.fields = append(f.fields, &field{name: name})
	}
	f.scan = func(ctx context.Context, visit visitor) error {
		return records(ctx, func(number int64, row []cell) error {
			if number < first {
				return nil
			}
			if len(row) < needed || len(row) > len(names) && !blank(row[len(names):]) {
				return fmt.Errorf("row %d has %d fields, not %d\nIf they are not separated by %q, name the separator with --delimiter",
					number, len(row), needed, f.delimiter)
			}
			return visit(number, row[:min(len(row), len(names))])
		})
	}
	return nil
}

// sniff sets the delimiter, and returns the usual number of fields.
func (l *loader) sniff(ctx context.Context, f *file) (width int, err error) {
	options := ""
	if f.delimiter = strings.NewReplacer("tab", "\t", `\t`, "\t").Replace(l.Delimiter); f.delimiter != "" {
		options += ", delim = " + column.QuoteLiteral(f.delimiter)
	}
	if l.Skip != nil {
		options += ", skip = " + strconv.Itoa(*l.Skip)
	}
	// The sniffer takes the separator that fits most rows only if it may leave
	// out the others; with padding it copes with more titles than rows.
	for _, tolerance := range []string{"ignore_errors", "null_padding"} {
		err = l.duck.each(ctx, fmt.Sprintf(`SELECT Delimiter, len(Columns)::VARCHAR FROM sniff_csv(%s, all_varchar = true, header = false,
			strict_mode = false, quote = '"', escape = '"', comment = '', %s = true%s)`, f.source(), tolerance, options), func(row []cell) error {
			if n, _ := strconv.Atoi(row[1].text); n > width {
				f.delimiter, width = strings.Clone(row[0].text), n
			}
			return nil
		})
		if width > 1 {
			return width, nil
		}
	}
	if width == 1 && l.Delimiter == "" {
		f.delimiter = ","
	}
	if width == 0 {
		return 0, fmt.Errorf("%w\nName the separator with --delimiter", err)
	}
	return width, nil
}

// records visits the rows that are not blank, with their fields trimmed. It
// reads strictly, since DuckDB otherwise drops text after a misplaced quote, but
// with spare columns, so that titles and rows of the wrong length reach visit.
func (l *loader) records(ctx context.Context, f *file, width int, visit visitor) error {
	const spare = 4
	columns := make([]string, max(width, len(l.table.columns))+spare)
	for i := range columns {
		columns[i] = fmt.Sprintf("'c%d': 'VARCHAR'", i)
	}
	skip := 0
	if l.Skip != nil {
		skip = *l.Skip
	}
	number := int64(skip)
	return l.duck.each(ctx, fmt.Sprintf(`FROM read_csv(%s, auto_detect = false, header = false, skip = %d, delim = %s, quote = '"', escape = '"',
		nullstr = chr(10), allow_quoted_nulls = false, null_padding = true, parallel = false, max_line_size = 16000000, columns = {%s})`,
		f.source(), skip, column.QuoteLiteral(f.delimiter), strings.Join(columns, ", ")), func(row []cell) error {
		number++
		for len(row) > 0 && row[len(row)-1].shape == absent {
			row = row[:len(row)-1]
		}
		for i := range row {
			row[i].text = strings.TrimSpace(row[i].text)
		}
		if blank(row) || len(row) == 1 && width > 1 && strings.HasPrefix(row[0].text, "```") {
			return nil
		}
		return visit(number, row)
	})
}

func blank(row []cell) bool {
	return !slices.ContainsFunc(row, func(c cell) bool { return c.text != "" })
}

// record is one of a file's first rows.
type record struct {
	number int64
	texts  []string
}

func (r record) count(test func(string) bool) (n int) {
	for _, text := range r.texts {
		if test(text) {
			n++
		}
	}
	return n
}

func filled(text string) bool { return text != "" }

// isValue reports whether text starts as numbers and dates do, and names do not.
func isValue(text string) bool {
	text = strings.TrimLeft(text, "+-−(.")
	return text != "" && isDigit(text[0])
}

// checkDelimiter refuses a comma that may be a decimal mark, as in 1,5;2,5.
func (l *loader) checkDelimiter(f *file, top []record) error {
	for _, other := range []string{";", "\t"} {
		lacks := func(r record) bool {
			return r.count(func(text string) bool { return strings.Contains(text, other) }) == 0
		}
		if l.Delimiter == "" && f.delimiter == "," && len(top) > 0 && !slices.ContainsFunc(top, lacks) {
			return fmt.Errorf("every row has both \",\" and %q\nName the separator with --delimiter", other)
		}
	}
	return nil
}

// findHeader returns the columns' names, and the number of the first row of data.
func (l *loader) findHeader(f *file, top []record) (names []string, first int64, err error) {
	if len(top) == 0 {
		return nil, 0, errEmpty
	}
	if l.NoHeader {
		if names = l.table.columns.Names(); len(names) == 0 {
			for i := range top[0].texts {
				names = append(names, "column"+strconv.Itoa(i+1))
			}
		}
		return names, top[0].number, nil
	}
	at := 0
	if l.Skip == nil {
		if at = l.likeliestHeader(top); at < 0 {
			return nil, 0, l.noHeader(top[0])
		}
	}
	if at > 0 {
		f.note("the header is row %d; what is above it is left out", top[at].number)
	}
	if first = top[at].number + 1; len(top) > at+2 && isUnits(top[at+1], top[at+2]) {
		f.note("row %d has units, not values, and is left out", top[at+1].number)
		first = top[at+2].number
	}
	return top[at].texts, first, nil
}

func (l *loader) noHeader(first record) error {
	problem := "no row looks like a header"
	if l.table.columns != nil {
		problem = "no row names the table's columns (" + strings.Join(l.table.columns.Names(), ", ") + ")"
	}
	return fmt.Errorf("%s; the first is: %s\nUse --no-header if there is none, --skip N if N lines (or 0) are above it, --rename FROM=TO or --delimiter",
		problem, column.Excerpt([]byte(strings.Join(first.texts, ", "))))
}

// likeliestHeader picks the row that names most of the table's columns or, for
// a new table, the first that is as wide as the data and holds no values.
func (l *loader) likeliestHeader(top []record) int {
	widest, best, most := 0, -1, 0
	for _, r := range top {
		widest = max(widest, r.count(filled))
	}
	for i, r := range top {
		values, width := r.count(isValue), r.count(filled)
		matches := r.count(func(name string) bool { return l.table.place(l.renamed(name)) >= 0 })
		if matches > most && (values == 0 || matches > values) {
			best, most = i, matches
		}
		// An index column may have no name.
		wide := width == widest || width > 1 && width == widest-1 && r.texts[0] == ""
		if l.table.columns == nil && wide && values == 0 {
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

// isUnits reports whether r has no value where the next row has several.
func isUnits(r, next record) bool {
	return next.count(isValue) > 1 && r.count(isValue) == 0 && r.count(func(text string) bool { return !isMissing(text) }) > 1
}
