package model

import (
	"cmp"
	"math"
)

// inPlace reports whether the key takes the row, and deals with it if not.
func (e *Engine) inPlace(k *key, row entry) bool {
	dated, suspect := e.def.TimeType().Calendar(), k.suspect
	k.suspect = nil
	switch {
	case dated && row.time > e.Wall+cmp.Or(e.def.MaxAhead, Day):
		e.Ahead++
		e.traceMisfit(k.values, row, "ahead")
		e.checkMisfit(k, row)
	case dated && e.def.MaxBehind > 0 && row.time < e.Wall-e.def.MaxBehind:
		e.note(behind)
		e.refuseLate(k, row)
	case !e.late(k, row):
		return true
	case dated && e.putsRight(k, suspect, row):
		e.startAfresh(k, row)
		return true
	case e.def.Backlog > 0 && k.newest().time-row.time <= e.def.Backlog:
		e.Late++
		e.traceMisfit(k.values, row, "late")
		e.takeBacklog(k, row)
	case k.lateSince != nil && e.Running-*k.lateSince >= 5*Minute:
		e.note(forgiven)
		e.endScan(k, scanOvertaken)
		e.endBacklog(k)
		e.resolveAll(k)
		*k = blank(k.values)
		return true
	default:
		k.lateSince = cmp.Or(k.lateSince, new(e.Running))
		e.refuseLate(k, row)
	}
	return false
}

func (e *Engine) late(k *key, row entry) bool {
	if e.def.Kind == Pivot {
		return e.lateTag(k, row)
	}
	return len(k.rows) > 0 && (row.time < k.newest().time || k.closed != math.MinInt64 && e.beyond(row.time) <= k.closed)
}

func (e *Engine) refuseLate(k *key, row entry) {
	e.Late++
	e.traceMisfit(k.values, row, "late")
	if !e.def.DolphinDB || !e.def.Aggregates() {
		e.checkMisfit(k, row)
	}
}

// checkMisfit evaluates, on a late or ahead row, the metrics that need no state.
func (e *Engine) checkMisfit(k *key, row entry) {
	if e.def.Kind != Anomaly || e.def.Changes {
		return
	}
	s := scope{Engine: e, rows: []entry{row}}
	for i, m := range e.def.Metrics {
		plain := m == Metric{Expr: m.Expr, Label: m.Label} && len(m.Expr.calls()) == 0
		if plain && s.eval(m.Expr) == true {
			e.write(e.report(k, i, Firing, row.time, row.time, s.evidence(m.Expr), row))
		}
	}
}

// lead is how far a row is dated after its commit.
func (row entry) lead() int64 { return row.time - row.arrived.Wall }

// leeway is by how much two rows' leads may differ, and be the same.
const leeway = 5 * Minute

// jumped reports whether a row is dated ahead, both of its commit and of where the key's newest was.
func (e *Engine) jumped(k *key, row entry) bool {
	before, earlier := k.newest(), k.rows[max(0, len(k.rows)-2)]
	by, again := min(row.lead(), row.lead()-before.lead()), before.lead()-earlier.lead() > Hour
	if by > leeway && (by < Hour || again || before.lead() > leeway && before.arrived.Wall == row.arrived.Wall) {
		e.doubt("a gap may be a jump of the clock, or a silence")
	}
	return by > leeway
}

// putsRight reports whether a late row is the second of two that go on from the
// key's rows before a jump of its clock. It remembers a first one.
func (e *Engine) putsRight(k *key, first *entry, row entry) bool {
	for i := len(k.rows) - 2; i >= 0; i-- {
		before, wrong := k.rows[i], k.rows[i+1]
		apart := max(row.lead()-before.lead(), before.lead()-row.lead())
		// Among old rows, it takes hours to tell a jump from a gap, and a backlog explains late rows better.
		by := wrong.lead() - before.lead()
		hours := by > Hour && by < Day && k.newest().time-row.time > e.def.Backlog
		if by <= leeway || wrong.lead() <= leeway && !hours || row.time < before.time || apart > leeway {
			continue
		}
		k.suspect = &row
		if first == nil || row.time < first.time {
			return false
		}
		again := i > 0 && before.lead()-k.rows[i-1].lead() > leeway
		if by < Hour || by >= Day && before.lead() > leeway || again || i < len(k.rows)-2 || e.def.Lateness > 0 {
			e.doubt("a clock jumped, but not by hours for just one row")
		}
		return true
	}
	return false
}

// startAfresh drops a key's windows and sequences, and keeps its alerts.
func (e *Engine) startAfresh(k *key, row entry) {
	e.note(putRight)
	for i, m := range e.def.Metrics {
		a := e.alert(k, i)
		cooling := (m.Cooldown > 0 || m.CooldownBy != "") && a.wrote != nil && *a.wrote > row.time
		if cooling || a.state == Pending && a.since > row.time || a.clearing != nil && *a.clearing > row.time {
			e.doubt("a wait began at a wrong time")
		}
		a.last = nil
	}
	e.endScan(k, scanOvertaken)
	k.jumped = new(k.newest())
	k.rows, k.closed, k.judged, k.suspect, k.scan = nil, math.MinInt64, nil, nil, nil
}

// takeBacklog judges a late row on the key's second state.
func (e *Engine) takeBacklog(k *key, row entry) {
	e.timeBacklog(k) // where no timer runs, as in a backtest
	if k.backlog != nil && row.time < k.backlog.newest().time {
		e.note(backlogRestart)
		e.endBacklog(k)
	}
	if k.backlog == nil {
		k.backlog = new(blank(k.values))
		k.backlog.isBacklog = true
	}
	e.accept(k.backlog, row)
}

// timeBacklog ends a backlog that has been quiet for a minute.
func (e *Engine) timeBacklog(k *key) {
	if k.backlog != nil && e.Running-k.backlog.newest().arrived.Running >= Minute && e.Fault != EndlessBacklog {
		e.note(backlogTimedOut)
		e.endBacklog(k)
	}
}

func (e *Engine) endBacklog(k *key) {
	if k.backlog == nil {
		return
	}
	if e.def.Aggregates() {
		e.closeWindows(k.backlog, e.lastEnd(k.backlog.newest().time), false)
	}
	e.resolveAll(k.backlog)
	k.backlog = nil
}
