// Package payload decodes JSON messages straight into column batches. It
// knows nothing of where messages come from, or of transactions.
package payload

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"tocsin/storage/column"
)

// maxRowBytes bounds the rows of one message, whose absent fields take memory too.
const maxRowBytes = 64 << 20

// Target says what rows are made of.
type Target struct {
	Columns column.Schema
	// Times holds the places of columns that must not be NULL, though the table allows it.
	Times []int
	// FromTopic holds the places of the columns that Decode is given values for.
	FromTopic []int
	// Epoch is the unit of times that are numbers. If it is 0 they are refused.
	Epoch time.Duration
	// Default appends the value of a column that a message leaves out.
	Default func(*column.Vector, column.Column) error
}

// Decoder belongs to one goroutine.
type Decoder struct {
	Target
	scanner
	// places has each column under its name, and under that in lower case.
	places map[string]int
	// expected holds the fields of the last object. The next is likely to have the same.
	expected []field
	required []bool
	instant  column.Vector
}

// field is a name with its quotes, as it was spelled, and its column's place or ignored.
type field struct {
	spelled []byte
	place   int
}

const (
	ignored = -1
	// Only so many fields are remembered, and only with names this short.
	maxExpected, maxExpectedName = 2048, 128
)

// New returns a decoder for the target.
func New(t Target) *Decoder {
	d := &Decoder{Target: t, places: map[string]int{}, required: make([]bool, len(t.Columns))}
	for place, c := range t.Columns {
		d.places[strings.ToLower(c.Name)], d.required[place] = place, c.NotNull
	}
	for place, c := range t.Columns {
		d.places[c.Name] = place
	}
	for _, place := range t.Times {
		d.required[place] = true
	}
	return d
}

// Decode appends the rows of a message, which is an object or an array of
// them: all, or none with an error that gives the reason. fromTopic has the
// text of each of Target.FromTopic, which overrides a field of that name.
func (d *Decoder) Decode(rows *column.Batch, message []byte, fromTopic [][]byte) error {
	first := rows.Len()
	d.text, d.at = bytes.TrimPrefix(message, []byte("\uFEFF")), 0
	var err error
	if d.pass('[') {
		err = d.array(rows, first, fromTopic)
	} else {
		err = d.object(rows, first, fromTopic)
	}
	if d.peek(); err == nil && d.at < len(d.text) {
		err = d.malformed("the end of the message")
	}
	if err != nil {
		for _, v := range rows.Columns {
			v.Truncate(min(first, v.Len()))
		}
	}
	return err
}

func (d *Decoder) array(rows *column.Batch, first int, fromTopic [][]byte) error {
	if d.pass(']') {
		return nil
	}
	limit := rows.Size() + maxRowBytes
	for n := 1; ; n++ {
		if err := d.object(rows, first+n-1, fromTopic); err != nil {
			return fmt.Errorf("element %d: %w", n, err)
		}
		switch {
		case n%64 == 0 && rows.Size() > limit:
			return fmt.Errorf("the rows of one message may take at most %d MiB", maxRowBytes>>20)
		case d.pass(']'):
			return nil
		case !d.pass(','):
			return d.malformed(`"," or "]"`)
		}
	}
}

func (d *Decoder) object(rows *column.Batch, row int, fromTopic [][]byte) error {
	if !d.pass('{') {
		return d.malformed("an object")
	}
	matched := false
	for n := 0; !d.pass('}'); n++ {
		if n > 0 && !d.pass(',') {
			return d.malformed(`"," or "}"`)
		}
		place, err := d.name(n)
		if err != nil {
			return err
		}
		if !d.pass(':') {
			return d.malformed(`":"`)
		}
		raw, err := d.value()
		if err != nil {
			return err
		}
		if place == ignored {
			continue
		}
		matched = true
		if err := d.store(without(rows.Columns[place], row), raw); err != nil {
			return fmt.Errorf("column %q: %w", d.Columns[place].Name, err)
		}
	}
	if !matched {
		return errors.New("no field has the name of a column")
	}
	for i, place := range d.FromTopic {
		if err := d.storeText(without(rows.Columns[place], row), fromTopic[i]); err != nil {
			return fmt.Errorf("column %q, from the topic: %w", d.Columns[place].Name, err)
		}
	}
	return d.complete(rows, row)
}

// without takes back v's value in the last row, so that of two with one name the later counts.
func without(v *column.Vector, row int) *column.Vector {
	if v.Len() > row {
		v.Truncate(row)
	}
	return v
}

func (d *Decoder) complete(rows *column.Batch, row int) error {
	for place, v := range rows.Columns {
		if v.Len() == row {
			if err := d.Default(v, d.Columns[place]); err != nil {
				return err
			}
		}
		if d.required[place] && v.IsNull(row) {
			c := d.Columns[place]
			if c.NotNull {
				return fmt.Errorf("column %q is NOT NULL, and its field is missing or null", c.Name)
			}
			return fmt.Errorf("the time, %q, is missing or null", c.Name)
		}
	}
	return nil
}

// name reads the name of an object's nth field, and finds its column.
func (d *Decoder) name(n int) (place int, err error) {
	if d.peek() != '"' {
		return 0, d.malformed("a field's name")
	}
	if n < len(d.expected) && bytes.HasPrefix(d.text[d.at:], d.expected[n].spelled) {
		d.at += len(d.expected[n].spelled)
		return d.expected[n].place, nil
	}
	spelled, err := d.value()
	if err != nil {
		return 0, err
	}
	name := d.unquote(spelled)
	place, found := d.places[string(name)]
	if !found {
		if place, found = d.places[string(bytes.ToLower(name))]; !found {
			place = ignored
		}
	}
	if n < maxExpected && n <= len(d.expected) && len(spelled) <= maxExpectedName {
		if n == len(d.expected) {
			d.expected = append(d.expected, field{})
		}
		d.expected[n] = field{append(d.expected[n].spelled[:0], spelled...), place}
	}
	return place, nil
}
