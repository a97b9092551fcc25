// Package value holds the types that a query can compute with, which are more
// than a table can store, and single values of them with their text and binary
// forms. It knows nothing of parse trees, and of DuckDB only its type names.
//
// Here and in the packages above, a refusal is raised with Raise and turned
// into an error by Catch at the edge, since it can arise at any depth.
package value

import (
	"fmt"
	"strings"

	"tocsin/storage/column"
)

// Rep says how DuckDB holds a type's values.
type Rep uint8

// The representations, each with the fields of a Datum that it uses.
const (
	RepBool      Rep = iota // Int
	RepInt16                // Int
	RepInt32                // Int
	RepInt64                // Int
	RepFloat32              // Float
	RepFloat64              // Float
	RepDecimal              // Bytes, the text form: a numeric whose scale is known beforehand
	RepNumber               // Bytes, the text form: any numeric. DuckDB holds "sortkey text"
	RepText                 // Bytes
	RepBlob                 // Bytes
	RepDate                 // Int
	RepTime                 // Int
	RepTimestamp            // Int. Those with a time zone are held in UTC
	RepInterval             // Months, Days, Int
	RepList                 // Items
	RepStruct               // Items
)

var repNames = [...]string{"BOOLEAN", "SMALLINT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "", "VARCHAR", "VARCHAR", "BLOB", "DATE", "TIME", "TIMESTAMP", "INTERVAL"}

// Type is one of PostgreSQL's types with its representation. Two are the same
// to a user when their OIDs are equal. It never changes.
type Type struct {
	OID uint32
	// Name is the catalog's, and Title is what messages say.
	Name, Title string
	Size        int16
	// Category is pg_type's typcategory.
	Category byte
	Rep      Rep
	// Kind, unless zero, is the kind of column that has the same forms.
	Kind column.Kind
	// Scale belongs to RepDecimal, Elem to RepList and Fields to RepStruct.
	Scale  int
	Elem   *Type
	Fields []Field

	array *Type
	// fromZero marks an array whose subscripts start at 0.
	fromZero bool
}

// Field is one part of a record.
type Field struct {
	Name string
	Type *Type
}

var (
	byOID  = map[uint32]*Type{}
	byName = map[string]*Type{}
)

func define(oid, arrayOID uint32, name, title string, size int16, category byte, rep Rep) *Type {
	t := &Type{OID: oid, Name: name, Title: title, Size: size, Category: category, Rep: rep}
	if kind, ok := column.KindOf(oid); ok && kind != column.Numeric {
		t.Kind = kind
	}
	byOID[oid], byName[name] = t, t
	if arrayOID != 0 {
		t.array = define(arrayOID, 0, "_"+name, title+"[]", -1, 'A', RepList)
		t.array.Elem = t
	}
	return t
}

func vector(oid uint32, name string, elem *Type) *Type {
	t := define(oid, 0, name, name, -1, 'A', RepList)
	t.Elem, t.fromZero = elem, true
	return t
}

// The types.
var (
	Bool         = define(16, 1000, "bool", "boolean", 1, 'B', RepBool)
	Bytea        = define(17, 1001, "bytea", "bytea", -1, 'U', RepBlob)
	Char         = define(18, 1002, "char", `"char"`, 1, 'Z', RepText)
	Name         = define(19, 1003, "name", "name", 64, 'S', RepText)
	Int8         = define(20, 1016, "int8", "bigint", 8, 'N', RepInt64)
	Int2         = define(21, 1005, "int2", "smallint", 2, 'N', RepInt16)
	Int2Vector   = vector(22, "int2vector", Int2)
	Int4         = define(23, 1007, "int4", "integer", 4, 'N', RepInt32)
	Regproc      = define(24, 1008, "regproc", "regproc", 4, 'N', RepInt64)
	Text         = define(25, 1009, "text", "text", -1, 'S', RepText)
	OID          = define(26, 1028, "oid", "oid", 4, 'N', RepInt64)
	Xid          = define(28, 1011, "xid", "xid", 4, 'U', RepInt64)
	OIDVector    = vector(30, "oidvector", OID)
	JSON         = define(114, 199, "json", "json", -1, 'U', RepText)
	NodeTree     = define(194, 0, "pg_node_tree", "pg_node_tree", -1, 'Z', RepText)
	Float4       = define(700, 1021, "float4", "real", 4, 'N', RepFloat32)
	Float8       = define(701, 1022, "float8", "double precision", 8, 'N', RepFloat64)
	Unknown      = define(705, 0, "unknown", "unknown", -2, 'X', RepText)
	ACLItem      = define(1033, 1034, "aclitem", "aclitem", 12, 'U', RepText)
	Bpchar       = define(1042, 1014, "bpchar", "character", -1, 'S', RepText)
	Varchar      = define(1043, 1015, "varchar", "character varying", -1, 'S', RepText)
	Date         = define(1082, 1182, "date", "date", 4, 'D', RepDate)
	Time         = define(1083, 1183, "time", "time without time zone", 8, 'D', RepTime)
	Timestamp    = define(1114, 1115, "timestamp", "timestamp without time zone", 8, 'D', RepTimestamp)
	TimestampTZ  = define(1184, 1185, "timestamptz", "timestamp with time zone", 8, 'D', RepTimestamp)
	Interval     = define(1186, 1187, "interval", "interval", 16, 'T', RepInterval)
	Numeric      = define(1700, 1231, "numeric", "numeric", -1, 'N', RepNumber)
	Regprocedure = define(2202, 2207, "regprocedure", "regprocedure", 4, 'N', RepInt64)
	Regclass     = define(2205, 2210, "regclass", "regclass", 4, 'N', RepInt64)
	Regtype      = define(2206, 2211, "regtype", "regtype", 4, 'N', RepInt64)
	Record       = define(2249, 2287, "record", "record", -1, 'P', RepStruct)
	Void         = define(2278, 0, "void", "void", 4, 'P', RepText)
	UUID         = define(2950, 2951, "uuid", "uuid", 16, 'U', RepBlob)
	JSONB        = define(3802, 3807, "jsonb", "jsonb", -1, 'U', RepText)
	Regnamespace = define(4089, 4090, "regnamespace", "regnamespace", 4, 'N', RepInt64)
	Regrole      = define(4096, 4097, "regrole", "regrole", 4, 'N', RepInt64)

	// These stand for other types in the signatures of functions.
	Any         = define(2276, 0, "any", `"any"`, 4, 'P', RepText)
	AnyArray    = define(2277, 0, "anyarray", "anyarray", -1, 'P', RepText)
	AnyElement  = define(2283, 0, "anyelement", "anyelement", 4, 'P', RepText)
	AnyNonArray = define(2776, 0, "anynonarray", "anynonarray", 4, 'P', RepText)
)

// Opaque returns a type that is only passed through as text, for a catalog
// column whose type is not known here.
func Opaque(oid uint32) *Type {
	name := fmt.Sprintf("type %d", oid)
	return &Type{OID: oid, Name: name, Title: name, Size: -1, Category: 'U', Rep: RepText}
}

// MaxDecimalDigits is the precision of RepDecimal.
const MaxDecimalDigits = 38

var decimals = func() (types [MaxDecimalDigits + 1]Type) {
	for scale := range types {
		types[scale] = *Numeric
		types[scale].Rep, types[scale].Scale = RepDecimal, scale
	}
	return types
}()

// Decimal returns numeric, for values that all have that scale.
func Decimal(scale int) *Type { return &decimals[scale] }

// ByOID returns a type, or nil.
func ByOID(oid uint32) *Type { return byOID[oid] }

// ByName returns the type of that name in the catalog, or nil.
func ByName(name string) *Type { return byName[name] }

// OfColumn returns the type of a table's column.
func OfColumn(t column.Type) *Type {
	if t.Kind == column.Numeric && !t.IsBareNumeric() {
		return Decimal(t.Scale)
	}
	return byOID[t.Kind.OID()]
}

// RecordOf returns the record type with those fields.
func RecordOf(fields ...Field) *Type {
	t := *Record
	t.Fields = fields
	return &t
}

// Array returns the type of arrays of t, or nil if there is none.
func (t *Type) Array() *Type {
	if t.array == nil || t.array.Elem == t {
		return t.array
	}
	array := *t.array
	array.Elem = t
	return &array
}

// List is Array for values that only DuckDB and Go see, which may be of any type.
func (t *Type) List() *Type {
	if t.array != nil {
		return t.Array()
	}
	return &Type{Name: "_" + t.Name, Title: t.Title + "[]", Size: -1, Category: 'A', Rep: RepList, Elem: t}
}

// General returns the type that can hold every value of t's OID.
func (t *Type) General() *Type {
	switch {
	case t.Rep == RepDecimal:
		return Numeric
	case t.Rep == RepList && t.Elem.Rep == RepDecimal:
		return Numeric.array
	}
	return t
}

// BasedLike returns the array type t with the first subscript that other has.
func (t *Type) BasedLike(other *Type) *Type {
	if t.fromZero == other.fromZero || t.IsVector() {
		return t
	}
	based := *t
	based.fromZero = other.fromZero
	return &based
}

// Is reports whether a user sees the two as the same type.
func (t *Type) Is(other *Type) bool { return t.OID == other.OID }

// Preferred is pg_type's typispreferred.
func (t *Type) Preferred() bool {
	return t == Bool || t == Text || t == Float8 || t == OID || t == TimestampTZ || t == Interval
}

// IsPolymorphic is true of the types that stand for the others of a call.
func (t *Type) IsPolymorphic() bool { return t == AnyElement || t == AnyArray || t == AnyNonArray }

// IsInteger is true of the three integer types.
func (t *Type) IsInteger() bool { return t.Kind.IsInteger() }

// IsReg is true of the types that are an OID shown as a name.
func (t *Type) IsReg() bool { return t.Rep == RepInt64 && strings.HasPrefix(t.Name, "reg") }

// IsVector is true of the array types of the catalog that print without braces.
func (t *Type) IsVector() bool { return t == Int2Vector || t == OIDVector }

// Walk calls visit for t and for every type within it.
func (t *Type) Walk(visit func(*Type)) {
	visit(t)
	if t.Elem != nil {
		t.Elem.Walk(visit)
	}
	for _, f := range t.Fields {
		f.Type.Walk(visit)
	}
}

// SQL spells the representation in DuckDB's dialect.
func (t *Type) SQL() string {
	switch t.Rep {
	case RepDecimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", MaxDecimalDigits, t.Scale)
	case RepList:
		return t.Elem.SQL() + "[]"
	case RepStruct:
		// DuckDB has no empty struct, so every one starts with a spare field.
		sql := "STRUCT(f0 BOOLEAN"
		for i, f := range t.Fields {
			sql += fmt.Sprintf(", f%d %s", i+1, f.Type.SQL())
		}
		return sql + ")"
	}
	return repNames[t.Rep]
}

// SameRep reports whether values of the two types are held alike.
func (t *Type) SameRep(other *Type) bool {
	return t == other || t.Rep == other.Rep && t.SQL() == other.SQL()
}
