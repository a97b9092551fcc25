// Package generate makes random queries, each of which has one right answer,
// and the tables that they read. A seed always gives the same query. It knows
// nothing of the product or of connections.
package generate

import (
	_ "embed" // for the grammar
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
)

//go:embed grammar.txt
var grammarText string

// section is what the grammar has under one name.
type section struct{ literals, templates []string }

var grammar = func() map[string]*section {
	sections := map[string]*section{}
	var current []*section
	for line := range strings.Lines(grammarText) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			current = nil
			for name := range strings.SplitSeq(strings.Trim(line, "[]"), ", ") {
				if sections[name] == nil {
					sections[name] = &section{}
				}
				current = append(current, sections[name])
			}
		default:
			for _, s := range current {
				if literals, ok := strings.CutPrefix(line, "= "); ok {
					s.literals = append(s.literals, strings.Split(literals, " ; ")...)
				} else {
					s.templates = append(s.templates, strings.Split(line, " ; ")...)
				}
			}
		}
	}
	return sections
}()

var (
	// types lists the types of expressions, the commoner ones more than once. All can be sorted.
	types = strings.Fields(`int4 int4 int4 int4 text text text numeric numeric numeric bool bool float8 float8 int8 int8 int2 float4 varchar bpchar
		date time timestamp timestamptz timestamptz interval jsonb uuid bytea ints texts numerics`)
	spellings = map[string]string{"ints": "int4[]", "texts": "text[]", "numerics": "numeric[]"}

	// stored lists the columns of every small table, after id.
	stored = []struct{ name, typ, declared string }{
		{"k", "int4", "int4"}, {"i", "int4", "int4"}, {"s", "int2", "int2"}, {"l", "int8", "int8"}, {"b", "bool", "bool"}, {"r", "float4", "float4"},
		{"d", "float8", "float8"}, {"n", "numeric", "numeric(14,3)"}, {"m", "numeric", "numeric(12,1)"}, {"t", "text", "text"}, {"u", "text", "text"},
		{"v", "varchar", "varchar(30)"}, {"y", "bytea", "bytea"}, {"g", "uuid", "uuid"}, {"da", "date", "date"}, {"ti", "time", "time"},
		{"ts", "timestamp", "timestamp"}, {"tz", "timestamptz", "timestamptz"}, {"iv", "interval", "interval"}, {"j", "json", "json"}, {"jb", "jsonb", "jsonb"},
	}
	tables = []struct {
		name string
		rows int
	}{{"a", 12}, {"b", 7}, {"c", 3}, {"e", 0}}
)

// Schema returns the statements that make the tables, to be run in UTC.
func Schema() (statements []string) {
	g := newGenerator(0)
	for _, table := range tables {
		columns := []string{"id int4"}
		if table.name != "b" { // which is a stream
			columns[0] += " PRIMARY KEY"
		}
		for _, c := range stored {
			columns = append(columns, c.name+" "+c.declared)
		}
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s)", table.name, strings.Join(columns, ", ")))
		for id := range table.rows {
			row := []string{fmt.Sprint(id + 1)}
			for _, c := range stored {
				switch {
				case g.chance(20):
					row = append(row, "NULL")
				case c.name == "k":
					row = append(row, fmt.Sprint(g.IntN(4)))
				default:
					row = append(row, g.literal(c.typ))
				}
			}
			statements = append(statements, fmt.Sprintf("INSERT INTO %s VALUES (%s)", table.name, strings.Join(row, ", ")))
		}
	}
	return append(statements, grammar["schema"].templates...)
}

type generator struct {
	*rand.Rand
	aliases int
	// subqueries is how many more the statement may have.
	subqueries int
	// ctes are the WITH queries that can be seen.
	ctes []relation
}

func newGenerator(seed uint64) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(seed, 0x746f6373696e))}
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func pick[T any](g *generator, xs ...T) T { return xs[g.IntN(len(xs))] }

func (g *generator) literal(typ string) string {
	literal := pick(g, grammar[typ].literals...)
	if len(grammar[typ].templates) == 0 || literal[0] != '\'' { // a keyword, a format, a number
		return literal
	}
	return literal + "::" + spelling(typ)
}

func spelling(typ string) string {
	if spelled, ok := spellings[typ]; ok {
		return spelled
	}
	return typ
}

