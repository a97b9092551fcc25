package copydata

import (
	"bytes"
	"encoding/binary"
	"strings"
)

// Encoder writes the data of a COPY TO. Its methods append to a buffer.
type Encoder struct {
	*Options
	// special marks the bytes that need a backslash, or quotes around them.
	special [256]bool
}

// NewEncoder returns an encoder for rows with the columns given to ReadOptions.
func NewEncoder(o *Options) *Encoder {
	e := &Encoder{Options: o}
	controls := escapedControls
	if o.csv {
		controls = "\r\n"
	}
	for _, c := range append([]byte(controls), o.delimiter, o.quote) {
		e.special[c] = true
	}
	return e
}

// The text format writes each of these as a backslash and its letter.
const escapedControls, controlLetters = "\b\f\n\r\t\v", "bfnrtv"

// Header appends what comes before the first row, which may be nothing.
func (e *Encoder) Header(b []byte) []byte {
	if e.Binary {
		return append(append(b, signature...), make([]byte, 8)...)
	}
	if !e.header {
		return b
	}
	names := make([][]byte, len(e.columns))
	for i, name := range e.columns {
		names[i] = append([]byte{}, name...)
	}
	return e.line(b, names, false)
}

// Row appends a row. Its cells are in binary form if the options are Binary,
// and else in text form; nil is NULL.
func (e *Encoder) Row(b []byte, cells [][]byte) []byte {
	if !e.Binary {
		return e.line(b, cells, true)
	}
	b = binary.BigEndian.AppendUint16(b, uint16(len(cells)))
	for _, cell := range cells {
		if cell == nil {
			b = append(b, 0xff, 0xff, 0xff, 0xff)
		} else {
			b = append(binary.BigEndian.AppendUint32(b, uint32(len(cell))), cell...)
		}
	}
	return b
}

// Trailer appends what comes after the last row, which may be nothing.
func (e *Encoder) Trailer(b []byte) []byte {
	if e.Binary {
		return append(b, 0xff, 0xff)
	}
	return b
}

func (e *Encoder) line(b []byte, cells [][]byte, forced bool) []byte {
	for i, cell := range cells {
		if i > 0 {
			b = append(b, e.delimiter)
		}
		switch plain := plainLength(cell, &e.special) == len(cell); {
		case cell == nil:
			b = append(b, e.null...)
		case e.csv && (!plain || forced && e.forceQuote[i] || string(cell) == e.null || len(cells) == 1 && bytes.Equal(cell, endMarker)):
			b = e.quoted(b, cell)
		case plain:
			b = append(b, cell...)
		default:
			b = e.escaped(b, cell)
		}
	}
	return append(b, '\n')
}

// plainLength counts the bytes before the first special one.
func plainLength(text []byte, special *[256]bool) int {
	for i, c := range text {
		if special[c] {
			return i
		}
	}
	return len(text)
}

func (e *Encoder) quoted(b, cell []byte) []byte {
	b = append(b, e.quote)
	for _, c := range cell {
		if c == e.quote || c == e.escape {
			b = append(b, e.escape)
		}
		b = append(b, c)
	}
	return append(b, e.quote)
}

func (e *Encoder) escaped(b, cell []byte) []byte {
	for _, c := range cell {
		if e.special[c] {
			if i := strings.IndexByte(escapedControls, c); i >= 0 {
				c = controlLetters[i]
			}
			b = append(b, '\\')
		}
		b = append(b, c)
	}
	return b
}
