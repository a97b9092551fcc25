package pivot

import (
	"slices"

	"tocsin/engine/expr"
	"tocsin/engine/lookup"
	"tocsin/engine/spec"
	"tocsin/engine/where"
	"tocsin/storage/column"
)

// ignored stands in for the tag of a row whose tag is not listed.
const ignored = -1

// reader finds the key and the tag of each row, by way of LOOKUP and WHERE.
type reader struct {
	input column.Schema
	// tables and condition are nil without their clauses.
	tables    *lookup.Tables
	condition *expr.Expression
	frame     *expr.Frame
	language  expr.Options

	keyColumns column.Schema
	keyOrigins []origin
	by         origin
	places     map[string]int32

	// The results of read, which count from its first row.
	keys *column.Batch
	tags []int32

	// rows has the numbers of the rows being read, and counting 0, 1, 2 and so on.
	rows, counting []int32
	joined         []*column.Vector
	packed         []byte
}

// origin is a column of the input at a place, or a looked-up one with that number.
type origin struct {
	column.Column
	lookedUp bool
	place    int
}

func newReader(def *spec.Definition, input column.Schema, language expr.Options) (r *reader, err error) {
	r = &reader{input: input, language: language}
	if r.tables, err = lookup.BindToRows(def, input); err != nil {
		return nil, err
	}
	if r.tables != nil {
		language.Lookups = r.tables
	}
	compiler := expr.NewCompiler(input, language)
	if r.condition, err = where.Compile(def, compiler); err != nil {
		return nil, err
	}
	r.frame = compiler.Program().NewFrame(r)
	for _, name := range def.Keys {
		key, err := r.find(def, name)
		switch {
		case err != nil:
			return nil, err
		case name.Value == def.Time.Value || name.Value == def.Pivot.By.Value || r.keyColumns.Index(name.Value) >= 0:
			return nil, spec.Refuse(name, "column %q is already the time, the tag or a key", name.Value).WithHint("Take it out of KEY.")
		}
		r.keyColumns, r.keyOrigins = append(r.keyColumns, key.Column), append(r.keyOrigins, key)
	}
	r.keys = column.NewBatch(r.keyColumns)
	r.by, err = r.find(def, def.Pivot.By)
	return r, err
}

func (r *reader) find(def *spec.Definition, name spec.Text) (origin, error) {
	if r.tables != nil && r.input.Index(name.Value) < 0 {
		if number, t, err := r.tables.Find("", name); err != nil || number >= 0 {
			return origin{column.Column{Name: name.Value, Type: t}, true, number}, err
		}
	}
	place, err := def.FindColumn(r.input, name)
	if err != nil {
		return origin{}, err
	}
	return origin{column.Column{Name: name.Value, Type: r.input[place].Type}, false, place}, nil
}

func (r *reader) setTags(packed []string) {
	r.places = map[string]int32{}
	for place, tag := range packed {
		r.places[tag] = int32(place)
	}
}

// same reports whether two readers give every row the same key and the same tag's value.
func (r *reader) same(other *reader) bool {
	return r.by.Column == other.by.Column && r.tables.Same(other.tables) && where.Same(r.condition, other.condition) &&
		(r.condition == nil || r.language.DolphinDB == other.language.DolphinDB && r.language.Zone.String() == other.language.Zone.String())
}

// filter starts on rows [from, to). It leaves in tags 0 for those that WHERE lets through, and else where.Excluded.
func (r *reader) filter(rows *column.Batch, from, to int) {
	n := to - from
	for len(r.counting) < n {
		r.counting = append(r.counting, int32(len(r.counting)))
	}
	if r.tables != nil {
		r.rows = r.rows[:0]
		for row := from; row < to; row++ {
			r.rows = append(r.rows, int32(row))
		}
		r.joined = r.tables.Join(rows, r.rows)
	}
	r.tags = slices.Grow(r.tags[:0], n)[:n]
	if r.condition == nil {
		clear(r.tags)
		return
	}
	r.frame.StartRange(rows, from, to, r.counting[:n], nil)
	for i, holds := range r.frame.Value(r.condition).Ints[:n] {
		r.tags[i] = 0
		if holds == 0 {
			r.tags[i] = where.Excluded
		}
	}
	r.frame.Release()
}

// Gather implements expr.KeyColumns. The frame's slots count the rows being read.
func (r *reader) Gather(number int, slots []int32, out *column.Vector) {
	out.AppendRows(r.joined[number], slots)
}

// read fills keys and tags for rows [from, to).
func (r *reader) read(rows *column.Batch, from, to int) {
	r.filter(rows, from, to)
	values := func(o origin) (v *column.Vector, first int) {
		if o.lookedUp {
			return r.joined[o.place], 0
		}
		return rows.Columns[o.place], from
	}
	r.keys.Reset()
	for i, key := range r.keyOrigins {
		v, first := values(key)
		r.keys.Columns[i].AppendRange(v, first, first+to-from)
	}
	by, first := values(r.by)
	for i := range r.tags {
		if r.tags[i] == where.Excluded {
			continue
		}
		r.packed = by.PackKey(r.packed[:0], first+i)
		place, listed := r.places[string(r.packed)]
		r.tags[i] = place
		if !listed {
			r.tags[i] = ignored
		}
	}
}
