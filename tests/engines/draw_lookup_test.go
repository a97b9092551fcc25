package engines

import (
	"slices"

	"pgregory.net/rapid"

	"tocsin/tests/model"
)

// drawLookups gives the engine the table limits, by its key, and models, by a column of that.
// A pivot may instead have points, which names the key and the tag of each s.
func (a *author) drawLookups(t *rapid.T) {
	def, duration := a.def, durationType(a.def)
	if def.Kind == model.Pivot && oneIn(t, 3) {
		def.Keys, def.By = []string{"device"}, "quantity"
		def.Lookups = []model.Lookup{{Table: "points", Using: 1, Columns: []model.Column{
			{Name: "s", Type: model.Text}, {Name: "device", Type: model.Int}, {Name: "quantity", Type: model.Text}, {Name: "serving", Type: model.Bool},
		}}}
		return
	}
	def.Lookups = []model.Lookup{
		{Table: "limits", Using: len(def.Keys), Columns: append(keyColumns(def), []model.Column{
			{Name: "hi", Type: model.Float}, {Name: "lo", Type: model.Int}, {Name: "model", Type: model.Text},
			{Name: "serving", Type: model.Bool}, {Name: "patience", Type: duration},
		}...)},
		{Table: "models", Alias: "m", Using: 1, Columns: []model.Column{
			{Name: "model", Type: model.Text}, {Name: "top", Type: model.Float}, {Name: "period", Type: duration},
		}},
	}
}

func keyColumns(def *model.Definition) []model.Column {
	return mapped(def.Keys, func(name string) model.Column { return model.Column{Name: name, Type: def.TypeOf(name)} })
}

// limited reports whether the engine has the tables limits and models.
func (a *author) limited() bool { return len(a.def.Lookups) >= 2 }

// unread is a lookup that a replacement adds or removes. It changes no value, but has every call filled.
var unread = model.Lookup{Table: "notes", Using: 1, Columns: []model.Column{{Name: "model", Type: model.Text}, {Name: "note", Type: model.Text}}}

func (a *author) drawWhere(t *rapid.T) *model.Expr {
	choices := []string{"isValid(g)", "i != 2", `s != "b" || b`, "<flag> || isValid(f)"}
	if len(a.def.Lookups) > 0 && a.def.ExpectedKeys == "" {
		choices = append(choices, "nullFill(serving, true)", "nullFill(serving, true)", "serving || i > 0")
	}
	return model.Parse("%s", expand(t, pick(t, choices...)))
}

func (a *author) drawCarried(t *rapid.T) *model.Expr {
	choices := []string{"s", "i + 1", "g", "b"}
	if a.limited() {
		choices = append(choices, "model", "m.top", "lo + i")
	}
	return model.Parse("%s", pick(t, choices...))
}

// drawEdits draws n edits, some of which may undo each other.
func (a *author) drawEdits(t *rapid.T, n int) []model.Edit {
	var edits []model.Edit
	for range n {
		l := a.def.Lookups[pick(t, 0, 0, 0, 1, 1)%len(a.def.Lookups)]
		row := mapped(l.Columns, func(c model.Column) model.Value { return a.drawLookedUp(t, c.Name) })
		if l.Table == "limits" {
			copy(row, a.drawKey(t))
		}
		if slices.Contains(row[:l.Using], nil) {
			continue
		}
		// Most edits change one value of a row that is there.
		same := func(old model.Edit) bool {
			return old.Table == l.Table && slices.Equal(old.Row[:l.Using], row[:l.Using])
		}
		if at := slices.IndexFunc(a.edits, same); at >= 0 && !oneIn(t, 4) {
			changed, drawn := l.Using+pick(t, 0, 1, 2, 3, 4, 0)%(len(row)-l.Using), row
			row = slices.Clone(a.edits[at].Row)
			row[changed] = drawn[changed]
		}
		edit := model.Edit{Lookup: l, Row: row, Delete: oneIn(t, 8)}
		edits, a.edits = append(edits, edit), slices.Insert(a.edits, 0, edit)
	}
	return edits
}

func (a *author) drawLookedUp(t *rapid.T, column string) model.Value {
	if oneIn(t, 10) {
		return nil
	}
	switch column {
	case "hi", "top":
		return pick(t, 1.137, 0.137, 2.637, -2.363, 7.137)
	case "lo", "device":
		return pick[int64](t, 0, 1, 2)
	case "model":
		return pick(t, "chest", "chest", "ultra")
	case "serving":
		return !oneIn(t, 4)
	case "patience":
		return a.pace * pick[int64](t, 1, 2, 3, 0, -1)
	case "period":
		return a.pace * pick[int64](t, 4, 6, 1, 0)
	}
	return pick(t, tags...)
}
