package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/storage/column"
)

// A transaction ends when it has this many rows or bytes.
const (
	commitRows  = 500_000
	commitBytes = 32 << 20
)

// send converts a file's rows to COPY's text format, and commits them in pieces.
func (l *loader) send(ctx context.Context, f *file) error {
	var names []string
	for _, d := range f.fields {
		if d.target != nil {
			names = append(names, column.QuoteName(d.target.Name))
		}
	}
	statement := "COPY " + l.table.name + " (" + strings.Join(names, ", ") + ") FROM STDIN"
	var data bytes.Buffer
	var numbers []int64 // the row of the file that each line came from
	commit := func() error {
		tag, err := l.conn.CopyFrom(ctx, &data, statement)
		if err != nil {
			return copyError(err, numbers)
		}
		l.committed += tag.RowsAffected()
		data.Reset()
		numbers = numbers[:0]
		return nil
	}
	bar := newProgress("loading "+f.name, f.rows)
	defer bar.close()
	err := f.scan(ctx, func(number int64, row []cell) error {
		bar.step()
		if err := l.writeRow(&data, f, number, row); err != nil {
			return err
		}
		if numbers = append(numbers, number); len(numbers) == commitRows || data.Len() >= commitBytes {
			return commit()
		}
		return nil
	})
	if err != nil || len(numbers) == 0 {
		return err
	}
	return commit()
}

var copyEscapes = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

func (l *loader) writeRow(data *bytes.Buffer, f *file, number int64, row []cell) error {
	for i, d := range f.fields {
		if d.target == nil {
			continue
		}
		if i >= len(row) || l.isNull(row[i], d.target.Type.Kind) {
			data.WriteString("\\N\t")
			continue
		}
		text, problem := l.convert(d, row[i])
		if problem != "" {
			return spot{number, row[i].text}.refuse(d.name, "%s", problem)
		}
		_, _ = copyEscapes.WriteString(data, text) // a Buffer does not fail
		data.WriteByte('\t')
	}
	data.Bytes()[data.Len()-1] = '\n'
	return nil
}

func (l *loader) isNull(c cell, kind column.Kind) bool {
	if c.shape == absent || slices.Contains(l.Null, c.text) {
		return true
	}
	if kind.IsText() || kind == column.JSON || kind == column.JSONB {
		return c.text == "" && c.shape == loose
	}
	return isMissing(c.text)
}

// convert spells a value for the server, or says what is wrong with it.
func (l *loader) convert(d *field, c cell) (text, problem string) {
	switch kind := d.target.Type.Kind; {
	case isMoment(kind):
		return l.convertMoment(d, c.text)
	case isNumber(kind):
		text, ok := c.text, isPlain(c.text)
		if c.shape == loose {
			text, ok = readNumber(c.text, d.mark)
		}
		switch {
		case !ok && isSpecialFloat(c.text):
			return c.text, ""
		case !ok:
			return "", "is not a number\nGive it to --null if it means no value"
		case kind.IsInteger():
			return wholeNumber(text), ""
		}
		return text, ""
	case (kind == column.JSON || kind == column.JSONB) && c.shape == quoted && d.declared.Kind == 0:
		return string(column.AppendJSONString(nil, view(c.text))), ""
	}
	return c.text, ""
}

func (l *loader) convertMoment(d *field, text string) (_, problem string) {
	const notMoment = "is not a date or time\nGive it to --null if it means no value"
	if plain, ok := readNumber(text, d.mark); ok && l.Epoch != "" {
		if text, ok = epochTime(plain, l.Epoch, &d.scratch); !ok {
			return "", "is out of range for --epoch " + l.Epoch
		}
	} else if compactDate := len(text) == 8 && countDigits(text) == 8 && text > "19" && text < "21"; ok && !compactDate {
		return "", "is a number\nGive its unit with --epoch s, ms, us, ns or excel"
	} else if date, ok := findNumericDate(text); ok {
		text = date.iso(d.order)
	}
	kind, v := d.target.Type.Kind, &d.scratch
	switch written := momentKind(text, v); {
	case written == 0:
		return "", notMoment
	case written == column.TimestampTZ && kind != column.TimestampTZ:
		// The server would drop the zone and keep the clock's reading.
		instant := column.Vector{Type: v.Type, Ints: []int64{v.Ints[0]}}
		if retype(v, column.Timestamp).AppendCast(&instant, 0, 1, l.zone) != nil {
			return "", notMoment
		}
		text = string(v.FormatText(nil, 0, nil))
	case written == column.Date:
		return text, ""
	}
	if kind == column.Date && retype(v, column.Timestamp).ParseText(view(text), nil) == nil && v.Ints[0]%86400e6 != 0 {
		return "", "has a time of day, which a column of type date would lose"
	}
	return text, ""
}

var copyContext = regexp.MustCompile(`(?s)^COPY .*?, line (\d+)(.*)`)

// copyError turns the line of a COPY into the row of the file.
func copyError(err error, numbers []int64) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return fmt.Errorf("%w\nRows %d to %d may or may not have been committed too", err, numbers[0], numbers[len(numbers)-1])
	}
	if where := copyContext.FindStringSubmatch(e.Where); where != nil {
		if line, _ := strconv.Atoi(where[1]); line >= 1 && line <= len(numbers) {
			return fmt.Errorf("row %d%s: %w", numbers[line-1], where[2], serverError(err))
		}
	}
	return fmt.Errorf("in rows %d to %d: %w", numbers[0], numbers[len(numbers)-1], serverError(err))
}
