package load

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"tocsin/storage/column"
)

// footer tells a CSV file's rows from the totals and remarks after them. It holds
// back rows that are unlike the first, until a usual one shows that they are data.
type footer struct {
	loader *loader
	file   *file
	// end is the number of the footer's first row, once a scan has found it.
	end int64
	// numbers are the columns in which the first row has one, and time is the
	// first in which it has a time, or -1.
	numbers []int
	time    int
	scratch column.Vector

	// The rest belongs to one scan.
	visit visitor
	held  []heldRow
	rows  int64
	sums  []float64
}

type heldRow struct {
	record
	fault *wrongLength
}

// longestFooter is in rows. A longer one needs --footer.
const longestFooter = 30

func (l *loader) newFooter(f *file) *footer { return &footer{loader: l, file: f, time: -1} }

func (t *footer) start(visit visitor) { t.visit, t.held, t.rows = visit, nil, 0 }

func (t *footer) take(number int64, row []cell, fault *wrongLength) error {
	if t.end != 0 && number >= t.end {
		return nil
	}
	limit, usual := longestFooter, false
	switch {
	case t.loader.Footer != nil:
		limit = *t.loader.Footer
	case t.rows == 0 && t.held == nil && fault == nil:
		t.learn(row)
		usual = true
	case fault != nil:
	case t.time < 0:
		usual = t.isUsual(row)
	case t.time < len(row) && t.isTime(row[t.time].text):
		usual = true
	case isTotal(label(newRecord(number, row))):
		t.file.noteOnce("row %d has a total and no time; such rows are left out", number)
		return nil
	}
	if usual || limit == 0 && fault == nil {
		if err := t.release(len(t.held)); err != nil {
			return err
		}
		return t.pass(number, row)
	}
	t.held = append(t.held, heldRow{newRecord(number, row), fault})
	return t.release(len(t.held) - limit)
}

func (t *footer) learn(row []cell) {
	l := t.loader
	t.numbers, t.time = nil, -1
	for i, c := range row {
		name, kind := t.file.fields[i].name, column.Kind(0)
		if place := l.table.place(l.renamed(name)); place >= 0 && !l.creating {
			kind = l.table.columns[place].Type.Kind
		}
		_, number := anyNumber(c.text)
		switch {
		case kind.IsText() || listed(l.Text, name) || listed(l.Text, l.renamed(name)):
		case number && !isMoment(kind):
			t.numbers = append(t.numbers, i)
		case t.time < 0 && t.isTime(c.text) && (number || strings.ContainsAny(c.text, "-/.: ")) && (isMoment(kind) || t.isWrittenTime(c.text)):
			t.time = i
		}
	}
	t.sums = make([]float64, len(t.numbers))
}

func (t *footer) isWrittenTime(text string) bool {
	_, numeric := findNumericDate(text)
	return numeric || isClock(text, &t.scratch) || momentKind(eastOffset(text), &t.scratch) != 0
}

// isTime is true of whatever may be meant for one, so that a bad one is refused
// as such, but not of a count such as "12 rows".
func (t *footer) isTime(text string) bool {
	return text != "" && (isDigit(text[0]) && !strings.HasSuffix(text, "s") || t.isWrittenTime(text))
}

// isUsual judges a row of a file without times.
func (t *footer) isUsual(row []cell) bool {
	if len(t.numbers) == 0 {
		return true
	}
	first := row[0].text
	return isValue(first) || t.numbers[0] != 0 && first != "" && !isSummary(fold(first))
}

func anyNumber(text string) (float64, bool) {
	plain, ok := readNumber(text, '.')
	if !ok {
		plain, ok = readNumber(text, ',')
	}
	x, _ := strconv.ParseFloat(plain, 64) // 0 if it is none
	return x, ok
}

func (t *footer) pass(number int64, row []cell) error {
	for i, c := range row {
		if strings.IndexByte(c.text, 0) >= 0 {
			return fmt.Errorf("row %d, column %s: there are NUL bytes, as a power cut leaves them\nRemove them, as with tr -d '\\0'", number, t.file.fields[i].name)
		}
	}
	if t.rows++; t.end == 0 {
		for k, i := range t.numbers {
			if i < len(row) {
				x, _ := anyNumber(row[i].text)
				t.sums[k] += x
			}
		}
	}
	return t.visit(number, row)
}

// release passes on the first n of the rows that are held.
func (t *footer) release(n int) error {
	for ; n > 0; n-- {
		r := t.held[0]
		if t.held = t.held[1:]; r.fault != nil {
			return r.fault
		}
		row := make([]cell, len(r.texts))
		for i, text := range r.texts {
			row[i].text = text
		}
		if err := t.pass(r.number, row); err != nil {
			return err
		}
	}
	return nil
}

// verdict is what a row at the end of a file is taken for.
type verdict uint8

