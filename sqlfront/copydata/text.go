package copydata

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

const loadHint = "tocsin load finds a file's separator, encoding and header by itself."

func (d *Decoder) startText() error {
	const byteOrderMark = "\uFEFF"
	if err := d.need(len(byteOrderMark)); err != nil {
		return err
	}
	d.unread = bytes.TrimPrefix(d.unread, []byte(byteOrderMark))
	for _, foreign := range []string{"\xff\xfe", "\xfe\xff", "\x1f\x8b"} { // UTF-16 and gzip
		if bytes.HasPrefix(d.unread, []byte(foreign)) {
			d.line = 1
			return d.blameRow(sqlerr.From(column.CheckEncoding([]byte(foreign))).WithHint(loadHint), nil)
		}
	}
	if !d.header {
		return nil
	}
	line, err := d.readLine()
	if err != nil || !d.matchHeader {
		return err
	}
	if err := d.split(line); err != nil {
		return err
	}
	if len(d.cells) != len(d.fields) {
		return d.blameLine(badFormat("wrong number of fields in header line: got %d, expected %d", len(d.cells), len(d.fields)), line)
	}
	for i, c := range d.cells {
		if name := d.fields[i].Name; c.null || string(c.text) != name {
			return d.blameRow(badFormat(`column name mismatch in header line field %d: got "%s", expected "%s"`,
				i+1, column.Excerpt(c.text), name), line)
		}
	}
	return nil
}

// textRows decodes up to n rows, of which only the last may wait for input.
func (d *Decoder) textRows(n int) error {
	if d.lineEnd != "" && d.plainRows(n) == n {
		return nil
	}
	line, err := d.readLine()
	if err != nil || line == nil {
		return err
	}
	if err := d.split(line); err != nil {
		return err
	}
	if len(d.cells) > len(d.fields) {
		return d.blameLine(badFormat("extra data after last expected column"), line)
	}
	var violated *column.Column
	for i, f := range d.fields {
		if i == len(d.cells) {
			return d.blameLine(badFormat("missing data for column %q", f.Name), line)
		}
		c := d.cells[i]
		if c.null && !d.forceNotNull[i] || !c.null && d.forceNull[i] && string(c.text) == d.null {
			if f.vector.AppendNull(); f.NotNull && violated == nil {
				violated = f.Column
			}
		} else if err := f.vector.ParseText(c.text, d.target.Zone); err != nil {
			return d.blameValue(d.advise(sqlerr.From(err), line), f, c.text)
		}
	}
	if violated != nil {
		return d.blameRow(d.nullViolation(violated), line)
	}
	return nil
}

// plainRows decodes up to n rows in one pass over their bytes. It stops before
// a row that is incomplete or wrong, or that has an escape.
func (d *Decoder) plainRows(n int) (rows int) {
	fields, zone, lineEnd := d.fields, d.target.Zone, d.lineEnd
	for i := range fields {
		fields[i].stamp = nil
	}
	for ; rows < n; rows++ {
		rest, separator := d.unread, d.delimiter
		for i := range fields {
			if i == len(fields)-1 {
				separator = lineEnd[0]
			}
			f := &fields[i]
			v, size := f.vector, 0
			if f.stamp != nil && bytes.HasPrefix(rest, f.stamp) {
				v.AppendInt(v.Ints[len(v.Ints)-1])
				rest = rest[len(f.stamp):]
				continue
			}
			if f.stamp = nil; d.scannable {
				size = v.ScanText(rest, zone)
			}
			if size == 0 || size >= len(rest) || rest[size] != separator {
				if size > 0 {
					v.Truncate(v.Len() - 1)
				}
				if size = d.plainValue(i, rest, separator); size < 0 {
					d.dropPartialRow(i)
					return rows
				}
			} else if kind := v.Type.Kind; kind == column.Timestamp || kind == column.TimestampTZ {
				f.stamp = rest[:size+1]
			}
			rest = rest[size+1:]
		}
		if len(lineEnd) == 2 {
			if len(rest) == 0 || rest[0] != '\n' {
				d.dropPartialRow(len(fields))
				return rows
			}
			rest = rest[1:]
		}
		d.unread = rest
		d.line++
	}
	return rows
}

// plainValue appends the value of field i that rest starts with, and returns
// its length, or -1 if it is not a plain one before the separator.
func (d *Decoder) plainValue(i int, rest []byte, separator byte) int {
	f, printable := &d.fields[i], printableLength(rest, d.delimiter, d.quote)
	size := printable + plainLength(rest[printable:], &d.special)
	if size == 0 && d.csv && len(rest) > 0 && rest[0] == d.quote {
		return d.quotedValue(i, rest, separator)
	}
	if size == 0 && !d.csv && bytes.HasPrefix(rest, []byte(`\N`)) && d.null == `\N` {
		size = len(d.null)
	}
	if size == len(rest) || rest[size] != separator || bytes.Equal(rest[:size], endMarker) {
		return -1
	}
	if string(rest[:size]) != d.null || d.forceNotNull[i] {
		if size == printable && f.Type.Kind == column.Text {
			f.vector.AppendBytes(rest[:size])
		} else if f.vector.ParseText(rest[:size], d.target.Zone) != nil {
			return -1
		}
	} else if f.NotNull {
		return -1
	} else {
		f.vector.AppendNull()
	}
	return size
}

// quotedValue is plainValue for a field in quotes.
func (d *Decoder) quotedValue(i int, rest []byte, separator byte) int {
	end := 1
	for end < len(rest) && rest[end] != d.quote && rest[end] != d.escape && rest[end] >= ' ' {
		end++
	}
	if end+1 >= len(rest) || rest[end] != d.quote || rest[end+1] != separator ||
		d.forceNull[i] || d.fields[i].vector.ParseText(rest[1:end], d.target.Zone) != nil {
		return -1
	}
	return end + 1
}

// printableLength counts, eight at a time, the leading bytes that are ASCII and
// neither a control character nor one of the two given. It may stop early.
func printableLength(text []byte, delimiter, quote byte) (n int) {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	delimiters, quotes := uint64(delimiter)*ones, uint64(quote)*ones
	for ; n+8 <= len(text); n += 8 {
		// A borrow can only mark bytes that follow a marked one.
		word := binary.LittleEndian.Uint64(text[n:])
		if marks := (word | (word - ' '*ones) | ((word ^ delimiters) - ones) | ((word ^ quotes) - ones)) & tops; marks != 0 {
			return n + bits.TrailingZeros64(marks)/8
		}
	}
	return n
}

func (d *Decoder) blameLine(e *sqlerr.Error, line []byte) error {
	return d.blameRow(d.advise(e, line), line)
}

// advise adds a hint if the line looks like one of another dialect.
func (d *Decoder) advise(e *sqlerr.Error, line []byte) *sqlerr.Error {
	if len(d.fields) > 1 && len(d.cells) != len(d.fields) {
		for _, other := range []string{";", "\t", "|", ","} {
			if other[0] != d.delimiter && bytes.Count(line, []byte(other)) >= len(d.fields)-1 {
				return e.WithHint("The separator seems to be %q, not %q. Set FORMAT and DELIMITER, or use tocsin load, which finds them by itself.",
					other, string(rune(d.delimiter)))
			}
		}
	}
	if d.line == 1 && !d.header && len(d.cells) > 0 && bytes.EqualFold(d.cells[0].text, []byte(d.fields[0].Name)) {
		return e.WithHint("The first line seems to be a header. Add the option HEADER, or use tocsin load.")
	}
	return e
}
