package condition

import (
	"cmp"
	"slices"
	"time"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// Shape is the key and carried columns of some alarms. One goroutine uses it at a time.
type Shape struct {
	Fields column.Schema
	// names has those of the fields, InObjectOrder.
	names []string
	row   *column.Batch
}

// NewShape returns the shape of alarms that have these fields.
func NewShape(fields column.Schema) *Shape {
	return &Shape{fields, InObjectOrder(fields.Names()), column.NewBatch(fields)}
}

// InObjectOrder returns the distinct names as jsonb orders them.
func InObjectOrder(names []string) []string {
	return slices.Compact(slices.SortedFunc(slices.Values(names), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }))
}

// Subject is what a condition can read of an alarm.
type Subject struct {
	ID                             int64
	Engine, Metric, Message, State string
	Severity                       spec.Severity
	// Values has the values of the shape's fields, packed.
	Shape  *Shape
	Values []byte
}

// rankColumn holds the severity as a number. No column of a table can have so long a name.
const rankColumn = "severity, as a number that counts from 1 for info to 4 for critical"

var (
	builtIn = column.SchemaOf("engine metric severity message", column.Text)
	// stateColumns are read by an acknowledgement's condition alone.
	stateColumns = column.SchemaOf("id", column.Int8, "state", column.Text)
)

// columns lists what conditions read. Of two with one name, the first counts.
func (s *Shape) columns(withState bool) column.Schema {
	all := slices.Concat(column.Schema{{Name: rankColumn, Type: column.Of(column.Int4)}}, builtIn)
	if withState {
		all = append(all, stateColumns...)
	}
	return append(all, s.Fields...)
}

// appendTo adds the subject to rows, which have its shape's columns.
func (s *Subject) appendTo(rows *column.Batch, withState bool) {
	v := rows.Columns
	v[0].AppendInt(int64(s.Severity))
	for i, text := range [...]string{s.Engine, s.Metric, s.Severity.String(), s.Message} {
		v[1+i].AppendString(text)
	}
	if v = v[1+len(builtIn):]; withState {
		v[0].AppendInt(s.ID)
		v[1].AppendString(s.State)
		v = v[len(stateColumns):]
	}
	r := pack.NewReader(s.Values)
	for _, field := range v {
		field.Unpack(r)
	}
}

// row returns the fields as one row, which is valid until the shape is next used.
func (s *Subject) row() *column.Batch {
	row, r := s.Shape.row, pack.NewReader(s.Values)
	row.Reset()
	for _, v := range row.Columns {
		v.Unpack(r)
	}
	return row
}

func (s *Subject) builtIn(name string) (text string, found bool) {
	place := builtIn.Index(name)
	return [...]string{"", s.Engine, s.Metric, s.Severity.String(), s.Message}[place+1], place >= 0
}

// AppendText appends the text form of a column. It reports false, and appends nothing, for NULL.
func (s *Subject) AppendText(b []byte, name string) ([]byte, bool) {
	if text, found := s.builtIn(name); found {
		return append(b, text...), true
	}
	if place := s.Shape.Fields.Index(name); place >= 0 {
		if v := s.row().Columns[place]; !v.IsNull(0) {
			return v.FormatText(b, 0, time.UTC), true
		}
	}
	return b, false
}

// Object returns the columns that a condition knows by some names as a JSON object.
func (s *Subject) Object(names []string) string { return s.object(names, true) }

// FieldsObject returns the fields as a jsonb object.
func (s *Subject) FieldsObject() string { return s.object(s.Shape.names, false) }

func (s *Subject) object(names []string, builtInWins bool) string {
	b, row := append(make([]byte, 0, 128), '{'), s.row()
	for i, name := range names {
		if i > 0 {
			b = append(b, ", "...)
		}
		b = append(column.AppendJSONString(b, []byte(name)), ": "...)
		if text, found := s.builtIn(name); found && builtInWins {
			b = column.AppendJSONString(b, []byte(text))
		} else if place := s.Shape.Fields.Index(name); place >= 0 {
			b = row.Columns[place].FormatJSON(b, 0, time.UTC)
		} else {
			b = append(b, "null"...)
		}
	}
	return string(append(b, '}'))
}
