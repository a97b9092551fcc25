package engine

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"
	"unicode"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// plan is a definition that was checked against a catalog. The tables that it
// would create have no ID yet.
type plan struct {
	def     *spec.Definition
	core    spec.Engine
	notices Notices
	// old is the engine to be replaced, if any.
	old                      *Engine
	source, output, expected *Table
	// narrow is the old engine's feed, if source is that with columns added.
	narrow  *Table
	mapping *mapping
	offset  int64
	files   snapshotOptions
}

func errOption(value spec.Text, format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidObjectDefinition, format, args...).At(value.Position)
}

// wholeOption reads an integer option, which is absent if it is not given.
func wholeOption(def *spec.Definition, name string, least, absent int64) (int64, error) {
	value := def.Option(name)
	if !value.Given() {
		return absent, nil
	}
	n, err := strconv.ParseInt(value.Value, 10, 64)
	if err != nil || n < least {
		return 0, errOption(value, "invalid value %q for option %s", value.Value, name).
			WithHint("Give a whole number, %d or more.", least)
	}
	return n, nil
}

func (db *DB) plan(catalog *Catalog, def *spec.Definition, replace bool) (*plan, error) {
	p := &plan{def: def}
	if err := checkEngineName(def.Name); err != nil {
		return nil, err
	}
	if p.old = catalog.Engines[def.Name.Value]; p.old != nil && !replace {
		return nil, sqlerr.New(sqlerr.DuplicateTable, "engine %q already exists", def.Name.Value).At(def.Name.Position).
			WithHint("Use CREATE OR REPLACE to change it, or choose another name.")
	} else if err := catalog.checkNameFree(def.Name.Value); err != nil && p.old == nil {
		return nil, sqlerr.From(err).At(def.Name.Position)
	}
	err := p.findSource(catalog)
	if err != nil {
		return nil, err
	}
	if p.core, p.notices, err = build(def, p.source.Columns); err != nil {
		return nil, err
	}
	if p.offset, err = wholeOption(def, spec.OptionOffset, 0, NewRows); err != nil {
		return nil, err
	}
	if p.files, err = readSnapshotOptions(def); err != nil {
		return nil, err
	}
	return p, cmp.Or(db.checkRaftGroup(def), p.findOutput(catalog), p.findExpected(catalog))
}

func checkEngineName(name spec.Text) error {
	const longest = 63
	valid := name.Value != "" && len(name.Value) <= longest
	for i, r := range name.Value {
		valid = valid && (unicode.IsLetter(r) || i > 0 && (r == '_' || unicode.IsDigit(r)))
	}
	if !valid {
		return errOption(name, "invalid engine name %q", name.Value).
			WithHint("A name starts with a letter, goes on with letters, digits and _, and has at most %d bytes.", longest)
	}
	return nil
}

func (db *DB) checkRaftGroup(def *spec.Definition) error {
	group, err := wholeOption(def, spec.OptionRaftGroup, 2, 0)
	if err != nil || group == 0 || db.node != nil && group == db.node.Group() {
		return err
	}
	return errOption(def.Option(spec.OptionRaftGroup), "this server is not a member of Raft group %d", group).
		WithHint("Leave out the option raft_group, or give the --raft-group of this server's cluster.")
}

func (p *plan) findSource(catalog *Catalog) error {
	find := catalog.stream
	if p.def.Like {
		find = catalog.table
	}
	t, refusal := find(p.def.Source.Value)
	if refusal != nil {
		return refusal.At(p.def.Source.Position)
	}
	feed := catalog.Tables[p.def.Name.Value]
	sameColumn := func(a, b column.Column) bool { return a.Name == b.Name && a.Type == b.Type }
	switch {
	case !p.def.Like:
		p.source = t
	case feed != nil && slices.EqualFunc(feed.Columns, t.Columns, sameColumn):
		p.source = feed
		return nil
	case feed != nil && len(feed.Columns) < len(t.Columns) && slices.EqualFunc(feed.Columns, t.Columns[:len(feed.Columns)], sameColumn):
		p.narrow, p.source = feed, &Table{ID: feed.ID, Name: feed.Name, Kind: Feed, Columns: t.Columns, Absent: t.Absent}
		if err := p.source.prepare(); err != nil {
			return err
		}
	default:
		p.source = &Table{Name: p.def.Name.Value, Kind: Feed, Columns: t.Columns}
	}
	if feed != nil {
		// The old engine's feed changes or goes away, and nothing may still write to it.
		self := reference{EngineObject, feed.Name}
		if dependents := catalog.dependents(self); len(dependents) > 0 {
			return errDependents(self, dependents)
		}
	}
	return nil
}

