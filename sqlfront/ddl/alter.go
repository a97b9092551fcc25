package ddl

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/engine/define"
	"tocsin/engine/sequence"
	"tocsin/sqlfront/plan"
	"tocsin/storage/sqlerr"
)

// untilSettled repeats a change for as long as another comes between its reading and its commit.
func untilSettled(change func() ([]sqlerr.Notice, error)) ([]sqlerr.Notice, error) {
	for {
		if notices, err := change(); !errors.Is(err, define.ErrChanged) {
			return notices, err
		}
	}
}

func noticeOfMissing(name string) []sqlerr.Notice {
	return []sqlerr.Notice{sqlerr.Noticef("relation %q does not exist, skipping", name)}
}

// alter has change work on a draft of a table, and then makes all of it take effect at once.
func alter(ctx context.Context, s plan.Session, relation *pg.RangeVar, ifExists bool, change func(*draft) error) ([]sqlerr.Notice, error) {
	return untilSettled(func() ([]sqlerr.Notice, error) {
		objects := s.DB().Catalog()
		old, err := plan.TableOf(s, relation)
		switch {
		case ifExists && sqlerr.Is(err, sqlerr.UndefinedTable):
			return noticeOfMissing(relation.Relname), nil
		case err != nil:
			return nil, err
		case old != objects.Tables[old.Name]:
			return nil, define.ErrChanged
		}
		if _, refusal := objects.Table(old.Name); refusal != nil {
			return nil, refusal
		}
		d := &draft{s: s, Alteration: define.Alteration{Objects: objects, Old: old, New: old.Clone()}, restarts: map[int]int64{}}
		if err := change(d); err != nil {
			return nil, err
		}
		return d.apply(ctx)
	})
}

func (d *draft) apply(ctx context.Context) ([]sqlerr.Notice, error) {
	if err := d.complete(); err != nil {
		return nil, err
	}
	if err := cmp.Or(d.checkKeyChange(), d.checkViews()); err != nil {
		return nil, err
	}
	if d.Constrains() {
		// The constraint outlasts a rollback, so it can only be checked against rows that do too.
		if err := d.s.CommitWrites(ctx, d.Old); err != nil {
			return nil, err
		}
	}
	db := d.s.DB()
	if err := db.Define.AlterTable(ctx, d.Alteration); err != nil {
		return nil, err
	}
	if d.Rekeys() {
		d.s.Tx().Refresh()
	}
	if d.New.HasKey() && !d.Old.HasKey() && !d.New.HasPrimaryKey() {
		d.notices = append(d.notices, sqlerr.Noticef("%q is no longer a stream, since it has a UNIQUE constraint", d.New.Name))
	}
	for place, next := range d.restarts {
		if err := db.Sequences.Set(ctx, d.New.Columns[place].Default.Sequence, sequence.State{Last: next}); err != nil {
			return nil, err
		}
	}
	return d.notices, nil
}

func planAlterTable(s plan.Session, stmt *pg.AlterTableStmt, _ plan.Input) (*plan.Plan, error) {
	tag := "ALTER " + strings.TrimPrefix(stmt.Objtype.String(), "OBJECT_")
	return plan.Change(s, tag, func(ctx context.Context) ([]sqlerr.Notice, error) {
		if r := stmt.Relation; r.Schemaname+"."+r.Relname == catalog.AlarmLog.Name && !slices.ContainsFunc(stmt.Cmds, changesMoreThanRetention) {
			return nil, retainAlarmLog(ctx, s, stmt.Cmds)
		}
		if cmd := stmt.Cmds[0].GetAlterTableCmd(); len(stmt.Cmds) == 1 && cmd.Subtype == pg.AlterTableType_AT_ChangeOwner {
			if s.DB().Catalog().KindOf(stmt.Relation.Relname) != "" {
				return nil, checkOwner(s, cmd.Newowner)
			}
		} else if stmt.Objtype != pg.ObjectType_OBJECT_TABLE {
			return nil, plan.Unsupported("this kind of ALTER", "Drop the object and create it again.")
		}
		return alter(ctx, s, stmt.Relation, stmt.MissingOk, func(d *draft) error {
			for _, node := range stmt.Cmds {
				if err := d.take(node.GetAlterTableCmd()); err != nil {
					return err
				}
			}
			return nil
		})
	}), nil
}

