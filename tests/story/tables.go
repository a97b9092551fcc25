package story

import (
	"strconv"
	"strings"

	"github.com/cockroachdb/datadriven"

	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// lookup reads the likes of "limits 1 k int, top int": a table, how many of its first
// columns are its primary key and USING, and its columns.
func (s *story) lookup(text string, at int) spec.Lookup {
	parts := strings.SplitN(text, " ", 3)
	l := spec.Lookup{Table: literal(parts[0], at), Columns: s.schema(parts[2])}
	keys, err := strconv.Atoi(parts[1])
	s.check(err)
	for place, c := range l.Columns[:keys] {
		l.Key, l.Using = append(l.Key, place), append(l.Using, literal(c.Name, at))
	}
	return l
}

// tableEdit is whole rows that were written to a table, or deleted from it.
type tableEdit struct {
	table string
	kind  spec.EditKind
	rows  *column.Batch
}

// edits reads the lines of the directive edit.
func (s *story) edits(d *datadriven.TestData) (edits []tableEdit) {
	for line := range strings.Lines(d.Input) {
		table, row, _ := strings.Cut(line, " ")
		e := tableEdit{table: strings.TrimPrefix(table, "-")}
		if e.table != table {
			e.kind = spec.RowsDeleted
		}
		for _, l := range s.def.Lookups {
			if l.Table.Value == e.table {
				e.rows = s.parse(l.Columns, row)
			}
		}
		edits = append(edits, e)
	}
	return edits
}

// edit gives an engine of a definition the edits to the tables that it looks up.
func edit(e spec.Engine, def *spec.Definition, edits []tableEdit, now spec.Clock, out *spec.Output) {
	if len(def.Lookups) == 0 {
		return
	}
	var picked []spec.TableEdit
	reader := e.(spec.TableReader)
	for _, edit := range edits {
		for n, l := range def.Lookups {
			if l.Table.Value == edit.table {
				picked = append(picked, spec.TableEdit{Lookup: n, Kind: edit.kind, Rows: edit.rows.Pick(reader.LookedUp(n))})
			}
		}
	}
	reader.Edit(picked, now, out)
}

// succeed takes an engine with no state to where it can adopt old, as the database does.
func (s *story) succeed(e, old spec.Engine, gone int) (readsHistory bool) {
	history := e.Succeed(old)
	edit(e, s.def, s.edited, s.now, &spec.Output{})
	if history.Needed {
		s.refill(e, s.stored[gone:], history.Since)
	}
	return history.Needed
}
