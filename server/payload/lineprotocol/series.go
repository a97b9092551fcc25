package lineprotocol

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tocsin/storage/column"
)

// Shape is a measurement with the keys of its tags, in the line's order.
type Shape struct {
	Measurement string
	TagKeys     []string
	// expected holds the keys of the last line's fields. The next is likely to have the same.
	expected []fieldKey
}

// The cache holds about so many bytes.
const maxCached = 16 << 20

// seriesCache decodes the part of a line before its fields, and remembers the result.
type seriesCache struct {
	series map[string]series
	shapes map[string]*Shape
	keys   map[string]fieldKey
	// size is the memory of those, and missed what more would have been added since they were full.
	size, missed int

	// These hold a series that is not remembered. name is its measurement and tag keys, each ended by a line break.
	name, unescaped []byte
	values          [][]byte
}

type series struct {
	shape  *Shape
	values [][]byte
}

// seriesLength finds the first space that has no backslash before it, or the end.
func seriesLength(line []byte) int {
	for at := 0; ; at++ {
		n := bytes.IndexByte(line[at:], ' ')
		if n < 0 {
			return len(line)
		}
		at += n
		if at == 0 || line[at-1] != '\\' {
			return at
		}
	}
}

func (c *seriesCache) find(raw []byte) (*Shape, [][]byte, error) {
	// A full cache is of use for as long as its series still come, so it is not dropped at once.
	if c.series == nil || c.missed > 8*maxCached || c.size > 2*maxCached {
		*c = seriesCache{series: map[string]series{}, shapes: map[string]*Shape{}, keys: map[string]fieldKey{}}
	}
	if s, ok := c.series[string(raw)]; ok {
		return s.shape, s.values, nil
	}
	if err := c.split(raw); err != nil {
		return nil, nil, err
	}
	shape, err := c.shape()
	if err != nil {
		return nil, nil, err
	}
	size := 2*len(raw) + 24*len(c.values) + 80
	if c.size+size > maxCached {
		c.missed += size
		return shape, c.values, nil
	}
	kept, values := bytes.Join(c.values, nil), make([][]byte, len(c.values))
	for i, value := range c.values {
		values[i], kept = kept[:len(value)], kept[len(value):]
	}
	c.series[string(raw)], c.size = series{shape, values}, c.size+size
	return shape, values, nil
}

// cut splits text at the first separator that has no backslash before it.
func cut(text []byte, separator byte) (before, after []byte, found bool) {
	for at, c := range text {
		if c == separator && (at == 0 || text[at-1] != '\\') {
			return text[:at], text[at+1:], true
		}
	}
	return text, nil, false
}

// What a backslash escapes. Before anything else it is itself.
const (
	tagEscapes    = ", ="
	nameEscapes   = `, ="`
	stringEscapes = `"\`
)

func appendUnescaped(b, text []byte, escapes string) []byte {
	for at := 0; at < len(text); at++ {
		if text[at] == '\\' && at+1 < len(text) && strings.IndexByte(escapes, text[at+1]) >= 0 {
			at++
		}
		b = append(b, text[at])
	}
	return b
}

// split fills name and values.
func (c *seriesCache) split(raw []byte) error {
	if err := column.CheckEncoding(raw); err != nil {
		return err
	}
	measurement, rest, more := cut(raw, ',')
	if len(measurement) == 0 {
		return errors.New("the line has no measurement")
	}
	c.name = append(appendUnescaped(c.name[:0], measurement, nameEscapes), '\n')
	c.values, c.unescaped = c.values[:0], c.unescaped[:0]
	for more {
		var tag []byte
		tag, rest, more = cut(rest, ',')
		key, value, _ := cut(tag, '=')
		if len(key) == 0 || len(value) == 0 {
			return fmt.Errorf("the tag %q needs both a key and a value", column.Excerpt(tag))
		}
		if _, _, again := cut(value, '='); again {
			return fmt.Errorf(`the value of the tag %q has an "=" with no backslash before it`, column.Excerpt(key))
		}
		if len(c.values) == MaxNames {
			return fmt.Errorf("the line has more than %d tags", MaxNames)
		}
		c.name = append(appendUnescaped(c.name, key, tagEscapes), '\n')
		start := len(c.unescaped)
		c.unescaped = appendUnescaped(c.unescaped, value, tagEscapes)
		c.values = append(c.values, c.unescaped[start:])
	}
	return nil
}

func (c *seriesCache) shape() (*Shape, error) {
	if shape := c.shapes[string(c.name)]; shape != nil {
		return shape, nil
	}
	name := string(c.name)
	names := strings.Split(name[:len(name)-1], "\n")
	sorted := slices.Sorted(slices.Values(names[1:]))
	for i := 1; i < len(sorted); i++ {
		if sorted[i] == sorted[i-1] {
			return nil, fmt.Errorf("the line has the tag %q twice", column.Excerpt([]byte(sorted[i])))
		}
	}
	shape := &Shape{Measurement: names[0], TagKeys: names[1:]}
	c.shapes[name], c.size = shape, c.size+len(name)+16*len(names)+120
	return shape, nil
}
