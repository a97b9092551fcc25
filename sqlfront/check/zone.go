package check

import (
	"regexp"
	"slices"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/pgtree"
	"tocsin/storage/column"
)

// PinTimes gives an offset to each literal that a timestamptz column of t is compared with, so
// that the expression means the same to any server. It reports whether the zone may still matter.
func PinTimes(t *catalog.Table, expression *pg.Node, zone *time.Location) (matters bool) {
	zoned := func(ref *pg.ColumnRef) bool {
		return ref != nil && t.Columns[t.Columns.Index(pgtree.Words(ref.Fields)[0])].Type.Kind == column.TimestampTZ
	}
	// settled are the uses of such columns that need no zone.
	settled := map[*pg.ColumnRef]bool{}
	pgtree.Walk(expression, func(e *pg.A_Expr) {
		if slices.Contains([]string{"+", "-", "||"}, pgtree.Words(e.Name)[0]) {
			return
		}
		for _, sides := range [][2]*pg.Node{{e.Lexpr, e.Rexpr}, {e.Rexpr, e.Lexpr}} {
			if ref := sides[0].GetColumnRef(); zoned(ref) {
				settled[ref] = zoned(sides[1].GetColumnRef()) || pin(sides[1], zone)
			}
		}
	})
	pgtree.Walk(expression, func(ref *pg.ColumnRef) { matters = matters || zoned(ref) && !settled[ref] })
	pgtree.Walk(expression, func(*pg.SQLValueFunction) { matters = true })
	pgtree.Walk(expression, func(cast *pg.TypeCast) {
		matters = matters || slices.Contains(pgtree.Words(cast.TypeName.Names), "timestamptz")
	})
	pgtree.Walk(expression, func(call *pg.FuncCall) {
		matters = matters || slices.ContainsFunc(pgtree.Words(call.Funcname), aboutTime.MatchString)
	})
	return matters
}

// aboutTime matches the names of all functions that can give a timestamptz.
var aboutTime = regexp.MustCompile(`now|time|date|age`)

// pin rewrites a string literal, or a list of them, as moments in UTC, and reports whether it was one.
func pin(literal *pg.Node, zone *time.Location) bool {
	if list := literal.GetList(); list != nil {
		return !slices.ContainsFunc(list.Items, func(item *pg.Node) bool { return !pin(item, zone) })
	}
	text, v := literal.GetAConst().GetSval(), column.NewVector(column.Of(column.TimestampTZ))
	if text == nil || v.ParseText([]byte(text.Sval), zone) != nil {
		return false
	}
	text.Sval = string(v.FormatText(nil, 0, time.UTC))
	return true
}
