package spec

import (
	"regexp"
	"strings"

	"tocsin/storage/column"
)

// SQL returns a statement that parses back to the same definition.
func (d *Definition) SQL() string {
	var b strings.Builder
	b.WriteString("CREATE " + strings.ToUpper(string(d.Kind)) + " ENGINE " + d.Name.name())
	if d.Like {
		b.WriteString(" LIKE " + d.Source.stream())
	} else {
		b.WriteString(clause("ON", d.Source, Text.stream))
	}
	b.WriteString(clause("INTO", d.Output, Text.name) + clause("TIME", d.Time, Text.name))
	b.WriteString(list("KEY", d.Keys, Text.name))
	b.WriteString(clause("WHERE", d.Where, Text.typed))
	for _, l := range d.Lookups {
		b.WriteString(clause("LOOKUP", l.Table, Text.name) + clause("AS", l.Alias, Text.name) + list("USING", l.Using, Text.name))
	}
	b.WriteString(list("CARRY", d.Carry, func(c Carried) string { return c.Expression.Value + clause("AS", c.Name, Text.name) }))
	b.WriteString(clause("WINDOW", d.Window, Text.literal) + clause("STEP", d.Step, Text.literal))
	b.WriteString(list("METRICS", d.Metrics, Metric.sql))
	b.WriteString(d.Pivot.SQL())
	b.WriteString(list("WITH", d.Options, func(o Option) string { return o.Name.word() + " = " + o.Value.literal() }))
	return b.String()
}

// SQL spells the clause after a space. It is empty for nil.
func (p *PivotClause) SQL() string {
	if p == nil {
		return ""
	}
	tag := func(t Tag) string { return t.Value.literal() + clause("AS", t.Name, Text.literal) }
	return clause("PIVOT", p.Value, Text.name) + clause("BY", p.By, Text.name) + list("IN", p.Tags, tag)
}

func (m Metric) sql() string {
	return m.Expression.Value + clause("FOR", m.For, Text.literal) +
		clause("UNTIL", m.Until, Text.typed) + clause("CLEAR AFTER", m.ClearAfter, Text.literal) +
		clause("COOLDOWN", m.Cooldown, Text.literal) + clause("SEVERITY", m.Severity, Text.literal) +
		clause("MESSAGE", m.Message, Text.literal) + clause("AS", m.Label, Text.literal)
}

func clause(keyword string, t Text, spell func(Text) string) string {
	if !t.Given() {
		return ""
	}
	return " " + keyword + " " + spell(t)
}

func list[T any](keyword string, items []T, spell func(T) string) string {
	if len(items) == 0 {
		return ""
	}
	spelled := make([]string, len(items))
	for i, item := range items {
		spelled[i] = spell(item)
	}
	return " " + keyword + " (" + strings.Join(spelled, ", ") + ")"
}

func (t Text) name() string { return column.QuoteName(t.Value) }

// AlarmLog is the name by which statements know the one system stream that can be followed.
const AlarmLog = "tocsin.alarm_log"

// QuoteStream spells the name of a stream that a statement reads.
func QuoteStream(name string) string {
	if name == AlarmLog {
		return name
	}
	return column.QuoteName(name)
}

func (t Text) stream() string { return QuoteStream(t.Value) }

func (t Text) typed() string { return t.Value }

// word is name for the places where no keyword needs quotes.
func (t Text) word() string {
	if strings.Trim(t.Value, "abcdefghijklmnopqrstuvwxyz_") == "" {
		return t.Value
	}
	return t.name()
}

// literal spells a string, a number or a name.
func (t Text) literal() string {
	if t.Quoted {
		return column.QuoteLiteral(t.Value)
	}
	if t.Column || plainNumber.MatchString(t.Value) {
		return t.Value
	}
	return t.word()
}

var plainNumber = regexp.MustCompile(`^-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
