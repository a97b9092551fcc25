package engines

import (
	"fmt"
	"math"
	"slices"

	"pgregory.net/rapid"

	"tocsin/tests/model"
)

func (a *author) drawKey(t *rapid.T) []model.Value {
	return mapped(a.def.Keys, func(name string) model.Value {
		switch n := pick(t, 0, 0, 0, 1, 1, 2, 3); {
		case n == 3:
			return nil
		case a.crowd && name == "k" && n > 0:
			id := rapid.Int64Range(2, 300).Draw(t, "")
			if a.def.TypeOf(name) == model.Text {
				return fmt.Sprint("key ", id)
			}
			return id
		case a.def.TypeOf(name) == model.Text:
			return []string{"a", "", "é b"}[n]
		case a.def.TypeOf(name) == model.Bool:
			return n == 1
		default:
			return int64(n)
		}
	})
}

func (a *author) drawWrite(t *rapid.T) step {
	if n := pick(t, 50, 700, 2500); a.crowd {
		return step{action: write, piece: pick(t, n, 333), rows: rapid.SliceOfN(rapid.Custom(a.drawRow), n, n).Draw(t, "")}
	}
	return step{action: write, piece: pick(t, 100, 1, 3), rows: rapid.SliceOfN(rapid.Custom(a.drawRow), 1, 40).Draw(t, "")}
}

func (a *author) drawRow(t *rapid.T) model.Row {
	key := a.drawKey(t)
	return mapped(a.def.Columns, func(c model.Column) model.Value {
		if at := slices.Index(a.def.Keys, c.Name); at >= 0 {
			return key[at]
		}
		if c.Name == "ts" {
			return a.drawTime(t)
		}
		if c.Name == "k" || c.Name == "site" || oneIn(t, 8) {
			return nil
		}
		switch c.Type {
		case model.Bool:
			return oneIn(t, 2)
		case model.Text:
			return pick(t, tags...)
		case model.Real:
			return float64(float32(drawFloat(t)))
		case model.Float:
			return drawFloat(t)
		}
		return pick[int64](t, 0, 1, 2, 3, 5, -1, -4)
	})
}

func drawFloat(t *rapid.T) float64 {
	return pick(t, 0, 1, 2, 2, 0.5, 1.25, 3.75, 6, -1.5, 0.1, math.NaN())
}

func (a *author) drawTime(t *rapid.T) model.Value {
	unit := a.def.TimeType().Unit()
	quarter := max(unit, a.pace/4/unit*unit)
	if a.crowd && !oneIn(t, 12) {
		return a.cursor
	}
	if len(a.queued) > 0 {
		at := a.queued[0]
		a.queued = a.queued[1:]
		return at
	}
	// A fill, or a value that lasts, would make 100,000 windows of each long gap.
	far := a.def.Fill == nil && !a.overTime && a.def.TimeType() != model.Date && a.def.Zone == ""
	switch odd := sometimes(t, 6, "late", "late", "late", "gap", "gap", "far", "null", "ahead", "edge", "jump", "stored"); {
	case odd == "late":
		return a.cursor - pick(t, unit, quarter, a.pace, 4*a.pace)
	case odd == "jump" && unit > 1 && far && a.def.Lateness == 0 && (a.live || oneIn(t, 3)):
		return a.cursor + 3*model.Hour
	case odd == "stored" && a.def.Backlog > 0:
		for n := pick[int64](t, 4, 12); n > 0; n-- {
			a.queued = append(a.queued, a.cursor-2*n*quarter)
		}
	case odd == "gap":
		a.cursor += a.pace * pick[int64](t, 2, 4, 7, 12)
	case odd == "far" && far:
		a.cursor += 1000 * a.pace
	case odd == "null":
		return nil
	case odd == "ahead" && unit > 1:
		return (a.wall + 10*model.Day) / unit * unit
	case odd == "edge" && unit > 1 && far && oneIn(t, 2):
		return (a.wall+max(model.Day, a.def.MaxAhead))/unit*unit + pick(t, 0, unit)
	}
	a.cursor += pick(t, quarter, 0, unit, quarter, quarter, a.pace)
	if a.def.TimeType() == model.Zoned {
		a.cursor += sometimes[int64](t, 8, 1, 999)
	}
	return a.cursor
}
