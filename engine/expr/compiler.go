package expr

import (
	"fmt"
	"slices"
	"time"

	"github.com/pingcap/tidb/pkg/parser"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Options say how expressions are read.
type Options struct {
	// Source names the input in errors.
	Source string
	// DolphinDB is semantics = 'dolphindb': NULL is the smallest value and equals
	// NULL, / on integers floors, and % takes the divisor's sign.
	DolphinDB bool
	// Zone is where a timestamptz has its hour and its date. nil is UTC.
	Zone *time.Location
	// Time names the engine's TIME column, which the detectors read.
	Time string
	// Lookups is nil if the engine has none.
	Lookups Scope
}

// Compiler builds a program from expressions over one input. Equal
// sub-expressions are shared among them all.
type Compiler struct {
	input   column.Schema
	options Options
	parser  *parser.Parser
	program *Program
	nodes   map[string]*node

	// expression is the one being added, and within is the aggregate or sequence
	// call whose arguments are being bound.
	expression *Expression
	within     *syntax
	// plain names the clause being added, if it may have no call that keeps state.
	plain string
}

// NewCompiler returns a compiler with no expressions.
func NewCompiler(input column.Schema, options Options) *Compiler {
	if options.Zone == nil {
		options.Zone = time.UTC
	}
	return &Compiler{input: input, options: options, parser: parser.New(), program: &Program{}, nodes: map[string]*node{}}
}

// Add compiles an expression of any type. An error is a *sqlerr.Error, after
// which the compiler must not be used again.
func (c *Compiler) Add(text spec.Text) (e *Expression, err error) {
	// Within the package a refusal is a panic, which ends the descent here.
	defer func() {
		switch fault := recover().(type) {
		case nil:
		case *sqlerr.Error:
			e, err = nil, fault
		default:
			panic(fault)
		}
	}()
	s := parse(c.parser, text)
	e = &Expression{Text: collapse(text.Value), position: text.Position}
	if s.form == callForm && s.name == "silent" && c.plain == "" {
		e.Type, e.Silent = column.Of(column.Bool), c.silence(s)
		return e, nil
	}
	c.expression = e
	e.root = c.bind(s).node
	e.Type = e.root.typ
	if s.form == columnForm {
		e.Name = s.name
	}
	if len(c.program.nodes) > maxNodes {
		return nil, refusal(sqlerr.StatementTooComplex, text.Position, "Share the metrics out among several engines.",
			"the metrics of an engine may have at most %d distinct parts", maxNodes)
	}
	return e, nil
}

// Program returns the expressions' program. Nothing may be added afterwards.
func (c *Compiler) Program() *Program { return c.program }

func refusal(code sqlerr.Code, at int, hint, format string, args ...any) *sqlerr.Error {
	return sqlerr.New(code, format, args...).At(at).WithHint("%s", hint)
}

// placed gives another package's error the position and hint that it lacks.
func placed(err error, at int, hint string) *sqlerr.Error {
	e := sqlerr.From(err)
	if e.Position == 0 {
		e.Position = at
	}
	if e.Hint == "" {
		e.Hint = hint
	}
	return e
}

// silence returns the argument of silent.
func (c *Compiler) silence(s *syntax) spec.Text {
	if s.filter != nil {
		panic(misplacedFilter(s.at))
	}
	if len(s.args) == 1 {
		d := s.args[0]
		if d.form == castForm && d.typ.Kind == column.Interval {
			d = d.args[0]
		}
		if d.form == stringForm || d.form == numberForm {
			return spec.Text{Value: d.name, Quoted: d.form == stringForm, Position: d.at}
		}
		if d == s.args[0] && d.form == columnForm && c.options.Lookups != nil {
			return spec.Text{Value: d.text, Column: true, Position: d.at}
		}
	}
	panic(refusal(sqlerr.InvalidObjectDefinition, s.at, "Write it as in silent('5 minutes').", "silent takes one duration, which is a constant or a looked-up column"))
}

func (c *Compiler) bind(s *syntax) operand {
	var x operand
	switch s.form {
	case columnForm:
		x.node = c.column(s)
	case numberForm:
		x = c.number(s)
	case stringForm:
		v := column.NewVector(column.Of(column.Text))
		v.AppendString(s.name)
		x = operand{node: c.constant(v), literal: true, untyped: true}
	case keywordForm:
		x.node = c.integer(column.Bool, bit(s.name == "true"))
		if s.name == "null" {
			x = operand{node: c.null(column.Of(column.Text)), literal: true, untyped: true}
		}
	case castForm:
		x.node = c.cast(c.bind(s.args[0]), s.typ)
	case chainForm:
		args := c.bindAll(s.args)
		x.node = c.compare(s.relations[0], args[0], args[1])
		for i := 1; i < len(s.relations); i++ {
			x.node = c.and(x.node, c.compare(s.relations[i], args[i], args[i+1]))
		}
	case operatorForm:
		x = c.invoke(operators[s.name], s)
	case callForm:
		x = c.call(s)
	}
	x.at = s.at
	return x
}

func (c *Compiler) bindAll(list []*syntax) []operand {
	bound := make([]operand, len(list))
	for i, s := range list {
		bound[i] = c.bind(s)
	}
	return bound
}

func (c *Compiler) column(s *syntax) *node {
	place := c.input.Index(s.name)
	if s.alias == c.options.Source && place >= 0 && c.options.Lookups != nil && !c.options.Lookups.Has(s.alias) {
		s.alias = ""
	}
	if place < 0 || s.alias != "" {
		if n := c.lookedUp(s); n != nil {
			return n
		}
		names := c.input.Names()
		if c.options.Lookups != nil {
			names = append(names, c.options.Lookups.Names()...)
		}
		e := sqlerr.New(sqlerr.UndefinedColumn, `column "%s" does not exist`, s.name).At(s.at)
		if c.options.Source != "" {
			e.Message += fmt.Sprintf(` in stream "%s"`, c.options.Source)
		}
		panic(e.Suggest(s.name, names, "A metric reads the columns of the engine's input. Text goes in single quotes."))
	}
	n, isNew := c.intern("column "+s.name, &node{typ: metricType(c.input[place].Type), source: fromColumn, place: place})
	if isNew {
		c.program.Columns = append(c.program.Columns, place)
	}
	c.noteRead(s.name, n)
	return n
}

// metricType is the type as which metrics read a column.
func metricType(t column.Type) column.Type {
	switch t.Kind {
	case column.Numeric:
		return column.Of(column.Float8)
	case column.CalendarInterval:
		return column.Of(column.Interval)
	}
	return t
}

// noteRead records that the expression reads a column or a call that has state.
func (c *Compiler) noteRead(key string, n *node) {
	e := c.expression
	e.HasSequence = e.HasSequence || n.sequenced
	if c.within != nil {
		if n.source == fromLookup && !slices.Contains(c.program.CallLookups, n.place) {
			c.program.CallLookups = append(c.program.CallLookups, n.place)
		}
		return
	}
	switch {
	case n.source == fromLookup:
		e.Lookups = append(e.Lookups, n.place)
	case n.source != fromAggregate:
		e.ReadsRow = true
	case !slices.Contains(e.Aggregates, n.place):
		e.Aggregates = append(e.Aggregates, n.place)
	}
	if !slices.ContainsFunc(e.Evidence, func(known Evidence) bool { return known.Key == key }) {
		e.Evidence = append(e.Evidence, Evidence{Key: key, Type: n.typ, node: n})
	}
}
