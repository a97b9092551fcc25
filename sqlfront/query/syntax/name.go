// Package syntax reads what PostgreSQL's parse trees say by their form alone: names,
// types and options. It knows nothing of scopes or of DuckDB, and raises its errors
// as package value does.
package syntax

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// Subqueries has the name of each scalar subquery's column.
type Subqueries map[*pg.SubLink]string

// ColumnName is the name that PostgreSQL gives a target without an alias, once it is translated.
func (known Subqueries) ColumnName(node *pg.Node) string {
	if name, _ := known.suggestedName(node); name != "" {
		return name
	}
	return "?column?"
}

// suggestedName returns a name, and whether it is firm: a cast around it then keeps it.
func (known Subqueries) suggestedName(node *pg.Node) (name string, firm bool) {
	switch n := node.GetNode().(type) {
	case *pg.Node_ColumnRef:
		return lastName(n.ColumnRef.Fields), true
	case *pg.Node_AIndirection:
		if name := lastName(n.AIndirection.Indirection); name != "" {
			return name, true
		}
		return known.suggestedName(n.AIndirection.Arg)
	case *pg.Node_FuncCall:
		return lastName(n.FuncCall.Funcname), true
	case *pg.Node_AExpr:
		if n.AExpr.Kind == pg.A_Expr_Kind_AEXPR_NULLIF {
			return "nullif", true
		}
	case *pg.Node_TypeCast:
		if name, firm := known.suggestedName(n.TypeCast.Arg); firm {
			return name, true
		}
		return lastName(n.TypeCast.TypeName.Names), false
	case *pg.Node_CollateClause:
		return known.suggestedName(n.CollateClause.Arg)
	case *pg.Node_CaseExpr:
		if name, firm := known.suggestedName(n.CaseExpr.Defresult); firm {
			return name, true
		}
		return "case", false
	case *pg.Node_SubLink:
		return known.subLinkName(n.SubLink)
	case *pg.Node_GroupingFunc:
		return "grouping", true
	case *pg.Node_AArrayExpr:
		return "array", true
	case *pg.Node_RowExpr:
		return "row", true
	case *pg.Node_CoalesceExpr:
		return "coalesce", true
	case *pg.Node_MinMaxExpr:
		return strings.ToLower(strings.TrimPrefix(n.MinMaxExpr.Op.String(), "IS_")), true
	case *pg.Node_SqlvalueFunction:
		return ValueFunctionName(n.SqlvalueFunction), true
	}
	return "", false
}

func lastName(nodes []*pg.Node) (last string) {
	for _, name := range Names(nodes) {
		if name != "" {
			last = name
		}
	}
	return last
}

// ValueFunctionName returns a name such as current_date.
func ValueFunctionName(f *pg.SQLValueFunction) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(f.Op.String(), "SVFOP_"), "_N"))
}

func (known Subqueries) subLinkName(link *pg.SubLink) (string, bool) {
	switch link.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return "exists", true
	case pg.SubLinkType_ARRAY_SUBLINK:
		return "array", true
	case pg.SubLinkType_EXPR_SUBLINK:
		return known[link], true
	}
	return "", false
}
