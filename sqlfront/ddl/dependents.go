package ddl

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/engine/spec"
	"tocsin/sqlfront/pgtree"
	"tocsin/storage/sqlerr"
)

// Views, engines and jobs are kept as text, so they cannot follow a column or a table to
// another name. This file finds those that a change would break.

func (d *draft) dependents() []catalog.Reference {
	return d.Objects.Dependents(catalog.Reference{Kind: catalog.TableObject, Name: d.Old.Name})
}

// enginesLike lists the engines that took their columns from the table, and would again if replaced.
func (d *draft) enginesLike() (found []catalog.Reference) {
	for _, e := range catalog.ByName(d.Objects.Engines) {
		if e.Definition.Like && e.Definition.Source.Value == d.Old.Name {
			found = append(found, catalog.Reference{Kind: catalog.EngineObject, Name: e.Name()})
		}
	}
	return found
}

func errDependents(action string, dependents []catalog.Reference) error {
	names := make([]string, len(dependents))
	for i, r := range dependents {
		names[i] = r.String()
	}
	return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot %s because it is used by %s", action, strings.Join(names, ", ")).
		WithHint("Drop or replace what uses it first. tocsin dump prints the statements that create it again.")
}

// checkKeyChange refuses another key to a table that is read as a stream, or by its key.
func (d *draft) checkKeyChange() error {
	if !d.Rekeys() {
		return nil
	}
	broken := slices.DeleteFunc(d.dependents(), func(r catalog.Reference) bool {
		return r.Kind == catalog.ViewObject ||
			r.Kind == catalog.HandlerObject && d.Objects.Jobs[r.Name].Stream != d.Old.Name && !d.Old.HasPrimaryKey()
	})
	if len(broken) > 0 {
		return errDependents("change the key of table "+d.Old.Name, broken)
	}
	return nil
}

func (d *draft) checkViews() error {
	return checkViews(d.s, d.Old.Name, func(c *catalog.Catalog) {
		c.Tables = maps.Clone(c.Tables)
		c.Tables[d.Old.Name] = d.New
	})
}

// checkUnused refuses to drop a column that something uses, or if newName is given to rename it.
func (d *draft) checkUnused(place int, newName string) error {
	if place >= len(d.Old.Columns) {
		return nil
	}
	name, action := d.Old.Columns[place].Name, "rename"
	if newName == "" {
		action = "drop"
	}
	broken := slices.DeleteFunc(d.dependents(), func(r catalog.Reference) bool {
		return !d.uses(r, name, newName == "") && (newName == "" || !d.uses(r, newName, false))
	})
	if broken = append(broken, d.enginesLike()...); len(broken) > 0 {
		return errDependents(fmt.Sprintf("%s column %s of table %s", action, name, d.Old.Name), broken)
	}
	return nil
}

// uses reports whether an object relies on the name of a column, or if dropped on its being there.
func (d *draft) uses(r catalog.Reference, name string, dropped bool) bool {
	switch r.Kind {
	case catalog.ViewObject:
		// checkViews finds the rest. It would not see a plain name come to mean an outer query's column.
		return namesColumn(d.Objects.Views[r.Name].Query, func(path []string) bool { return slices.Equal(path, []string{name}) })
	case catalog.EngineObject:
		e := d.Objects.Engines[r.Name]
		if e.Output == d.Old.ID || e.Source == d.Old.ID && e.Definition.Kind == spec.CrossSection {
			return true
		}
		def := *e.Definition
		def.Name, def.Source, def.Output = spec.Text{}, spec.Text{}, spec.Text{}
		return mentions(reflect.ValueOf(def), name)
	case catalog.HandlerObject:
		body := d.Objects.Jobs[r.Name].Body
		return dropped && goesByPlace(body, d.Old.Name) ||
			namesColumn(body, func(path []string) bool { return path[len(path)-1] == name })
	case catalog.SourceObject:
		// A source fills a column from the field of the same name, unless its definition names the column.
		j := d.Objects.Jobs[r.Name]
		return !dropped || mentions(reflect.ValueOf(j.Options), name) || mentions(reflect.ValueOf(j.Where), name) ||
			slices.ContainsFunc(j.Columns, func(m spec.Mapped) bool { return m.Column.Value == name })
	case catalog.SinkObject:
		j := d.Objects.Jobs[r.Name]
		return mentions(reflect.ValueOf(j.Options), name) || mentions(reflect.ValueOf(j.Where), name)
	}
	return true
}

// namesColumn reports whether statements refer to or set a column that matches, or join by
// whatever names are alike.
func namesColumn(sql string, matches func(path []string) bool) (found bool) {
	parsed, err := pg.Parse(sql)
	if err != nil {
		return true
	}
	note := func(name string) { found = found || matches([]string{name}) }
	targets := func(list []*pg.Node) {
		for _, target := range list {
			note(target.GetResTarget().Name)
		}
	}
	pgtree.Walk(parsed, func(ref *pg.ColumnRef) { found = found || matches(pgtree.Words(ref.Fields)) })
	pgtree.Walk(parsed, func(stmt *pg.InsertStmt) { targets(slices.Concat(stmt.Cols, stmt.OnConflictClause.GetTargetList())) })
	pgtree.Walk(parsed, func(stmt *pg.UpdateStmt) { targets(stmt.TargetList) })
	pgtree.Walk(parsed, func(element *pg.IndexElem) { note(element.Name) })
	pgtree.Walk(parsed, func(join *pg.JoinExpr) {
		found = found || join.IsNatural
		for _, name := range pgtree.Words(join.UsingClause) {
			note(name)
		}
	})
	return found
}

// goesByPlace reports whether statements have a star, or fill a table without naming its columns.
func goesByPlace(sql, table string) (found bool) {
	parsed, err := pg.Parse(sql)
	if err != nil {
		return true
	}
	pgtree.Walk(parsed, func(*pg.A_Star) { found = true })
	pgtree.Walk(parsed, func(stmt *pg.InsertStmt) { found = found || stmt.Relation.Relname == table && stmt.Cols == nil })
	return found
}

// mentions reports whether any text within a value has a name as a word.
func mentions(v reflect.Value, name string) bool {
	var parts []reflect.Value
	switch v.Kind() {
	case reflect.String:
		return regexp.MustCompile(`(?i)(^|[^\pL\pN_])` + regexp.QuoteMeta(name) + `($|[^\pL\pN_])`).MatchString(v.String())
	case reflect.Struct:
		for i := range v.NumField() {
			parts = append(parts, v.Field(i))
		}
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			parts = append(parts, item)
		}
	case reflect.Pointer:
		parts = append(parts, v.Elem())
	}
	return slices.ContainsFunc(parts, func(part reflect.Value) bool { return mentions(part, name) })
}
