package column

import (
	"slices"
	"strings"
	"time"
)

// SchemaOf takes names, separated by spaces, and then their Kind, any number of times.
func SchemaOf(groups ...any) (s Schema) {
	for group := range slices.Chunk(groups, 2) {
		for name := range strings.FieldsSeq(group[0].(string)) {
			s = append(s, Column{Name: name, Type: Of(group[1].(Kind))})
		}
	}
	return s
}

// AppendValues adds a row of strings and int64s. Anything else, the empty string
// and the columns after the last value are NULL.
func (b *Batch) AppendValues(values ...any) {
	for place, v := range b.Columns {
		var value any
		if place < len(values) {
			value = values[place]
		}
		if n, ok := value.(int64); ok {
			v.AppendInt(n)
		} else if s, _ := value.(string); s != "" {
			v.AppendString(s)
		} else {
			v.AppendNull()
		}
	}
}

// AppendDefault appends a column's default, or NULL, n times.
func (v *Vector) AppendDefault(c Column, n int, now time.Time, zone *time.Location) error {
	if n == 0 {
		return nil
	}
	first := v.Len()
	var err error
	switch {
	case c.Default == nil:
		v.AppendNull()
	case c.Default.Now:
		err = v.AppendCast(&Vector{Type: Of(TimestampTZ), Ints: []int64{now.UnixMicro()}}, 0, 1, zone)
	default:
		err = v.ParseText([]byte(c.Default.Literal), time.UTC)
	}
	for i := 1; i < n && err == nil; i++ {
		v.AppendValue(v, first)
	}
	return err
}
