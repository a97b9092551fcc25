package engines

import (
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"tocsin/tests/model"
)

// tags are the values of the column s.
var tags = []string{"a", "ab", "b", ""}

func (a *author) drawDefinition(t *rapid.T, kind model.Kind) {
	timeType := pick(t, model.Seconds, model.Milliseconds, model.Zoned, model.Seconds, model.Zoned, model.Bigint, model.Date)
	def := &model.Definition{Kind: kind, Name: "e", Source: "input", Output: "output", Time: "ts", DolphinDB: oneIn(t, 6)}
	def.Columns = []model.Column{
		{Name: "ts", Type: timeType}, {Name: "k", Type: pick(t, model.Int, model.Text, model.Bigint)}, {Name: "site", Type: pick(t, model.Text, model.Bool)},
		{Name: "i", Type: pick(t, model.Int, model.Bigint)}, {Name: "f", Type: pick(t, model.Float, model.Real)}, {Name: "g", Type: model.Float},
		{Name: "b", Type: model.Bool}, {Name: "s", Type: model.Text},
	}
	if oneIn(t, 3) {
		slices.Reverse(def.Columns)
	}
	if def.Keys = pick(t, []string{"k"}, []string{"k"}, []string{"site", "k"}, nil); kind == model.CrossSection && def.Keys == nil {
		def.Keys = []string{"k"}
	}
	a.def = def
	windowed := kind == model.Anomaly || kind == model.TimeSeries
	a.drawPace(t)
	if windowed && timeType.Calendar() && oneIn(t, 4) {
		a.drawCalendar(t)
	}
	a.overTime = windowed && oneIn(t, 3)
	if kind == model.Pivot {
		def.Value, def.By, def.Tags = pick(t, "i", "f", "b"), "s", tags[:pick(t, 2, 3, 1)]
	}
	if def.Keys != nil && oneIn(t, 2) {
		a.drawLookups(t)
	}
	def.MaxKeys = sometimes[int64](t, 8, 1, 2)
	if timeType.Calendar() {
		def.KeyTTL = a.pace * sometimes[int64](t, 6, 7)
		def.MaxAhead = sometimes(t, 6, 3*model.Day)
	}
	if timeType.Calendar() && timeType != model.Date && oneIn(t, 8) {
		def.MaxBehind = max(0, a.wall-a.cursor)/timeType.Unit()*timeType.Unit() + a.pace*pick[int64](t, 1, 2)
	}
	if kind != model.Pivot {
		for range pick(t, 1, 2, 3, 5) {
			def.Metrics = withMetric(def, a.drawMetric(t, "row", "row", "window", "mixed", "window", "mixed", "silent"))
		}
	}
	switch {
	case windowed:
		a.drawWindowOptions(t)
	case kind == model.Pivot:
		def.Tolerance, def.MaxAge = a.pace*sometimes[int64](t, 2, 1, 2), a.pace*sometimes[int64](t, 2, 1, 3)
		if timeType.Calendar() {
			def.Settle = a.pace * sometimes[int64](t, 2, 1, 2)
		}
	case a.crowd: // with a trigger at each row, the model would take rows times keys squared
	case timeType.Calendar() && timeType != model.Date && oneIn(t, 4):
		def.Trigger = timeType.Unit()
	default:
		def.Trigger = pick[model.Value](t, nil, "row")
	}
	if oneIn(t, 3) {
		def.Where = a.drawWhere(t)
	}
	def.Like = oneIn(t, 8)
}

func (a *author) drawPace(t *rapid.T) {
	timeType := a.def.TimeType()
	a.pace = timeType.Unit() * pick[int64](t, 10, 1, 3, 7, 45)
	a.cursor = timeType.Unit() * pick[int64](t, 0, 1, 13, 59, 4321)
	switch timeType {
	case model.Bigint:
		a.cursor -= sometimes[int64](t, 3, 100)
	case model.Date:
		a.cursor -= 100_000 * model.Day // room for many windows before today
	default:
		if a.live = a.pace < 10*model.Second && oneIn(t, 3); a.live {
			// A local clock may be east of Greenwich.
			a.cursor = a.wall/model.Second*model.Second + sometimes(t, 3, 5*model.Hour)
			return
		}
		a.pace *= pick[int64](t, 1, 1, 20, 100)
		a.cursor += pick(t, morning, morning, morning, -model.Minute)
	}
}

