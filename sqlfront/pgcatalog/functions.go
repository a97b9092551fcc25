package pgcatalog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tocsin/sqlfront/query/host"
	"tocsin/storage/column"
)

// function is a catalog function with its overloads.
type function struct {
	// signatures lists argument types by name: "oid | oid bool".
	signatures string
	result     string
	// call returns a string, a boolean, an integer or nil. Unless lenient is
	// set, a NULL argument gives NULL without a call.
	call    func(c *Catalog, in arguments) (any, error)
	lenient bool
	// volatile is set if it has an effect, or sees one.
	volatile bool
}

// arguments holds the text forms of a call's arguments, and their types' names.
type arguments struct {
	values []*string
	types  []string
}

func (in arguments) text(i int) string { return *in.values[i] }

func (in arguments) flag(i int) bool { return i < len(in.values) && in.text(i) == "t" }

// number returns -1 for NULL.
func (in arguments) number(i int) int64 {
	if in.values[i] == nil {
		return -1
	}
	n, _ := strconv.ParseInt(in.text(i), 10, 64)
	return n
}

func (in arguments) oid(i int) uint32 { return uint32(in.number(i)) }

// always is for the functions about what the database does not have, such as
// triggers and partitions.
func always(value any) func(*Catalog, arguments) (any, error) {
	return func(*Catalog, arguments) (any, error) { return value, nil }
}

// ofClass is for functions that give NULL unless their first argument is in pg_class.
func ofClass(f func(c *Catalog, k *class, in arguments) (any, error)) func(*Catalog, arguments) (any, error) {
	return func(c *Catalog, in arguments) (any, error) {
		k, err := c.findClass(in, 0)
		if k == nil {
			return nil, err
		}
		return f(c, k, in)
	}
}

func ofType(f func(measures) any) function {
	return function{signatures: "oid int4", result: "int4", call: func(_ *Catalog, in arguments) (any, error) {
		return f(measure(in.oid(0), int32(in.number(1)))), nil
	}}
}

var tableSize = function{signatures: "regclass", result: "int8", call: ofClass(func(c *Catalog, k *class, _ arguments) (any, error) {
	if k.kind != tableKind || k.table == nil {
		return 0, nil
	}
	all, err := c.usage()
	return all[k.name].bytes, err
})}

var encodings = map[int64]string{0: "SQL_ASCII", utf8Encoding: "UTF8"}

