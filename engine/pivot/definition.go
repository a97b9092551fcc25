// Package pivot is the pivot engine: it turns rows of one tag each into rows with a
// column for every tag. It knows nothing of windows, metrics or alerts.
package pivot

import (
	"slices"
	"time"

	"tocsin/engine/axis"
	"tocsin/engine/clauses"
	"tocsin/engine/keystate"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// maxTags is the most tags that an engine may list.
const maxTags = 1000

const defaultSettle = int64(time.Second / time.Microsecond)

// plan is a checked definition.
type plan struct {
	def    *spec.Definition
	axis   axis.Axis
	limits clauses.Limits
	output column.Schema
	// value is the place in the input of the column that is pivoted.
	value int
	// tags has each tag's value, packed as a key, in the order of their columns.
	tags []string
	// settle is running time. The other two are durations of the axis, and maxAge may be Never.
	settle, tolerance, maxAge int64
}

// New implements spec.Builder.
func New(def *spec.Definition, input column.Schema) (spec.Engine, []sqlerr.Notice, error) {
	// KEY and LOOKUP follow other rules here, and are the reader's to check.
	bare := *def
	bare.Keys, bare.Lookups = nil, nil
	options, err := clauses.NewOptions(&bare, input)
	if err != nil {
		return nil, nil, err
	}
	if err := checkClauses(def); err != nil {
		return nil, nil, err
	}
	p := &plan{def: def, axis: options.Axis, limits: options.Limits(), settle: readSettle(options), maxAge: keystate.Never}
	if text := options.Text("tolerance"); !isZero(text) {
		p.tolerance = options.Duration("tolerance", text)
	}
	if text := options.Text("max_age"); text.Given() {
		p.maxAge = options.Duration("max_age", text)
	}
	language := options.Language()
	if err := options.Err(); err != nil {
		return nil, nil, err
	}
	if p.value, err = def.FindColumn(input, def.Pivot.Value); err != nil {
		return nil, nil, err
	}
	reader, err := newReader(def, input, language)
	if err != nil {
		return nil, nil, err
	}
	p.output = append(column.Schema{p.axis.Column}, reader.keyColumns...)
	for _, tag := range def.Pivot.Tags {
		if err := p.addTag(tag, reader.by.Type, input[p.value].Type, language.Zone); err != nil {
			return nil, nil, err
		}
	}
	reader.setTags(p.tags)
	return newEngine(p, reader), options.Notices, nil
}

func checkClauses(def *spec.Definition) error {
	others := []spec.Text{def.Window, def.Step}
	for _, m := range def.Metrics {
		others = append(others, m.Expression)
	}
	for _, c := range def.Carry {
		others = append(others, c.Expression)
	}
	if i := slices.IndexFunc(others, spec.Text.Given); i >= 0 {
		return spec.Refuse(others[i], "a pivot engine has no WINDOW, STEP, CARRY or METRICS").WithHint("Put another engine on its output.")
	}
	if def.Pivot == nil {
		return spec.Refuse(def.Name, "a pivot engine needs a PIVOT clause").WithHint("Add one such as PIVOT reading BY tag IN ('TT101' AS celsius).")
	}
	if len(def.Pivot.Tags) > maxTags {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a pivot engine can have at most %d tags", maxTags).
			At(def.Pivot.Tags[maxTags].Value.Position).WithHint("Split the tags among several engines.")
	}
	return nil
}

func isZero(text spec.Text) bool {
	d, err := column.ParseDuration(text.Value)
	return err == nil && d == 0
}

// readSettle takes an interval also with an integer time column, since it is the server's time.
func readSettle(options *clauses.Options) int64 {
	text := options.Text("settle")
	switch {
	case !text.Given():
		return defaultSettle
	case options.Axis.HasTimers():
		return options.Duration("settle", text)
	}
	settle, err := column.ParseDuration(text.Value)
	if err != nil || settle <= 0 || !text.Quoted {
		options.Invalid("settle", "Use a positive interval in quotes, such as '1 second'.")
	}
	return settle
}

func (p *plan) addTag(tag spec.Tag, by, value column.Type, zone *time.Location) error {
	v := column.NewVector(by)
	if err := v.ParseText([]byte(tag.Value.Value), zone); err != nil {
		return sqlerr.New(sqlerr.DatatypeMismatch, "tag %q is not a value of type %s", column.Excerpt([]byte(tag.Value.Value)), by).
			At(tag.Value.Position).WithHint("List values of the column %s.", column.QuoteName(p.def.Pivot.By.Value))
	}
	packed, name := string(v.PackKey(nil, 0)), tag.Value
	if slices.Contains(p.tags, packed) {
		return spec.Refuse(tag.Value, "tag %q is listed more than once", column.Excerpt([]byte(tag.Value.Value))).WithHint("List each tag once.")
	}
	if tag.Name.Given() {
		name = tag.Name
	}
	if name.Value == "" || name.Value == column.OffsetName || p.output.Index(name.Value) >= 0 {
		return spec.Refuse(name, "the output cannot have another column named %q", name.Value).WithHint("Give the tag another name with AS.")
	}
	p.tags, p.output = append(p.tags, packed), append(p.output, column.Column{Name: name.Value, Type: value})
	return nil
}
