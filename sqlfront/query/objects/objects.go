// Package objects translates between the OIDs and the names of the catalog's
// objects, for regclass and its kin, and finds the type of a name. It knows nothing
// of DuckDB, and raises its errors as package value does.
package objects

import (
	"context"
	"slices"
	"strings"
	"sync"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/host"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// registries says where the objects of each reg type are listed.
var registries = map[*value.Type]struct {
	relation, name, schema string
	noun                   string
	missing                sqlerr.Code
}{
	value.Regclass:     {"pg_class", "relname", "relnamespace", "relation", sqlerr.UndefinedTable},
	value.Regtype:      {"pg_type", "typname", "typnamespace", "type", sqlerr.UndefinedObject},
	value.Regproc:      {"pg_proc", "proname", "pronamespace", "function", sqlerr.UndefinedFunction},
	value.Regprocedure: {"pg_proc", "proname", "pronamespace", "function", sqlerr.UndefinedFunction},
	value.Regnamespace: {"pg_namespace", "nspname", "", "schema", sqlerr.InvalidSchemaName},
	value.Regrole:      {"pg_roles", "rolname", "", "role", sqlerr.UndefinedObject},
}

// Names implements value.Names from the catalog's relations, each read at most once.
type Names struct {
	Env host.Env
	// LockEnv returns when Env may be used, which it then may until unlock is called.
	LockEnv func() (unlock func())

	mu sync.Mutex
	// printed has each object's name as it is shown: quoted, and with its schema
	// unless that is on the search path.
	printed map[*value.Type]map[uint32]string
	// oids has each object under that name and under its full one.
	oids map[*value.Type]map[string]uint32
}

// lock returns with the names of t loaded, and n.mu held until unlock is called.
// It is not held while waiting for the Env, since a result's rows need it meanwhile.
func (n *Names) lock(t *value.Type) (unlock func()) {
	n.mu.Lock()
	if n.printed[t] == nil {
		n.mu.Unlock()
		func() {
			defer n.LockEnv()()
			n.mu.Lock()
			defer n.mu.Unlock()
			n.load(t)
		}()
		n.mu.Lock()
	}
	return n.mu.Unlock
}

func (n *Names) load(t *value.Type) {
	if n.printed[t] != nil {
		return
	}
	registry := registries[t]
	if registry.schema != "" {
		n.load(value.Regnamespace)
	}
	printed, oids := map[uint32]string{}, map[string]uint32{}
	n.each(registry.relation, []string{"oid", registry.name, registry.schema}, func(row []*column.Vector, i int) {
		oid, name := uint32(row[0].Ints[i]), column.QuoteName(string(row[1].Bytes(i)))
		if registry.schema != "" {
			schema := n.printed[value.Regnamespace][uint32(row[2].Ints[i])]
			if oids[schema+"."+name] = oid; schema != "pg_catalog" && schema != "public" {
				name = schema + "." + name
			}
		}
		printed[oid], oids[name] = name, oid
	})
	if n.printed == nil {
		n.printed, n.oids = map[*value.Type]map[uint32]string{}, map[*value.Type]map[string]uint32{}
	}
	n.printed[t], n.oids[t] = printed, oids
}

func (n *Names) each(name string, columns []string, visit func(row []*column.Vector, i int)) {
	relation := value.Must(n.Env.Relation("pg_catalog", name))
	if relation == nil || relation.Source == nil {
		return
	}
	var selection column.Selection
	for _, name := range slices.DeleteFunc(columns, func(name string) bool { return name == "" }) {
		selection.Columns = append(selection.Columns, relation.Source.Schema().Index(name))
	}
	scanner := value.Must(relation.Source.Scan(context.Background(), selection))
	defer scanner.Close()
	for batch := value.Must(scanner.Next()); batch != nil; batch = value.Must(scanner.Next()) {
		for i := range batch.Len() {
			visit(batch.Columns, i)
		}
	}
}

// Name returns an object's name as it is shown, or "".
func (n *Names) Name(t *value.Type, oid uint32) string {
	if known := value.ByOID(oid); t == value.Regtype && known != nil {
		return known.Title
	}
	defer n.lock(t)()
	return n.printed[t][oid]
}

// OID returns the OID of an object, or raises that there is none.
func (n *Names) OID(t *value.Type, name string) uint32 {
	oid, found := n.Find(t, name)
	if !found {
		value.Raise(registries[t].missing, `%s "%.200s" does not exist`, registries[t].noun, name)
	}
	return oid
}

// Find returns the OID of an object, if there is one.
func (n *Names) Find(t *value.Type, name string) (uint32, bool) {
	if t == value.Regtype {
		if known := typeSpelled(name); known != nil {
			return known.OID, true
		}
	}
	if t == value.Regprocedure {
		name, _, _ = strings.Cut(name, "(")
	}
	defer n.lock(t)()
	oid, found := n.oids[t][normalName(name)]
	return oid, found
}

// typeSpelled returns the type that a cast would mean by name, or nil.
func typeSpelled(name string) (t *value.Type) {
	if len(name) > 200 {
		return nil
	}
	tree, err := pg.Parse("SELECT CAST(NULL AS " + name + ")")
	if err != nil {
		return nil
	}
	if targets := tree.Stmts[0].Stmt.GetSelectStmt().GetTargetList(); len(targets) == 1 {
		if spelled := targets[0].GetResTarget().GetVal().GetTypeCast().GetTypeName(); spelled != nil {
			_ = value.Try(func() {
				t = TypeNamed(spelled.Names[len(spelled.Names)-1].GetString_().GetSval(), len(spelled.ArrayBounds) > 0)
			})
		}
	}
	return t
}

// typeAliases are the names of types besides the catalog's: ours, and the
// domains of information_schema.
var typeAliases = map[string]*value.Type{
	"symbol": value.Text, "string": value.Text, "datetime": value.Timestamp, "double": value.Float8, "long": value.Int8,
	"sql_identifier": value.Name, "character_data": value.Varchar, "yes_or_no": value.Varchar, "cardinal_number": value.Int4,
}

// TypeNamed returns a type that a value can be cast to, or the array of it.
func TypeNamed(name string, array bool) *value.Type {
	t := value.ByName(name)
	if t == nil {
		t = typeAliases[name]
	}
	if t != nil && array && t.Rep != value.RepList {
		t = t.Array()
	}
	switch {
	case slices.Contains(strings.Fields("timetz money inet cidr macaddr bit varbit xml point tsvector tsquery jsonpath int4range int8range numrange tsrange tstzrange daterange"), name):
		panic(value.Unsupported("the type %s", name))
	case t == nil || t == value.Any || t.IsPolymorphic():
		panic(sqlerr.New(sqlerr.UndefinedObject, `type "%s" does not exist`, name).WithHint("docs/queries.md lists the types."))
	}
	return t
}

// normalName spells a qualified name as QuoteName would each part.
func normalName(name string) string {
	var parts []string
	var part strings.Builder
	quoted := false
	for i := 0; i < len(name); i++ {
		switch ch := name[i]; {
		case ch == '"' && quoted && strings.HasPrefix(name[i+1:], `"`):
			part.WriteByte(ch)
			i++
		case ch == '"':
			quoted = !quoted
		case quoted:
			part.WriteByte(ch)
		case ch == '.':
			parts = append(parts, column.QuoteName(part.String()))
			part.Reset()
		case ch >= 'A' && ch <= 'Z':
			part.WriteByte(ch + 'a' - 'A')
		case ch != ' ':
			part.WriteByte(ch)
		}
	}
	return strings.Join(append(parts, column.QuoteName(part.String())), ".")
}
