package load

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tocsin/storage/column"
)

// The fields of a line that is laid out with spaces, in the order in which they are tried.
var (
	betweenGaps = regexp.MustCompile(`"[^"]*"|\S+(?: \S+)*`)
	eachWord    = regexp.MustCompile(`"[^"]*"|\S+`)
	wordsOrTime = regexp.MustCompile(`"[^"]*"|\d[\d./-]{5,} \d\d?:\d\d\S*(?: [AP]M\b)?|\S+`)
)

func splitAligned(fields *regexp.Regexp, line string) []string {
	texts := fields.FindAllString(line, -1)
	for i, text := range texts {
		if len(text) >= 2 && text[0] == '"' && text[len(text)-1] == '"' {
			texts[i] = text[1 : len(text)-1]
		}
	}
	return texts
}

func hasGap(line string) bool { return strings.Contains(strings.TrimSpace(line), "  ") }

// alignment returns the pattern of a field if the lines are columns laid out with
// spaces, and nil if they are one column or each space is a separator.
func (l *loader) alignment(lines []string) (*regexp.Regexp, error) {
	asked := l.Delimiter != ""
	if !asked && (len(l.table.columns) == 1 || l.table.place(l.renamed(lines[0])) >= 0) {
		return nil, nil
	}
	uneven := func(line string) bool { return strings.Count(line, " ") != strings.Count(lines[0], " ") }
	if asked && !hasGap(lines[0]) && !slices.ContainsFunc(lines, uneven) {
		return nil, nil
	}
	for _, fields := range []*regexp.Regexp{betweenGaps, eachWord, wordsOrTime} {
		at, row := l.alignedHeader(fields, lines)
		if at < 0 {
			continue
		}
		values := record{texts: splitAligned(fields, row)}.count(isValue)
		_, number := readNumber(row, ',')
		switch gaps := hasGap(lines[at]) || hasGap(row); {
		case asked, fields == betweenGaps, gaps && values > 0:
			return fields, nil
		case number || momentKind(row, &column.Vector{}) != 0: // one value with spaces in it
		case values > 1:
			return fields, nil
		case values == 1 && at == 0:
			return nil, fmt.Errorf("\"%s\" may be one field or several\nGive --delimiter ' ' for several, or --delimiter , for one", column.Excerpt([]byte(row)))
		}
	}
	// Rows that lack a field are then refused, since they do not show which.
	gaps := len(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !hasGap(line) }))
	if asked || hasGap(lines[0]) && 2*gaps > len(lines) {
		return betweenGaps, nil
	}
	return nil, nil
}

// alignedHeader finds a line with as many fields as most of those that follow,
// and the last of those. Its place is -1 if there is none.
func (l *loader) alignedHeader(fields *regexp.Regexp, lines []string) (at int, row string) {
	split := make([]record, len(lines))
	for i, line := range lines {
		split[i].texts = splitAligned(fields, line)
	}
	for at, header := range split {
		alike := 0
		for i := at + 1; i < len(lines); i++ {
			if len(split[i].texts) == len(header.texts) {
				alike, row = alike+1, lines[i]
			}
		}
		switch values := header.count(isValue); {
		case len(header.texts) > 1 && 2*alike > len(lines)-at-1 && (values == 0 || at == 0):
			return at, row
		case values > 1:
			return -1, ""
		}
	}
	return -1, ""
}

// alignedRows has DuckDB read whole lines, since it would count every space.
func (l *loader) alignedRows(f *file, fields *regexp.Regexp) scanner {
	query := csvQuery(1, fmt.Sprintf(`skip = %d, delim = chr(31), quote = '', escape = ''`, l.skip()))
	return func(ctx context.Context, visit visitor) error {
		number := int64(l.skip())
		var row []cell
		return l.readText(ctx, f, query, 1, func(line []cell) error {
			if line[0].shape == absent {
				return nil
			}
			if number++; strings.Trim(line[0].text, "-= \t") == "" { // or a rule under the header
				return nil
			}
			row = row[:0]
			for _, text := range splitAligned(fields, line[0].text) {
				row = append(row, cell{text: text})
			}
			return visit(number, row)
		})
	}
}