// column is a value that an expression can use.
type column struct {
	sql, typ string
	// local says that a subquery cannot use it.
	local bool
}

// scope is what an expression can use.
type scope struct {
	columns, outer []column
	// identity lists expressions that are equal only for rows that are.
	identity []string
	// rows, unless nil, is the scope of the arguments of aggregates.
	rows *scope
	// windows is how many window functions may still be called.
	windows *int
}

func (s *scope) ofType(typ string) (found []string) {
	for _, c := range s.columns {
		if c.typ == typ {
			found = append(found, c.sql)
		}
	}
	return found
}

// inside returns the scope of a subquery, before it has a FROM.
func (s *scope) inside() *scope {
	inner := &scope{outer: s.outer}
	for _, c := range s.columns {
		if !c.local {
			inner.outer = append(inner.outer[:len(inner.outer):len(inner.outer)], c)
		}
	}
	return inner
}

// expr returns an expression of a type, or whatever else the grammar has under that name.
func (g *generator) expr(typ string, s *scope, depth int) string {
	own := grammar[typ]
	switch aggregates, windows := grammar["aggregate "+typ], grammar["window "+typ]; {
	case len(own.templates) == 0:
		return g.expand(pick(g, own.literals...), typ, s, depth)
	case s.rows != nil && aggregates != nil && g.chance(45):
		return g.expand(pick(g, aggregates.templates...), typ, s.rows, min(depth, 1))
	case s.windows != nil && *s.windows > 0 && windows != nil && g.chance(45):
		*s.windows--
		return g.expand(pick(g, windows.templates...), typ, &scope{columns: s.columns, outer: s.outer, identity: s.identity}, min(depth, 1))
	case depth <= 0 || g.chance(15):
		return g.leaf(typ, s)
	case g.subqueries > 0 && typ != "json" && g.chance(map[bool]int{true: 30, false: 10}[typ == "bool"]):
		g.subqueries--
		return g.subLink(typ, s)
	case g.chance(15):
		return g.expand(pick(g, grammar["any"].templates...), typ, s, depth-1)
	}
	return g.expand(pick(g, own.templates...), typ, s, depth-1)
}

func (g *generator) leaf(typ string, s *scope) string {
	columns := s.ofType(typ)
	if outer := (&scope{columns: s.outer}).ofType(typ); outer != nil && g.chance(25) {
		columns = outer
	}
	switch {
	case columns != nil && g.chance(75):
		return pick(g, columns...)
	case g.chance(4):
		return "NULL::" + spelling(typ)
	case columns == nil && grammar["from "+typ] != nil && g.chance(70):
		return g.expand(pick(g, grammar["from "+typ].templates...), typ, s, 0)
	}
	return "(" + g.literal(typ) + ")"
}

var placeholder = regexp.MustCompile(`\$[A-Za-z]\w*`)

// expand fills in a template. grammar.txt explains the placeholders.
func (g *generator) expand(template, typ string, s *scope, depth int) string {
	template, canonical := strings.CutPrefix(template, "≈ ")
	other, same := pick(g, types...), map[string]string{}
	sql := placeholder.ReplaceAllStringFunc(template, func(name string) string {
		name, kept := strings.CutSuffix(name[1:], "_")
		if earlier, ok := same[name]; ok && kept {
			return earlier
		}
		var filled string
		switch name {
		case "T":
			filled = g.expr(typ, s, depth)
		case "U":
			filled = g.expr(other, s, depth)
		case "V":
			filled = g.expr(pick(g, types...), s, depth)
		case "C":
			filled = canonicalOf(g.expr(other, s, depth), other)
		case "own":
			filled = pick(g, s.columns...).sql
		case "identity":
			filled = strings.Join(s.identity, ", ")
		default:
			filled = g.expr(name, s, depth)
		}
		if kept {
			same[name] = filled
		}
		return filled
	})
	if canonical {
		return canonicalOf(sql, typ)
	}
	if len(grammar[typ].templates) == 0 {
		return sql
	}
	return "(" + sql + ")"
}

// canonicalOf returns an expression that is the same for all values that equal sql's.
func canonicalOf(sql, typ string) string {
	if forms := grammar["canonical "+typ]; forms != nil {
		sql = strings.ReplaceAll(forms.templates[0], "§", "("+sql+")")
	}
	return "(" + sql + ")"
}
