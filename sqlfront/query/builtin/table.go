// Package builtin is the allow-list: every function, operator and cast that a
// query may use, one table entry each, with how DuckDB or Go computes it so as
// to give PostgreSQL's answer. It knows nothing of parse trees or scopes.
package builtin

import (
	"maps"
	"slices"
	"strings"

	"tocsin/sqlfront/query/value"
)

type (
	datum = value.Datum
	// impl computes one row. Its result may share its arguments and c.buffer.
	impl = func(c *call, a []datum) datum
)

// Kind says how a function is called.
type Kind uint8

// The kinds of function.
const (
	Scalar Kind = iota
	// Set gives rows. It is computed as an array of them.
	Set
	Aggregate
	// OrderedSet takes its last argument from WITHIN GROUP.
	OrderedSet
	Window
)

type flags uint8

const (
	// lax functions see NULL arguments. Others then give NULL.
	lax flags = 1 << iota
	// volatile functions are computed anew for every row.
	volatile
	// session functions use the Env.
	session
	// zoned entries have SQL that holds only in UTC.
	zoned
	// comparison marks the six operators that DuckDB has for every type.
	comparison
	// private functions serve a piece of syntax, and have no name for users.
	private
)

// entry is a row of the tables.
type entry struct {
	// sig is "name(type,...type) result". Aliases are joined by "|". With a
	// tail " for a b c", the entry stands for one function for each type as T.
	sig string
	// run is the Go form. It also folds constants, so most entries have one.
	run impl
	// sql, with $1 and $2, is used in place of run where DuckDB does the same.
	sql string
	// render, unless it returns no SQL, is used in place of both.
	render func(b *Builder, a []Term) Term
	// aggregate writes an aggregate or a window function.
	aggregate func(b *Builder, over Over, a []Term) Term
	kind      Kind
	flags     flags
	// columns are a set's "name type" pairs, if it has named columns.
	columns []string
	// params names the arguments of a function in which each defaults to zero.
	params []string
}

// Function is one signature.
type Function struct {
	Name string
	// Args may hold value.Any and its kin. With Variadic the last one repeats.
	Args     []*value.Type
	Variadic bool
	Result   *value.Type
	Kind     Kind
	// Body, in a function from the catalog, is a query to inline.
	Body string

	*entry
}

// IsComparison is true of =, <>, <, <=, > and >=.
func (f *Function) IsComparison() bool { return f.flags&comparison != 0 }

// Column is the name of a set's only column, if it has a name.
func (f *Function) Column() string {
	if len(f.columns) != 1 {
		return ""
	}
	return strings.Fields(f.columns[0])[0]
}

var functions = map[string][]*Function{}

// All lists every function and operator that a query can name.
func All() []*Function {
	var all []*Function
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		all = append(all, Named(name)...)
	}
	return all
}

// Named returns the signatures of a function or operator.
func Named(name string) []*Function {
	if found := functions[name]; len(found) > 0 && found[0].flags&private == 0 {
		return found
	}
	return nil
}

// Params returns the names of a function's arguments, if it takes them by name.
// Each may then be left out, and is zero.
func Params(name string) []string {
	if found := Named(name); len(found) == 1 {
		return found[0].params
	}
	return nil
}

func register(entries []entry) {
	for i := range entries {
		e := &entries[i]
		sig, types, generic := strings.Cut(e.sig, " for ")
		if !generic {
			types = "T"
		}
		for t := range strings.FieldsSeq(types) {
			e.define(strings.ReplaceAll(sig, "T", t))
		}
	}
}

func (e *entry) define(sig string) {
	names, rest, _ := strings.Cut(sig, "(")
	args, result, _ := strings.Cut(rest, ") ")
	f := Function{Result: typeNamed(result), Kind: e.kind, entry: e}
	if e.aggregate != nil && e.kind == Scalar {
		f.Kind = Aggregate
	}
	for arg := range strings.FieldsFuncSeq(args, func(r rune) bool { return r == ',' }) {
		arg, f.Variadic = strings.CutPrefix(arg, "...")
		f.Args = append(f.Args, typeNamed(arg))
	}
	if len(e.columns) > 1 {
		var fields []value.Field
		for _, c := range e.columns {
			name, t, _ := strings.Cut(c, " ")
			fields = append(fields, value.Field{Name: name, Type: typeNamed(t)})
		}
		f.Result = value.RecordOf(fields...)
	}
	aliases := []string{names}
	if names[0] == '_' || names[0] >= 'a' && names[0] <= 'z' {
		aliases = strings.Split(names, "|")
	}
	for _, name := range aliases {
		alias := f
		alias.Name = name
		functions[name] = append(functions[name], &alias)
	}
}

func typeNamed(name string) *value.Type {
	if elem, ok := strings.CutSuffix(name, "[]"); ok {
		name = "_" + elem
	}
	t := value.ByName(name)
	if t == nil {
		panic("the table of functions names an unknown type: " + name)
	}
	return t
}
