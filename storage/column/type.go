// Package column is the vocabulary of every layer: types, their text and
// binary forms, and columnar batches of rows. It knows nothing of SQL
// statements, sockets or the store.
package column

import (
	"fmt"
	"math"
)

// Kind is a type without its precision or length. The numbers are stored.
type Kind uint8

// The kinds, each with how a Vector holds it.
const (
	Bool             Kind = iota + 1 // Ints: 0 or 1
	Int2                             // Ints
	Int4                             // Ints
	Int8                             // Ints
	Float4                           // Floats, each exactly a float32
	Float8                           // Floats
	Numeric                          // Bytes: the value times 10^Scale, 16 bytes, little-endian two's complement; but see IsBareNumeric
	Text                             // Bytes: valid UTF-8
	Varchar                          // Bytes: valid UTF-8
	Date                             // Ints: days since 1970-01-01
	Time                             // Ints: microseconds since midnight
	Timestamp                        // Ints: microseconds since 1970-01-01
	TimestampTZ                      // Ints: microseconds since 1970-01-01 UTC
	UUID                             // Bytes: 16, in network order
	Bytea                            // Bytes
	JSON                             // Bytes: the text as it came
	JSONB                            // Bytes: PostgreSQL's canonical text form
	Interval                         // Ints: microseconds; an interval in system views and metrics
	CalendarInterval                 // Bytes: 16, as AppendParts writes them; an interval in a table
)

// The values of 'infinity'. Their negatives are '-infinity'.
const (
	InfiniteTimestamp = math.MaxInt64
	InfiniteDate      = math.MaxInt32
)

// Class says which slice of a Vector holds a kind's values.
type Class uint8

// The three representations.
const (
	IntClass Class = iota
	FloatClass
	BytesClass
)

var kinds = [...]struct {
	name  string
	oid   uint32
	class Class
}{
	Bool:             {"boolean", 16, IntClass},
	Int2:             {"smallint", 21, IntClass},
	Int4:             {"integer", 23, IntClass},
	Int8:             {"bigint", 20, IntClass},
	Float4:           {"real", 700, FloatClass},
	Float8:           {"double precision", 701, FloatClass},
	Numeric:          {"numeric", 1700, BytesClass},
	Text:             {"text", 25, BytesClass},
	Varchar:          {"character varying", 1043, BytesClass},
	Date:             {"date", 1082, IntClass},
	Time:             {"time", 1083, IntClass},
	Timestamp:        {"timestamp", 1114, IntClass},
	TimestampTZ:      {"timestamptz", 1184, IntClass},
	UUID:             {"uuid", 2950, BytesClass},
	Bytea:            {"bytea", 17, BytesClass},
	JSON:             {"json", 114, BytesClass},
	JSONB:            {"jsonb", 3802, BytesClass},
	Interval:         {"interval", 1186, IntClass},
	CalendarInterval: {"interval", 1186, BytesClass},
}

// Class returns the representation of the kind's values.
func (k Kind) Class() Class { return kinds[k].class }

// OID is PostgreSQL's identifier of the type.
func (k Kind) OID() uint32 { return kinds[k].oid }

// KindOf is the reverse of OID, for the kinds that tables have.
func KindOf(oid uint32) (Kind, bool) {
	for k := CalendarInterval; k >= Bool; k-- {
		if k.OID() == oid {
			return k, true
		}
	}
	return 0, false
}

// IsInteger is true of the three integer kinds.
func (k Kind) IsInteger() bool { return k == Int2 || k == Int4 || k == Int8 }

// IsText is true of text and varchar.
func (k Kind) IsText() bool { return k == Text || k == Varchar }

// IsTimestamp is true of timestamps with and without a time zone.
func (k Kind) IsTimestamp() bool { return k == Timestamp || k == TimestampTZ }

// Unspecified is the Precision of a type that was declared without one.
const Unspecified = -1

// Type is a kind with its modifiers. Make one with Of, or set Precision.
type Type struct {
	Kind Kind `json:"kind"`
	// Precision counts a numeric's digits, a varchar's characters or a time's
	// fractional digits. It is Unspecified for every other kind.
	Precision int `json:"precision"`
	// Scale counts a numeric's digits after the point.
	Scale int `json:"scale,omitempty"`
}

// Of returns the type of that kind with no modifier.
func Of(k Kind) Type { return Type{Kind: k, Precision: Unspecified} }

// IsBareNumeric is true of numeric without a precision. Each of its values has a scale of
// its own, so a Vector holds their text forms.
func (t Type) IsBareNumeric() bool { return t.Kind == Numeric && t.Precision == Unspecified }

// String spells the type as CREATE TABLE takes it.
func (t Type) String() string {
	name := kinds[t.Kind].name
	switch {
	case t.Precision == Unspecified:
		return name
	case t.Kind == Numeric:
		return fmt.Sprintf("%s(%d,%d)", name, t.Precision, t.Scale)
	}
	return fmt.Sprintf("%s(%d)", name, t.Precision)
}

// Typmod is PostgreSQL's encoding of the modifiers.
func (t Type) Typmod() int32 {
	const header = 4
	switch {
	case t.Precision == Unspecified:
		return -1
	case t.Kind == Numeric:
		return int32(t.Precision<<16|t.Scale) + header
	case t.Kind == Varchar:
		return int32(t.Precision) + header
	}
	return int32(t.Precision)
}

// TypeOf returns the type that has PostgreSQL's OID and typmod, if a column can have it.
func TypeOf(oid uint32, typmod int32) (Type, bool) {
	const header = 4
	kind, ok := KindOf(oid)
	t := Of(kind)
	switch {
	case typmod < 0:
	case kind == Numeric:
		t.Precision, t.Scale = int(typmod-header)>>16, int(typmod-header)&0xffff
		ok = t.Precision <= MaxNumericDigits && t.Scale <= t.Precision
	case kind == Varchar:
		t.Precision = int(typmod - header)
	case kind == Time || kind.IsTimestamp():
		t.Precision = int(typmod)
	}
	return t, ok
}
