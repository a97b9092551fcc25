package copydata

import (
	"bytes"
	"strings"
)

var endMarker = []byte(`\.`)

// readLine returns the next row without its line ending, or nil if the data has
// ended. The row is valid until the next read.
func (d *Decoder) readLine() ([]byte, error) {
	d.line++
	inQuotes := false
	for i := 0; ; i++ {
		// No decision looks further ahead than `\.` and CRLF.
		if i+4 > len(d.unread) {
			if err := d.need(i + 4); err != nil {
				return nil, err
			}
			if i >= len(d.unread) {
				return d.lastLine(len(d.unread)), nil
			}
		}
		switch rest := d.unread[i:]; {
		case rest[0] == '\\' && (!d.csv || i == 0) && bytes.HasPrefix(rest, endMarker) && d.endsData(rest[2:]):
			return d.lastLine(i), nil
		case !d.csv && bytes.HasPrefix(rest, endMarker):
			return nil, d.blameRow(badFormat("end-of-copy marker corrupt"), nil)
		case !d.csv && rest[0] == '\\', inQuotes && d.escapes(rest):
			i++
		case d.csv && rest[0] == d.quote:
			inQuotes = !inQuotes
		case rest[0] != '\n' && rest[0] != '\r':
		case !inQuotes:
			return d.endLine(i)
		case (rest[0] == '\n') == (d.lineEnd == "\n"):
			d.line++
		}
	}
}

// escapes reports whether text, inside quotes, starts with an escaped byte.
func (d *Decoder) escapes(text []byte) bool {
	return text[0] == d.escape && len(text) > 1 && (text[1] == d.quote || text[1] == d.escape)
}

// endsData reports whether what follows `\.` makes it the end marker.
func (d *Decoder) endsData(after []byte) bool {
	if len(after) == 0 {
		return !d.csv
	}
	return (after[0] == '\n' || after[0] == '\r') && bytes.HasPrefix(after, []byte(d.lineEnd))
}

func (d *Decoder) lastLine(size int) []byte {
	if d.ended = true; size == 0 {
		return nil
	}
	return d.unread[:size]
}

func (d *Decoder) endLine(size int) ([]byte, error) {
	line, rest := d.unread[:size], d.unread[size:]
	if d.lineEnd == "" {
		if d.lineEnd = string(rest[:1]); bytes.HasPrefix(rest, []byte("\r\n")) {
			d.lineEnd = "\r\n"
		}
	}
	if bytes.HasPrefix(rest, []byte(d.lineEnd)) {
		d.unread = rest[len(d.lineEnd):]
		return line, nil
	}
	name, escape := "newline", `\n`
	if rest[0] == '\r' {
		name, escape = "carriage return", `\r`
	}
	if d.csv {
		return nil, d.blameRow(badFormat("unquoted %s found in data", name).WithHint("Use quoted CSV field to represent %s.", name), nil)
	}
	return nil, d.blameRow(badFormat("literal %s found in data", name).WithHint(`Use "%s" to represent %s.`, escape, name), nil)
}

// cell is a field's text without its quotes and escapes.
type cell struct {
	text []byte
	null bool
}

// split sets cells to the fields of a line. It stops at one more than are wanted.
func (d *Decoder) split(line []byte) error {
	// Unescaping never lengthens, so this room keeps the cells from moving.
	if d.cells = d.cells[:0]; cap(d.unescaped) <= len(line) {
		d.unescaped = make([]byte, 2*len(line)+1)
	}
	out := d.unescaped[:0]
	for rest := line; len(d.cells) <= len(d.fields); {
		var text []byte
		size := 0
		if !d.csv {
			text, size = d.textField(out, rest)
		} else if text, size = d.csvField(out, rest); size < 0 {
			return d.blameRow(badFormat("unterminated CSV quoted field"), line)
		}
		d.cells = append(d.cells, cell{text, string(rest[:size]) == d.null})
		if size == len(rest) {
			break
		}
		out, rest = text[len(text):], rest[size+1:]
	}
	return nil
}

// csvField appends the value of the field that text starts with, and returns
// the field's length, or -1 if a quote is not closed.
func (d *Decoder) csvField(b, text []byte) (_ []byte, size int) {
	inQuotes := false
	for ; size < len(text); size++ {
		switch c := text[size]; {
		case inQuotes && d.escapes(text[size:]):
			size++
			b = append(b, text[size])
		case c == d.quote:
			inQuotes = !inQuotes
		case c == d.delimiter && !inQuotes:
			return b, size
		default:
			b = append(b, c)
		}
	}
	if inQuotes {
		return b, -1
	}
	return b, size
}

// textField is csvField for the text format.
func (d *Decoder) textField(b, text []byte) (_ []byte, size int) {
	for size < len(text) && text[size] != d.delimiter {
		c := text[size]
		if size++; c != '\\' {
			b = append(b, c)
		} else if size < len(text) {
			c, n := unescape(text[size:])
			b, size = append(b, c), size+n
		}
	}
	return b, size
}

// unescape reads what follows a backslash.
func unescape(text []byte) (c byte, size int) {
	if c, size = leadingNumber(text, 8, 3); size > 0 {
		return c, size
	}
	if c, size = leadingNumber(text[1:], 16, 2); text[0] == 'x' && size > 0 {
		return c, size + 1
	}
	if i := strings.IndexByte(controlLetters, text[0]); i >= 0 {
		return escapedControls[i], 1
	}
	return text[0], 1
}

func leadingNumber(text []byte, base, longest int) (n byte, size int) {
	for ; size < min(longest, len(text)); size++ {
		digit := max(strings.IndexByte("0123456789abcdef"[:base], text[size]), strings.IndexByte("0123456789ABCDEF"[:base], text[size]))
		if digit < 0 {
			break
		}
		n = n*byte(base) + byte(digit)
	}
	return n, size
}
