package column

import (
	"maps"
	"slices"
	"strings"

	"tocsin/storage/sqlerr"
)

var kindsByName = map[string]Kind{
	"bool": Bool, "boolean": Bool,
	"int2": Int2, "smallint": Int2,
	"int4": Int4, "int": Int4, "integer": Int4,
	"int8": Int8, "bigint": Int8, "long": Int8,
	"float4": Float4, "real": Float4,
	"float8": Float8, "float": Float8, "double": Float8, "double precision": Float8,
	"numeric": Numeric, "decimal": Numeric, "dec": Numeric,
	"text": Text, "string": Text, "symbol": Text,
	"varchar": Varchar, "character varying": Varchar,
	"date": Date,
	"time": Time, "time without time zone": Time,
	"timestamp": Timestamp, "timestamp without time zone": Timestamp, "datetime": Timestamp,
	"timestamptz": TimestampTZ, "timestamp with time zone": TimestampTZ,
	"uuid": UUID, "bytea": Bytea, "json": JSON, "jsonb": JSONB, "interval": CalendarInterval,
}

// TypeNamed returns the type that a table's column can be declared with under
// this name, which is in lower case and may start with "pg_catalog.".
func TypeNamed(name string, modifiers []int) (Type, error) {
	name = strings.TrimPrefix(name, "pg_catalog.")
	kind, ok := kindsByName[name]
	if !ok {
		return Type{}, unknownType(name)
	}
	t := Of(kind)
	switch {
	case kind == Numeric:
		return numericType(modifiers)
	case len(modifiers) == 0:
		if name == "datetime" {
			t.Precision = 0
		}
	case name == "float" && len(modifiers) == 1 && modifiers[0] >= 1 && modifiers[0] <= 53:
		if modifiers[0] <= 24 {
			t.Kind = Float4
		}
	case kind == CalendarInterval:
		return t, sqlerr.New(sqlerr.FeatureNotSupported, "an interval with fields or a precision is not supported here").
			WithHint("Write interval alone, and any unit inside the quotes, as in interval '5 minutes'.")
	case kind != Varchar && kind != Time && !kind.IsTimestamp():
		return t, sqlerr.New(sqlerr.SyntaxError, "type modifier is not allowed for type %q", name)
	case len(modifiers) > 1 || modifiers[0] < 0:
		return t, sqlerr.New(sqlerr.InvalidParameterValue, "invalid type modifier")
	case kind == Varchar:
		const longest = 10 << 20
		if t.Precision = modifiers[0]; t.Precision < 1 || t.Precision > longest {
			return t, sqlerr.New(sqlerr.InvalidParameterValue, "length for type varchar must be between 1 and %d", longest)
		}
	default:
		t.Precision = min(modifiers[0], 6)
	}
	return t, nil
}

func numericType(modifiers []int) (Type, error) {
	t := Of(Numeric)
	switch len(modifiers) {
	case 0:
		return t, nil
	case 1:
		t.Precision = modifiers[0]
	case 2:
		t.Precision, t.Scale = modifiers[0], modifiers[1]
	}
	switch {
	case t.Precision < 1:
		return t, sqlerr.New(sqlerr.InvalidParameterValue, "invalid NUMERIC type modifier")
	case t.Precision > MaxNumericDigits || t.Scale < 0 || t.Scale > t.Precision:
		return t, sqlerr.New(sqlerr.FeatureNotSupported, "type %s is not supported", t).
			WithHint("The precision is at most %d, and the scale is between 0 and the precision.", MaxNumericDigits)
	}
	return t, nil
}

func unknownType(name string) error {
	const available = "The types are bool, int2, int4, int8, float4, float8, numeric, text, varchar(n), " +
		"date, time, timestamp, timestamptz, interval, uuid, bytea, json and jsonb."
	unsupported := sqlerr.New(sqlerr.FeatureNotSupported, "a column of type %s is not supported", name)
	switch name {
	case "bpchar", "char", "character", "name":
		return unsupported.WithHint("Use text or varchar(n).")
	case "timetz", "money", "inet", "cidr", "macaddr", "bit", "varbit", "xml", "oid", "point", "tsvector":
		return unsupported.WithHint(available)
	}
	return sqlerr.New(sqlerr.UndefinedObject, "type %q does not exist", name).
		Suggest(name, slices.Sorted(maps.Keys(kindsByName)), available)
}

// keywords lists, in order, the words that PostgreSQL's grammar does not take
// as a name everywhere.
var keywords = slices.Sorted(strings.FieldsSeq(`
	all analyse analyze and any array as asc asymmetric authorization between bigint binary bit boolean both
	case cast char character check coalesce collate collation column concurrently constraint create cross
	current_catalog current_date current_role current_schema current_time current_timestamp current_user dec
	decimal default deferrable desc distinct do else end except exists extract false fetch float for foreign
	freeze from full grant greatest group grouping having ilike in initially inner inout int integer
	intersect interval into is isnull join json json_array json_arrayagg json_exists json_object
	json_objectagg json_query json_scalar json_serialize json_table json_value lateral leading least left
	like limit localtime localtimestamp merge_action national natural nchar none normalize not notnull null
	nullif numeric offset on only or order out outer overlaps overlay placing position precision primary
	real references returning right row select session_user setof similar smallint some substring symmetric
	system_user table tablesample then time timestamp to trailing treat trim true union unique user using
	values varchar variadic verbose when where window with xmlattributes xmlconcat xmlelement xmlexists
	xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable`))

// IsKeyword reports whether a word in lower case needs quotes to be a name everywhere.
func IsKeyword(word string) bool {
	_, found := slices.BinarySearch(keywords, word)
	return found
}

// QuoteName returns name as SQL spells it, in quotes only where they are needed.
func QuoteName(name string) string {
	if name != "" && !IsKeyword(name) && !isDigit(name[0]) && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == "" {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuoteLiteral returns text as a standard-conforming string constant.
func QuoteLiteral(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
