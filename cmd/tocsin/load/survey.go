package load

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"tocsin/cmd/tocsin/client"
	"tocsin/storage/column"
)

// field is a column of a file.
type field struct {
	name string
	// declared is its type, in a format that has types.
	declared column.Type
	// exported is set if its name is that of a column of ours, and needs no tidying.
	exported bool
	// namesake is the name that it shares with an earlier field, if it does.
	namesake string
	// unwanted is set if it is to have no column, and no note about that.
	unwanted bool
	evidence

	// target is the column that it is loaded into, if any.
	target *column.Column
	// mark and order are the decimal mark and the order of a date's parts.
	mark  byte
	order string
	// verbatim is set if its values go to the server as they are.
	verbatim bool
	// clock completes its dates, if it is not nil.
	clock *timeOfDay
	// earlier has the rows whose time is in the first pass through a repeated hour.
	earlier []rowRange
}

// evidence is what a field's values show.
type evidence struct {
	// kinds counts the values by the narrowest kind that holds each.
	kinds [column.JSONB + 1]int64
	// word is the first value that is mere text.
	word spot
	// point and comma are the first numbers that need that decimal mark, and
	// eitherMark the first whose value depends on it.
	point, comma, eitherMark spot
	// The same for the order of day and month; shortYear allows a third order.
	dayFirst, monthFirst, eitherOrder, shortYear spot
	// zoned is the first time that names its zone.
	zoned spot
	// sampled counts the values. Of the first, days are only a date, and clocks only a time of day.
	sampled, days, clocks int
	scratch               column.Vector
}

// survey opens a file and reads it once.
func (l *loader) survey(ctx context.Context, name string) (*file, error) {
	f, read, err := l.open(name)
	if err != nil {
		return nil, err
	}
	if err := l.gather(ctx, f, read); err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), f.path, name))
	}
	return f, nil
}

func (l *loader) gather(ctx context.Context, f *file, read func(context.Context, *file) error) error {
	if err := read(ctx, f); err != nil {
		return err
	}
	bar := client.NewProgress("reading "+f.name, -1)
	defer bar.Close()
	// wanted holds the kind of each field's column: 0 in a new table, text if there is none.
	var wanted []column.Kind
	return f.scan(ctx, func(number int64, row []cell) error {
		f.rows++
		bar.Step()
		for _, d := range f.fields[len(wanted):] {
			kind := d.declared.Kind
			if place := l.table.place(l.renamed(d.name)); place >= 0 {
				kind = l.table.columns[place].Type.Kind
			} else if l.table.columns != nil {
				kind = column.Text
			}
			wanted = append(wanted, kind)
		}
		for i, c := range row {
			d := f.fields[i]
			if c.shape == absent || isMissing(c.text) || slices.Contains(l.Null, c.text) {
				continue
			}
			d.sampleParts(c.text)
			if l.Epoch != "" && isMoment(wanted[i]) {
				if err := l.checkEpoch(d, number, c.text); err != nil {
					return err
				}
			}
			kind := column.Text
			if !f.exact && (wanted[i] == 0 || isNumber(wanted[i]) || isMoment(wanted[i]) || d.days > 0) {
				kind = d.observe(number, c)
			}
			if d.kinds[kind]++; kind == column.Text {
				d.word.keep(number, c.text)
			}
		}
		return nil
	})
}

// observe returns the narrowest kind that holds a value. Varchar stands for
// digits that are no quantity, such as 007.
func (e *evidence) observe(row int64, c cell) column.Kind {
	text := c.text
	switch {
	case c.shape == nested:
		return column.JSONB
	case strings.EqualFold(text, "true") || strings.EqualFold(text, "false"):
		return column.Bool
	case !isDigit(text[0]) && isSpecialFloat(text):
		return column.Float8
	case len(text) > 64 || !strings.ContainsFunc(text, func(r rune) bool { return r >= '0' && r <= '9' || r >= '０' && r <= '９' }):
		return column.Text
	case c.shape == literal:
		return numberKind(text)
	case text[0] == '+' && len(text) > 9 && countDigits(text[1:]) == len(text)-1:
		return column.Varchar // a telephone number
	}
	if plain, ok := e.observeNumber(row, text); ok {
		return numberKind(plain)
	}
	return e.observeMoment(row, text)
}

