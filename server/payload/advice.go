package payload

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"tocsin/storage/column"
	"tocsin/storage/jsonscan"
)

// adviceBytes is how much of each transaction's messages is searched. That is every
// message of a slow source, and too few of a fast one to slow it.
const adviceBytes = 32 << 10

// adviser looks for nested fields with the names of columns that no message has filled.
type adviser struct {
	columns  column.Schema
	byName   map[string]int
	rowsPath []step
	// settled marks the columns that have been filled, or that advice was given on.
	settled []bool
	budget  int

	json jsonscan.Scanner
	// at leads to what is being read. Its names are still quoted.
	at      []position
	entries []string
	scratch []byte
}

// position is a member's name, or else an element's index.
type position struct {
	name  []byte
	index int
}

func newAdviser(m *Mapping, columns column.Schema, rowsPath []step) adviser {
	a := adviser{columns: columns, byName: placesByName(columns, nil), rowsPath: rowsPath, settled: make([]bool, len(columns))}
	for place := range columns {
		a.settled[place] = m.Format != JSON || columns[place].Hidden || slices.Contains(m.FromTopic, place)
	}
	return a
}

// search takes a message that is valid JSON, and returns advice if there is any.
func (a *adviser) search(message []byte) string {
	if !slices.Contains(a.settled, false) {
		a.budget = 0
		return ""
	}
	a.json, a.entries = jsonscan.Scanner{Text: message[:min(len(message), adviceBytes)], NaN: true}, nil
	a.budget -= len(message)
	if a.walk(); a.entries == nil {
		return ""
	}
	return fmt.Sprintf("a nested field has the name of a column that no message has filled; to read it, write COLUMNS (%s)", strings.Join(a.entries, ", "))
}

// walk passes over a value, and reports whether that ended before the text did.
func (a *adviser) walk() bool {
	opening := a.json.Peek()
	if opening != '{' && opening != '[' || len(a.at) == maxSteps {
		_, err := a.json.Value()
		return err == nil
	}
	a.json.At++
	depth := len(a.at)
	defer func() { a.at = a.at[:depth] }()
	for i := 0; ; i++ {
		var name []byte
		more, err := a.json.More(i, jsonscan.Closing(opening))
		if more && opening == '{' {
			name, err = a.json.Name()
		}
		if !more || err != nil {
			return err == nil
		}
		if a.at = append(a.at[:depth], position{name, i}); name != nil {
			a.consider(name)
		}
		if !a.walk() {
			return false
		}
	}
}

func (a *adviser) consider(spelled []byte) {
	name, _ := jsonscan.Unquote(spelled, &a.scratch)
	place := placeOf(a.byName, name)
	if place == noColumn || a.settled[place] {
		return
	}
	kind := a.columns[place].Type.Kind
	if c := a.json.Peek(); (c == '{' || c == '[') && kind != column.JSON && kind != column.JSONB {
		return
	}
	a.settled[place] = true
	a.entries = append(a.entries, column.QuoteName(a.columns[place].Name)+" = "+column.QuoteLiteral(a.path().String()))
}

// path leads to what is being read, from its row's element if it is in one.
func (a *adviser) path() (p path) {
	for _, at := range a.at {
		s := step{kind: index, index: at.index}
		if at.name != nil {
			name, _ := jsonscan.Unquote(at.name, &a.scratch)
			s = step{name: string(bytes.ToValidUTF8(name, []byte("\uFFFD")))}
		}
		p.steps = append(p.steps, s)
	}
	rows := a.rowsPath
	if rows == nil && p.steps[0].kind == index {
		rows = []step{{kind: wildcard}}
	}
	leads := func(row, s step) bool { return row.kind == wildcard || row == s }
	if len(rows) > 0 && len(rows) < len(p.steps) && slices.EqualFunc(rows, p.steps[:len(rows)], leads) {
		return path{relative: true, steps: p.steps[len(rows):]}
	}
	return p
}
