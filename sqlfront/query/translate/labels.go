package translate

import (
	"slices"
	"strings"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// A text column with labels sorts and compares in their order, as one of an enum type does.

// recoded returns what stands in to at the place that e has in from.
func recoded(e *expr, from, to []string) *expr {
	template := "(CASE $1"
	for i := range from {
		template += " WHEN " + column.QuoteLiteral(from[i]) + " THEN " + column.QuoteLiteral(to[i])
	}
	return fill(value.Text, template+" END)", e)
}

// ranks are texts that sort as the labels do.
func ranks(labels []string) []string { return strings.Split("123456789"[:len(labels)], "") }

// ranked returns what sorts as e must.
func ranked(e *expr) *expr {
	if e.labels == nil {
		return e
	}
	return recoded(e, e.labels, ranks(e.labels))
}

// rankedOperands returns the operands of an operator, ranked if it compares labels by their order.
func rankedOperands(operator string, operands []*expr) []*expr {
	i := slices.IndexFunc(operands, func(e *expr) bool { return e.labels != nil })
	if i < 0 || !slices.Contains([]string{"<", "<=", ">", ">="}, operator) {
		return operands
	}
	labels := operands[i].labels
	return each(operands, func(e *expr) *expr {
		if c := e.Const; c != nil && !c.Null && !slices.Contains(labels, string(c.Bytes)) {
			panic(fault(e.pos, sqlerr.InvalidTextRepresentation, "%q has no place in the order of this column", c.Bytes).
				WithHint("Its values are, in order: %s.", strings.Join(labels, ", ")))
		}
		return recoded(e, labels, ranks(labels))
	})
}

// labeledExtreme applies min or max to an expression that has labels.
func labeledExtreme(arg *expr, aggregate func(*expr) *expr) *expr {
	e := recoded(aggregate(ranked(arg)), ranks(arg.labels), arg.labels)
	e.labels = arg.labels
	return e
}