var functions = map[string]function{
	"format_type": {signatures: "oid int4", result: "text", lenient: true, call: func(_ *Catalog, in arguments) (any, error) {
		if in.values[0] == nil {
			return nil, nil
		}
		return formatType(in.oid(0), int32(in.number(1))), nil
	}},
	"pg_get_expr": {signatures: "pg_node_tree oid | pg_node_tree oid bool", result: "text", call: func(_ *Catalog, in arguments) (any, error) {
		return in.text(0), nil
	}},
	"pg_get_userbyid":      {signatures: "oid", result: "name", call: userByID},
	"pg_get_constraintdef": {signatures: "oid | oid bool", result: "text", call: constraintDef},
	"pg_get_indexdef":      {signatures: "oid | oid int4 bool", result: "text", call: ofClass(indexDef)},
	"pg_get_viewdef":       {signatures: "oid | oid bool | oid int4 | text | text bool", result: "text", call: ofClass(viewDef)},
	"pg_table_is_visible": {signatures: "oid", result: "bool", call: ofClass(func(_ *Catalog, k *class, _ arguments) (any, error) {
		return k.schema == catalogSchema || (k.schema == publicSchema && layouts().byName["pg_catalog."+k.name] == nil), nil
	})},
	"pg_type_is_visible": {signatures: "oid", result: "bool", call: func(_ *Catalog, in arguments) (any, error) {
		return orNull(types().byOID[in.oid(0)] != nil), nil
	}},
	"pg_function_is_visible":  {signatures: "oid", result: "bool", call: always(true)},
	"pg_collation_is_visible": {signatures: "oid", result: "bool", call: always(true)},
	"pg_encoding_to_char": {signatures: "int4", result: "name", call: func(_ *Catalog, in arguments) (any, error) {
		return encodings[in.number(0)], nil
	}},
	"pg_char_to_encoding": {signatures: "name", result: "int4", call: func(_ *Catalog, in arguments) (any, error) {
		for code, name := range encodings {
			if strings.EqualFold(name, in.text(0)) {
				return code, nil
			}
		}
		return -1, nil
	}},
	"parse_ident":         {signatures: "text", result: "_text", call: parseIdent},
	"getdatabaseencoding": {result: "name", call: always("UTF8")},
	"pg_client_encoding":  {result: "name", call: always("UTF8")},

	"pg_table_size":          tableSize,
	"pg_relation_size":       tableSize,
	"pg_total_relation_size": tableSize,
	"pg_indexes_size":        {signatures: "regclass", result: "int8", call: always(0)},
	"pg_database_size":       {signatures: "name | oid", result: "int8", call: databaseSize},

	"has_table_privilege":      {signatures: privilegeSignatures(""), result: "bool", call: hasTablePrivilege(0)},
	"has_any_column_privilege": {signatures: privilegeSignatures(""), result: "bool", call: hasTablePrivilege(0)},
	"has_column_privilege":     {signatures: privilegeSignatures("text") + "|" + privilegeSignatures("int2"), result: "bool", call: hasTablePrivilege(1)},
	"has_schema_privilege":     {signatures: privilegeSignatures(""), result: "bool", call: hasSchemaPrivilege},
	"has_database_privilege":   {signatures: privilegeSignatures(""), result: "bool", call: hasDatabasePrivilege},
	"pg_has_role":              {signatures: "name text | oid text | name name text | name oid text | oid name text | oid oid text", result: "bool", call: hasRole},

	"obj_description":                 {signatures: "oid | oid name", result: "text", call: objectComment},
	"col_description":                 {signatures: "oid int4", result: "text", call: ofClass(columnComment)},
	"shobj_description":               {signatures: "oid name", result: "text", call: always(nil)},
	"pg_get_partkeydef":               {signatures: "oid", result: "text", call: always(nil)},
	"pg_get_ruledef":                  {signatures: "oid | oid bool", result: "text", call: always(nil)},
	"pg_get_triggerdef":               {signatures: "oid | oid bool", result: "text", call: always(nil)},
	"pg_get_statisticsobjdef":         {signatures: "oid", result: "text", call: always(nil)},
	"pg_get_statisticsobjdef_columns": {signatures: "oid", result: "text", call: always(nil)},
	"pg_statistics_obj_is_visible":    {signatures: "oid", result: "bool", call: always(nil)},
	"pg_relation_is_publishable":      {signatures: "regclass", result: "bool", call: always(false)},
	"pg_is_other_temp_schema":         {signatures: "oid", result: "bool", call: always(false)},
	"pg_is_wal_replay_paused":         {result: "bool", call: always(false)},
	"acldefault":                      {signatures: "char oid", result: "_aclitem", call: aclDefault},
	"pg_my_temp_schema":               {result: "oid", call: always(0)},
	"pg_tablespace_location":          {signatures: "oid", result: "text", call: always("")},

	"pg_get_function_result":             {signatures: "oid", result: "text", call: ofProcedure(func(o overload) any { return o.resultSQL() })},
	"pg_get_function_arguments":          procedureArguments,
	"pg_get_function_identity_arguments": procedureArguments,

	"_pg_char_max_length":         ofType(func(m measures) any { return m.characters }),
	"_pg_char_octet_length":       ofType(func(m measures) any { return m.octets }),
	"_pg_numeric_precision":       ofType(func(m measures) any { return m.precision }),
	"_pg_numeric_precision_radix": ofType(func(m measures) any { return m.radix }),
	"_pg_numeric_scale":           ofType(func(m measures) any { return m.scale }),
	"_pg_datetime_precision":      ofType(func(m measures) any { return m.fraction }),
}

// Functions returns the overloads of a catalog function, if there is one of that name.
func (c *Catalog) Functions(name string) (all []host.Function) {
	f, ok := functions[name]
	if !ok {
		return nil
	}
	for signature := range strings.SplitSeq(f.signatures, "|") {
		args := strings.Fields(signature)
		all = append(all, host.Function{Volatile: f.volatile, Args: typeOIDs(args), Result: types().byName[f.result].oid, Call: func(values []*string) (*string, error) {
			if !f.lenient && slices.Contains(values, nil) {
				return nil, nil
			}
			value, err := f.call(c, arguments{values, args})
			if value == nil || err != nil {
				return nil, err
			}
			text := fmt.Sprint(value)
			if _, ok := value.(bool); ok {
				text = text[:1]
			}
			return &text, nil
		}})
	}
	return all
}

func typeOIDs(names []string) []uint32 {
	oids := make([]uint32, len(names))
	for i, name := range names {
		oids[i] = types().byName[name].oid
	}
	return oids
}

func userByID(c *Catalog, in arguments) (any, error) {
	for _, a := range c.accounts() {
		if a.oid == in.oid(0) {
			return a.name, nil
		}
	}
	return fmt.Sprintf("unknown (OID=%d)", in.oid(0)), nil
}

func indexDef(_ *Catalog, k *class, in arguments) (any, error) {
	switch {
	case k.kind != indexKind:
		return nil, nil
	case len(in.values) == 1 || in.number(1) == 0:
		return k.indexSQL(in.flag(2)), nil
	case in.number(1) < 0 || in.number(1) > int64(len(k.attributes)):
		return "", nil
	}
	return column.QuoteName(k.attributes[in.number(1)-1].Name), nil
}

func viewDef(c *Catalog, k *class, _ arguments) (any, error) { return c.viewSQL(k)() }

func databaseSize(c *Catalog, _ arguments) (any, error) {
	all, err := c.usage()
	var bytes int64
	for _, u := range all {
		bytes += u.bytes
	}
	return bytes, err
}
