package translate

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// columnName is the name that PostgreSQL gives a target without an alias, once it is translated.
func (t *translator) columnName(node *pg.Node) string {
	if name, _ := t.suggestedName(node); name != "" {
		return name
	}
	return "?column?"
}

// suggestedName returns a name, and whether it is firm: a cast around it then keeps it.
func (t *translator) suggestedName(node *pg.Node) (name string, firm bool) {
	switch n := node.GetNode().(type) {
	case *pg.Node_ColumnRef:
		return lastName(n.ColumnRef.Fields), true
	case *pg.Node_AIndirection:
		if name := lastName(n.AIndirection.Indirection); name != "" {
			return name, true
		}
		return t.suggestedName(n.AIndirection.Arg)
	case *pg.Node_FuncCall:
		return lastName(n.FuncCall.Funcname), true
	case *pg.Node_AExpr:
		if n.AExpr.Kind == pg.A_Expr_Kind_AEXPR_NULLIF {
			return "nullif", true
		}
	case *pg.Node_TypeCast:
		if name, firm := t.suggestedName(n.TypeCast.Arg); firm {
			return name, true
		}
		return lastName(n.TypeCast.TypeName.Names), false
	case *pg.Node_CollateClause:
		return t.suggestedName(n.CollateClause.Arg)
	case *pg.Node_CaseExpr:
		if name, firm := t.suggestedName(n.CaseExpr.Defresult); firm {
			return name, true
		}
		return "case", false
	case *pg.Node_SubLink:
		return t.subLinkName(n.SubLink)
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
		return valueFunctionName(n.SqlvalueFunction), true
	}
	return "", false
}

func lastName(nodes []*pg.Node) (last string) {
	for _, name := range names(nodes) {
		if name != "" {
			last = name
		}
	}
	return last
}

func valueFunctionName(f *pg.SQLValueFunction) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(f.Op.String(), "SVFOP_"), "_N"))
}

func (t *translator) subLinkName(link *pg.SubLink) (string, bool) {
	switch link.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return "exists", true
	case pg.SubLinkType_ARRAY_SUBLINK:
		return "array", true
	case pg.SubLinkType_EXPR_SUBLINK:
		return t.subqueryNames[link], true
	}
	return "", false
}
