// Package crosssection is the engine that keeps each key's newest row and
// computes metrics across the keys. It has no windows, and knows nothing of
// alerts or of where its rows come from and go.
package crosssection

import (
	"slices"
	"strings"

	"tocsin/engine/aggregate"
	"tocsin/engine/axis"
	"tocsin/engine/clauses"
	"tocsin/engine/expr"
	"tocsin/engine/lookup"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// plan is a checked definition.
type plan struct {
	def    *spec.Definition
	input  column.Schema
	output column.Schema
	axis   axis.Axis
	limits clauses.Limits

	// where and tables are nil without WHERE and LOOKUP.
	where   *expr.Expression
	tables  *lookup.Tables
	program *expr.Program
	metrics []*expr.Expression
	// perKey is set when a trigger writes one row for each key.
	perKey bool
	// newest is max over the time column, which stamps the output.
	newest *aggregate.Call

	// With neither everyRow nor an interval, each transaction is a trigger.
	everyRow bool
	interval int64
}

// New is the spec.Builder of cross-section engines.
func New(def *spec.Definition, input column.Schema) (spec.Engine, []sqlerr.Notice, error) {
	options, err := clauses.NewOptions(def, input)
	if err != nil {
		return nil, nil, err
	}
	if err := checkClauses(def); err != nil {
		return nil, nil, err
	}
	p := &plan{def: def, input: input, axis: options.Axis, limits: options.Limits(), tables: options.Lookups}
	p.readTrigger(options)
	language := options.Language()
	if err := options.Err(); err != nil {
		return nil, nil, err
	}
	if err := p.compile(options, language); err != nil {
		return nil, nil, err
	}
	for _, call := range p.program.Aggregates {
		if call.OverTime != nil {
			return nil, nil, spec.Refuse(call.Text, "%s needs windows, which a cross-section engine does not have", call.Text.Value).
				WithHint("Compute it in a time-series engine, and put this engine on its output.")
		}
	}
	if p.newest, err = aggregate.Lookup("max").Check([]aggregate.Argument{{Type: p.axis.Type}}); err != nil {
		return nil, nil, err
	}
	return newEngine(p, options.Keys), options.Notices, nil
}

func checkClauses(def *spec.Definition) error {
	for _, clause := range []spec.Text{def.Window, def.Step} {
		if clause.Given() {
			return spec.Refuse(clause, "a cross-section engine has no windows").
				WithHint("Leave out WINDOW and STEP, or put it on the output of a time-series engine.")
		}
	}
	if def.Output.Given() != (len(def.Metrics) > 0) {
		return spec.Refuse(def.Name, "a cross-section engine needs both INTO and METRICS, or neither").
			WithHint("With neither, it only keeps each key's newest row.")
	}
	return nil
}

func (p *plan) readTrigger(options *clauses.Options) {
	text := options.Text("trigger")
	word := strings.ToLower(text.Value)
	p.everyRow = word == "row"
	if p.everyRow || word == "batch" || !text.Given() {
		return
	}
	// The interval is the server's time, so an integer time column can have one too.
	var err error
	if p.interval, err = column.ParseDuration(text.Value); err != nil || p.interval <= 0 || !text.Quoted && !p.axis.HasTimers() {
		options.Invalid("trigger", "Use 'batch', 'row' or a duration such as '5 seconds'.")
	} else if !text.Quoted {
		p.interval = options.Duration("trigger", text)
	}
}

func (p *plan) compile(options *clauses.Options, language expr.Options) (err error) {
	// Whether the output has the keys is known only once the metrics are compiled.
	first := column.Schema{p.axis.Column}
	if p.metrics, _, err = clauses.ValueColumns(p.def, expr.NewCompiler(p.input, language), first); err != nil {
		return err
	}
	p.perKey = slices.ContainsFunc(p.metrics, func(e *expr.Expression) bool { return e.ReadsRow || len(e.Lookups) > 0 })
	if p.perKey {
		first = append(first, options.Keys.Columns...)
	}
	compiler, err := options.Compiler(p.input, language)
	if err != nil {
		return err
	}
	p.where = options.Where
	p.metrics, p.output, err = clauses.ValueColumns(p.def, compiler, first)
	p.program = compiler.Program()
	if len(p.metrics) == 0 {
		p.output = nil
	}
	return err
}
