package parse

import (
	"slices"
	"strings"

	"tocsin/engine/spec"
	"tocsin/storage/sqlerr"
)

// engineKind passes "kind ENGINE", and returns "" if that is not what follows.
func (p *parser) engineKind() spec.Kind {
	for _, kind := range []spec.Kind{spec.Anomaly, spec.TimeSeries, spec.CrossSection, spec.Pivot} {
		if p.takeAll(string(kind), "engine") {
			return kind
		}
	}
	return ""
}

func (p *parser) createEngine(kind spec.Kind, replace bool) Node {
	p.usage = "CREATE " + strings.ToUpper(string(kind)) + " ENGINE name ON stream INTO output TIME column " +
		"[KEY (column, ...)] [WHERE condition] [LOOKUP table [AS alias] USING (column, ...)] [CARRY (expression [AS name], ...)] " +
		"[WINDOW size [STEP step]] METRICS (expression [AS 'label'], ...) [WITH (option = value, ...)]"
	if kind == spec.Pivot {
		common, _, _ := strings.Cut(p.usage, "[CARRY")
		p.usage = common + "PIVOT column BY column IN ('tag' [AS name], ...) [WITH (option = value, ...)]"
	}
	c := &CreateEngine{Replace: replace, IfNotExists: p.takeAll("if", "not", "exists")}
	if c.Replace && c.IfNotExists {
		p.fail(sqlerr.New(sqlerr.SyntaxError, "OR REPLACE and IF NOT EXISTS contradict each other").
			At(p.origin + 1).WithHint("Remove one of them."))
	}
	d := &spec.Definition{Kind: kind, Name: p.newName()}
	source := func(like bool) func() {
		return func() {
			if d.Source.Given() {
				p.fail(sqlerr.New(sqlerr.SyntaxError, "an engine has either ON or LIKE, not both").At(p.start + 1).
					WithHint("ON reads a stream; LIKE only takes a table's columns."))
			}
			d.Source, d.Like = p.readStream("a table's name"), like
		}
	}
	p.clauses(
		clause{"on", source(false)},
		clause{"like", source(true)},
		clause{"into", func() { d.Output = p.object("a table's name") }},
		clause{"time", func() { d.Time = p.name("a column's name") }},
		clause{"key", func() { d.Keys = list(p, func() spec.Text { return p.name("a column's name") }) }},
		clause{"where", func() { d.Where = p.expressionUntil(p.atEngineClause) }},
		clause{lookupClause, func() { d.Lookups = append(d.Lookups, p.lookup()) }},
		clause{"carry", func() { d.Carry = list(p, p.carried) }},
		clause{"window", func() { d.Window = p.duration() }},
		clause{"step", func() { d.Step = p.duration() }},
		clause{"metrics", func() { d.Metrics = list(p, p.metric) }},
		clause{"pivot", func() { d.Pivot = p.pivot() }},
		clause{"with", func() { d.Options = p.options() }},
	)
	if p.kind != endToken {
		p.expected("ON, LIKE, INTO, TIME, KEY, WHERE, LOOKUP, CARRY, WINDOW, STEP, METRICS, PIVOT or WITH")
	}
	p.require(d.Source.Given(), "ON or LIKE")
	p.require(d.Time.Given(), "TIME")
	if kind != spec.CrossSection {
		p.require(d.Output.Given(), "INTO")
		p.require(d.Metrics != nil || kind == spec.Pivot, "METRICS")
		p.require(d.Pivot != nil || kind != spec.Pivot, "PIVOT")
	}
	c.Definition = d
	return c
}

func (p *parser) duration() spec.Text {
	return p.constant("a duration, such as '3 minutes' or 180")
}

// lookupClause is the one clause that may be repeated.
const lookupClause = "lookup"

func (p *parser) lookup() spec.Lookup {
	l := spec.Lookup{Table: p.object("a table's name")}
	if p.take("as") {
		l.Alias = p.name("a name for the lookup")
	}
	p.need("using")
	l.Using = list(p, func() spec.Text { return p.name("a column's name") })
	return l
}

