// Package payload turns messages into rows: JSON by names and paths, bare values,
// CSV and line protocol, decoded straight into column batches. It knows nothing of
// where messages come from, or of transactions.
package payload

import (
	"slices"
	"strings"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Format is how a message is written.
type Format int

// The formats. Those from JSONLines on give a row for each line.
const (
	JSON Format = iota
	// Value is one bare value, which is the path $.
	Value
	// JSONLines has a JSON message on each line.
	JSONLines
	// CSV has lines of fields, which are the paths $[0] on.
	CSV
	// Influx is line protocol. Each line stands for the object that appendPoint writes.
	Influx
)

// Mapping says how messages become rows. The zero value reads JSON by the columns' names.
type Mapping struct {
	Format Format
	// Rows, Columns and Where are the clauses of CREATE SOURCE.
	Rows    spec.Text
	Columns []spec.Mapped
	Where   spec.Text
	// FromTopic holds the places of the columns that Decode is given values for.
	FromTopic []int
	// TimeField, unless empty, is the field that fills the table's time column, if no column has its name and nothing else is said.
	TimeField string
	// Epoch is the unit of times that are numbers. If it is 0 they are refused.
	Epoch time.Duration
	// Zone is that of times which name none. nil is UTC.
	Zone *time.Location
	// NullOnError is on_error = 'null'.
	NullOnError bool
	// Delimiter separates the fields of CSV. 0 is a comma.
	Delimiter rune
	// Header says that the first line of CSV names the columns.
	Header bool
}

// plan is what a mapping means for one table. Its slices of places list columns, and those of bool have one for each.
type plan struct {
	// message has the paths from $ and ROWS, and element those from @ and the columns' names.
	// whole has both, for a message that is its own element.
	message, element, whole *node
	rowsPath                []step
	// own columns get a value in each element, and shared ones one for the whole message.
	own, shared []int
	// scanned marks the columns that scan can fill.
	scanned []bool
	// named columns take NAME.
	named []int
	// anyElement is set if an element need not be an object.
	anyElement bool
	// A row is rejected for a NULL in a required column, and for a bad value in a vital one.
	required []int
	vital    []bool
}

func newPlan(m *Mapping, objects *catalog.Catalog, t *catalog.Table) (*plan, error) {
	p := &plan{message: &node{}, element: &node{}, whole: &node{}, vital: make([]bool, len(t.Columns))}
	times := p.findVital(objects, t)
	mapped, err := p.addColumns(m, t)
	if err != nil {
		return nil, err
	}
	if m.TimeField != "" && placeOf(placesByName(t.Columns, nil), []byte(m.TimeField)) == noColumn &&
		len(times) > 0 && !slices.Contains(mapped, times[0]) && !slices.Contains(m.FromTopic, times[0]) {
		p.add(m, path{steps: []step{{name: m.TimeField}}}, times[0])
		mapped = append(mapped, times[0])
	}
	p.element.byName = placesByName(t.Columns, mapped)
	p.whole.byName = p.element.byName
	p.scanned = make([]bool, len(t.Columns))
	for place, c := range t.Columns {
		if !slices.Contains(p.shared, place) && !slices.Contains(m.FromTopic, place) {
			p.own = append(p.own, place)
		}
		p.scanned[place] = (isNumber(c.Type.Kind) || c.Type.Kind.IsTimestamp()) && !slices.Contains(m.FromTopic, place)
	}
	return p, p.addRows(m)
}

// findVital returns the columns that a row is of no use without: its engines' times, or else
// a stream's first timestamp.
func (p *plan) findVital(objects *catalog.Catalog, t *catalog.Table) (times []int) {
	keys := slices.Clone(t.Key)
	for _, e := range catalog.ByName(objects.Engines) {
		if e.Source != t.ID {
			continue
		}
		if place := t.Columns.Index(e.Definition.Time.Value); place >= 0 {
			times = append(times, place)
		}
		for _, key := range e.Definition.Keys {
			keys = append(keys, t.Columns.Index(key.Value))
		}
	}
	first := slices.IndexFunc(t.Columns, func(c column.Column) bool { return c.Type.Kind.IsTimestamp() && !c.Hidden })
	if times == nil && first >= 0 && t.Kind == catalog.Stream {
		times = []int{first}
	}
	for place, c := range t.Columns {
		if c.NotNull || slices.Contains(times, place) {
			p.required = append(p.required, place)
		}
		p.vital[place] = slices.Contains(p.required, place) || slices.Contains(keys, place)
	}
	if times == nil && first >= 0 {
		return []int{first}
	}
	return times
}

// placesByName has each column that is not mapped under its name, and under that in lower case.
func placesByName(columns column.Schema, mapped []int) map[string]int {
	places := map[string]int{}
	for _, spell := range []func(string) string{strings.ToLower, strings.Clone} {
		for place, c := range columns {
			if !c.Hidden && !slices.Contains(mapped, place) {
				places[spell(c.Name)] = place
			}
		}
	}
	return places
}

func refuse(at spec.Text, hint, format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidObjectDefinition, format, args...).At(at.Position).WithHint("%s", hint)
}