// take takes one action of ALTER TABLE.
func (d *draft) take(cmd *pg.AlterTableCmd) error {
	switch cmd.Subtype {
	case pg.AlterTableType_AT_AddColumn:
		name := cmd.Def.GetColumnDef().Colname
		if d.New.Columns.Index(name) < 0 {
			return d.addElements([]*pg.Node{cmd.Def})
		}
		if !cmd.MissingOk {
			return sqlerr.New(sqlerr.DuplicateColumn, "column %q of relation %q already exists", name, d.New.Name).
				WithHint("Use another name, or ADD COLUMN IF NOT EXISTS.")
		}
		d.notices = append(d.notices, sqlerr.Noticef("column %q of relation %q already exists, skipping", name, d.New.Name).WithCode(sqlerr.DuplicateColumn))
		return nil
	case pg.AlterTableType_AT_DropColumn, pg.AlterTableType_AT_ColumnDefault, pg.AlterTableType_AT_SetNotNull, pg.AlterTableType_AT_DropNotNull,
		pg.AlterTableType_AT_AddIdentity, pg.AlterTableType_AT_SetIdentity, pg.AlterTableType_AT_DropIdentity:
		return d.alterColumn(cmd)
	case pg.AlterTableType_AT_AddConstraint:
		return d.addConstraint(cmd.Def.GetConstraint())
	case pg.AlterTableType_AT_DropConstraint:
		return d.dropConstraint(cmd.Name, cmd.MissingOk)
	case pg.AlterTableType_AT_ChangeOwner:
		return checkOwner(d.s, cmd.Newowner)
	case pg.AlterTableType_AT_SetRelOptions, pg.AlterTableType_AT_ResetRelOptions:
		change, err := retentionChange(d.New, cmd.Def.GetList().GetItems(), cmd.Subtype == pg.AlterTableType_AT_ResetRelOptions)
		if err == nil {
			change(&d.New.Retention)
		}
		return err
	case pg.AlterTableType_AT_AlterColumnType:
		return plan.Unsupported("changing the type of a column", "Add a column of the new type and drop the old one, or use CREATE TABLE AS.")
	}
	return plan.Unsupported("this action of ALTER TABLE", "ALTER TABLE can add, drop and rename columns and constraints, and set defaults and the retention.")
}

// checkOwner accepts OWNER TO if it is true already: everything belongs to the admins.
func checkOwner(s plan.Session, role *pg.RoleSpec) error {
	objects, name := s.DB().Catalog(), userName(s, role)
	switch u := objects.Users[name]; {
	case u != nil && u.Role == catalog.AdminRole, u == nil && objects.Passwords() == 0:
		return nil
	case u == nil:
		return sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", name).WithHint("Run pg_dump with --no-owner.")
	}
	return plan.Unsupported("an owner who is not an admin", "Everything belongs to the admins. Run pg_dump with --no-owner.")
}

func planRename(s plan.Session, stmt *pg.RenameStmt, _ plan.Input) (*plan.Plan, error) {
	tag := "ALTER " + strings.TrimPrefix(stmt.RenameType.String(), "OBJECT_")
	refusal := plan.Unsupported("this kind of RENAME", "Tables, their columns and constraints, and sequences can be renamed. Create anything else anew.")
	if s.DB().Catalog().Views[stmt.Relation.GetRelname()] != nil {
		return nil, refusal
	}
	var change func(*draft) error
	switch stmt.RenameType {
	case pg.ObjectType_OBJECT_TABLE:
		change = func(d *draft) error { return d.rename(stmt.Newname) }
	case pg.ObjectType_OBJECT_COLUMN:
		tag, change = "ALTER TABLE", func(d *draft) error { return d.renameColumn(stmt.Subname, stmt.Newname) }
	case pg.ObjectType_OBJECT_TABCONSTRAINT:
		tag, change = "ALTER TABLE", func(d *draft) error { return d.renameConstraint(stmt.Subname, stmt.Newname) }
	case pg.ObjectType_OBJECT_SEQUENCE:
		return plan.Change(s, tag, func(ctx context.Context) ([]sqlerr.Notice, error) {
			return alterSequence(ctx, s, stmt.Relation, stmt.MissingOk, func(q *catalog.Sequence) error {
				if dependents := s.DB().Catalog().Dependents(catalog.Reference{Kind: catalog.SequenceObject, Name: q.Name}); len(dependents) > 0 {
					return errDependents("rename sequence "+q.Name, dependents)
				}
				q.Name = stmt.Newname
				return nil
			})
		}), nil
	default:
		return nil, refusal
	}
	return plan.Change(s, tag, func(ctx context.Context) ([]sqlerr.Notice, error) {
		return alter(ctx, s, stmt.Relation, stmt.MissingOk, change)
	}), nil
}

func (d *draft) rename(name string) error {
	if _, err := d.indexName(name, nil, ""); err != nil {
		return err
	}
	if dependents := append(d.dependents(), d.enginesLike()...); len(dependents) > 0 {
		return errDependents("rename table "+d.Old.Name, dependents)
	}
	if d.New.HasPrimaryKey() {
		d.New.KeyName = d.New.PrimaryKeyName()
	}
	d.New.Name = name
	return nil
}
