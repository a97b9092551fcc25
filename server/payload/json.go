package payload

import (
	"bytes"
	"errors"
	"fmt"
	"unicode"

	"tocsin/storage/jsonscan"
)

// node is a value that some path leads to or through. The paths of a mapping make a tree of
// them, so that one pass over a message finds all its values.
type node struct {
	// places has the columns that take this value.
	places []int
	// row is set where ROWS ends.
	row      bool
	members  map[string]*node
	elements map[int]*node
	// fromEnd is set if elements has a negative index.
	fromEnd bool
	any     *node
	// byName has the columns that this object's fields fill by their names.
	byName map[string]int
	// expected holds the fields of the last object. The next is likely to have the same.
	expected []field
}

// field is a name with its quotes, as it was spelled, and what its value is for.
type field struct {
	spelled []byte
	child   *node
	place   int
}

const (
	noColumn = -1
	// Only so many fields are remembered, and only with names this short.
	maxExpected, maxExpectedName = 2048, 128
)

// grow returns the node that steps lead to, adding what is missing.
func (n *node) grow(steps []step) *node {
	for _, s := range steps {
		switch s.kind {
		case member:
			n = child(&n.members, s.name)
		case index:
			n.fromEnd = n.fromEnd || s.index < 0
			n = child(&n.elements, s.index)
		case wildcard:
			n.any = &node{}
			n = n.any
		}
	}
	return n
}

func (n *node) isLeaf() bool { return !n.row && n.members == nil && n.elements == nil && n.any == nil }

func child[K comparable](children *map[K]*node, key K) *node {
	if *children == nil {
		*children = map[K]*node{}
	}
	if (*children)[key] == nil {
		(*children)[key] = &node{}
	}
	return (*children)[key]
}

// document appends the rows of one JSON text.
func (d *Decoder) document(text []byte) (err error) {
	d.json.Text, d.json.At = text, 0
	first := d.next()
	if c := d.json.Peek(); c == '[' || d.mapping.Rows.Given() {
		d.several, d.sawEmpty = true, false
		err = d.visit(d.message)
	} else {
		err = d.row(d.whole, d.whole.places != nil)
	}
	if err == nil {
		err = d.json.End()
	}
	if err != nil {
		return err
	}
	if d.next() == first && !d.sawEmpty {
		// A row of defaults stands in, so that WHERE can drop the message.
		d.several = false
		d.noteFault(first, first+1, noColumn, fmt.Errorf("ROWS finds nothing at %s", d.mapping.Rows.Value))
		if err := d.endRow(); err != nil {
			return err
		}
	}
	for _, place := range d.shared {
		if err := d.spread(place, first, d.store); err != nil {
			return err
		}
	}
	return nil
}

var errNoField = errors.New("no field has the name of a column")

// row appends the row of the value that comes next, which n describes.
func (d *Decoder) row(n *node, anyValue bool) error {
	if c := d.json.Peek(); c != '{' && !anyValue {
		err := d.json.Expected("an object")
		switch {
		case c == '[' && d.mapping.Rows.Given():
			return fmt.Errorf("%w; for a row of each element, end ROWS with [*]", err)
		case d.several && !d.mapping.Rows.Given() && d.message.elements != nil:
			return fmt.Errorf("%w; if the whole array is one row, write ROWS '$'", err)
		}
		return err
	}
	for _, place := range d.named {
		d.found[place] = d.name
	}
	d.matched = len(d.mapping.Columns) > 0
	if err := d.visit(n); err != nil {
		return err
	}
	if !d.matched {
		d.noteFault(d.next(), d.next()+1, noColumn, errNoField)
	}
	return d.endRow()
}

// visit passes over the value that comes next, and takes from it what n wants.
func (d *Decoder) visit(n *node) (err error) {
	c := d.json.Peek()
	start := d.json.At
	if n.row {
		number := d.rowCount + 1
		if err := d.row(d.element, d.anyElement); err != nil {
			return fmt.Errorf("element %d: %w", number, err)
		}
	}
	switch {
	case c == '{' && (n.byName != nil || n.members != nil || n.any != nil):
		d.json.At = start + 1
		err = d.object(n)
	case c == '[' && (n.elements != nil || n.any != nil):
		d.json.At = start + 1
		err = d.array(n)
	case !n.row:
		_, err = d.json.Value()
	}
	for _, place := range n.places {
		d.found[place] = d.json.Text[start:d.json.At]
	}
	return err
}

