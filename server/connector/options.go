package connect

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"tocsin/engine/catalog"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// definition hands out a job's options, and keeps the first fault found in them.
// No error repeats an option's value, which may be a credential in the wrong place.
type definition struct {
	job     *catalog.Job
	catalog *catalog.Catalog
	table   *catalog.Table
	// known lists the options asked for, and shown those given, as tocsin.jobs shows them.
	known   []string
	shown   map[string]string
	secrets secrets
	err     *sqlerr.Error
}

func (d *definition) fail(err *sqlerr.Error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *definition) refuse(option, problem, hint string) {
	d.fail(sqlerr.New(sqlerr.InvalidObjectDefinition, "option %q %s", option, problem).WithHint("%s", hint))
}

// check puts an unknown option first, since a misspelt one is also missing.
func (d *definition) check() error {
	for _, name := range slices.Sorted(maps.Keys(d.job.Options)) {
		if !slices.Contains(d.known, name) {
			return sqlerr.New(sqlerr.InvalidObjectDefinition, "%s %ss have no option %q", strings.ToUpper(d.job.Connector), d.job.Kind, name).
				Suggest(name, d.known, "The options are: "+strings.Join(d.known, ", ")+".")
		}
	}
	if d.err != nil {
		return d.err
	}
	return nil
}

// text returns an option, or "" if it is not given.
func (d *definition) text(name string) string {
	d.known = append(d.known, name)
	value, given := d.job.Options[name]
	if given {
		d.shown[name] = value
	}
	if given && value == "" {
		d.refuse(name, "is empty", "Give it a value, or leave it out.")
	}
	return value
}

func (d *definition) required(name, example string) string {
	value := d.text(name)
	if value == "" {
		d.refuse(name, "is required", "For example: "+name+" = '"+example+"'.")
	}
	return value
}

// choice returns one of choices, by default the first.
func (d *definition) choice(name string, choices ...string) string {
	value := strings.ToLower(d.text(name))
	if slices.Contains(choices, value) {
		return value
	}
	if value != "" {
		named := slices.DeleteFunc(slices.Clone(choices), func(c string) bool { return c == "" })
		d.refuse(name, "has an unknown value", "It is one of '"+strings.Join(named, "', '")+"'.")
	}
	return choices[0]
}

// quantity reads a number from least to most. bounds spells those for the user.
func (d *definition) quantity(name string, parse func(string) (int64, error), usual, least, most int64, bounds string) int64 {
	text := d.text(name)
	if text == "" {
		return usual
	}
	n, err := parse(text)
	if err != nil || n < least || n > most {
		d.refuse(name, "is malformed or out of range", "It goes from "+bounds+".")
	}
	return n
}

func parseCount(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }

func (d *definition) duration(name string, usual time.Duration) time.Duration {
	const second, year = 1e6, 365 * 86400e6
	return time.Microsecond * time.Duration(d.quantity(name, column.ParseDuration, usual.Microseconds(), second, year, "'1 second' to '365 days'"))
}

func (d *definition) timeout() time.Duration { return d.duration("timeout", 10*time.Second) }

// places finds the columns that an option names, whatever their case.
func (d *definition) places(option string, names []string) (places []int) {
	for _, name := range names {
		place := d.table.Columns.Index(name)
		if place < 0 {
			place = slices.IndexFunc(d.table.Columns, func(c column.Column) bool { return strings.EqualFold(c.Name, name) })
		}
		if place < 0 {
			d.fail(sqlerr.New(sqlerr.UndefinedColumn, "column %q, in option %q, does not exist in %q", name, option, d.table.Name).
				Suggest(name, d.table.Columns.Names(), "Name a column of the table."))
			return nil
		}
		places = append(places, place)
	}
	return places
}

// list splits an option at its commas.
func list(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
