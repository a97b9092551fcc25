package points

import (
	"fmt"
	"slices"
	"time"

	"tocsin/engine/catalog"
	"tocsin/server/payload/lineprotocol"
	"tocsin/storage/column"
)

// target is a table, and the rows that wait for it.
type target struct {
	*catalog.Table
	// time is the place of the column for timestamps.
	time   int
	places map[string]int
	// rowBytes is about what a row takes, besides the text of its line.
	rowBytes int

	rows           *column.Batch
	count, waiting int

	// given marks the columns of the line that is being bound.
	given   []bool
	instant column.Vector
	text    []byte
}

func newTarget(objects *catalog.Catalog, measurement string) (*target, error) {
	name := shorten(measurement)
	table := objects.Tables[name]
	if kind := objects.KindOf(name); kind == "" {
		return nil, missing{stream: name}
	} else if table == nil {
		return nil, fmt.Errorf("%q is the name of a %s, which takes no rows", name, kind)
	}
	t := &target{Table: table, time: timePlace(table.Columns), places: map[string]int{}, given: make([]bool, len(table.Columns))}
	if t.time < 0 {
		return nil, fmt.Errorf("%q has no column of type timestamptz for the time", name)
	}
	for place, c := range table.Columns {
		t.rowBytes += 8
		if c.Default != nil {
			t.rowBytes += len(c.Default.Literal)
		}
		if !c.Hidden {
			t.places[c.Name] = place
		}
	}
	t.instant = column.Vector{Type: column.Of(column.TimestampTZ), Ints: []int64{0}}
	return t, nil
}

func (t *target) place(name string) (int, error) {
	place, ok := t.places[name]
	if !ok {
		return 0, missing{t.Name, name}
	}
	return place, nil
}

// binding has the columns for lines of one shape, with the fields that the last of them had.
type binding struct {
	shape     *lineprotocol.Shape
	target    *target
	tags      []int
	fieldKeys []string
	// fields has overridden for a key that comes again. absent lists the columns that get no value.
	fields, absent []int
}

const overridden = -1

func newBinding(t *target, shape *lineprotocol.Shape) (*binding, error) {
	b := &binding{shape: shape, target: t}
	for _, key := range shape.TagKeys {
		place, err := t.place(tagColumn(key, t.Columns[t.time].Name))
		if err != nil {
			return nil, err
		}
		if slices.Contains(b.tags, place) {
			return nil, fmt.Errorf("two tags are for the column %q", t.Columns[place].Name)
		}
		b.tags = append(b.tags, place)
	}
	return b, nil
}

func (b *binding) fits(fields []lineprotocol.Field) bool {
	if len(fields) != len(b.fieldKeys) {
		return false
	}
	for i, key := range b.fieldKeys {
		if fields[i].Key != key {
			return false
		}
	}
	return true
}

// bindFields leaves a binding that fits no line, if it fails.
func (b *binding) bindFields(fields []lineprotocol.Field) error {
	t := b.target
	b.fieldKeys, b.fields, b.absent = b.fieldKeys[:0], b.fields[:0], b.absent[:0]
	clear(t.given)
	t.given[t.time] = true
	for _, place := range b.tags {
		t.given[place] = true
	}
	for i := range fields {
		place, err := t.place(fieldColumn(fields[i].Key, t.Columns[t.time].Name, b.shape))
		if err != nil {
			return err
		}
		if t.given[place] {
			earlier := slices.Index(b.fields, place)
			if earlier < 0 || fields[earlier].Key != fields[i].Key {
				return fmt.Errorf("two of the line's keys are for the column %q", t.Columns[place].Name)
			}
			b.fields[earlier] = overridden
		}
		t.given[place], b.fields = true, append(b.fields, place)
	}
	for place, given := range t.given {
		if !given {
			b.absent = append(b.absent, place)
		}
	}
	for i := range fields {
		b.fieldKeys = append(b.fieldKeys, fields[i].Key)
	}
	return nil
}

// append adds a row to the target's batch, or on an error a part of one.
func (b *binding) append(p *lineprotocol.Point, text *Text) error {
	t := b.target
	vectors := t.rows.Columns
	micros := p.Micros
	if !p.HasTime {
		micros = text.Now.UnixMicro()
	}
	if v := vectors[t.time]; v.Type.Precision == column.Unspecified {
		v.AppendInt(micros)
	} else {
		t.instant.Ints[0] = micros
		if err := v.AppendCast(&t.instant, 0, 1, time.UTC); err != nil {
			return err
		}
	}
	for i, place := range b.tags {
		if v := vectors[place]; v.Type.Kind == column.Text {
			v.AppendBytes(p.Tags[i])
		} else if err := v.ParseText(p.Tags[i], time.UTC); err != nil {
			return fmt.Errorf("tag %q: %w", t.Columns[place].Name, err)
		}
	}
	for i, place := range b.fields {
		if place == overridden {
			continue
		}
		switch f, v := &p.Fields[i], vectors[place]; {
		case f.Kind == lineprotocol.Float && v.Type.Kind == column.Float8:
			v.AppendFloat(f.Float)
		case f.Kind == lineprotocol.Integer && v.Type.Kind == column.Int8:
			v.AppendInt(f.Int)
		default:
			if err := t.convert(v, f); err != nil {
				return fmt.Errorf("field %q: %w", t.Columns[place].Name, err)
			}
		}
	}
	for _, place := range b.absent {
		if c := &t.Columns[place]; c.Default == nil && !c.NotNull {
			vectors[place].AppendNull()
		} else if err := text.Default(vectors[place], *c, 1); err != nil {
			return err
		} else if c.NotNull && vectors[place].IsNull(t.count) {
			return fmt.Errorf("column %q is NOT NULL, and the line has no value for it", c.Name)
		}
	}
	return nil
}

// convert stores a number in any column of numbers that can hold it, and a string in any that is for neither numbers nor booleans.
func (t *target) convert(v *column.Vector, f *lineprotocol.Field) error {
	kind := v.Type.Kind
	numbers := kind.IsInteger() || kind.Class() == column.FloatClass || kind == column.Numeric
	if (f.Kind == lineprotocol.Boolean) != (kind == column.Bool) || numbers != (f.Kind != lineprotocol.String && f.Kind != lineprotocol.Boolean) {
		return fmt.Errorf("field type conflict: the value is of type %s, and the column of %q is of type %s", f.Kind, t.Name, v.Type)
	}
	t.text = f.AppendText(t.text[:0])
	return v.ParseText(t.text, time.UTC)
}
