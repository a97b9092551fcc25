package translate

import (
	"fmt"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/host"
	"tocsin/sqlfront/query/value"
)

const fromFunction = "functions in FROM"

// functionItem translates one or more functions in FROM, whose rows stand side by side.
func (t *translator) functionItem(r *pg.RangeFunction, s *scope) (*item, string) {
	s.clause = fromFunction
	var calls []*pg.Node
	for _, f := range r.Functions {
		parts := f.GetList().GetItems()
		if len(r.Coldeflist) > 0 || len(parts[1].GetList().GetItems()) > 0 {
			panic(value.Unsupported("a column definition list"))
		}
		if call := parts[0].GetFuncCall(); t.columnName(parts[0]) == "unnest" && len(call.GetArgs()) > 1 {
			for _, arg := range call.Args {
				calls = append(calls, pg.MakeFuncCallNode(call.Funcname, []*pg.Node{arg}, call.Location))
			}
		} else {
			calls = append(calls, parts[0])
		}
	}
	if len(calls) == 1 && !r.Ordinality {
		if it, sql := t.tableFunction(calls[0].GetFuncCall(), s); it != nil {
			return it.rename(r.Alias), sql
		}
	}
	inner := t.alias()
	var columns []target
	var selected, lengths []string
	var rows string
	for i, call := range calls {
		e := t.typed(t.expr(call, s))
		for _, arg := range e.kids {
			if nested := arg.find(func(e *expr) bool { return e.set }); nested != nil {
				panic(value.Unsupported("a set-returning function within another in FROM").At(nested.pos))
			}
		}
		elements := "[" + e.SQL + "]"
		if e.set {
			elements, rows = e.elements, e.series
		}
		selected = append(selected, fmt.Sprintf("unnest(%s) AS c%d", elements, i))
		lengths = append(lengths, "len("+elements+")")
		element := leaf(builtin.Raw(e.Type, fmt.Sprintf("%s.c%d", inner, i)), e.pos)
		switch {
		case e.Type.Rep == value.RepStruct:
			columns = append(columns, fields(element)...)
		case e.set && e.label != "":
			columns = append(columns, target{name: e.label, expr: element})
		case len(calls) == 1 && r.Alias != nil:
			columns = append(columns, target{name: r.Alias.Aliasname, expr: element})
		default:
			columns = append(columns, target{name: t.columnName(call), expr: element})
		}
	}
	scalar := len(columns) == 1 && !r.Ordinality
	if r.Ordinality {
		selected = append(selected, "unnest(generate_series(1, greatest("+strings.Join(lengths, ", ")+"))) AS n")
		columns = append(columns, target{name: "ordinality", expr: leaf(builtin.Raw(value.Int8, inner+".n"), 0)})
	}
	from := "(SELECT " + strings.Join(selected, ", ") + ") AS " + inner
	if scalar && rows != "" {
		from = rows + " AS " + inner + "(c0)"
	}
	it, sql := t.subqueryItem(&query{level: &level{}, targets: columns, from: " FROM " + from}, s)
	it.name, it.scalar = t.columnName(calls[0]), scalar
	return it.rename(r.Alias), sql
}

// tableFunction returns the item of a function that the Env has, or nil.
func (t *translator) tableFunction(call *pg.FuncCall, s *scope) (*item, string) {
	if call == nil {
		return nil, ""
	}
	schema, name := qualified(call.Funcname)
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
