package ddl

import (
	"cmp"
	"slices"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/pgcatalog"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// columnDefault returns nil for NULL.
func columnDefault(s plan.Session, c column.Column, e *pg.Node) (*column.Default, error) {
	if isNow(e, c.Type) {
		if !column.Assignable(column.TimestampTZ, c.Type.Kind) {
			return nil, errDefaultType(c, column.TimestampTZ)
		}
		return &column.Default{Now: true}, nil
	}
	if call := e.GetFuncCall(); call != nil {
		return computedDefault(s, c, call)
	}
	given := c
	if cast := e.GetTypeCast(); cast != nil {
		var err error
		if given.Type, err = columnType(cast.TypeName); err != nil {
			return nil, err
		}
		if e = cast.Arg; !column.Assignable(given.Type.Kind, c.Type.Kind) {
			return nil, errDefaultType(c, given.Type.Kind)
		}
	}
	constant := e.GetAConst()
	if constant.GetIsnull() {
		return nil, nil
	}
	text, ok := pgtree.ConstantText(e)
	literal := column.NewVector(given.Type)
	var err error
	switch kind := given.Type.Kind; {
	case !ok:
		return nil, errDefault()
	case constant.GetSval() != nil:
		err = literal.ParseText([]byte(text), s.Zone())
	case constant.GetBoolval() != nil && !column.Assignable(column.Bool, kind):
		err = errDefaultType(given, column.Bool)
	case constant.GetBoolval() != nil:
		err = literal.ParseText([]byte(text), s.Zone())
	case !column.Assignable(column.Numeric, kind):
		err = errDefaultType(given, column.Numeric)
	default:
		err = literal.ParseNumber([]byte(text))
	}
	if err != nil {
		return nil, err
	}
	value := column.NewVector(c.Type)
	if err := value.AppendCast(literal, 0, 1, s.Zone()); err != nil {
		return nil, err
	}
	if c.Type.Kind == column.Numeric && given.Type == c.Type {
		// It is listed as it was written, and rounded when it is used.
		value = column.NewVector(column.Of(column.Numeric))
		if err := value.ParseText([]byte(text), time.UTC); err != nil {
			return nil, err
		}
	}
	return &column.Default{Literal: string(value.FormatText(nil, 0, time.UTC))}, nil
}

func errDefault() error {
	return plan.Unsupported("this default", "A default is a literal, now(), gen_random_uuid() or nextval('sequence').")
}

// computedDefault reads a default that differs from row to row.
func computedDefault(s plan.Session, c column.Column, call *pg.FuncCall) (*column.Default, error) {
	names := pgtree.Words(call.Funcname)
	switch name := names[len(names)-1]; {
	case name == "gen_random_uuid" && call.Args == nil && c.Type.Kind != column.UUID:
		return nil, errDefaultType(c, column.UUID)
	case name == "gen_random_uuid" && call.Args == nil:
		return &column.Default{Random: true}, nil
	case name != "nextval" || len(call.Args) != 1:
		return nil, errDefault()
	case !column.Assignable(column.Int8, c.Type.Kind):
		return nil, errDefaultType(c, column.Int8)
	}
	text, ok := pgtree.ConstantText(cmp.Or(call.Args[0].GetTypeCast().GetArg(), call.Args[0]))
	path := append([]string{""}, pgcatalog.SplitName(text)...)
	if !ok || len(path) < 2 {
		return nil, errDefault()
	}
	q, err := sequenceOf(s.DB().Catalog(), &pg.RangeVar{Schemaname: path[len(path)-2], Relname: path[len(path)-1], Location: pgtree.Nowhere})
	if err != nil {
		return nil, err
	}
	return &column.Default{Sequence: q.ID}, nil
}

func errDefaultType(c column.Column, given column.Kind) error {
	return sqlerr.New(sqlerr.DatatypeMismatch, "column %q is of type %s but default expression is of type %s", c.Name, c.Type, column.Of(given)).
		WithHint("Write the default as a literal of the column's type.")
}

// isNow is true of the expressions that give a column of type t what now() does.
func isNow(e *pg.Node, t column.Type) bool {
	if call := e.GetFuncCall(); call != nil {
		names := pgtree.Words(call.Funcname)
		return call.Args == nil && slices.Contains([]string{"now", "transaction_timestamp"}, names[len(names)-1])
	}
	switch f := e.GetSqlvalueFunction(); f.GetOp() {
	case pg.SQLValueFunctionOp_SVFOP_CURRENT_TIMESTAMP:
		return true
	case pg.SQLValueFunctionOp_SVFOP_LOCALTIMESTAMP:
		return !t.Kind.IsText()
	case pg.SQLValueFunctionOp_SVFOP_CURRENT_TIMESTAMP_N, pg.SQLValueFunctionOp_SVFOP_LOCALTIMESTAMP_N:
		return t.Kind.IsTimestamp() && int(f.Typmod) == t.Precision
	case pg.SQLValueFunctionOp_SVFOP_CURRENT_DATE:
		return t.Kind == column.Date
	case pg.SQLValueFunctionOp_SVFOP_LOCALTIME:
		return t.Kind == column.Time
	}
	return false
}
