package parse

import (
	"slices"
	"strconv"

	"tocsin/engine/spec"
	"tocsin/storage/sqlerr"
)

// Acknowledge is ACKNOWLEDGE ALARM id, or ACKNOWLEDGE ALARMS if All is set.
type Acknowledge struct {
	ID    int64
	All   bool
	Where spec.Text
	Note  string
}

// MuteAlarm is MUTE ALARM id FOR d.
type MuteAlarm struct {
	ID   int64
	For  spec.Text
	Note string
}

// CreateMute is CREATE [OR REPLACE] MUTE.
type CreateMute struct {
	Name                    spec.Text
	Replace                 bool
	Where, From, Until, For spec.Text
	During, Zone            spec.Text
	While, Linger           spec.Text
	Same                    []string
	Note                    string
}

// CreateRoute is CREATE [OR REPLACE] ROUTE.
type CreateRoute struct {
	Name    spec.Text
	Replace bool
	Where   spec.Text
	Steps   []RouteStep
	Options []spec.Option
}

// RouteStep is [THEN AFTER d] TO sink, ...
type RouteStep struct {
	After spec.Text
	Sinks []string
}

func (*Acknowledge) node() {}
func (*MuteAlarm) node()   {}
func (*CreateMute) node()  {}
func (*CreateRoute) node() {}

// condition reads a condition on alarms, which ends before one of some words.
func (p *parser) condition(ends ...string) spec.Text {
	return p.expressionUntil(func() bool { return slices.ContainsFunc(ends, p.is) })
}

func (p *parser) alarmID() int64 {
	text := p.constant("an alarm's id")
	id, err := strconv.ParseInt(text.Value, 10, 64)
	if err != nil {
		p.fail(sqlerr.New(sqlerr.InvalidTextRepresentation, "%q is not an alarm's id", text.Value).At(text.Position).
			WithHint("tocsin.alarms has the ids, which are whole numbers."))
	}
	return id
}

func (p *parser) note(note *string) clause {
	return clause{"note", func() { *note = p.quoted("a note").Value }}
}

func (p *parser) acknowledge() Node {
	p.usage = "ACKNOWLEDGE ALARM id [NOTE 'text'], or ACKNOWLEDGE ALARMS [WHERE condition] [NOTE 'text']"
	a := &Acknowledge{All: p.take("alarms")}
	if !a.All {
		p.need("alarm")
		a.ID = p.alarmID()
	} else if p.take("where") {
		a.Where = p.condition("note")
	}
	p.clauses(p.note(&a.Note))
	return a
}

func (p *parser) muteAlarm() Node {
	p.usage = "MUTE ALARM id FOR duration [NOTE 'text']"
	p.need("alarm")
	m := &MuteAlarm{ID: p.alarmID()}
	p.clauses(clause{"for", func() { m.For = p.duration() }}, p.note(&m.Note))
	p.require(m.For.Given(), "FOR")
	return m
}

var muteClauses = []string{"where", "from", "until", "for", "during", "while", "same", "linger", "note"}

func (p *parser) createMute(replace bool) Node {
	p.usage = "CREATE [OR REPLACE] MUTE name [WHERE condition] [FROM time] [UNTIL time | FOR duration] " +
		"[DURING 'days and hours' [TIME ZONE 'zone']] [WHILE ALARM condition [SAME (column, ...)]] [LINGER duration] [NOTE 'text']"
	m := &CreateMute{Name: p.newName(), Replace: replace}
	p.clauses(
		clause{"where", func() { m.Where = p.condition(muteClauses...) }},
		clause{"from", func() { m.From = p.constant("a time, such as '2030-01-31 18:00'") }},
		clause{"until", func() { m.Until = p.constant("a time, such as '2030-01-31 18:00'") }},
		clause{"for", func() { m.For = p.duration() }},
		clause{"during", func() {
			m.During = p.quoted("days and hours")
			if p.takeAll("time", "zone") {
				m.Zone = p.quoted("a time zone")
			}
		}},
		clause{"while", func() {
			p.need("alarm")
			m.While = p.condition(muteClauses...)
			if p.take("same") {
				m.Same = list(p, func() string { return p.name("a column's name").Value })
			}
		}},
		clause{"linger", func() { m.Linger = p.duration() }},
		p.note(&m.Note),
	)
	return m
}

func (p *parser) createRoute(replace bool) Node {
	p.usage = "CREATE [OR REPLACE] ROUTE name [WHERE condition] TO sink, ... [THEN AFTER duration TO sink, ...] [WITH (option = value, ...)]"
	r := &CreateRoute{Name: p.newName(), Replace: replace}
	if p.take("where") {
		r.Where = p.condition("to")
	}
	for step := (RouteStep{}); ; step = (RouteStep{After: p.duration()}) {
		p.need("to")
		for more := true; more; more = p.take(",") {
			step.Sinks = append(step.Sinks, p.object("a sink's name").Value)
		}
		r.Steps = append(r.Steps, step)
		if !p.take("then") {
			break
		}
		p.need("after")
	}
	if p.take("with") {
		r.Options = p.options()
	}
	return r
}
