package ddl

import (
	"cmp"
	"context"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/engine/sequence"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func sequenceOf(objects *catalog.Catalog, r *pg.RangeVar) (*catalog.Sequence, error) {
	name, err := plan.RelationName(r)
	if err != nil {
		return nil, err
	}
	if refusal := objects.Find(catalog.Reference{Kind: catalog.SequenceObject, Name: name}); refusal != nil {
		return nil, refusal.At(pgtree.At(r.Location))
	}
	return objects.Sequences[name], nil
}

// sequenceOptions are what a statement says of a sequence, by name. NO MAXVALUE and the like are nil.
type sequenceOptions map[string]*pg.Node

func readSequenceOptions(list []*pg.Node) (sequenceOptions, error) {
	options := sequenceOptions{}
	for _, node := range list {
		option := node.GetDefElem()
		if _, twice := options[option.Defname]; twice {
			return nil, sqlerr.New(sqlerr.SyntaxError, "conflicting or redundant options").At(pgtree.At(option.Location))
		}
		if option.Arg.GetBoolean().GetBoolval() {
			return nil, plan.Unsupported("a sequence that cycles", "Leave out CYCLE, and take the number modulo the length.").At(pgtree.At(option.Location))
		}
		options[option.Defname] = option.Arg
	}
	return options, nil
}

// number sets a field to an option if that is given, which without a value means usual.
func (o sequenceOptions) number(name string, field *int64, usual int64) (err error) {
	value, given := o[name]
	if text, ok := pgtree.ConstantText(value); ok {
		if *field, err = strconv.ParseInt(text, 10, 64); err != nil {
			return sqlerr.New(sqlerr.NumericValueOutOfRange, "value %q is out of range for type bigint", text)
		}
	} else if given {
		*field = usual
	}
	return nil
}

// apply changes a sequence. One with no Increment is new, and gets the usual values for the rest.
func (o sequenceOptions) apply(q *catalog.Sequence) error {
	if q.Increment == 0 {
		for _, name := range []string{"increment", "minvalue", "maxvalue", "start"} {
			if _, given := o[name]; !given {
				o[name] = nil
			}
		}
	}
	if as := o["as"]; as != nil {
		t, err := columnType(as.GetTypeName())
		if err != nil {
			return err
		}
		if _, given := o["maxvalue"]; !given && q.Max == q.Largest() {
			o["maxvalue"] = nil
		}
		q.Type = t.Kind
	}
	if !q.Type.IsInteger() {
		return sqlerr.New(sqlerr.InvalidParameterValue, "sequence type must be smallint, integer, or bigint")
	}
	if err := o.number("increment", &q.Increment, 1); err != nil {
		return err
	}
	usual := q.Usual()
	if err := cmp.Or(o.number("minvalue", &q.Min, usual.Min), o.number("maxvalue", &q.Max, usual.Max)); err != nil {
		return err
	}
	first, most := q.Min, q.Largest()
	if q.Increment < 0 {
		first = q.Max
	}
	switch err := o.number("start", &q.Start, first); {
	case err != nil:
		return err
	case q.Increment == 0:
		return sqlerr.New(sqlerr.InvalidParameterValue, "INCREMENT must not be zero")
	case q.Max > most || q.Min < -most-1:
		return sqlerr.New(sqlerr.InvalidParameterValue, "MINVALUE or MAXVALUE is out of range for sequence data type %s", column.Of(q.Type))
	case q.Min >= q.Max:
		return sqlerr.New(sqlerr.InvalidParameterValue, "MINVALUE (%d) must be less than MAXVALUE (%d)", q.Min, q.Max)
	case q.Start < q.Min || q.Start > q.Max:
		return sqlerr.New(sqlerr.InvalidParameterValue, "START value (%d) must be between MINVALUE (%d) and MAXVALUE (%d)", q.Start, q.Min, q.Max)
	}
	return nil
}

