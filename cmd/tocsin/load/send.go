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

	"tocsin/cmd/tocsin/client"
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
	bar := client.NewProgress("loading "+f.name, f.rows)
	defer bar.Close()
	err := f.scan(ctx, func(number int64, row []cell) error {
		bar.Step()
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
		c, problem := l.cellOf(d, i, row)
		if c.shape == absent {
			data.WriteString("\\N\t")
			continue
		}
		text := c.text
		if problem == "" && !d.verbatim {
			text, problem = l.convert(d, number, c)
		}
		if problem != "" {
			return spot{number, c.text}.refuse(d.name, "%s", problem)
		}
		_, _ = copyEscapes.WriteString(data, text) // a Buffer does not fail
		data.WriteByte('\t')
	}
	data.Bytes()[data.Len()-1] = '\n'
	return nil
}

func (l *loader) isNull(d *field, c cell) bool {
	if c.shape == absent || slices.Contains(l.Null, c.text) {
		return true
	}
	if d.verbatim {
		return false
	}
	if kind := d.target.Type.Kind; kind.IsText() || kind == column.JSON || kind == column.JSONB {
		return c.text == "" && c.shape == loose
	}
	return isMissing(c.text)
}

// convert spells a value for the server, or says what is wrong with it.
func (l *loader) convert(d *field, number int64, c cell) (text, problem string) {
	switch kind := d.target.Type.Kind; {
	case isMoment(kind):
		return l.convertMoment(d, number, c.text)
	case isNumber(kind):
		text, ok := c.text, isPlain(c.text)
		if c.shape != literal {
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

var copyContext = regexp.MustCompile(`(?s)^COPY .*?, line (\d+)(.*)`)

// copyError turns the line of a COPY into the row of the file.
func copyError(err error, numbers []int64) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return fmt.Errorf("%w\nRows %d to %d may or may not have been committed too", err, numbers[0], numbers[len(numbers)-1])
	}
	if where := copyContext.FindStringSubmatch(e.Where); where != nil {
		if line, _ := strconv.Atoi(where[1]); line >= 1 && line <= len(numbers) {
			return fmt.Errorf("row %d%s: %w", numbers[line-1], where[2], client.Explain(err))
		}
	}
	return fmt.Errorf("in rows %d to %d: %w", numbers[0], numbers[len(numbers)-1], client.Explain(err))
}