func numberKind(plain string) column.Kind {
	digits := strings.TrimPrefix(plain, "-")
	switch n := countDigits(digits); {
	case n < len(digits):
		return column.Float8
	case n > 1 && digits[0] == '0' || n > column.MaxNumericDigits:
		return column.Varchar
	case n > 18:
		if _, err := strconv.ParseInt(plain, 10, 64); err != nil {
			return column.Numeric
		}
	}
	return column.Int8
}

func (e *evidence) observeNumber(row int64, text string) (plain string, ok bool) {
	withPoint, pointFits := readNumber(text, '.')
	if pointFits && e.point.row != 0 {
		return withPoint, true
	}
	withComma, commaFits := readNumber(text, ',')
	switch {
	case commaFits && !pointFits:
		e.comma.keep(row, text)
		return withComma, true
	case pointFits && !commaFits:
		e.point.keep(row, text)
	case pointFits && withPoint != withComma:
		// Until the mark is known, the value counts as neither reading.
		e.eitherMark.keep(row, text)
		return "0", true
	}
	return withPoint, pointFits
}

func (e *evidence) observeMoment(row int64, text string) column.Kind {
	iso := eastOffset(text)
	d, numeric := findNumericDate(iso)
	first, second := d.parts[0], d.parts[1]
	if numeric && second > 12 {
		iso = d.iso("mdy")
	} else if numeric {
		iso = d.iso("dmy")
	}
	kind := momentKind(iso, &e.scratch)
	if kind == 0 && d.shortYear {
		kind = momentKind(d.iso("ymd"), &e.scratch)
	}
	switch {
	case kind == 0 && countDigits(text) <= 2 && strings.Count(text, ":") == 2 && retype(&e.scratch, column.Time).ParseText(view(text), nil) == nil:
		return column.Time
	case kind == 0:
		return column.Text
	case !numeric:
	case d.shortYear:
		e.shortYear.keep(row, text)
	case second > 12:
		e.monthFirst.keep(row, text)
	case first > 12 || d.dotted:
		e.dayFirst.keep(row, text)
	case first != second:
		e.eitherOrder.keep(row, text)
	}
	if kind == column.TimestampTZ {
		e.zoned.keep(row, text)
	}
	return kind
}

// settleMark decides the decimal mark: by the flag, else by the field's own
// numbers, else by those of the file's other fields.
func (l *loader) settleMark(f *file, d *field) error {
	point, comma := d.point.row != 0, d.comma.row != 0
	if !point && !comma {
		for _, other := range f.fields {
			if other.kinds[column.Text] == 0 {
				point, comma = point || other.point.row != 0, comma || other.comma.row != 0
			}
		}
	}
	d.mark = '.'
	switch {
	case l.Decimal == "point":
	case l.Decimal == "comma" || comma && !point:
		d.mark = ','
	case d.point.row != 0 && d.comma.row != 0:
		return d.comma.refuse(d.name, "has a decimal comma, but \"%s\" in row %d has a point\nCorrect one of them", d.point.text, d.point.row)
	case point && !comma || d.eitherMark.row == 0:
	case comma || f.delimiter == ";" || strings.Contains(d.eitherMark.text, ","):
		return d.eitherMark.refuse(d.name, "may have a decimal mark or a thousands separator\nSay which is the decimal mark: --decimal point or --decimal comma")
	}
	return nil
}

// settleOrder is settleMark for the order of a date's parts.
func (l *loader) settleOrder(f *file, d *field) error {
	day, month := d.dayFirst.row != 0, d.monthFirst.row != 0
	if !day && !month {
		for _, other := range f.fields {
			day, month = day || other.dayFirst.row != 0, month || other.monthFirst.row != 0
		}
	}
	d.order = "dmy"
	switch {
	case l.DateOrder != "":
		d.order = l.DateOrder
	case d.shortYear.row != 0:
		return d.shortYear.refuse(d.name, "does not show which part is the year\nGive the order with --date-order dmy, mdy or ymd")
	case d.dayFirst.row != 0 && d.monthFirst.row != 0:
		return d.monthFirst.refuse(d.name, "has the month first, but \"%s\" in row %d has the day first\nCorrect one of them, or give --date-order",
			d.dayFirst.text, d.dayFirst.row)
	case day == month && d.eitherOrder.row != 0:
		return d.eitherOrder.refuse(d.name, "may have the day or the month first\nSay which with --date-order dmy or --date-order mdy")
	case month:
		d.order = "mdy"
	}
	return nil
}
