package define

import (
	"cmp"
	"slices"
	"unicode"

	"tocsin/engine/catalog"
	"tocsin/engine/kinds"
	"tocsin/engine/output"
	"tocsin/engine/snapshotfile"
	"tocsin/engine/spec"
	"tocsin/engine/subscribe"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// plan is a definition that was checked against a catalog. The tables that it
// would create have no ID yet.
type plan struct {
	def     *spec.Definition
	engine  spec.Engine
	notices []sqlerr.Notice
	// old is the engine to be replaced, if any.
	old                      *catalog.Engine
	source, output, expected *catalog.Table
	// narrow is the old engine's feed, if source is that with columns added.
	narrow *catalog.Table
	// narrowOutput is the old engine's output, if output is that with columns added.
	narrowOutput *catalog.Table
	lookups      []*catalog.Table
	mapping      *output.Mapping
	offset       int64
	files        snapshotfile.Options
}

func (d *Definer) plan(objects *catalog.Catalog, def *spec.Definition, replace bool) (*plan, error) {
	p := &plan{def: def}
	if err := checkEngineName(def.Name); err != nil {
		return nil, err
	}
	p.old = objects.Engines[def.Name.Value]
	if p.old != nil && !replace {
		return nil, sqlerr.New(sqlerr.DuplicateTable, "engine %q already exists", def.Name.Value).At(def.Name.Position).
			WithHint("Use CREATE OR REPLACE to change it, or choose another name.")
	} else if err := objects.CheckNameFree(def.Name.Value); err != nil && p.old == nil {
		return nil, sqlerr.From(err).At(def.Name.Position)
	}
	err := p.findSource(objects)
	if err != nil {
		return nil, err
	}
	if p.def, p.lookups, err = objects.BindLookups(def); err != nil {
		return nil, err
	}
	if p.engine, p.notices, err = kinds.Build(p.def, p.source.Columns); err != nil {
		return nil, err
	}
	if p.offset, err = def.WholeOption(spec.OptionOffset, 0, subscribe.NewRows); err != nil {
		return nil, err
	}
	if p.files, err = snapshotfile.ReadOptions(def); err != nil {
		return nil, err
	}
	p.expected, err = objects.Expected(def, p.source)
	return p, cmp.Or(d.checkRaftGroup(def), p.findOutput(objects), err)
}

func checkEngineName(name spec.Text) error {
	const longest = 63
	valid := name.Value != "" && len(name.Value) <= longest
	for i, r := range name.Value {
		valid = valid && (unicode.IsLetter(r) || i > 0 && (r == '_' || unicode.IsDigit(r)))
	}
	if !valid {
		return spec.Refuse(name, "invalid engine name %q", name.Value).
			WithHint("A name starts with a letter, goes on with letters, digits and _, and has at most %d bytes.", longest)
	}
	return nil
}

func (d *Definer) checkRaftGroup(def *spec.Definition) error {
	group, err := def.WholeOption(spec.OptionRaftGroup, 2, 0)
	if err != nil || group == 0 || group == d.RaftGroup {
		return err
	}
	return spec.Refuse(def.Option(spec.OptionRaftGroup), "this server is not a member of Raft group %d", group).
		WithHint("Leave out the option raft_group, or give the --raft-group of this server's cluster.")
}

func (p *plan) findSource(objects *catalog.Catalog) error {
	find := objects.Stream
	if p.def.Like {
		find = objects.Table
	}
	t, refusal := find(p.def.Source.Value)
	if refusal != nil {
		return refusal.At(p.def.Source.Position)
	}
	feed := objects.Tables[p.def.Name.Value]
	sameColumn := func(a, b column.Column) bool { return a.Name == b.Name && a.Type == b.Type }
	switch {
	case !p.def.Like:
		p.source = t
	case feed != nil && slices.EqualFunc(feed.Columns, t.Columns, sameColumn):
		p.source = feed
		return nil
	case feed != nil && len(feed.Columns) < len(t.Columns) && slices.EqualFunc(feed.Columns, t.Columns[:len(feed.Columns)], sameColumn):
		p.narrow, p.source = feed, &catalog.Table{ID: feed.ID, Name: feed.Name, Kind: catalog.Feed, Columns: t.Columns, Absent: t.Absent}
		if err := p.source.Prepare(); err != nil {
			return err
		}
	default:
		p.source = &catalog.Table{Name: p.def.Name.Value, Kind: catalog.Feed, Columns: t.Columns}
	}
	if feed != nil {
		// The old engine's feed changes or goes away, and nothing may still write to it.
		self := catalog.Reference{Kind: catalog.EngineObject, Name: feed.Name}
		if dependents := objects.Dependents(self); len(dependents) > 0 {
			return catalog.ErrDependents(self, dependents)
		}
	}
	return nil
}

func (p *plan) findOutput(objects *catalog.Catalog) (err error) {
	name := p.def.Output
	if !name.Given() {
		return nil
	}
	cycle := spec.Refuse(name, "engine %q would feed itself through %q", p.def.Name.Value, name.Value).
		WithHint("Rows may pass through a chain of engines, but not round a cycle. Choose another output.")
	switch t := objects.Tables[name.Value]; {
	case name.Value == p.def.Name.Value:
		return cycle.WithHint("An engine and its output need different names.")
	case t != nil && t.Kind == catalog.Feed:
		p.output = t
	case objects.KindOf(name.Value) == "":
		p.output = &catalog.Table{Name: name.Value, Kind: catalog.Stream, Columns: p.engine.Output().Stored()}
		if err := p.output.CheckColumns(); err != nil {
			return err
		}
	default:
		var refusal *sqlerr.Error
		if p.output, refusal = objects.Stream(name.Value); refusal != nil {
			return refusal.At(name.Position)
		}
	}
	if p.output.ID != 0 && p.source.ID != 0 && objects.Feeds(p.output.ID, p.source.ID, p.old) {
		return cycle
	}
	if err := p.widenOutput(); err != nil {
		return err
	}
	p.mapping, err = output.Map(p.def, p.engine.Output(), p.source, p.output)
	return err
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
