package ddl

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/engine/define"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// addSequence gives a serial or identity column a sequence of its own.
func (d *draft) addSequence(place int, identity catalog.Identity, list []*pg.Node) error {
	c := &d.New.Columns[place]
	options, err := readSequenceOptions(list)
	if err != nil {
		return err
	}
	for _, name := range []string{"as", "owned_by", "restart"} {
		if _, given := options[name]; given {
			return sqlerr.New(sqlerr.SyntaxError, "conflicting or redundant options")
		}
	}
	q := catalog.Sequence{Type: c.Type.Kind, Place: place, Identity: identity}
	if path := pgtree.Words(options["sequence_name"].GetList().GetItems()); len(path) > 0 {
		if q.Name, err = plan.RelationName(relationAt(path)); err != nil {
			return err
		}
	}
	if q.Name, err = d.indexName(q.Name, []int{place}, "seq"); err != nil {
		return err
	}
	if err := options.apply(&q); err != nil {
		return err
	}
	c.NotNull, c.Default, d.Sequences = true, &column.Default{Sequence: define.NewSequence}, append(d.Sequences, q)
	return nil
}

// identity returns the sequence of an identity column, which may be changed, or nil.
func (d *draft) identity(place int) *catalog.Sequence {
	for i := range d.Sequences {
		if q := &d.Sequences[i]; q.Place == place && q.Identity != "" {
			return q
		}
	}
	if d.Objects.IdentityOf(d.New, place) == "" {
		return nil
	}
	d.Sequences = append(d.Sequences, *d.Objects.SequenceOf(d.New.Columns[place]))
	return &d.Sequences[len(d.Sequences)-1]
}

// dropSequences drops those that belong to a column.
func (d *draft) dropSequences(place int) {
	d.Sequences = slices.DeleteFunc(d.Sequences, func(q catalog.Sequence) bool { return q.Place == place })
	delete(d.restarts, place)
	for _, q := range d.Objects.OwnedSequences(d.Old.ID) {
		if q.Place == place && !slices.Contains(d.Dropped, q) {
			d.Dropped = append(d.Dropped, q)
		}
	}
}

func errIdentity(name string, t *catalog.Table) error {
	return sqlerr.New(sqlerr.SyntaxError, "column %q of relation %q is an identity column", name, t.Name).
		WithHint("Use ALTER TABLE ... ALTER COLUMN ... DROP IDENTITY first.")
}

// alterIdentity adds, changes or drops the identity of a column.
func (d *draft) alterIdentity(place int, cmd *pg.AlterTableCmd) error {
	c, q := &d.New.Columns[place], d.identity(place)
	refuse := func(why string) error {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "column %q of relation %q %s", c.Name, d.New.Name, why)
	}
	switch added := cmd.Def.GetConstraint(); {
	case added != nil && c.Default != nil:
		return refuse("already has a default value")
	case added != nil && !c.NotNull:
		return refuse("must be declared NOT NULL before identity can be added")
	case added != nil:
		return d.addSequence(place, catalog.Identity(added.GeneratedWhen), added.Options)
	case q == nil && cmd.MissingOk:
		d.notices = append(d.notices, sqlerr.Noticef("column %q of relation %q is not an identity column, skipping", c.Name, d.New.Name))
		return nil
	case q == nil:
		return refuse("is not an identity column")
	case cmd.Subtype == pg.AlterTableType_AT_DropIdentity:
		c.Default = nil
		d.dropSequences(place)
		return nil
	case q.ID == 0:
		return plan.Unsupported("adding and changing an identity in one statement", "Use two.")
	}
	options, err := readSequenceOptions(cmd.Def.GetList().GetItems())
	if err != nil {
		return err
	}
	if when := options["generated"].GetInteger(); when != nil {
		q.Identity = catalog.Identity(when.Ival)
	}
	if err := options.apply(q); err != nil {
		return err
	}
	next, restarts, err := options.restart(q)
	if restarts {
		d.restarts[place] = next
	}
	return err
}
