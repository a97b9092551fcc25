package translate

import (
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/host"
	"tocsin/sqlfront/query/sqltext"
	"tocsin/sqlfront/query/syntax"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

const fromFunction = "functions in FROM"

// fromCall is a function in FROM, with its column definition list if it has one.
type fromCall struct {
	node    *pg.Node
	columns []*pg.Node
}

func (t *translator) fromCalls(r *pg.RangeFunction) (calls []fromCall) {
	if len(r.Coldeflist) > 0 && (len(r.Functions) > 1 || r.Ordinality) {
		value.Raise(sqlerr.SyntaxError, "here, a column definition list belongs inside ROWS FROM()")
	}
	for _, f := range r.Functions {
		parts := f.GetList().GetItems()
		if call := parts[0].GetFuncCall(); t.subqueryNames.ColumnName(parts[0]) == "unnest" && len(call.GetArgs()) > 1 {
			for _, arg := range call.Args {
				calls = append(calls, fromCall{pg.MakeFuncCallNode(call.Funcname, []*pg.Node{arg}, call.Location), r.Coldeflist})
			}
		} else {
			calls = append(calls, fromCall{parts[0], slices.Concat(r.Coldeflist, parts[1].GetList().GetItems())})
		}
	}
	return calls
}

// functionItem translates one or more functions in FROM, whose rows stand side by side.
func (t *translator) functionItem(r *pg.RangeFunction, s *scope) (*item, string) {
	s.clause = fromFunction
	calls := t.fromCalls(r)
	if len(calls) == 1 && !r.Ordinality && calls[0].columns == nil {
		if it, sql := t.tableFunction(calls[0].node.GetFuncCall(), s); it != nil {
			return it.rename(r.Alias), sql
		}
	}
	inner := t.alias()
	var columns []target
	var arrays []string
	var rows string
	for i, call := range calls {
		e, typmods := t.rowsOf(call, s)
		elements := "[" + e.SQL + "]"
		if e.set {
			elements, rows = e.elements, e.series
		}
		arrays = append(arrays, elements)
		element := leaf(builtin.Raw(e.Type, fmt.Sprintf("%s.c%d", inner, i)), e.pos)
		switch {
		case e.Type.Rep == value.RepStruct:
			for k, f := range fields(element) {
				if typmods != nil {
					f.expr = t.modify(f.expr, typmods[k], false)
				}
				columns = append(columns, f)
			}
		case e.set && e.label != "":
			columns = append(columns, target{name: e.label, expr: element})
		case len(calls) == 1 && r.Alias != nil:
			columns = append(columns, target{name: r.Alias.Aliasname, expr: element})
		default:
			columns = append(columns, target{name: t.subqueryNames.ColumnName(call.node), expr: element})
		}
	}
	scalar := len(columns) == 1 && !r.Ordinality && calls[0].columns == nil
	if r.Ordinality {
		columns = append(columns, target{name: "ordinality", expr: leaf(builtin.Raw(value.Int8, inner+".n"), 0)})
	}
	selecting := func(from string) *query { return &query{level: &level{}, targets: columns, from: " FROM " + from} }
	from, streams := sqltext.Unnested(arrays, r.Ordinality)+" AS "+inner, scalar && rows != ""
	if streams {
		from = rows + " AS " + inner + "(c0)"
	}
	it, sql := t.subqueryItem(selecting(from), s)
	if it.name, it.scalar, it.ordered = t.subqueryNames.ColumnName(calls[0].node), scalar, !streams; it.ordered {
		it.function = true
		it.numberedSQL = func() string {
			return "(" + selecting(sqltext.Unnested(arrays, true)+" AS "+inner).sql(inner+".n AS o") + ") AS " + it.alias
		}
	}
	return it.rename(r.Alias), sql
}

// rowsOf translates a call, and returns the typmods of the columns that are defined for it.
func (t *translator) rowsOf(call fromCall, s *scope) (e *expr, typmods []int32) {
	var defined []value.Field
	for _, node := range call.columns {
		def := node.GetColumnDef()
		if t.at(def.Location); slices.ContainsFunc(defined, func(f value.Field) bool { return f.Name == def.Colname }) {
			value.Raise(sqlerr.DuplicateColumn, `column name "%s" specified more than once`, def.Colname)
		}
		typ, typmod := syntax.TypeNamed(def.TypeName)
		defined, typmods = append(defined, value.Field{Name: def.Colname, Type: typ}), append(typmods, typmod)
	}
	given := *s
	if defined != nil {
		given.defined = value.RecordOf(defined...)
	}
	e = t.typed(t.expr(call.node, &given))
	if defined != nil && e.Type != given.defined {
		panic(fault(e.pos, sqlerr.SyntaxError, "a column definition list is only allowed for functions such as json_to_recordset"))
	}
	if nested := setsIn(e.kids); nested != nil {
		panic(value.Unsupported("a set-returning function within another in FROM").At(nested[0].pos))
	}
	return e, typmods
}

// tableFunction returns the item of a function that the Env has, or nil.
func (t *translator) tableFunction(call *pg.FuncCall, s *scope) (*item, string) {
	if call == nil {
		return nil, ""
	}
	schema, name := syntax.Qualified(call.Funcname)
	if isCatalog(schema) && len(t.b.Candidates(name)) > 0 {
		return nil, ""
	}
	codec, variable := t.b.Codec(), false
	exprs := t.exprs(call.Args, s)
	if !isCatalog(schema) {
		exprs = each(exprs, t.typed)
	}
	args := each(exprs, func(e *expr) *string {
		variable = variable || e.Const == nil && (t.Runtime != nil || e.find(func(e *expr) bool { return e.owner != nil }) != nil)
		if e.Const == nil || e.Const.Null {
			return nil
		}
		return new(string(codec.AppendText(nil, e.Type, e.Const)))
	})
	t.at(call.Location)
	if variable && !isCatalog(schema) {
		panic(value.Unsupported("an argument of %s that is neither a constant nor a parameter", name))
	}
	source := value.Must(t.Env.TableFunction(schema, name, args))
	if source == nil {
		return nil, ""
	}
	return t.sourceItem(&host.Relation{Name: name, Source: source}, s)
}