func (p *plan) findOutput(catalog *Catalog) (err error) {
	name := p.def.Output
	if !name.Given() {
		return nil
	}
	cycle := errOption(name, "engine %q would feed itself through %q", p.def.Name.Value, name.Value).
		WithHint("Rows may pass through a chain of engines, but not round a cycle. Choose another output.")
	switch t := catalog.Tables[name.Value]; {
	case name.Value == p.def.Name.Value:
		return cycle.WithHint("An engine and its output need different names.")
	case t != nil && t.Kind == Feed:
		p.output = t
	case catalog.kindOf(name.Value) == "":
		p.output = &Table{Name: name.Value, Kind: Stream, Columns: p.core.Output()}
		if err := checkColumns(p.output); err != nil {
			return err
		}
	default:
		var refusal *sqlerr.Error
		if p.output, refusal = catalog.stream(name.Value); refusal != nil {
			return refusal.At(name.Position)
		}
	}
	if p.output.ID != 0 && p.source.ID != 0 && catalog.flows(p.output.ID, p.source.ID, p.old) {
		return cycle
	}
	p.mapping, err = mapOutput(p.def, p.core.Output(), p.source, p.output)
	return err
}

func (p *plan) findExpected(catalog *Catalog) error {
	name := p.def.Option(spec.OptionExpectedKeys)
	if !name.Given() {
		return nil
	}
	t, refusal := catalog.table(name.Value)
	if refusal != nil {
		return refusal.At(name.Position)
	}
	keys := keyColumns(p.def, p.source)
	matches := func(key, listed column.Column) bool {
		a, b := key.Type, listed.Type
		return a == b || a.Kind.IsInteger() && b.Kind.IsInteger() && b.Kind <= a.Kind || a.Kind == column.Text && b.Kind.IsText()
	}
	if len(keys) == 0 || !slices.EqualFunc(keys, t.Columns.Pick(t.Key), matches) {
		return sqlerr.New(sqlerr.DatatypeMismatch, "the primary key of %q does not match the engine's KEY", t.Name).At(name.Position).
			WithHint("expected_keys names a table whose primary key has the types of the KEY columns, in their order.")
	}
	listed := t.Columns.Pick(t.Key)
	for i, key := range keys {
		if at := listed.Index(key.Name); at >= 0 && at != i {
			return sqlerr.New(sqlerr.DatatypeMismatch, "the primary key of %q has column %q in another place than the engine's KEY", t.Name, key.Name).
				At(name.Position).WithHint("List the KEY columns in the order of that primary key.")
		}
	}
	p.expected = t
	return nil
}

// continues reports whether the new engine takes over the old one's keys.
func (p *plan) continues() bool {
	if p.old == nil || p.old.Failure != "" {
		return false
	}
	old := p.old.Definition
	return p.old.Source == p.source.ID && old.Kind == p.def.Kind && old.Time.Value == p.def.Time.Value &&
		slices.EqualFunc(old.Keys, p.def.Keys, func(a, b spec.Text) bool { return a.Value == b.Value })
}

// ResetEngine forgets the key with these text forms, nil being NULL, or every
// key if there are none.
func (db *DB) ResetEngine(ctx context.Context, name string, key []*string, zone *time.Location) error {
	_, err := db.define(ctx, func(c *commit) error {
		if err := c.catalog.find(reference{EngineObject, name}); err != nil {
			return err
		}
		e := c.catalog.Engines[name]
		in := c.flow.instances[e.ID]
		if in == nil {
			return errFailed(e)
		}
		reset := event{kind: resetEvent}
		if key != nil {
			columns := keyColumns(e.Definition, c.catalog.tablesByID[e.Source])
			if len(key) != len(columns) {
				return sqlerr.New(sqlerr.InvalidParameterValue, "engine %q has %d key columns, but %d values were given", name, len(columns), len(key)).
					WithHint("Give one value for each KEY column, or leave KEY out to reset every key.")
			}
			reset.keys = column.NewBatch(columns)
			for i, v := range reset.keys.Columns {
				if key[i] == nil {
					v.AppendNull()
				} else if err := v.ParseText([]byte(*key[i]), zone); err != nil {
					return err
				}
			}
		}
		return c.record(in, reset)
	})
	return err
}

func errFailed(e *Engine) error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "engine %q has failed: %s", e.Name(), e.Failure).
		WithHint("Start it afresh with CREATE OR REPLACE.")
}
