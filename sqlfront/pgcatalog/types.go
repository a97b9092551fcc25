package pgcatalog

import (
	"encoding/csv"
	"fmt"
	"strconv"
	"strings"
	"sync"

	_ "embed" // types.csv

	"github.com/jackc/pgx/v5/pgtype"
)

// pgType is a type as PostgreSQL describes it.
type pgType struct {
	oid         uint32
	name, shown string // "int4" and "integer"
	length      int
	byValue     bool
	preferred   bool
	// The one-letter codes of typtype, typcategory, typalign and typstorage.
	kind, category, align, storage string
	collation                      uint32
	element, array                 uint32
	// io holds the functions for input, output, receive and send, by which some
	// drivers tell arrays from other types.
	io [4]procedure
}

type procedure struct {
	oid  uint32
	name string
}

var arrayIO = [4]procedure{{750, "array_in"}, {751, "array_out"}, {2400, "array_recv"}, {2401, "array_send"}}

type typeIndex struct {
	all    []*pgType
	byOID  map[uint32]*pgType
	byName map[string]*pgType
}

//go:embed types.csv
var typesFile string

// types lists those of types.csv, and their arrays.
var types = sync.OnceValue(func() typeIndex {
	records, err := csv.NewReader(strings.NewReader(typesFile)).ReadAll()
	if err != nil {
		panic(err)
	}
	index := typeIndex{byOID: map[uint32]*pgType{}, byName: map[string]*pgType{}}
	for _, r := range records[1:] {
		length, _ := strconv.Atoi(r[3])
		t := &pgType{
			oid: mustOID(r[0]), name: r[1], shown: r[2], length: length, byValue: r[4] == "t", kind: r[5], category: r[6],
			preferred: r[7] == "t", align: r[8], storage: r[9], collation: mustOID(r[10]), element: mustOID(r[11]), array: mustOID(r[12]),
		}
		for i := range t.io {
			oid, name, _ := strings.Cut(r[13+i], ":")
			t.io[i] = procedure{mustOID(oid), name}
		}
		index.all = append(index.all, t)
		if t.array != 0 {
			index.all = append(index.all, arrayOf(t))
		}
	}
	for _, t := range index.all {
		index.byOID[t.oid], index.byName[t.name] = t, t
	}
	return index
})

func arrayOf(t *pgType) *pgType {
	array := &pgType{
		oid: t.array, name: "_" + t.name, shown: t.shown + "[]", length: -1, kind: t.kind, category: "A",
		align: "i", storage: "x", collation: t.collation, element: t.oid, io: arrayIO,
	}
	if t.align == "d" {
		array.align = "d"
	}
	if t.kind == "p" {
		array.category = "P"
	}
	return array
}

// typeOf never returns nil: a view may have a column of a type that is not listed.
func typeOf(oid uint32) *pgType {
	if t := types().byOID[oid]; t != nil {
		return t
	}
	return &pgType{oid: oid, name: "???", shown: "???", length: -1, align: "i", storage: "x"}
}

func (t *pgType) isArray() bool { return t.io == arrayIO }

func (c *Catalog) pgType() ([]row, error) {
	return each(types().all, func(t *pgType) row {
		return row{
			"oid": t.oid, "typname": t.name, "typnamespace": catalogSchema.oid, "typowner": ownerOID, "typlen": t.length,
			"typbyval": t.byValue, "typtype": t.kind, "typcategory": t.category, "typispreferred": t.preferred,
			"typisdefined": true, "typdelim": ",", "typelem": t.element, "typarray": t.array,
			"typinput": t.io[0].oid, "typoutput": t.io[1].oid, "typreceive": t.io[2].oid, "typsend": t.io[3].oid,
			"typalign": t.align, "typstorage": t.storage, "typtypmod": -1, "typcollation": t.collation,
		}
	})
}

// typmodHeader is added to the modifier of the types of varying length.
const typmodHeader = 4

// formatType is format_type. A negative typmod stands for none.
func formatType(oid uint32, typmod int32) string {
	t := typeOf(oid)
	switch {
	case oid == 0:
		return "-"
	case typmod < 0:
		return t.shown
	case t.isArray():
		return formatType(t.element, typmod) + "[]"
	}
	m := measure(oid, typmod)
	switch oid {
	case pgtype.VarcharOID, pgtype.BPCharOID:
		if m.characters != nil {
			return fmt.Sprintf("%s(%d)", t.shown, m.characters)
		}
	case pgtype.NumericOID:
		if m.precision != nil {
			return fmt.Sprintf("numeric(%d,%d)", m.precision, m.scale)
		}
	case pgtype.TimeOID, pgtype.TimetzOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		word, zone, _ := strings.Cut(t.shown, " ")
		return fmt.Sprintf("%s(%d) %s", word, typmod, zone)
	}
	return t.shown
}

// measures are a type's sizes as the SQL standard has them. Each is an integer,
// or nil if it does not apply.
type measures struct{ characters, octets, precision, radix, scale, fraction any }

func measure(oid uint32, typmod int32) (m measures) {
	const maxOctets, maxCharacterBytes, microseconds = 1 << 30, 4, 6
	switch oid {
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID:
		m.octets = maxOctets
		if oid != pgtype.TextOID && typmod > typmodHeader {
			m.characters, m.octets = typmod-typmodHeader, (typmod-typmodHeader)*maxCharacterBytes
		}
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		m.precision, m.radix, m.scale = 8*typeOf(oid).length, 2, 0
	case pgtype.Float4OID:
		m.precision, m.radix = 24, 2
	case pgtype.Float8OID:
		m.precision, m.radix = 53, 2
	case pgtype.NumericOID:
		m.radix = 10
		if typmod >= typmodHeader {
			m.precision, m.scale = (typmod-typmodHeader)>>16, (typmod-typmodHeader)&0xffff
		}
	case pgtype.DateOID:
		m.fraction = 0
	case pgtype.IntervalOID:
		m.fraction = microseconds
	case pgtype.TimeOID, pgtype.TimetzOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		m.fraction = microseconds
		if typmod >= 0 {
			m.fraction = typmod
		}
	}
	return m
}