// clockChanges has, for each zone, instants at which its clocks went forward and back.
var clockChanges = [][3]string{
	{"Europe/Berlin", "2005-03-27 01:00:00", "2005-10-30 01:00:00"},
	{"America/New_York", "2005-04-03 07:00:00", "2005-10-30 06:00:00"},
	{"Australia/Lord_Howe", "2005-10-29 15:30:00", "2005-03-26 15:00:00"},
	{"America/Santiago", "2005-10-09 04:00:00", "2005-03-13 03:00:00"},
	{"Asia/Kolkata", "2005-03-27 01:00:00", "2004-02-28 18:30:00"}, // which has none
	{"+02:00", "2005-03-27 01:00:00", "2004-12-31 22:00:00"},
}

// drawCalendar puts the windows on the wall clock, and the first rows shortly before it changes.
func (a *author) drawCalendar(t *rapid.T) {
	def, zone := a.def, pick(t, clockChanges...)
	def.Zone, def.Calendar, a.live = zone[0], true, false
	a.pace = pick(t, model.Day, 7*model.Day, 30*model.Day, 8*model.Hour, 2*model.Hour, 90*model.Minute, model.Hour, 15*model.Minute)
	if def.TimeType() == model.Date {
		a.pace = max(a.pace, model.Day)
	}
	if a.pace == model.Hour && def.Zone == "Australia/Lord_Howe" { // whose hours cannot both keep their length and follow its clock
		a.pace /= 2
	}
	if def.Months = a.pace == 30*model.Day; def.Months {
		def.Calendar = oneIn(t, 2)
	}
	unit := def.TimeType().Unit()
	a.cursor = (model.At(zone[pick(t, 1, 2)]) - a.pace*pick[int64](t, 1, 2, 5)) / unit * unit
	if oneIn(t, 3) {
		// In January, on a day that every month has, and on the half hour that some nights lack.
		def.Origin = new(model.At(pick(t, "2004-01-05 01:30:00", "2004-01-15 06:00:00", "2024-01-02 07:30:00")) / unit * unit)
	}
}

// setWindow gives def a step of some paces, and a window of some steps.
func (a *author) setWindow(def *model.Definition, paces, steps int64) {
	if def.Step = a.pace * paces; def.Months {
		def.Step = paces
	}
	def.Window = def.Step * steps
}

func (a *author) drawWindowOptions(t *rapid.T) {
	def, timed := a.def, a.def.TimeType().Calendar()
	if a.setWindow(def, 1, pick[int64](t, 1, 2, 3, 6)); def.Window == def.Step && oneIn(t, 2) {
		def.Step = 0
	}
	def.NoRoundTime, def.NoPartialWindows, def.FirstEmptyWindow = oneIn(t, 4), oneIn(t, 4), oneIn(t, 4)
	def.GarbageSize = sometimes[int64](t, 6, 1)
	if def.Zone == "" && oneIn(t, 5) {
		def.Origin = new(a.cursor + def.TimeType().Unit()*pick[int64](t, -1, 0, 1000))
	}
	if def.Lateness = a.pace * sometimes[int64](t, 5, 1, 3); timed {
		def.CloseIdle = a.pace * sometimes[int64](t, 5, 1, 3)
	}
	def.Hold = a.drawHold(t)
	if def.Kind == model.Anomaly {
		def.Changes, def.Backlog = oneIn(t, 2), a.pace*sometimes[int64](t, 3, 2, 10)
		silent := slices.ContainsFunc(def.Metrics, model.Metric.IsSilent)
		if silent && timed && def.Keys != nil && def.MaxKeys == 0 && def.KeyTTL == 0 && oneIn(t, 3) {
			def.ExpectedKeys = "expected"
		}
		for range sometimes(t, 2, 1, 2) {
			def.Carry = append(def.Carry, a.drawCarried(t))
		}
		return
	}
	def.ClosedRight, def.LabelStart = oneIn(t, 3), oneIn(t, 3)
	if !def.NoPartialWindows && !def.FirstEmptyWindow {
		def.Fill = sometimes[model.Value](t, 2, "null", "previous", int64(7))
	}
	if def.Fill == int64(7) && a.overTime { // which an interval cannot hold
		def.Fill = "previous"
	}
}

