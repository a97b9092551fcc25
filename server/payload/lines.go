package payload

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"

	"tocsin/server/payload/lineprotocol"
	"tocsin/storage/jsonscan"
)

// lineReader keeps the memory that reading lines takes.
type lineReader struct {
	text     bytes.Reader
	buffered *bufio.Reader
	points   lineprotocol.Parser
	built    []byte
}

func (d *Decoder) bareValue(message []byte) error {
	text := bytes.Trim(message, blanks+"\x00") // C programs send a string's end too
	if len(text) == 0 {
		return errors.New("the message is empty")
	}
	// Some senders write a value as JSON does.
	s := jsonscan.Scanner{Text: text}
	if d.store = d.storeBare; text[0] == '"' || string(text) == "null" {
		if _, err := s.Value(); err == nil && s.End() == nil {
			d.store = d.storeJSON
		}
	}
	for _, place := range d.element.places {
		d.found[place] = text
	}
	return d.endRow()
}

// endLine takes the outcome of reading a line, whose rows start at from. With on_error = 'null',
// a line that cannot be read is rejected alone.
func (d *Decoder) endLine(line, from int, err error) error {
	if err == nil {
		for len(d.lineOf) < d.rowCount {
			d.lineOf = append(d.lineOf, int32(line))
		}
		return nil
	}
	reason := func() error { return fmt.Errorf("line %d: %w", line, err) }
	if !d.mapping.NullOnError || errors.Is(err, errTooLarge) {
		return reason()
	}
	d.abandon(from)
	d.list("", reason)
	return nil
}

func (d *Decoder) jsonLines(message []byte) error {
	number := 0
	for line := range bytes.Lines(message) {
		if number++; len(bytes.Trim(line, blanks)) == 0 {
			continue
		}
		from := d.next()
		if err := d.endLine(number, from, d.document(line)); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) csvLines(message []byte) error {
	l := &d.lines
	if l.text.Reset(message); l.buffered == nil {
		l.buffered = bufio.NewReader(nil)
	}
	l.buffered.Reset(&l.text)
	r := csv.NewReader(l.buffered)
	r.Comma, r.ReuseRecord, r.FieldsPerRecord = cmp.Or(d.mapping.Delimiter, ','), true, -1
	var header []int
	for {
		fields, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		line, from := 0, d.next()
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			line, err = malformed.StartLine, fmt.Errorf("malformed CSV: %w", malformed.Err)
		} else if err != nil {
			return err
		} else if line, _ = r.FieldPos(0); d.mapping.Header && header == nil {
			header, err = d.csvHeader(fields)
		} else {
			err = d.csvRow(fields, header)
		}
		if err := d.endLine(line, from, err); err != nil {
			return err
		}
	}
}

// csvHeader returns the column that each field names, or noColumn.
func (d *Decoder) csvHeader(fields []string) (places []int, err error) {
	err = errNoField
	for _, name := range fields {
		place := placeOf(d.element.byName, []byte(strings.TrimSpace(name)))
		if places = append(places, place); place != noColumn {
			err = nil
		}
	}
	return places, err
}

func (d *Decoder) csvRow(fields []string, header []int) error {
	if header != nil && len(fields) != len(header) {
		return fmt.Errorf("it has %d fields, and the header has %d", len(fields), len(header))
	}
	built, used := append(d.lines.built[:0], 0), false // an empty field must not be nil
	take := func(field string, places ...int) {
		built = append(built, field...)
		for _, place := range places {
			d.found[place], used = built[len(built)-len(field):], true
		}
	}
	for i, place := range header {
		if place != noColumn {
			take(fields[i], place)
		}
	}
	for i, n := range d.element.elements {
		if i < 0 {
			i += len(fields)
		}
		if i >= 0 && i < len(fields) {
			take(fields[i], n.places...)
		}
	}
	if d.lines.built = built; !used {
		d.noteFault(d.next(), d.next()+1, noColumn, fmt.Errorf("COLUMNS wants none of its %d fields; check the option delimiter", len(fields)))
	}
	return d.endRow()
}
