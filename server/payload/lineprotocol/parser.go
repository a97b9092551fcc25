// Package lineprotocol reads InfluxDB's line protocol, without allocating for a line whose
// series it has seen. It knows nothing of tables, or of where the text comes from.
package lineprotocol

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"time"

	"tocsin/storage/column"
)

// MaxNames is the most tags, and the most fields, that a line may have.
const MaxNames = 1600

// Point is one line. It is valid until the parser's next call of Next.
type Point struct {
	// Shape is the same pointer for lines with the same measurement and tag keys, for as
	// long as the parser remembers it.
	Shape *Shape
	// Tags holds the value of each of Shape.TagKeys.
	Tags [][]byte
	// Fields may have a key twice. The later counts.
	Fields []Field
	// Micros is the time in microseconds since 1970, if HasTime is set.
	Micros  int64
	HasTime bool
}

// Parser reads one text after another. The zero value is ready for Reset. It belongs to one goroutine.
type Parser struct {
	// Point is the line that Next has read, unless Err is set.
	Point
	// Err says what is wrong with that line. The lines after it can still be read.
	Err error

	text      []byte
	precision time.Duration
	// The line is text[start:at].
	start, at int
	// breaks is the number of line breaks in text[:counted].
	breaks, counted int
	series          seriesCache
	// unescaped holds the line's values that had escapes.
	unescaped []byte
}

// Precision returns the unit of timestamps that has the name, in either version of InfluxDB's API.
func Precision(name string) (unit time.Duration, ok bool) {
	unit, ok = precisions[name]
	return unit, ok
}

var precisions = map[string]time.Duration{
	"": time.Nanosecond, "n": time.Nanosecond, "ns": time.Nanosecond, "u": time.Microsecond, "us": time.Microsecond, "µ": time.Microsecond,
	"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour,
}

// Reset starts on a text whose timestamps count in units of precision.
func (p *Parser) Reset(text []byte, precision time.Duration) {
	p.text, p.precision = bytes.TrimPrefix(text, []byte("\uFEFF")), precision
	p.start, p.at, p.breaks, p.counted = 0, 0, 0, 0
}

// Next reads the next line that is neither blank nor a comment, and is false at the end.
func (p *Parser) Next() bool {
	for p.at < len(p.text) {
		switch p.text[p.at] {
		case '\n', '\r', ' ', '\t':
			p.at++
		case '#':
			p.at = p.lineEnd(p.at)
		default:
			p.start, p.unescaped = p.at, p.unescaped[:0]
			p.Err = p.parse()
			if p.Err != nil {
				p.at = p.badLineEnd()
			}
			return true
		}
	}
	return false
}

// Line returns the text of the line that Next has read.
func (p *Parser) Line() []byte { return p.text[p.start:p.at] }

// Number is that line's, counted from 1.
func (p *Parser) Number() int {
	p.breaks += bytes.Count(p.text[p.counted:p.start], []byte("\n"))
	p.counted = p.start
	return p.breaks + 1
}

func (p *Parser) lineEnd(from int) int {
	if n := bytes.IndexByte(p.text[from:], '\n'); n >= 0 {
		return from + n
	}
	return len(p.text)
}

// badLineEnd passes over strings, so that the lines inside one are not taken for points.
func (p *Parser) badLineEnd() int {
	text := p.text
	at := p.start + seriesLength(text[p.start:p.lineEnd(p.start)])
	for ; at < len(text) && text[at] != '\n'; at++ {
		if text[at] == '"' && text[at-1] == '=' && text[at-2] != '\\' {
			end, _ := closingQuote(text, at+1)
			if end < 0 {
				return p.lineEnd(at)
			}
			at = end
		}
	}
	return at
}

func (p *Parser) parse() (err error) {
	line := p.text[p.at:p.lineEnd(p.at)]
	n := seriesLength(line)
	if n == len(line) {
		return errNoFields
	}
	if p.Shape, p.Tags, err = p.series.find(line[:n]); err != nil {
		return err
	}
	p.at += n
	p.skipBlanks()
	if p.atLineEnd() {
		return errNoFields
	}
	if err := p.fields(); err != nil {
		return err
	}
	p.skipBlanks()
	p.HasTime = !p.atLineEnd()
	if !p.HasTime {
		return nil
	}
	return p.timestamp()
}

var errNoFields = errors.New("the line has no fields")

func (p *Parser) atLineEnd() bool { return p.at == len(p.text) || p.text[p.at] == '\n' }

func (p *Parser) skipBlanks() {
	for p.at < len(p.text) && (p.text[p.at] == ' ' || p.text[p.at] == '\r' || p.text[p.at] == '\t') {
		p.at++
	}
}

func (p *Parser) timestamp() error {
	start := p.at
	negative := p.text[start] == '-'
	first := start
	if negative {
		first++
	}
	end, count := digits(p.text, first, 0)
	p.at = end
	p.skipBlanks()
	if end == first || !p.atLineEnd() {
		return fmt.Errorf("%q is not a timestamp", column.Excerpt(p.text[start:p.lineEnd(start)]))
	}
	// InfluxDB keeps the largest and the smallest count of nanoseconds for itself.
	if overflows(p.text[first:end]) || count > (math.MaxInt64-1)/uint64(p.precision) {
		return fmt.Errorf("the timestamp %s is outside the years 1677 to 2262 at a precision of %v", column.Excerpt(p.text[start:end]), p.precision)
	}
	nanos := count * uint64(p.precision)
	if negative {
		p.Micros = -int64((nanos + 499) / 1000)
	} else {
		p.Micros = int64((nanos + 500) / 1000)
	}
	return nil
}