// restart returns where RESTART has the sequence go on from, if it is given.
func (o sequenceOptions) restart(q *catalog.Sequence) (next int64, given bool, err error) {
	_, given = o["restart"]
	if err = o.number("restart", &next, q.Start); err == nil && given && (next < q.Min || next > q.Max) {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "RESTART value (%d) must be between MINVALUE (%d) and MAXVALUE (%d)", next, q.Min, q.Max)
	}
	return next, given, err
}

// own applies OWNED BY.
func (o sequenceOptions) own(s plan.Session, q *catalog.Sequence) error {
	path := pgtree.Words(o["owned_by"].GetList().GetItems())
	switch {
	case len(path) == 0:
		return nil
	case q.Identity != "":
		return plan.Unsupported("changing the owner of an identity sequence", "Use DROP IDENTITY.")
	case len(path) == 1 && path[0] == "none":
		q.Table, q.Place = 0, 0
		return nil
	case len(path) == 1:
		return sqlerr.New(sqlerr.SyntaxError, "invalid OWNED BY option").WithHint("Specify OWNED BY table.column or OWNED BY NONE.")
	}
	t, err := plan.TableOf(s, relationAt(path[:len(path)-1]))
	if err != nil {
		return err
	}
	places, err := plan.AddPlace(nil, t, path[len(path)-1], 0)
	if err == nil {
		q.Table, q.Place = t.ID, places[0]
	}
	return err
}

// relationAt returns the relation that a name with dots stands for.
func relationAt(path []string) *pg.RangeVar {
	r := named(path[len(path)-1])
	if len(path) > 1 {
		r.Schemaname = path[len(path)-2]
	}
	return r
}

func planCreateSequence(s plan.Session, stmt *pg.CreateSeqStmt, _ plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "CREATE SEQUENCE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		if stmt.Sequence.Relpersistence != "p" {
			return nil, plan.Unsupported("a temporary or unlogged sequence", "Create an ordinary one.")
		}
		name, err := plan.RelationName(stmt.Sequence)
		if err != nil {
			return nil, err
		}
		if stmt.IfNotExists && s.DB().Catalog().KindOf(name) != "" {
			return []sqlerr.Notice{noticeOfExisting(name)}, nil
		}
		options, err := readSequenceOptions(stmt.Options)
		if err != nil {
			return nil, err
		}
		if _, given := options["restart"]; given {
			return nil, plan.Unsupported("RESTART in CREATE SEQUENCE", "Use START.")
		}
		return untilSettled(func() ([]sqlerr.Notice, error) {
			q := catalog.Sequence{Name: name, Type: column.Int8}
			if err := cmp.Or(options.apply(&q), options.own(s, &q)); err != nil {
				return nil, err
			}
			return nil, s.DB().Define.PutSequence(ctx, nil, q)
		})
	}), nil
}

func alterSequence(ctx context.Context, s plan.Session, r *pg.RangeVar, ifExists bool, change func(*catalog.Sequence) error) ([]sqlerr.Notice, error) {
	return untilSettled(func() ([]sqlerr.Notice, error) {
		old, err := sequenceOf(s.DB().Catalog(), r)
		if ifExists && sqlerr.Is(err, sqlerr.UndefinedTable) {
			return noticeOfMissing(r.Relname), nil
		}
		if err != nil {
			return nil, err
		}
		q := *old
		if err := change(&q); err != nil {
			return nil, err
		}
		return nil, s.DB().Define.PutSequence(ctx, old, q)
	})
}

func planAlterSequence(s plan.Session, stmt *pg.AlterSeqStmt, _ plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "ALTER SEQUENCE", func(ctx context.Context) ([]sqlerr.Notice, error) {
		options, err := readSequenceOptions(stmt.Options)
		if err != nil {
			return nil, err
		}
		var id uint32
		var next int64
		var restarts bool
		notices, err := alterSequence(ctx, s, stmt.Sequence, stmt.MissingOk, func(q *catalog.Sequence) (err error) {
			if err := cmp.Or(options.apply(q), options.own(s, q)); err != nil {
				return err
			}
			id = q.ID
			next, restarts, err = options.restart(q)
			return err
		})
		if err == nil && restarts {
			err = s.DB().Sequences.Set(ctx, id, sequence.State{Last: next})
		}
		return notices, err
	}), nil
}
