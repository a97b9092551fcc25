package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tocsin/storage/column"
)

// separators are those that DuckDB's sniffer tries.
const separators = ",;\t|"

// readCSV finds the separator and the header, and sets up the scan.
func (l *loader) readCSV(ctx context.Context, f *file) error {
	lines := strings.Split(strings.ToValidUTF8(f.head, "?"), "\n")
	if len(f.head) == headSize && len(lines) > 1 {
		lines = lines[:len(lines)-1]
	}
	lines = slices.DeleteFunc(lines[min(l.skip(), len(lines)):], func(line string) bool { return strings.TrimSpace(line) == "" })
	if len(lines) == 0 {
		return errEmpty
	}
	if strings.Contains(lines[0], "\x00") {
		return errors.New("the file starts with NUL bytes, and is damaged or not text\nIf it is UTF-16, give --encoding utf-16le or utf-16be")
	}
	records, err := l.splitRows(ctx, f, lines)
	if err != nil {
		return err
	}
	top, err := sample(ctx, records)
	if err != nil {
		return err
	}
	ending := strayEnding(f, top)
	if err := l.checkDelimiter(f, top); err != nil {
		return err
	}
	h, err := l.findHeader(f, top)
	if err != nil {
		return err
	}
	l.addFields(f, h)
	end := l.newFooter(f)
	f.scan = func(ctx context.Context, visit visitor) error {
		rows := &body{loader: l, file: f, header: h, ending: ending, footer: end}
		end.start(visit)
		if err := records(ctx, rows.take); err != nil {
			return err
		}
		return end.finish()
	}
	return nil
}

func (l *loader) skip() int {
	if l.Skip == nil {
		return 0
	}
	return *l.Skip
}

var quotedField = regexp.MustCompile(`(?m)(^|[,;\t| ])"(?:[^"]|"")*(?:"|\z)`)

// splitRows sets the file's delimiter, and returns the scan of all its rows that are not blank.
func (l *loader) splitRows(ctx context.Context, f *file, lines []string) (_ scanner, err error) {
	f.delimiter = strings.NewReplacer("tab", "\t", `\t`, "\t", "space", " ").Replace(l.Delimiter)
	// What is in quotes says nothing of the separator, and nor do titles and footers.
	bare := strings.Split(quotedField.ReplaceAllString(strings.Join(lines, "\n"), "${1}x"), "\n")
	separated := slices.DeleteFunc(slices.Clone(bare), func(line string) bool { return !strings.ContainsAny(line, separators) })
	if f.delimiter == " " || f.delimiter == "" && 2*len(separated) < len(bare) {
		split, err := l.alignment(lines[:min(len(lines), sampleRows)])
		if err != nil {
			return nil, err
		}
		if split != nil {
			f.delimiter = ""
			return l.alignedRows(f, split), nil
		}
	}
	if f.delimiter == "" {
		if f.delimiter, err = l.sniff(ctx, separated); err != nil {
			return nil, err
		}
	}
	// Spare columns let titles and rows of the wrong length be read and judged.
	const spare = 16
	width := 0
	for _, line := range lines[:min(len(lines), sampleRows)] {
		width = max(width, min(strings.Count(line, f.delimiter)+1, mostColumns))
	}
	return l.delimitedRows(f, width+spare), nil
}

// sniff has DuckDB find the separator that fits most lines.
func (l *loader) sniff(ctx context.Context, lines []string) (delimiter string, err error) {
	text := strings.Join(lines, "\n") + "\n"
	for _, c := range strings.Split(separators, "") {
		if strings.Count(text, c) == strings.Count(text, c+"\n") { // it only ever ends a line
			text = strings.ReplaceAll(text, c, "")
		}
	}
	if !strings.ContainsAny(text, separators) {
		return ",", nil
	}
	path := filepath.Join(l.scratch, "sample")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return "", err
	}
	err = l.read(ctx, `SELECT Delimiter FROM sniff_csv(`+column.QuoteLiteral(path)+`, all_varchar = true, header = false,
		strict_mode = false, quote = '', escape = '', comment = '', ignore_errors = true)`, 1, func(row []cell) error {
		delimiter = strings.Clone(row[0].text)
		return nil
	})
	if err != nil || !strings.Contains(text, delimiter) {
		return "", errors.New("cannot tell what separates the fields\nName the separator with --delimiter")
	}
	return delimiter, nil
}

