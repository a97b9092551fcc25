package keystate

import (
	"cmp"
	"slices"
	"time"

	"tocsin/storage/column"
)

// Object writes jsonb objects that all have the same names.
type Object []member

type member struct {
	index int
	// prefix is all that comes between the previous value and this one.
	prefix []byte
}

// NewObject puts distinct names in jsonb's order: by length, then by bytes.
func NewObject(names []string) Object {
	o := make(Object, len(names))
	for i := range o {
		o[i].index = i
	}
	slices.SortFunc(o, func(a, b member) int {
		x, y := names[a.index], names[b.index]
		return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
	})
	separator := ""
	for i := range o {
		o[i].prefix = append(column.AppendJSONString([]byte(separator), []byte(names[o[i].index])), ": "...)
		separator = ", "
	}
	return o
}

// Append adds the object of one row. values returns the vector of the i-th name.
func (o Object) Append(b []byte, row int, values func(i int) *column.Vector) []byte {
	b = append(b, '{')
	for _, m := range o {
		b = values(m.index).FormatJSON(append(b, m.prefix...), row, time.UTC)
	}
	return append(b, '}')
}
