// Package clauses reads what all kinds of engine share of a definition: TIME, KEY, WHERE,
// LOOKUP, durations, options and columns of values. It knows nothing of rows or state.
package clauses

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"tocsin/engine/axis"
	"tocsin/engine/expr"
	"tocsin/engine/keystate"
	"tocsin/engine/lookup"
	"tocsin/engine/spec"
	"tocsin/engine/where"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// MaxMetrics is the most metrics that an engine may have.
const MaxMetrics = 1000

// Options reads a definition's options and durations. It keeps the first fault
// and then gives harmless values, so a builder checks Err once, at its end.
type Options struct {
	Definition *spec.Definition
	Axis       axis.Axis
	// Keys is the engine's key table, and Lookups is nil if it has none.
	Keys    *keystate.Table
	Lookups *lookup.Tables
	// Where is set by Compiler, if there is a WHERE.
	Where *expr.Expression
	// Notices are for whoever defined the engine.
	Notices []sqlerr.Notice

	known []string
	err   error
}

// NewOptions checks TIME, KEY, LOOKUP and the number of metrics, and starts reading.
func NewOptions(def *spec.Definition, input column.Schema) (*Options, error) {
	times, err := axis.New(def, input)
	if err != nil {
		return nil, err
	}
	if len(def.Metrics) > MaxMetrics {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "an engine can have at most %d metrics", MaxMetrics).
			At(def.Metrics[MaxMetrics].Expression.Position).WithHint("Split the metrics among several engines.")
	}
	o := &Options{Axis: times, Definition: def, known: slices.Clone(spec.HostOptions)}
	if o.Keys, err = keystate.NewTable(def, input); err != nil {
		return nil, err
	}
	o.Lookups, err = lookup.Bind(def, o.Keys.Columns)
	return o, err
}

// Compiler returns one for the engine's metrics, to which WHERE has been added.
func (o *Options) Compiler(input column.Schema, language expr.Options) (compiler *expr.Compiler, err error) {
	compiler = expr.NewCompiler(input, language)
	o.Where, err = where.Compile(o.Definition, compiler)
	return compiler, err
}

// Fail records a fault, unless there is an earlier one.
func (o *Options) Fail(err error) {
	if o.err == nil {
		o.err = err
	}
}

// Err returns the first fault. An option that is repeated, or that nothing has
// read, is one too.
func (o *Options) Err() error {
	for i, option := range o.Definition.Options {
		name := option.Name
		if !slices.Contains(o.known, name.Value) {
			o.Fail(spec.Refuse(name, "%s engines have no option %q", o.Definition.Kind, name.Value).Suggest(name.Value, o.known,
				"The options are "+strings.Join(slices.Compact(slices.Sorted(slices.Values(o.known))), ", ")+"."))
		} else if slices.ContainsFunc(o.Definition.Options[:i], func(e spec.Option) bool { return e.Name.Value == name.Value }) {
			o.Fail(spec.Refuse(name, "option %q is given more than once", name.Value).WithHint("Keep one of them."))
		}
		if o.err != nil {
			break
		}
	}
	return o.err
}

// Text returns an option's value, which may not be Given, and makes its name known.
func (o *Options) Text(name string) spec.Text {
	o.known = append(o.known, name)
	return o.Definition.Option(name)
}

// Invalid refuses an option's value.
func (o *Options) Invalid(name, hint string, args ...any) {
	value := o.Definition.Option(name)
	o.Fail(spec.Refuse(value, "invalid value for option %q: %q", name, column.Excerpt([]byte(value.Value))).WithHint(hint, args...))
}

// Choice returns the choice that an option names. The first is the default.
func (o *Options) Choice(name string, choices ...string) string {
	value := o.Text(name)
	if chosen := strings.ToLower(value.Value); slices.Contains(choices, chosen) {
		return chosen
	}
	if value.Given() {
		o.Invalid(name, "Use '%s'.", strings.Join(choices, "' or '"))
	}
	return choices[0]
}

// Bool returns a boolean option.
func (o *Options) Bool(name string, otherwise bool) bool {
	value := o.Text(name)
	if !value.Given() {
		return otherwise
	}
	v := column.NewVector(column.Of(column.Bool))
	if v.ParseText([]byte(value.Value), nil) != nil {
		o.Invalid(name, "Use true or false.")
		return otherwise
	}
	return v.Ints[0] != 0
}

