package engine

import (
	"cmp"
	"context"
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
	TableObject   ObjectKind = "table"
	ViewObject    ObjectKind = "view"
	EngineObject  ObjectKind = "engine"
	HandlerObject ObjectKind = ObjectKind(Handler)
	SourceObject  ObjectKind = ObjectKind(Source)
	SinkObject    ObjectKind = ObjectKind(Sink)
	UserObject    ObjectKind = "role"
)

func (k ObjectKind) withArticle() string {
	if k == EngineObject {
		return "an engine"
	}
	return "a " + string(k)
}

// reference names an object.
type reference struct {
	kind ObjectKind
	name string
}

func (r reference) String() string { return fmt.Sprintf("%s %s", r.kind, r.name) }

func (r reference) isRelation() bool {
	return r.kind == TableObject || r.kind == ViewObject || r.kind == EngineObject
}

// Drop removes objects of one kind, and with cascade all that depends on them.
// It works on a full disk too.
func (db *DB) Drop(ctx context.Context, what ObjectKind, names []string, ifExists, cascade bool) (Notices, error) {
	defer db.jobs.reconcile()
	return db.do(ctx, func(c *commit) error {
		var doomed []reference
		for _, name := range names {
			r := reference{what, name}
			switch err := c.catalog.find(r); {
			case err == nil && !slices.Contains(doomed, r):
				doomed = append(doomed, r)
			case err == nil:
			case ifExists && err.Code != sqlerr.WrongObjectType:
				c.say(sqlerr.Noticef("%s, skipping", err.Message))
			default:
				return err
			}
		}
		for i := 0; i < len(doomed); i++ {
			dependents := slices.DeleteFunc(c.catalog.dependents(doomed[i]), func(r reference) bool { return slices.Contains(doomed, r) })
			if len(dependents) > 0 && !cascade {
				return errDependents(doomed[i], dependents)
			}
			for _, r := range dependents {
				c.say(sqlerr.Noticef("drop cascades to %s", r))
			}
			doomed = append(doomed, dependents...)
		}
		// Engines go first, since they may still write to a table that is going.
		for _, e := range c.catalog.flowOrder() {
			if slices.Contains(doomed, reference{EngineObject, e.Name()}) {
				if err := c.dropEngine(e, true); err != nil {
					return err
				}
			}
		}
		for _, r := range doomed {
			c.remove(r)
		}
		return nil
	})
}

func errDependents(r reference, dependents []reference) error {
	lines := make([]string, len(dependents))
	for i, d := range dependents {
		lines[i] = fmt.Sprintf("%s depends on %s", d, r)
	}
	return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s because other objects depend on it", r).
		WithDetail("%s", strings.Join(lines, "\n")).WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
}

// find says why an object is not there.
func (c *Catalog) find(r reference) *sqlerr.Error {
	var found ObjectKind
	code := sqlerr.UndefinedObject
	switch {
	case r.isRelation():
		if found = c.kindOf(r.name); r.kind != EngineObject {
			code = sqlerr.UndefinedTable
		}
	case r.kind == UserObject:
		if c.Users[r.name] != nil {
			found = UserObject
		}
	case c.Jobs[r.name] != nil:
		found = ObjectKind(c.Jobs[r.name].Kind)
	}
	switch found {
	case r.kind:
		return nil
	case "":
		return sqlerr.New(code, "%s %q does not exist", r.kind, r.name)
	}
	return sqlerr.New(sqlerr.WrongObjectType, "%q is not %s", r.name, r.kind.withArticle()).
		WithHint("It is %s, which DROP %s removes.", found.withArticle(), strings.ToUpper(string(found)))
}

// dependents lists what reads or writes an object.
func (c *Catalog) dependents(r reference) (found []reference) {
	if !r.isRelation() {
		return nil
	}
	if t := c.Tables[r.name]; t != nil {
		for _, e := range byName(c.Engines) {
			if e.Name() != r.name && (e.Source == t.ID || e.Output == t.ID || e.Expected == t.ID) {
				found = append(found, reference{EngineObject, e.Name()})
			}
		}
	}
	for _, v := range byName(c.Views) {
		if slices.Contains(v.Uses, r.name) {
			found = append(found, reference{ViewObject, v.Name})
		}
	}
	for _, j := range byName(c.Jobs) {
		if j.Stream == r.name || slices.Contains(j.Uses, r.name) {
			found = append(found, reference{ObjectKind(j.Kind), j.Name})
		}
	}
	return found
}

// remove takes an object out of the catalog and the store. Of an engine, only
// its feed is left to remove.
func (c *commit) remove(r reference) {
	catalog := c.edit()
	switch r.kind {
	case TableObject, EngineObject:
		if t := catalog.Tables[r.name]; t != nil {
			c.erase(t.ID, c.extent(t.ID).Bytes)
			delete(catalog.Tables, r.name)
			delete(catalog.tablesByID, t.ID)
		}
	case ViewObject:
		c.erase(catalog.Views[r.name].ID, 0)
		delete(catalog.Views, r.name)
	case UserObject:
		c.erase(catalog.Users[r.name].ID, 0)
		delete(catalog.Users, r.name)
	default:
		c.erase(catalog.Jobs[r.name].ID, 0)
		delete(catalog.Jobs, r.name)
	}
}

func (c *commit) erase(id storage.ID, size int64) {
	c.w.DropObject(id)
	c.upkeep.note(storage.AllOf(id), size+1)
}

// dropEngine resolves an engine's alerts and removes it.
func (c *commit) dropEngine(e *Engine, toFile bool) error {
	in := c.flow.instances[e.ID]
	if in != nil {
		c.touch(in)
		in.core.Resolve(c.now, &in.out)
		if err := c.endTransaction(); err != nil {
			return err
		}
		if toFile && in.files.interval > 0 {
			c.snapshotDropped(in)
		}
	}
	c.forgetEngine(e)
	return c.rewire(c.catalog)
}

// resolveReplaced resolves the alerts of an engine whose replacement starts afresh.
func (c *commit) resolveReplaced(in *instance) {
	c.touch(in)
	before := in.core.Stats().RowsOut
	in.core.Resolve(c.now, &in.out)
	if resolved := in.core.Stats().RowsOut - before; resolved > 0 {
		c.say(sqlerr.Noticef("replacing engine %q resolved %d of its alerts", in.Name(), resolved).
			WithHint("Alerts last through an edit only if the source, TIME and KEY stay the same."))
	}
}

// forgetEngine removes an engine that has nothing more to write.
func (c *commit) forgetEngine(e *Engine) {
	var size int64
	if in := c.flow.instances[e.ID]; in != nil {
		c.touch(in)
		c.abandonCheckpoint(c.w, in)
		size, c.failure = in.memory, cmp.Or(c.failure, c.noteDropped(in))
	}
	c.erase(e.ID, size)
	delete(c.edit().Engines, e.Name())
}
