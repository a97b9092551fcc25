package story

import (
	"slices"
	"strings"
	"testing"

	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// Collector takes an engine's output, as the database does.
type Collector struct {
	// Rows and Changes have all that has been written.
	Rows    *column.Batch
	Changes []spec.Change
	// Largest is the most rows that one call has left.
	Largest int

	out spec.Output
	// padding is the number of values in the first column that only make out look fuller.
	padding int
}

// NewCollector returns a collector for which an output is full at that many rows.
func NewCollector(e spec.Engine, room int) *Collector {
	c := &Collector{Rows: column.NewBatch(e.Output()), out: spec.Output{Rows: column.NewBatch(e.Output()), Evidence: true, Alarms: true}}
	if len(c.Rows.Columns) > 0 {
		c.padding = column.BatchRows - room
		c.out.Rows.Columns[0].Ints = make([]int64, c.padding, column.BatchRows)
	}
	return c
}

// Muted returns a collector that asks for no rows.
func Muted() *Collector { return &Collector{} }

// Call repeats a call until it is done.
func (c *Collector) Call(call func(*spec.Output)) {
	for done := false; !done; {
		done = c.once(call)
	}
}

func (c *Collector) once(call func(*spec.Output)) (done bool) {
	call(&c.out)
	done = !c.out.Full()
	c.Changes, c.out.Changes = append(c.Changes, c.out.Changes...), nil
	if c.out.Rows == nil {
		return done
	}
	c.Largest = max(c.Largest, c.out.Rows.Len()-c.padding)
	padding := c.padding
	for i, v := range c.out.Rows.Columns {
		c.Rows.Columns[i].AppendRange(v, padding, v.Len())
		v.Truncate(padding)
		padding = 0
	}
	return done
}

// Apply gives an engine rows [from, to).
func (c *Collector) Apply(e spec.Engine, rows *column.Batch, from, to int, now spec.Clock) {
	c.Call(func(out *spec.Output) { from = e.Apply(rows, from, to, now, out) })
}

// Commit gives an engine a transaction of rows.
func (c *Collector) Commit(e spec.Engine, rows *column.Batch, now spec.Clock) {
	c.Apply(e, rows, 0, rows.Len(), now)
	c.Call(func(out *spec.Output) { e.EndTransaction(now, out) })
}

// Take returns the rows so far, each with | between its values, then the changes, and forgets them.
func (c *Collector) Take() (lines []string) {
	for _, row := range texts(c.Rows) {
		lines = append(lines, strings.Join(row, "|"))
	}
	lines, c.Changes = append(lines, describeChanges(c.Changes)...), nil
	c.Rows.Reset()
	return lines
}

func describeChanges(changes []spec.Change) (lines []string) {
	for _, c := range changes {
		words := []string{[]string{"fired", "resolved", "unwatched", "regraded"}[c.Kind], c.Severity.String(), c.Metric, c.Key, string(c.Cause), c.Message, c.Evidence}
		if len(c.Fields) > 0 {
			words = append(words, texts(c.Row())[0]...)
		}
		if c.Backlog {
			words = append(words, "backlog")
		}
		lines = append(lines, "! "+strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), "|"))
	}
	return lines
}

// Define reads a definition as the directive create has it.
func Define(t *testing.T, kind spec.Kind, text string) (*spec.Definition, column.Schema) {
	return (&story{t: t, kind: kind}).definition(text)
}

// Parse reads rows as the directive rows has them.
func Parse(t *testing.T, schema column.Schema, lines string) *column.Batch {
	return (&story{t: t}).parse(schema, lines)
}

// Pieces returns the rest of a checkpoint, in small pieces. A nil saver has none.
func Pieces(saver spec.Saver) (pieces [][]byte) {
	for last := saver == nil; !last; {
		var piece []byte
		piece, last = saver.Next(nil, 100)
		pieces = append(pieces, piece)
	}
	return pieces
}
