package sink

import (
	"strconv"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/expr"
	"tocsin/engine/spec"
	"tocsin/server/connector"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// backlog is the rows that wait to be delivered, numbered from 0.
type backlog struct {
	table *catalog.Table
	batch *column.Batch
	// places are those of the rows in batch, whose first row has the offset first.
	places []int
	first  int64
	// alone is set if the last attempt failed, and suspect if the first row is then to be told from the others.
	alone, suspect bool
	// database tells the stream from another server's.
	database uint64
}

func (b backlog) len() int { return len(b.places) }

func (b backlog) offset(row int) int64 { return b.first + int64(b.places[row]) }

// position is the offset before which all is done.
func (b backlog) position() int64 {
	switch {
	case b.len() > 0:
		return b.offset(0)
	case b.batch != nil:
		return b.first + int64(b.batch.Len())
	}
	return b.first
}

// separately is how many rows to send as separate messages. After a failure it is
// one, so that a row which is refused does not have those behind it repeated.
func (b backlog) separately(most int) int {
	if b.alone {
		return 1
	}
	return min(most, b.len())
}

// together is how many rows to send in one message.
func (b backlog) together(most int) int {
	if b.suspect {
		return 1
	}
	return min(most, b.len())
}

// id names rows by their offsets, and no other stream's rows on any server.
func (b backlog) id(offsets string) string {
	return strconv.FormatUint(b.database, 16) + "-" + strconv.Itoa(int(b.table.ID)) + "-" + offsets
}

func (b backlog) isNull(row, place int) bool { return b.batch.Columns[place].IsNull(b.places[row]) }

// text appends a value's text form, or nothing for NULL.
func (b backlog) text(text []byte, row, place int) []byte {
	if b.isNull(row, place) {
		return text
	}
	return b.batch.Columns[place].FormatText(text, b.places[row], time.UTC)
}

// json appends a row as an object, with its offset.
func (b backlog) json(text []byte, row int) []byte {
	text = strconv.AppendInt(append(text, `{"`+column.OffsetName+`": `...), b.offset(row), 10)
	for place, v := range b.batch.Columns {
		text = column.AppendJSONString(append(text, ", "...), []byte(b.table.Columns[place].Name))
		text = v.FormatJSON(append(text, ": "...), b.places[row], time.UTC)
	}
	return append(text, '}')
}

// condition is the WHERE of a sink on a stream.
type condition struct {
	expression *expr.Expression
	frame      *expr.Frame
}

// readCondition returns nil if there is none.
func readCondition(d *connector.Definition) *condition {
	text := d.Job.Where
	if !text.Given() {
		return nil
	}
	if servesRoutes(d) {
		d.Fail(spec.Refuse(text, "a sink that serves routes has no WHERE").WithHint("Give the condition to its route."))
		return nil
	}
	compiler := expr.NewCompiler(d.Table.Columns, expr.Options{Source: d.Table.Name})
	expression, err := compiler.AddPlain(text, "WHERE")
	if err == nil {
		err = expression.CheckCondition("WHERE")
	}
	if err != nil {
		d.Fail(sqlerr.From(err))
		return nil
	}
	return &condition{expression, compiler.Program().NewFrame(nil)}
}

// pick returns the places of the rows of which the condition, if there is one, is true.
func (c *condition) pick(rows *column.Batch) (places []int) {
	var holds []int64
	if c != nil {
		c.frame.StartRange(rows, 0, rows.Len(), nil, nil)
		defer c.frame.Release()
		holds = c.frame.Value(c.expression).Ints
	}
	for i := range rows.Len() {
		if c == nil || holds[i] == 1 {
			places = append(places, i)
		}
	}
	return places
}
