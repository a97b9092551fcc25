package pgcatalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgtype"

	"tocsin/sqlfront/query/builtin"
)

// overload is a row of pg_proc.
type overload struct {
	procedure
	schema namespace
	args   []uint32
	result uint32
	kind   builtin.Kind
}

// overloads lists every function that a query can call. It is set in init, as some of them read it.
var overloads func() []overload

func init() {
	maps.Copy(functions, sequenceFunctions)
	maps.Copy(functions, sessionFunctions())
	overloads = sync.OnceValue(listOverloads)
}

func listOverloads() (all []overload) {
	add := func(schema namespace, name string, args []uint32, result uint32, kind builtin.Kind) {
		all = append(all, overload{procedure{firstFunctionOID + uint32(len(all)), name}, schema, args, result, kind})
	}
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		schema := catalogSchema
		if strings.HasPrefix(name, "_pg_") {
			schema = informationSchema
		}
		for signature := range strings.SplitSeq(functions[name].signatures, "|") {
			add(schema, name, typeOIDs(strings.Fields(signature)), types().byName[functions[name].result].oid, builtin.Scalar)
		}
	}
	for _, name := range builtin.Names() {
		for _, f := range builtin.Named(name) {
			var args []uint32
			for _, t := range f.Args {
				args = append(args, t.OID)
			}
			if _, listed := functions[name]; !listed {
				add(catalogSchema, name, args, f.Result.OID, f.Kind)
			}
		}
	}
	for n := range 3 {
		add(tocsinSchema, "backtest", slices.Repeat([]uint32{pgtype.TextOID}, n+1), pgtype.RecordOID, builtin.Set)
	}
	return all
}

func ofProcedure(f func(overload) any) func(*Catalog, arguments) (any, error) {
	return func(_ *Catalog, in arguments) (any, error) {
		if i := in.oid(0) - firstFunctionOID; int64(i) < int64(len(overloads())) {
			return f(overloads()[i]), nil
		}
		return nil, nil
	}
}

// typeTitle names a type, which may be one that only functions have, such as "any".
func typeTitle(oid uint32) string {
	if t := types().byOID[oid]; t != nil {
		return t.shown
	}
	return builtin.TypeOf(oid).Title
}

var procedureArguments = function{signatures: "oid", result: "text", call: ofProcedure(func(o overload) any {
	shown := make([]string, len(o.args))
	for i, oid := range o.args {
		shown[i] = typeTitle(oid)
	}
	return strings.Join(shown, ", ")
})}

func (o overload) resultSQL() string {
	if o.kind == builtin.Set {
		return "SETOF " + typeTitle(o.result)
	}
	return typeTitle(o.result)
}

// pgProc lists the functions, and by name those that pg_type refers to.
func (c *Catalog) pgProc() ([]row, error) {
	all := slices.Clone(overloads())
	if c.state.ForDump {
		all = nil
	}
	seen := map[uint32]bool{0: true}
	for _, t := range types().all {
		for _, p := range t.io {
			if !seen[p.oid] {
				seen[p.oid] = true
				all = append(all, overload{procedure: p, schema: catalogSchema, result: types().byName["void"].oid})
			}
		}
	}
	kinds := map[builtin.Kind]string{builtin.Aggregate: "a", builtin.OrderedSet: "a", builtin.Window: "w"}
	return each(all, func(o overload) row {
		r := row{
			"oid": o.oid, "proname": o.name, "pronamespace": o.schema.oid, "proowner": ownerOID, "prolang": internalLanguage,
			"procost": 1, "prokind": cmp.Or(kinds[o.kind], "f"), "proisstrict": !functions[o.name].lenient, "provolatile": "s", "proparallel": "s",
			"proretset": o.kind == builtin.Set, "pronargs": len(o.args), "prorettype": o.result, "prosrc": o.name,
			"proargtypes": strings.Trim(fmt.Sprint(o.args), "[]"),
		}
		if functions[o.name].volatile {
			r["provolatile"] = "v"
		}
		return r
	})
}