// csvQuery reads strictly, since DuckDB otherwise drops text after a misplaced quote.
func csvQuery(width int, options string) func(path string) string {
	columns := make([]string, width)
	for i := range columns {
		columns[i] = fmt.Sprintf("'c%d': 'VARCHAR'", i)
	}
	return func(path string) string {
		return fmt.Sprintf(`FROM read_csv(%s, auto_detect = false, header = false, allow_quoted_nulls = false, parallel = false,
			max_line_size = 16000000, buffer_size = 16777216, columns = {%s}, %s)`, path, strings.Join(columns, ", "), options)
	}
}

// delimitedRows trims each field. A row is as long as it is in the file.
func (l *loader) delimitedRows(f *file, width int) scanner {
	query := csvQuery(width, fmt.Sprintf(`skip = %d, delim = %s, quote = '"', escape = '"', nullstr = chr(10), null_padding = true`,
		l.skip(), column.QuoteLiteral(f.delimiter)))
	return func(ctx context.Context, visit visitor) error {
		number := int64(l.skip())
		return l.readText(ctx, f, query, width, func(row []cell) error {
			number++
			for len(row) > 0 && row[len(row)-1].shape == absent {
				row = row[:len(row)-1]
			}
			for i := range row {
				row[i].text = strings.TrimSpace(row[i].text)
			}
			if blank(row) || len(row) == 1 && strings.HasPrefix(row[0].text, "```") {
				return nil
			}
			return visit(number, row)
		})
	}
}

// readExact sets up the scan of CSV as COPY writes it, with a header.
func (l *loader) readExact(ctx context.Context, f *file) error {
	if l.table.columns == nil {
		return fmt.Errorf("--exact does not guess types\nCreate the table %s first, or export it as Parquet", l.table.name)
	}
	f.delimiter = ","
	top, err := sample(ctx, l.delimitedRows(f, mostColumns))
	if err != nil {
		return err
	}
	for _, name := range top[0].texts {
		f.fields = append(f.fields, &field{name: name})
	}
	f.scan = func(ctx context.Context, visit visitor) error {
		var number int64
		return l.readText(ctx, f, csvQuery(len(f.fields), `delim = ',', quote = '"', escape = '"'`), len(f.fields), func(row []cell) error {
			if number++; number == 1 {
				return nil
			}
			return visit(number, row)
		})
	}
	return nil
}

func blank(row []cell) bool {
	return !slices.ContainsFunc(row, func(c cell) bool { return c.text != "" })
}

const (
	sampleRows  = 100
	mostColumns = 2000
)

// sample returns the first rows, of which there is at least one.
func sample(ctx context.Context, records scanner) (top []record, err error) {
	errEnough := errors.New("enough")
	err = records(ctx, func(number int64, row []cell) error {
		if top = append(top, newRecord(number, row)); len(top) == sampleRows {
			return errEnough
		}
		return nil
	})
	switch {
	case err != nil && !errors.Is(err, errEnough):
		return nil, err
	case len(top) == 0:
		return nil, errEmpty
	}
	return top, nil
}

// strayEnding returns a separator other than the file's with which its rows end,
// as in 18.5,40; and takes it off the sample.
func strayEnding(f *file, top []record) string {
	for _, ending := range []string{";", ",", "|"} {
		ends, values := 0, 0
		for _, r := range top {
			if text, found := strings.CutSuffix(r.texts[len(r.texts)-1], ending); found {
				ends++
				if isValue(text) || isMissing(text) {
					values++
				}
			}
		}
		if ending == f.delimiter || 2*ends < len(top) {
			continue
		}
		if 2*values < ends && ends < len(top) {
			f.note("the rows end in %q, which is kept as a part of the last column's text", ending)
			continue
		}
		for _, r := range top {
			r.texts[len(r.texts)-1] = strings.TrimSpace(strings.TrimSuffix(r.texts[len(r.texts)-1], ending))
		}
		return ending
	}
	return ""
}

// checkDelimiter refuses a comma that may be a decimal mark, as in 1,5;2,5.
func (l *loader) checkDelimiter(f *file, top []record) error {
	for _, other := range []string{";", "\t"} {
		lacks := func(r record) bool {
			return r.count(func(text string) bool { return strings.Contains(text, other) }) == 0
		}
		if l.Delimiter == "" && f.delimiter == "," && !slices.ContainsFunc(top, lacks) {
			return fmt.Errorf("every row has both \",\" and %q\nName the separator with --delimiter", other)
		}
	}
	return nil
}