// part passes over a member's or an element's value, once for each of the nodes that is not nil.
func (d *Decoder) part(nodes ...*node) error {
	start := d.json.At
	for _, n := range nodes {
		if n != nil {
			d.json.At = start
			if err := d.visit(n); err != nil {
				return err
			}
		}
	}
	if d.json.At > start {
		return nil
	}
	_, err := d.json.Value()
	return err
}

func (d *Decoder) object(n *node) error {
	for i := 0; ; i++ {
		if more, err := d.json.More(i, '}'); !more {
			d.sawEmpty = d.sawEmpty || i == 0 && n.any != nil
			return err
		}
		var name, raw []byte
		var f *field
		var err error
		if i < len(n.expected) && d.passName(n.expected[i].spelled) {
			f = &n.expected[i]
			name = f.spelled
		} else if name, f, err = d.field(n, i); err != nil {
			return err
		}
		if f.child == nil && n.any == nil && f.place != noColumn && d.scan(f.place) {
			continue
		}
		if f.child == nil && n.any == nil {
			raw, err = d.json.Value()
		} else {
			d.json.Peek()
			start, outer := d.json.At, d.name
			d.name = name
			if n.any == nil {
				err = d.visit(f.child)
			} else {
				err = d.part(f.child, n.any)
			}
			raw, d.name = d.json.Text[start:d.json.At], outer
		}
		if err != nil {
			return err
		}
		if f.place != noColumn {
			d.found[f.place], d.matched = raw, true
		}
	}
}

// passName passes over a name and its colon, if they come next just as they are spelled.
func (d *Decoder) passName(spelled []byte) bool {
	s := &d.json
	s.Peek()
	end := s.At + len(spelled)
	if end >= len(s.Text) || s.Text[end] != ':' || string(s.Text[s.At:end]) != string(spelled) {
		return false
	}
	s.At = end + 1
	return true
}

// field passes over the name of an object's ith member, and returns it with its quotes.
func (d *Decoder) field(n *node, i int) (spelled []byte, f *field, err error) {
	if spelled, err = d.json.Name(); err != nil {
		return nil, nil, err
	}
	if i < len(n.expected) && bytes.Equal(spelled, n.expected[i].spelled) {
		return spelled, &n.expected[i], nil
	}
	switch {
	case i >= maxExpected || i > len(n.expected) || len(spelled) > maxExpectedName:
		f = &field{}
	case i == len(n.expected):
		n.expected = append(n.expected, field{})
		fallthrough
	default:
		f = &n.expected[i]
		f.spelled = append(f.spelled[:0], spelled...)
	}
	name, _ := jsonscan.Unquote(spelled, &d.unquoted)
	f.child, f.place = n.members[string(name)], placeOf(n.byName, name)
	// Where a path of COLUMNS ends, the field is as good as one with the column's name.
	if c := f.child; c != nil && f.place == noColumn && len(c.places) == 1 && c.isLeaf() && len(d.mapping.Columns) > 0 {
		f.child, f.place = nil, c.places[0]
	}
	return spelled, f, nil
}

// placeOf finds a name in what placesByName has made.
func placeOf(places map[string]int, name []byte) int {
	if len(places) == 0 {
		return noColumn
	}
	place, found := places[string(name)]
	if !found && bytes.ContainsFunc(name, unicode.IsUpper) {
		place, found = places[string(bytes.ToLower(name))]
	}
	if !found {
		return noColumn
	}
	return place
}

func (d *Decoder) array(n *node) (err error) {
	length := 0
	if n.fromEnd {
		length = countElements(d.json.Text[d.json.At-1:])
	}
	for i := 0; err == nil; i++ {
		var more bool
		if more, err = d.json.More(i, ']'); !more {
			d.sawEmpty = d.sawEmpty || i == 0 && n.any != nil
			break
		}
		var fromEnd *node
		if i < length {
			fromEnd = n.elements[i-length]
		}
		err = d.part(n.elements[i], fromEnd, n.any)
	}
	return err
}

// countElements counts up to the end of the array that text starts with, or up to a fault, which the caller will meet.
func countElements(text []byte) (n int) {
	ahead := jsonscan.Scanner{Text: text, At: 1, NaN: true}
	for ; ; n++ {
		if more, _ := ahead.More(n, ']'); !more {
			return n
		}
		if _, err := ahead.Value(); err != nil {
			return n
		}
	}
}
