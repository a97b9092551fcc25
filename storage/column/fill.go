package column

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"tocsin/storage/sqlerr"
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

// AppendDefault appends a column's default, or NULL, n times. It cannot draw from a sequence.
func (v *Vector) AppendDefault(c Column, n int, now time.Time, zone *time.Location) error {
	if n == 0 {
		return nil
	}
	first := v.Len()
	var err error
	switch {
	case c.Default == nil:
		v.AppendNull()
	case c.Default.Sequence != 0:
		return sqlerr.New(sqlerr.FeatureNotSupported, "column %q takes its default from a sequence, which is not possible here", c.Name).
			WithHint("Give the column a value.")
	case c.Default.Random:
		for range n {
			v.AppendBytes(randomUUID())
		}
		return nil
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

func randomUUID() []byte {
	id := make([]byte, 16)
	rand.Read(id)
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // version 4
	return id
}
