package pgcatalog

import (
	"context"
	"fmt"
	"slices"

	"tocsin/engine/catalog"
	"tocsin/engine/sequence"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

var sequenceColumns = column.SchemaOf("last_value log_cnt", column.Int8, "is_called", column.Bool)

// SequenceRelation returns the one row that a query finds in a sequence.
func SequenceRelation(q *catalog.Sequence, s Session) column.Source {
	return &column.Gathered{Columns: sequenceColumns, Gather: func(context.Context) ([]*column.Batch, error) {
		state, err := s.Progress(q)
		rows := column.NewBatch(sequenceColumns)
		rows.Columns[0].AppendInt(state.Last)
		rows.Columns[1].AppendInt(0)
		rows.Columns[2].AppendBool(state.Called)
		return []*column.Batch{rows}, err
	}}
}

var sequenceFunctions = map[string]function{
	"nextval": ofSequence("regclass", func(s Session, q *catalog.Sequence, _ arguments) (any, error) { return s.NextValue(q) }),
	"currval": ofSequence("regclass", func(s Session, q *catalog.Sequence, _ arguments) (any, error) {
		return lastValue(s, q, fmt.Sprintf("currval of sequence %q", q.Name))
	}),
	"setval": ofSequence("regclass int8 | regclass int8 bool", func(s Session, q *catalog.Sequence, in arguments) (any, error) {
		return in.number(1), s.SetValue(q, sequence.State{Last: in.number(1), Called: len(in.values) == 2 || in.flag(2)})
	}),
	"lastval":                {result: "int8", volatile: true, call: func(c *Catalog, _ arguments) (any, error) { return lastValue(c.state.Session, nil, "lastval") }},
	"pg_get_serial_sequence": {signatures: "text text", result: "text", call: ofClass(serialSequence)},
}

func ofSequence(signatures string, f func(Session, *catalog.Sequence, arguments) (any, error)) function {
	return function{signatures: signatures, result: "int8", volatile: true, call: func(c *Catalog, in arguments) (any, error) {
		// This is called for every row, and most names need no search.
		if q := c.state.Catalog.Sequences[in.text(0)]; q != nil && q.Name == column.QuoteName(q.Name) {
			return f(c.state.Session, q, in)
		}
		k, err := c.findClass(in, 0)
		if err != nil {
			return nil, err
		}
		if k == nil || k.sequence == nil {
			return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a sequence", in.text(0)).WithHint("pg_sequences lists them.")
		}
		return f(c.state.Session, k.sequence, in)
	}}
}

func lastValue(s Session, q *catalog.Sequence, what string) (any, error) {
	last, ok := s.LastValue(q)
	if !ok {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%s is not yet defined in this session", what).WithHint("Call nextval first.")
	}
	return last, nil
}

func serialSequence(c *Catalog, k *class, in arguments) (any, error) {
	i := slices.IndexFunc(c.attributes(k), func(a attribute) bool { return a.Name == in.text(1) })
	if i < 0 {
		return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", in.text(1), k.name)
	}
	for _, q := range c.state.Catalog.OwnedSequences(k.oid) {
		if q.Place == i {
			return "public." + column.QuoteName(q.Name), nil
		}
	}
	return nil, nil
}

func (c *Catalog) pgSequence() ([]row, error) {
	return each(catalog.ByName(c.state.Catalog.Sequences), func(q *catalog.Sequence) row {
		return row{"seqrelid": q.ID, "seqtypid": q.Type.OID(), "seqstart": q.Start, "seqincrement": q.Increment, "seqmax": q.Max, "seqmin": q.Min, "seqcache": 1}
	})
}

func (c *Catalog) pgSequences() ([]row, error) {
	return each(catalog.ByName(c.state.Catalog.Sequences), func(q *catalog.Sequence) row {
		return row{
			"schemaname": publicSchema.name, "sequencename": q.Name, "sequenceowner": databaseName, "data_type": q.Type.OID(),
			"start_value": q.Start, "min_value": q.Min, "max_value": q.Max, "increment_by": q.Increment, "cycle": false, "cache_size": 1,
			"last_value": later(func() (any, error) {
				state, err := c.state.Session.Progress(q)
				if !state.Called {
					return nil, err
				}
				return state.Last, err
			}),
		}
	})
}

func (c *Catalog) sequences() ([]row, error) {
	plain := slices.DeleteFunc(catalog.ByName(c.state.Catalog.Sequences), func(q *catalog.Sequence) bool { return q.Identity != "" })
	return each(plain, func(q *catalog.Sequence) row {
		m := measure(q.Type.OID(), -1)
		return row{
			"sequence_catalog": databaseName, "sequence_schema": publicSchema.name, "sequence_name": q.Name, "data_type": typeOf(q.Type.OID()).shown,
			"numeric_precision": m.precision, "numeric_precision_radix": m.radix, "numeric_scale": m.scale, "start_value": fmt.Sprint(q.Start),
			"minimum_value": fmt.Sprint(q.Min), "maximum_value": fmt.Sprint(q.Max), "increment": fmt.Sprint(q.Increment), "cycle_option": "NO",
		}
	})
}