const (
	dataRow verdict = iota
	footerRow
	// doubtfulRow belongs to a footer that has begun above it, and is otherwise refused.
	doubtfulRow
)

// finish decides on the rows that are still held at the end of the file.
func (t *footer) finish() error {
	if t.end != 0 { // an earlier scan has decided
		return t.release(len(t.held))
	}
	data := 0
	if t.loader.Footer == nil {
		for data = len(t.held); data > 0 && t.judge(t.held[data-1]) != dataRow; {
			data--
		}
		if data == len(t.held) && data > 0 {
			if e := t.held[data-1].fault; e != nil && e.has < e.needed && t.rows > 0 {
				if err := t.release(data - 1); err != nil {
					return err
				}
				return fmt.Errorf("row %d has %d fields, not %d: the last row is cut short\nLeave it out with --footer 1", e.number, e.has, e.needed)
			}
		}
	}
	if err := t.release(data); err != nil {
		return err
	}
	if len(t.held) == 0 {
		t.end = math.MaxInt64
		return nil
	}
	first := t.held[0]
	switch {
	case t.loader.Footer == nil && t.judge(first) == doubtfulRow:
		return t.doubt(first)
	case len(t.held) == 1 && first.fault != nil:
		t.file.note("the last row (%s) is a footer or is cut short, and is left out", first.excerpt())
	default:
		t.file.note("the footer, from row %d (%s) on, is left out", first.number, first.excerpt())
	}
	t.end = first.number
	return nil
}

func (t *footer) doubt(r heldRow) error {
	if t.time >= 0 && t.isWord(r.at(t.time)) {
		return spot{r.number, r.at(t.time)}.refuse(t.file.fields[t.time].name,
			"is not a date or time\nGive it to --null if it means no value, or leave out a footer with --footer %d", len(t.held))
	}
	return fmt.Errorf("row %d (%s) may be data, or a summary of the rows above\nLeave it out with --footer %d, or load it with --footer 0",
		r.number, r.excerpt(), len(t.held))
}

func (t *footer) isWord(text string) bool {
	_, number := anyNumber(text)
	return !number && !isMissing(text) && !slices.Contains(t.loader.Null, text) && !isSpecialFloat(text)
}

func (t *footer) judge(r heldRow) verdict {
	// values counts numbers and words for no value, and sums those that add up their column.
	values, sums := 0, 0
	for k, i := range t.numbers {
		if text := r.at(i); text != "" && !t.isWord(text) {
			values++
			if x, _ := anyNumber(text); x != 0 && math.Abs(x-t.sums[k]) <= 1e-4*math.Abs(x) {
				sums++
			}
		}
	}
	name, remark := label(r.record), t.isWord(r.texts[0])
	addsUp := sums > 0 && sums == values && t.rows > 1
	// Only a row of data would trouble to say that a value is missing.
	marked := slices.ContainsFunc(r.texts, func(text string) bool { return text != "" && isMissing(text) })
	switch {
	case t.time < 0 && len(t.numbers) == 0, t.time >= 0 && t.isTime(r.at(t.time)), r.fault == nil && strings.Contains(strings.Join(r.texts, ""), "\x00"):
		return dataRow
	case t.time >= 0 && isSummary(name),
		t.time >= 0 && remark && (values == 0 && !marked || strings.HasSuffix(r.texts[0], ":")),
		t.time == 0 && remark && r.fault != nil:
		return footerRow
	case t.time == 0 && remark, t.time >= 0 && addsUp:
		return doubtfulRow
	case t.time >= 0:
		return dataRow
	case isSummary(name) && (sums > 0 || t.numbers[0] == 0):
		return footerRow
	case values == 0 && remark && (r.fault != nil || t.numbers[0] == 0 && len(r.texts) > 1 && r.count(filled) == 1):
		return footerRow
	case isTotal(name), name == "" && addsUp && t.numbers[0] != 0:
		return doubtfulRow
	}
	return dataRow
}

// label is a row's first text, folded, unless that is a value.
func label(r record) string {
	if i := slices.IndexFunc(r.texts, filled); i >= 0 && !isValue(r.texts[i]) {
		return fold(r.texts[i])
	}
	return ""
}

var (
	totalWords   = strings.Fields("total totals subtotal sum summe zwischensumme gesamt gesamtergebnis totale totaal totalt somme soma suma summa razem итого всего 合计 总计 合計")
	summaryWords = strings.Fields("average avg mean median min max minimum maximum count rows records mittelwert durchschnitt moyenne promedio")
)

func isTotal(label string) bool {
	first, _, _ := strings.Cut(label, "_")
	return slices.Contains(totalWords, first) || slices.Contains(totalWords, label[strings.LastIndexByte(label, '_')+1:])
}

func isSummary(label string) bool { return isTotal(label) || slices.Contains(summaryWords, label) }