func (p *parser) pivot() *spec.PivotClause {
	c := &spec.PivotClause{Value: p.name("the name of the column with the values")}
	p.need("by")
	c.By = p.name("the name of the column with the tags")
	p.need("in")
	c.Tags = list(p, func() spec.Tag {
		tag := spec.Tag{Value: p.constant("a tag, such as 'TT101'")}
		if p.take("as") {
			tag.Name = p.value("a column's name")
		}
		return tag
	})
	return c
}

func (p *parser) carried() spec.Carried {
	c := spec.Carried{Expression: p.expression()}
	if p.take("as") {
		c.Name = p.value("a column's name")
	}
	return c
}

// keyDuration reads a duration, which may be a looked-up column.
func (p *parser) keyDuration() spec.Text {
	if p.typedString() || p.identifier() == "" {
		return p.duration()
	}
	start := p.start
	p.next()
	if p.take(".") {
		p.name("a column's name")
	}
	return spec.Text{Value: p.text[start:p.passed], Column: true, Position: start + 1}
}

func (p *parser) metric() spec.Metric {
	m := spec.Metric{Expression: p.expression()}
	p.clauses(
		clause{"for", func() { m.For = p.keyDuration() }},
		clause{"until", func() { m.Until = p.expression() }},
		clause{"clear", func() {
			p.need("after")
			m.ClearAfter = p.keyDuration()
		}},
		clause{"cooldown", func() { m.Cooldown = p.keyDuration() }},
		clause{"severity", func() { m.Severity = p.value("a severity, such as 'major'") }},
		clause{"message", func() { m.Message = p.quoted("a message") }},
		clause{"as", func() { m.Label = p.value("a label") }},
	)
	return m
}

var (
	metricClauses = []string{"for", "until", "clear", "cooldown", "severity", "message", "as"}
	engineClauses = []string{"on", "into", "time", "key", "where", lookupClause, "carry", "window", "step", "metrics", "pivot", "with"}
	operatorWords = []string{"and", "or", "not", "is", "between", "in", "like", "ilike", "escape", "distinct", "from", "case", "when", "then", "else"}
)

// expression finds the end of a metric's expression.
func (p *parser) expression() spec.Text {
	return p.expressionUntil(func() bool { return slices.ContainsFunc(metricClauses, p.is) })
}

func (p *parser) atEngineClause() bool { return slices.ContainsFunc(engineClauses, p.is) }

// expressionUntil finds the end of an expression. A word such as UNTIL ends it only
// after an operand, so a column may have that name.
func (p *parser) expressionUntil(atClause func() bool) spec.Text {
	start, depth, afterOperand, afterDot := p.start, 0, false, false
	for p.kind != endToken && p.kind != brokenToken {
		if afterOperand && (p.takeAll("with", "time", "zone") || p.takeAll("without", "time", "zone")) {
			continue
		}
		if afterOperand && p.takeAll("at", "time", "zone") {
			afterOperand = false
			continue
		}
		if depth == 0 && (p.is(",") || p.is(")") || afterOperand && atClause()) {
			break
		}
		if p.is("(") {
			depth++
		} else if p.is(")") {
			depth--
		}
		afterOperand = p.is(")") || p.kind != symbolToken && (afterDot || !slices.ContainsFunc(operatorWords, p.is))
		afterDot = p.is(".")
		p.next()
	}
	if p.start == start {
		p.expected("an expression")
		return spec.Text{}
	}
	if !afterOperand && (p.is(",") || p.is(")")) {
		p.expected("the rest of the expression")
		return spec.Text{}
	}
	return spec.Text{Value: p.text[start:p.passed], Position: start + 1}
}

func (p *parser) resetEngine() Node {
	p.usage = "ALTER ENGINE name RESET [KEY (value, ...)]; to change an engine, use CREATE OR REPLACE"
	r := &ResetEngine{Name: p.object("an engine's name")}
	p.need("reset")
	if p.take("key") {
		r.Key = list(p, func() *string {
			switch {
			case p.take("null"):
				return nil
			case p.is("true") || p.is("false"):
				return new(p.name("a boolean").Value)
			}
			return new(p.constant("a constant").Value)
		})
	}
	return r
}
