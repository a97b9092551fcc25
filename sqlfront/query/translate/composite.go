package translate

import (
	"fmt"
	"math"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

// array translates ARRAY[...]. Its elements are cast to elem, unless that is nil.
func (t *translator) array(a *pg.A_ArrayExpr, s *scope, elem *value.Type) *expr {
	pos, items := t.at(a.Location), t.exprs(a.Elements, s)
	if slices.ContainsFunc(items, func(e *expr) bool { return e.Type.Rep == value.RepList }) {
		panic(value.Multidimensional().At(pos))
	}
	if elem != nil {
		items = each(items, func(e *expr) *expr { return t.cast(e, elem, pos) })
	} else if len(items) == 0 {
		panic(fault(pos, sqlerr.IndeterminateDatatype, "cannot determine type of empty array").WithHint("Explicitly cast to the desired type, for example ARRAY[]::integer[]."))
	}
	typmod := int32(-1)
	if elem == nil {
		elem, typmod = t.common(items, "ARRAY")
	}
	e := t.arrayOf(each(items, func(e *expr) *expr { return t.represent(e, elem.General()) }), elem.General())
	e.typmod, e.pos = typmod, pos
	return e
}

func (t *translator) arrayOf(items []*expr, elem *value.Type) *expr {
	typ := arrayType(elem)
	e := derive(builtin.Raw(typ, "CAST(["+list(items)+"] AS "+typ.SQL()+")"), items...)
	if !slices.ContainsFunc(items, func(e *expr) bool { return e.Const == nil }) {
		e.Term = t.b.Literal(typ, value.List(each(items, func(e *expr) value.Datum { return *e.Const })))
	} else if elem.Rep == value.RepText || elem.Rep == value.RepBlob {
		e.Term = t.b.Call("array", terms(items)...) // DuckDB would copy the strings without bound
	}
	return e
}

func arrayType(elem *value.Type) *value.Type {
	if elem.Rep == value.RepList {
		panic(value.Multidimensional())
	}
	if elem.Array() == nil {
		value.Raise(sqlerr.UndefinedObject, "could not find array type for data type %s", elem.Title)
	}
	return elem.Array()
}

func (t *translator) row(r *pg.RowExpr, s *scope) *expr {
	pos := t.at(r.Location)
	var parts []target
	for _, node := range r.Args {
		if columns, ok := t.expandStar(node, s); ok {
			parts = append(parts, columns...)
		} else {
			parts = append(parts, target{expr: t.expr(node, s)})
		}
	}
	for i := range parts {
		parts[i].name = fmt.Sprint("f", i+1)
	}
	e := t.record(parts, pos)
	e.op = "row"
	return e
}

// record packs columns into one value. Its kids stay as they were, untyped ones too.
func (t *translator) record(parts []target, pos int) *expr {
	var fields []value.Field
	var sql []string
	for _, part := range parts {
		term := t.b.Cast(part.Term, part.Type.General())
		fields, sql = append(fields, value.Field{Name: part.name, Type: term.Type}), append(sql, term.SQL)
	}
	e := derive(builtin.Raw(value.RecordOf(fields...), builtin.Pack(sql)), exprsOf(parts)...)
	e.pos, e.op = pos, "record"
	return e
}

func fields(record *expr) (columns []target) {
	for i, f := range record.Type.Fields {
		if record.op == "record" || record.op == "row" {
			columns = append(columns, target{name: f.Name, expr: record.kids[i]})
			continue
		}
		columns = append(columns, target{name: f.Name, expr: fill(f.Type, fmt.Sprintf("struct_extract($1, 'f%d')", i+1), record)})
	}
	return columns
}

// indirection applies fields and subscripts.
func (t *translator) indirection(e *expr, steps []*pg.Node, s *scope) *expr {
	for i, step := range steps {
		index, typmod := step.GetAIndices(), e.typmod
		switch {
		case index == nil:
			e = field(e, step.GetString_().GetSval())
		case e.Type == value.JSONB && !index.IsSlice:
			key := t.typed(t.expr(index.Uidx, s))
			e = t.call("jsonb_extract_path", e, t.coerce(key, value.Text))
		case e.Type == value.Name && !index.IsSlice:
			// A name is an array of "char" that counts from 0, which pg_dump makes use of.
			place := fill(value.Int4, "(least($1, 64) + 1)", t.subscript(index.Uidx, 0, s))
			e = t.call("substr", t.coerce(e, value.Text), place, t.literal(value.Int4, value.Int(1)))
		case e.Type.Rep != value.RepList && i > 0 && steps[i-1].GetAIndices() != nil:
			panic(value.Multidimensional())
		case e.Type.Rep != value.RepList:
			panic(fault(e.pos, sqlerr.DatatypeMismatch, "cannot subscript type %s because it does not support subscripting", e.Type.Title))
		case index.IsSlice:
			e = t.call("slice", e, t.subscript(index.Lidx, math.MinInt32, s), t.subscript(index.Uidx, math.MaxInt32, s))
			e.typmod = typmod
		default:
			e = t.call("subscript", e, t.subscript(index.Uidx, 0, s))
			e.typmod = typmod
		}
	}
	return e
}

func (t *translator) subscript(node *pg.Node, absent int, s *scope) *expr {
	if node == nil {
		return t.literal(value.Int4, value.Int(absent))
	}
	return t.require(t.expr(node, s), value.Int4, "an array subscript")
}

func field(record *expr, name string) *expr {
	if record.Type.Rep != value.RepStruct {
		panic(fault(record.pos, sqlerr.WrongObjectType, "column notation .%s applied to type %s, which is not a composite type", name, record.Type.Title))
	}
	e := findIn([]*item{{columns: fields(record)}}, name, record.pos)
	if e == nil {
		panic(fault(record.pos, sqlerr.UndefinedColumn, `could not identify column "%s" in record data type`, name))
	}
	return e
}
