package connector

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"tocsin/engine"
	"tocsin/engine/catalog"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Definition hands out a job's options, and keeps the first fault found in them.
// No error repeats an option's value, which may be a credential in the wrong place.
type Definition struct {
	DB      *engine.DB
	Job     *catalog.Job
	Catalog *catalog.Catalog
	Table   *catalog.Table
	// known lists the options asked for, and shown those given, as tocsin.jobs shows them.
	known   []string
	shown   map[string]string
	secrets secrets
	err     *sqlerr.Error
}

// Fail refuses the definition, unless something else was wrong before.
func (d *Definition) Fail(err *sqlerr.Error) {
	if d.err == nil {
		d.err = err
	}
}

// Refuse is Fail for what is wrong with an option.
func (d *Definition) Refuse(option, problem, hint string) {
	d.Fail(sqlerr.New(sqlerr.InvalidObjectDefinition, "option %q %s", option, problem).WithHint("%s", hint))
}

// check puts an unknown option first, since a misspelt one is also missing.
func (d *Definition) check() error {
	for _, name := range slices.Sorted(maps.Keys(d.Job.Options)) {
		if !slices.Contains(d.known, name) {
			return sqlerr.New(sqlerr.InvalidObjectDefinition, "%s %ss have no option %q", strings.ToUpper(d.Job.Connector), d.Job.Kind, name).
				Suggest(name, d.known, "The options are: "+strings.Join(d.known, ", ")+".")
		}
	}
	if d.err != nil {
		return d.err
	}
	return nil
}

// Text returns an option, or "" if it is not given.
func (d *Definition) Text(name string) string {
	d.known = append(d.known, name)
	value, given := d.Job.Options[name]
	if given {
		d.shown[name] = value
	}
	if given && value == "" {
		d.Refuse(name, "is empty", "Give it a value, or leave it out.")
	}
	return value
}

// Required returns an option that must be given.
func (d *Definition) Required(name, example string) string {
	value := d.Text(name)
	if value == "" {
		d.Refuse(name, "is required", "For example: "+name+" = '"+example+"'.")
	}
	return value
}

// Choice returns one of choices, by default the first.
func (d *Definition) Choice(name string, choices ...string) string {
	value := strings.ToLower(d.Text(name))
	if slices.Contains(choices, value) {
		return value
	}
	if value != "" {
		named := slices.DeleteFunc(slices.Clone(choices), func(c string) bool { return c == "" })
		d.Refuse(name, "has an unknown value", "It is one of '"+strings.Join(named, "', '")+"'.")
	}
	return choices[0]
}

// Quantity reads a number from least to most. bounds spells those for the user.
func (d *Definition) Quantity(name string, parse func(string) (int64, error), usual, least, most int64, bounds string) int64 {
	text := d.Text(name)
	if text == "" {
		return usual
	}
	n, err := parse(text)
	if err != nil || n < least || n > most {
		d.Refuse(name, "is malformed or out of range", "It goes from "+bounds+".")
	}
	return n
}

// ParseCount reads a whole number, for Quantity.
func ParseCount(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }

// Duration returns an option that is from a second to a year.
func (d *Definition) Duration(name string, usual time.Duration) time.Duration {
	const second, year = 1e6, 365 * 86400e6
	return time.Microsecond * time.Duration(d.Quantity(name, column.ParseDuration, usual.Microseconds(), second, year, "'1 second' to '365 days'"))
}

// Timeout returns the option of that name.
func (d *Definition) Timeout() time.Duration { return d.Duration("timeout", 10*time.Second) }

// Places finds the columns that an option names, whatever their case.
func (d *Definition) Places(option string, names []string) (places []int) {
	for _, name := range names {
		place := d.Table.Columns.Index(name)
		if place < 0 {
			place = slices.IndexFunc(d.Table.Columns, func(c column.Column) bool { return strings.EqualFold(c.Name, name) })
		}
		if place < 0 {
			d.Fail(sqlerr.New(sqlerr.UndefinedColumn, "column %q, in option %q, does not exist in %q", name, option, d.Table.Name).
				Suggest(name, d.Table.Columns.Names(), "Name a column of the table."))
			return nil
		}
		places = append(places, place)
	}
	return places
}

// List splits an option at its commas.
func List(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