func (a *author) drawHold(t *rapid.T) int64 {
	return sometimes(t, 2, model.Forever, a.pace, 2*a.pace, 5*a.pace)
}

// withMetric returns def's metrics and m, unless it has that one already.
func withMetric(def *model.Definition, m model.Metric) []model.Metric {
	if slices.ContainsFunc(def.Metrics, func(old model.Metric) bool { return def.MetricName(old) == def.MetricName(m) }) {
		return def.Metrics
	}
	return append(slices.Clone(def.Metrics), m)
}

// drawReplacement edits the definition, or returns nil if the contract would not
// fix the result.
func (a *author) drawReplacement(t *rapid.T) *model.Definition {
	def := new(*a.def)
	def.Metrics, def.Extra = slices.Clone(def.Metrics), nil
	a.labels++
	output := fmt.Sprint("output_", a.labels)
	if def.Kind != model.Anomaly { // whose output has a column for each metric
		def.Output = output
	}
	switch change := pick(t, "metrics", "metrics", "metrics", "metrics", "where", "hold", "output", "carry", "lookup"); {
	case change == "where" && def.ExpectedKeys == "" && !a.gone: // which may read any column of a key's newest row
		if def.Where = a.drawWhere(t); oneIn(t, 4) {
			def.Where = nil
		}
	case change == "lookup" && a.limited():
		if def.Lookups = def.Lookups[:2:2]; len(a.def.Lookups) == 2 {
			def.Lookups = append(def.Lookups, unread)
		}
	case def.Kind == model.Pivot:
		def.Tags = tags[pick(t, 0, 0, 1):pick(t, 2, 3, 4)]
	case change == "hold" && def.Kind != model.CrossSection:
		def.Hold = a.drawHold(t)
	case change == "output":
		def.Output = output
	case change == "carry" && def.Kind == model.Anomaly && !a.gone:
		def.Carry = append(slices.Clone(def.Carry), a.drawCarried(t))
	default:
		a.changeMetrics(t, def)
	}
	if def.Kind == model.Pivot && !a.gone {
		return def
	}
	_, filled := a.def.Kept(def)
	unsettled := slices.ContainsFunc(filled, func(call *model.Expr) bool {
		return def.Kind != model.CrossSection && (a.gone || unbounded.MatchString(call.String()))
	})
	silent := slices.ContainsFunc(def.Metrics, model.Metric.IsSilent)
	// Nor does it say what origin an engine without aggregates has.
	if unsettled || len(def.Metrics) == 0 || def.Aggregates() != a.def.Aggregates() || def.ExpectedKeys != "" && !silent {
		return nil
	}
	return def
}

func (a *author) changeMetrics(t *rapid.T, def *model.Definition) {
	at := pick(t, 0, 1, 2, 3, 4) % len(def.Metrics)
	switch m := &def.Metrics[at]; pick(t, "remove", "reverse", "tune", "add", "add", "window") {
	case "remove":
		def.Metrics = slices.Delete(def.Metrics, at, at+1)
	case "reverse":
		slices.Reverse(def.Metrics)
	case "tune":
		if m.Silent > 0 && m.Label != "" {
			m.Silent = 10*a.pace - m.Silent
		} else if !m.IsSilent() && def.Kind == model.Anomaly {
			m.For, m.ForBy = a.pace*pick[int64](t, 0, 1, 2), ""
			if m.Label != "" {
				m.Expr = m.Expr.Negated()
			}
		}
	case "add":
		kinds := []string{"row", "window", "mixed"}
		if def.ExpectedKeys == "" {
			kinds = append(kinds, "silent")
		}
		def.Metrics = withMetric(def, a.drawMetric(t, kinds...))
	case "window":
		if def.Kind != model.CrossSection {
			a.setWindow(def, pick[int64](t, 1, 2), pick[int64](t, 1, 2, 4))
		}
		if def.Zone == "Australia/Lord_Howe" && def.Step == model.Hour {
			def.Window, def.Step = a.def.Window, a.def.Step
		}
	}
}
