// Package cast says which types PostgreSQL converts to which, and converts single
// values. It knows nothing of parse trees or of DuckDB, and raises its errors as
// package value does.
package cast

import (
	"slices"

	"tocsin/sqlfront/query/value"
)

// Context says where a cast may happen. Each allows more than the one before.
type Context uint8

// The contexts of pg_cast.
const (
	Never Context = iota
	Explicit
	Assignment
	Implicit
)

var (
	// tower lists the numbers so that each is implicitly cast to those after it.
	tower = []*value.Type{value.Int2, value.Int4, value.Int8, value.Numeric, value.Float4, value.Float8}

	// casts holds the casts that no rule of Castable gives.
	casts = map[[2]*value.Type]Context{
		{value.Name, value.Text}: Implicit, {value.Char, value.Text}: Implicit, {value.NodeTree, value.Text}: Implicit,
		{value.Text, value.Char}: Assignment, {value.Varchar, value.Char}: Assignment, {value.Bpchar, value.Char}: Assignment,
		{value.Text, value.Regclass}: Implicit, {value.Varchar, value.Regclass}: Implicit,
		{value.Date, value.Timestamp}: Implicit, {value.Date, value.TimestampTZ}: Implicit, {value.Timestamp, value.TimestampTZ}: Implicit,
		{value.Timestamp, value.Date}: Assignment, {value.Timestamp, value.Time}: Assignment,
		{value.TimestampTZ, value.Date}: Assignment, {value.TimestampTZ, value.Time}: Assignment, {value.TimestampTZ, value.Timestamp}: Assignment,
		{value.Time, value.Interval}: Implicit, {value.Interval, value.Time}: Assignment,
		{value.JSON, value.JSONB}: Assignment, {value.JSONB, value.JSON}: Assignment, {value.JSONB, value.Bool}: Explicit,
		{value.Int4, value.Bool}: Explicit, {value.Bool, value.Int4}: Explicit,
		{value.Regproc, value.Regprocedure}: Implicit, {value.Regprocedure, value.Regproc}: Implicit,
	}
)

// Rank is the place of a type among the numbers, from the narrowest, or -1.
func Rank(t *value.Type) int { return slices.IndexFunc(tower, t.Is) }

// IsOID is true of oid and of the reg types.
func IsOID(t *value.Type) bool { return t == value.OID || t.IsReg() }

// Castable says where from may be cast to to.
func Castable(from, to *value.Type) Context {
	if context, ok := casts[[2]*value.Type{from, to}]; ok {
		return context
	}
	switch {
	case from.Is(to) || from == value.Unknown:
		return Implicit
	case Rank(from) >= 0 && Rank(from) < Rank(to):
		return Implicit
	case Rank(from) >= 0 && Rank(to) >= 0:
		return Assignment
	case from.IsInteger() && IsOID(to), from == value.OID && to.IsReg(), from.IsReg() && to == value.OID:
		return Implicit
	case IsOID(from) && (to == value.Int4 || to == value.Int8):
		return Assignment
	case from == value.JSONB && Rank(to) >= 0:
		return Explicit
	case from.Rep == value.RepList && to.Rep == value.RepList && !to.IsVector():
		return Castable(from.Elem, to.Elem)
	case from.Category == 'S' && to.Category == 'S' && from != value.Name:
		return Implicit
	case to.Category == 'S':
		return Assignment
	case from.Category == 'S':
		return Explicit
	}
	return Never
}

// Common returns the type that values of all these types become in a UNION or a
// CASE. If there is none, clash is the place of the first that does not fit,
// and otherwise -1.
func Common(types []*value.Type) (common *value.Type, clash int) {
	common = value.Unknown
	for i, t := range types {
		switch {
		case t == value.Unknown:
		case common == value.Unknown:
			common = t
		case t.Category != common.Category:
			return common, i
		case !common.Preferred() && Castable(common, t) == Implicit && Castable(t, common) < Implicit:
			common = t
		}
	}
	if common == value.Unknown {
		return value.Text, -1
	}
	for i, t := range types {
		switch {
		case t == value.Unknown:
		case Castable(t, common) < Implicit:
			return common, i
		case common.Rep == value.RepStruct && !t.SameRep(common):
			return common, i
		case !t.SameRep(common) && (!t.IsInteger() || common.Scale != 0):
			// Each numeric keeps its own scale.
			common = common.General()
		}
	}
	return common, -1
}
