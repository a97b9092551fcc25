package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// ObjectKind names a kind of object as messages do.
type ObjectKind string

// The kinds of object.
const (
	TableObject    ObjectKind = "table"
	ViewObject     ObjectKind = "view"
	EngineObject   ObjectKind = "engine"
	HandlerObject  ObjectKind = ObjectKind(Handler)
	SourceObject   ObjectKind = ObjectKind(Source)
	SinkObject     ObjectKind = ObjectKind(Sink)
	UserObject     ObjectKind = "role"
	MuteObject     ObjectKind = "mute"
	RouteObject    ObjectKind = "route"
	SequenceObject ObjectKind = "sequence"
)

func (k ObjectKind) withArticle() string {
	if k == EngineObject {
		return "an engine"
	}
	return "a " + string(k)
}

// Reference names an object.
type Reference struct {
	Kind ObjectKind
	Name string
}

func (r Reference) String() string { return fmt.Sprintf("%s %s", r.Kind, r.Name) }

func (r Reference) isRelation() bool {
	return r.Kind == TableObject || r.Kind == ViewObject || r.Kind == SequenceObject || r.Kind == EngineObject
}

// ErrDependents refuses to drop an object that others depend on.
func ErrDependents(r Reference, dependents []Reference) error {
	lines := make([]string, len(dependents))
	for i, d := range dependents {
		lines[i] = fmt.Sprintf("%s depends on %s", d, r)
	}
	return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s because other objects depend on it", r).
		WithDetail("%s", strings.Join(lines, "\n")).WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
}

// Find says why an object is not there.
func (c *Catalog) Find(r Reference) *sqlerr.Error {
	var found ObjectKind
	code := sqlerr.UndefinedObject
	switch {
	case r.isRelation():
		if found = c.KindOf(r.Name); r.Kind != EngineObject {
			code = sqlerr.UndefinedTable
		}
	case r.Kind == UserObject:
		if c.Users[r.Name] != nil {
			found = UserObject
		}
	case r.Kind == MuteObject || r.Kind == RouteObject:
		if r.Kind == MuteObject && c.Mutes[r.Name] != nil || r.Kind == RouteObject && c.Routes[r.Name] != nil {
			found = r.Kind
		}
	case c.Jobs[r.Name] != nil:
		found = ObjectKind(c.Jobs[r.Name].Kind)
	}
	switch found {
	case r.Kind:
		return nil
	case "":
		return sqlerr.New(code, "%s %q does not exist", r.Kind, r.Name)
	}
	return sqlerr.New(sqlerr.WrongObjectType, "%q is not %s", r.Name, r.Kind.withArticle()).
		WithHint("It is %s, which DROP %s removes.", found.withArticle(), strings.ToUpper(string(found)))
}

// Dependents lists what reads or writes an object.
func (c *Catalog) Dependents(r Reference) (found []Reference) {
	for _, route := range ByName(c.Routes) {
		if r.Kind == SinkObject && route.Tells(r.Name) {
			found = append(found, Reference{RouteObject, route.Name})
		}
	}
	if !r.isRelation() {
		return found
	}
	if t := c.Tables[r.Name]; t != nil {
		for _, e := range ByName(c.Engines) {
			if e.Name() != r.Name && (e.Source == t.ID || e.Output == t.ID || e.Watches(t.ID)) {
				found = append(found, Reference{EngineObject, e.Name()})
			}
		}
	}
	for _, v := range ByName(c.Views) {
		if slices.Contains(v.Uses, r.Name) {
			found = append(found, Reference{ViewObject, v.Name})
		}
	}
	for _, j := range ByName(c.Jobs) {
		if j.Stream == r.Name || slices.Contains(j.Uses, r.Name) {
			found = append(found, Reference{ObjectKind(j.Kind), j.Name})
		}
	}
	return found
}

// CheckUsed makes sure that nothing was dropped since a statement was checked.
func (c *Catalog) CheckUsed(names []string) error {
	for _, name := range names {
		if c.KindOf(name) == "" && c.Readable(name) == nil {
			return sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name)
		}
	}
	return nil
}

// Reads reports whether any of the names is target, or a view that reads it.
func (c *Catalog) Reads(names []string, target string) bool {
	return c.reads(names, target, map[string]bool{})
}

func (c *Catalog) reads(names []string, target string, seen map[string]bool) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		if v := c.Views[name]; name != target && v != nil && !seen[name] {
			seen[name] = true
			return c.reads(v.Uses, target, seen)
		}
		return name == target
	})
}

// FlowOrder lists the engines so that each comes after all that feed it, and
// otherwise by name.
func (c *Catalog) FlowOrder() []*Engine {
	writers := map[storage.ID][]*Engine{}
	for _, e := range c.Engines {
		writers[e.Output] = append(writers[e.Output], e)
	}
	depths := map[storage.ID]int{}
	var depth func(table storage.ID) int
	depth = func(table storage.ID) int {
		d, known := depths[table]
		if !known {
			for _, e := range writers[table] {
				d = max(d, depth(e.Source)+1)
			}
			depths[table] = d
		}
		return d
	}
	engines := ByName(c.Engines)
	slices.SortStableFunc(engines, func(a, b *Engine) int { return cmp.Compare(depth(a.Source), depth(b.Source)) })
	return engines
}

// Feeds reports whether rows of one table lead to rows of another, through any
// engine but except.
func (c *Catalog) Feeds(from, to storage.ID, except *Engine) bool {
	reached := map[storage.ID]bool{from: true}
	for _, e := range c.FlowOrder() {
		if e != except && reached[e.Source] {
			reached[e.Output] = true
		}
	}
	return reached[to]
}

// Reached lists the tables that a write to one needs: itself, and the sources of the
// engines that watch it.
func (c *Catalog) Reached(table storage.ID) []storage.ID {
	reached := []storage.ID{table}
	for _, e := range c.Engines {
		if e.Watches(table) {
			reached = append(reached, e.Source)
		}
	}
	return reached
}

// Flows divides tables into the sets that engines connect, by reading one and writing
// another. The tables must be all of some such sets. Each set is in ascending order.
func (c *Catalog) Flows(tables []storage.ID) (flows [][]storage.ID) {
	neighbors := map[storage.ID][]storage.ID{}
	for _, e := range c.Engines {
		if e.Output != 0 {
			neighbors[e.Source] = append(neighbors[e.Source], e.Output)
			neighbors[e.Output] = append(neighbors[e.Output], e.Source)
		}
	}
	placed := map[storage.ID]bool{}
	for _, table := range slices.Sorted(slices.Values(tables)) {
		var flow []storage.ID
		for queue := []storage.ID{table}; len(queue) > 0; queue = queue[1:] {
			if next := queue[0]; !placed[next] {
				placed[next] = true
				flow, queue = append(flow, next), append(queue, neighbors[next]...)
			}
		}
		if flow != nil {
			slices.Sort(flow)
			flows = append(flows, flow)
		}
	}
	return flows
}