func (p *plan) addColumns(m *Mapping, t *catalog.Table) (mapped []int, err error) {
	for _, entry := range m.Columns {
		place := t.Columns.Index(entry.Column.Value)
		switch {
		case place < 0:
			return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q does not exist in %q", entry.Column.Value, t.Name).
				At(entry.Column.Position).Suggest(entry.Column.Value, t.Columns.Names(), "Name a column of the table.")
		case slices.Contains(mapped, place):
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "column %q is in COLUMNS twice", entry.Column.Value).
				At(entry.Column.Position).WithHint("Give each column one path.")
		case slices.Contains(m.FromTopic, place):
			return nil, refuse(entry.Column, "Take it out of one of them.", "column %q is both in COLUMNS and in the topic", entry.Column.Value)
		case entry.IsName() && !m.Rows.Given():
			return nil, refuse(entry.Column, "ROWS '$.*' makes a row of each field.", "NAME needs ROWS")
		}
		if mapped = append(mapped, place); entry.IsName() {
			p.named = append(p.named, place)
			continue
		}
		path, err := columnPath(m.Format, entry.Path)
		if err != nil {
			return nil, err
		}
		p.add(m, path, place)
	}
	switch {
	case m.Format == Value && mapped == nil:
		return nil, refuse(spec.Text{}, "For example: COLUMNS (value = '$').", "format 'value' needs COLUMNS to say where the value goes")
	case m.Format == CSV && mapped == nil && !m.Header:
		return nil, refuse(spec.Text{}, "For example: COLUMNS (ts = '$[0]', value = '$[1]').", "format 'csv' needs COLUMNS to say where the fields go")
	}
	return mapped, nil
}

func columnPath(format Format, text spec.Text) (path, error) {
	p, err := parsePath(text)
	switch {
	case err != nil:
	case slices.ContainsFunc(p.steps, func(s step) bool { return s.kind == wildcard }):
		err = refuse(text, "Put the wildcard in ROWS, and start this path with @.", "a column takes one value, so its path can have no wildcard")
	case format == Value && len(p.steps) > 0:
		err = refuse(text, "Write '$', or leave out the option format for JSON.", "a bare value has no parts")
	case format == CSV && (len(p.steps) != 1 || p.steps[0].kind != index):
		err = refuse(text, "The first is '$[0]', and the last '$[-1]'.", "the fields of CSV have numbers")
	}
	return p, err
}

func (p *plan) add(m *Mapping, to path, place int) {
	root := p.element
	if !to.relative && m.Format != Value && m.Format != CSV {
		root, p.shared = p.message, append(p.shared, place)
	}
	for _, n := range []*node{root.grow(to.steps), p.whole.grow(to.steps)} {
		n.places = append(n.places, place)
	}
}

func (p *plan) addRows(m *Mapping) error {
	p.anyElement = p.element.places != nil || p.element.elements != nil
	if !m.Rows.Given() {
		p.message.grow([]step{{kind: wildcard}}).row = true
		return nil
	}
	rows, err := parsePath(m.Rows)
	switch {
	case err != nil:
		return err
	case m.Format == Value || m.Format == CSV:
		return refuse(m.Rows, "A bare value is one row, and so is each line of CSV.", "this format has no use for ROWS")
	case rows.relative:
		return refuse(m.Rows, "For example: ROWS '$.values[*]'.", "ROWS must start with $, since it says what @ is")
	}
	p.rowsPath, p.message.grow(rows.steps).row = rows.steps, true
	// The fields that a wildcard meets are of all kinds.
	if n := len(rows.steps); n > 0 && rows.steps[n-1].kind == wildcard && len(m.Columns) > 0 {
		p.anyElement = true
	}
	return nil
}
