package syntax

import (
	"regexp"
	"slices"
	"sync"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/objects"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

// Names returns the strings of a list of String nodes.
func Names(nodes []*pg.Node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.GetString_().GetSval()
	}
	return names
}

// Qualified splits a name from its schema, which may be "".
func Qualified(nodes []*pg.Node) (schema, name string) {
	parts := Names(nodes)
	if len(parts) > 1 {
		schema = parts[len(parts)-2]
	}
	return schema, parts[len(parts)-1]
}

// IsStar is true of a name that ends in *.
func IsStar(fields []*pg.Node) bool {
	return len(fields) > 0 && fields[len(fields)-1].GetAStar() != nil
}

// Direction returns the SQL of a sort key's direction, with the place of NULL.
func Direction(by *pg.SortBy) string {
	descending := by.SortbyDir == pg.SortByDir_SORTBY_DESC
	if using := Names(by.UseOp); len(using) > 0 {
		if descending = using[len(using)-1] == ">"; !descending && using[len(using)-1] != "<" {
			value.Raise(sqlerr.WrongObjectType, "operator %s is not a valid ordering operator", using[len(using)-1])
		}
	}
	sql := " ASC"
	if descending {
		sql = " DESC"
	}
	if by.SortbyNulls == pg.SortByNulls_SORTBY_NULLS_FIRST || descending && by.SortbyNulls != pg.SortByNulls_SORTBY_NULLS_LAST {
		return sql + " NULLS FIRST"
	}
	return sql + " NULLS LAST"
}

// TypeNamed returns the type and the typmod that a cast names. It may raise an error.
func TypeNamed(n *pg.TypeName) (*value.Type, int32) {
	_, name := Qualified(n.Names)
	t := objects.TypeNamed(name, len(n.ArrayBounds) > 0)
	var mods []int32
	for _, node := range n.Typmods {
		if node.GetAConst().GetIval() == nil {
			value.Raise(sqlerr.SyntaxError, "type modifiers must be integers")
		}
		mods = append(mods, node.GetAConst().GetIval().Ival)
	}
	if name == "datetime" && len(mods) == 0 {
		mods = []int32{0}
	}
	if len(mods) == 0 {
		return t, -1
	}
	base := t
	if t.Elem != nil {
		base = t.Elem
	}
	const header = 4
	switch first, second := mods[0], append(mods, 0)[1]; {
	case base == value.Interval && len(mods) == 1:
		return t, first<<16 | 0xffff
	case base == value.Interval:
		return t, first<<16 | min(second, 6)
	case base == value.Numeric && len(mods) <= 2 && first >= 1 && first <= 1000 && max(second, -second) <= 1000:
		return t, (first<<16 | second&0x7ff) + header
	case (base == value.Varchar || base == value.Bpchar) && len(mods) == 1 && first >= 1 && first <= 10<<20:
		return t, first + header
	case base.Category == 'D' && base != value.Date && len(mods) == 1 && first >= 0:
		return t, min(first, 6)
	case base == value.Numeric || base == value.Varchar || base == value.Bpchar:
		value.Raise(sqlerr.InvalidParameterValue, "invalid length or precision for type %s", base.Title)
	}
	panic(sqlerr.New(sqlerr.SyntaxError, `type modifier is not allowed for type "%s"`, name))
}

// CheckForm refuses syntax that does not go with the kind of function.
func CheckForm(m builtin.Match, call *pg.FuncCall, pos int) {
	wrong := func(format string) { panic(sqlerr.New(sqlerr.WrongObjectType, format, m.Name).At(pos)) }
	switch plain := m.Kind == builtin.Scalar || m.Kind == builtin.Set; {
	case plain && (call.AggStar || call.AggDistinct || len(call.AggOrder) > 0 || call.AggFilter != nil || call.Over != nil):
		wrong("%s is not an aggregate function or a window function")
	case m.Kind == builtin.Window && call.Over == nil:
		wrong("window function %s requires an OVER clause")
	case m.Kind == builtin.OrderedSet && !call.AggWithinGroup:
		wrong("WITHIN GROUP is required for ordered-set aggregate %s")
	case m.Kind != builtin.OrderedSet && call.AggWithinGroup:
		wrong("%s is not an ordered-set aggregate, so it cannot have WITHIN GROUP")
	case m.Kind == builtin.Aggregate && len(m.Args) == 0 && !call.AggStar:
		wrong("%s(*) must be used to call a parameterless aggregate function")
	case call.Over != nil && (call.AggDistinct || len(call.AggOrder) > 0 || m.Kind == builtin.Window && call.AggFilter != nil):
		panic(value.Unsupported("DISTINCT, ORDER BY or FILTER in this window function").WithHint("Aggregate in a subquery first.").At(pos))
	}
}

// Text returns a subquery as SQL, which is the same for two that differ only in their places.
func Text(link *pg.SubLink) (string, error) {
	selected := pg.MakeResTargetNodeWithVal(&pg.Node{Node: &pg.Node_SubLink{SubLink: link}}, 0)
	stmt := &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: &pg.SelectStmt{
		TargetList: []*pg.Node{selected}, Op: pg.SetOperation_SETOP_NONE, LimitOption: pg.LimitOption_LIMIT_OPTION_DEFAULT,
	}}}
	return pg.Deparse(&pg.ParseResult{Version: treeVersion(), Stmts: []*pg.RawStmt{{Stmt: stmt}}})
}

var treeVersion = sync.OnceValue(func() int32 { return value.Must(pg.Parse("")).Version })

// intervalFields gives the bit of each field in an interval's typmod, smallest field first.
var intervalFields = []struct {
	bit  int32
	unit string
}{{12, "second"}, {11, "minute"}, {10, "hour"}, {3, "day"}, {1, "month"}, {2, "year"}}

// With the fields MINUTE TO SECOND, a time of twoFields has no hours.
const minuteToSecond = 1<<11 | 1<<12

var twoFields = regexp.MustCompile(`(^|[^:\d])(\d+:\d+(?:$|[^:\d]))`)

// SmallestField names the last field of an interval type.
func SmallestField(typmod int32) string {
	unit := "second"
	for _, f := range slices.Backward(intervalFields) {
		if typmod>>16&(1<<f.bit) != 0 {
			unit = f.unit
		}
	}
	return unit
}

// WithHours returns the literal of an interval type so that it reads the same without the type's fields.
func WithHours(text string, typmod int32) string {
	if typmod>>16 == minuteToSecond {
		return twoFields.ReplaceAllString(text, "${1}0:$2")
	}
	return text
}