// Count returns an option that is a positive integer.
func (o *Options) Count(name string, otherwise int64) int64 {
	value := o.Text(name)
	if !value.Given() {
		return otherwise
	}
	n, err := strconv.ParseInt(value.Value, 10, 64)
	if err != nil || n <= 0 {
		o.Invalid(name, "Use a positive integer.")
		return otherwise
	}
	return n
}

// Duration reads a positive duration, as Axis counts them, or returns 0 if the
// text is not Given. what names the clause or option in messages.
func (o *Options) Duration(what string, text spec.Text) int64 {
	if !text.Given() {
		return 0
	}
	a := &o.Axis
	refuse := func(reason string) *sqlerr.Error {
		err := spec.Refuse(text, "invalid duration %q for %s: %s", column.Excerpt([]byte(text.Value)), what, reason)
		o.Fail(err)
		return err
	}
	n, err := strconv.ParseInt(text.Value, 10, 64)
	// A quoted number is an interval, which counts seconds.
	bare := err == nil && (!text.Quoted || !a.HasTimers())
	switch {
	case errors.Is(err, strconv.ErrRange), bare && n > 0 && axis.Product(n, a.Unit) == keystate.Never:
		refuse("it is out of range").Hint = "Use a shorter one."
		return 0
	case bare:
		if n > 0 && a.HasTimers() {
			o.Notices = append(o.Notices, sqlerr.Noticef("%s %d is read as %s", what, n, a.Count(n)))
		}
		n = axis.Product(n, a.Unit)
	case !a.HasTimers():
		refuse("the time column is an integer").Hint = "Write a positive integer in the unit of " + column.QuoteName(a.Name) + "."
		return 0
	case !text.Quoted && !strings.ContainsFunc(text.Value, func(r rune) bool { return r >= 'a' && r != 'e' }):
		refuse("it is not an integer").Hint = "Write an integer, or an interval in quotes such as '1.5 seconds'."
		return 0
	default:
		if n, err = column.ParseDuration(text.Value); err != nil {
			refuse(err.Error()).Hint = "Write an interval such as '30s', '5 minutes' or '30 days'."
			return 0
		}
	}
	if n <= 0 {
		refuse("it must be positive").Hint = "Use a duration above zero."
		return 0
	}
	return n
}

// Timer returns an option that is a duration of running time, or 0 if it is not
// given or the time column has no timers.
func (o *Options) Timer(name string) int64 {
	duration := o.Duration(name, o.Text(name))
	if duration > 0 && !o.Axis.HasTimers() {
		o.Notices = append(o.Notices, sqlerr.Noticef("%s has no effect with an integer time column", name))
		return 0
	}
	return duration
}

// Limits are the options that say which rows and keys an engine keeps.
type Limits struct {
	MaxAhead, MaxKeys int64
	// MaxBehind is 0 if no row is too old, and KeyTTL if keys never expire.
	MaxBehind, KeyTTL int64
}

// Limits reads max_ahead, max_behind, max_keys and key_ttl.
func (o *Options) Limits() Limits {
	l := Limits{MaxAhead: o.Timer("max_ahead"), MaxKeys: min(o.Count("max_keys", 10_000_000), keystate.MaxSlots), KeyTTL: o.Timer("key_ttl")}
	l.MaxBehind = o.Timer("max_behind")
	if l.MaxAhead == 0 {
		l.MaxAhead = axis.Day
	}
	return l
}

// Hold reads hold, which is 0 if it is not given and Never for 'forever'.
func (o *Options) Hold() int64 {
	text := o.Text("hold")
	if strings.EqualFold(text.Value, "forever") {
		return keystate.Never
	}
	return o.Duration("hold", text)
}

// Language reads semantics and time_zone. The result's Zone is never nil.
func (o *Options) Language() expr.Options {
	language := expr.Options{
		Source:    o.Definition.Source.Value,
		DolphinDB: o.Choice("semantics", "sql", "dolphindb") == "dolphindb",
		Zone:      time.UTC,
		Time:      o.Axis.Name,
	}
	if o.Lookups != nil {
		language.Lookups = o.Lookups
	}
	if name := o.Text(spec.OptionTimeZone); name.Given() {
		if zone, err := column.OptionZone(name.Value); err != nil {
			o.Invalid(spec.OptionTimeZone, "Use a name such as 'UTC' or 'Europe/Berlin', or an offset east of Greenwich such as '+02:00'.")
		} else {
			language.Zone = zone
		}
	}
	return language
}
