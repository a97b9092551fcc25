// Package expr is the language of metrics: it parses and type-checks
// expressions, and evaluates them over batches, column by column. It keeps
// nothing from one batch to the next, and knows nothing of keys, windows or
// alerts: the states of aggregates and sequence calls belong to an engine.
package expr

import (
	"slices"
	"strings"

	"tocsin/engine/aggregate"
	"tocsin/engine/overtime"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Program is the expressions of one engine. It never changes.
type Program struct {
	// Aggregates lists the distinct aggregate calls.
	Aggregates []*Call
	// Sequences lists the distinct sequence calls, each after those that it reads.
	Sequences []*Call
	// Columns lists the input columns that any expression reads. A frame looks at
	// no others.
	Columns []int
	// CallLookups lists the looked-up columns that are read inside a call.
	CallLookups []int

	nodes []*node
}

// RunRows is how many rows to give a frame at a time, so that its vectors stay
// in the processor's cache. A frame takes any number.
func (p *Program) RunRows() int {
	const values = 1 << 17
	return min(max(values/max(len(p.nodes), 1), 128), 4096)
}

// Call is an aggregate or a sequence function with its arguments.
type Call struct {
	*aggregate.Call
	// Identity is equal, in any two programs, for calls that compute the same
	// thing from the same columns, whatever their spacing, case or spelling.
	Identity string
	// Text is the call as it was first typed.
	Text spec.Text
	// ReadsSequence is set when a sequence call is among its arguments, at any depth.
	ReadsSequence bool
	// OverTime is set on an aggregate that reaches across windows, and makes its state.
	OverTime *overtime.Call

	node   *node
	filter *node
}

// Expression is one compiled expression.
type Expression struct {
	// Text is the expression as typed, with runs of white space collapsed.
	Text string
	Type column.Type
	// Name is the column's, if the expression is just a column.
	Name string
	// Silent is the argument of silent(duration), if that is the whole
	// expression. Such an expression is boolean, reads nothing and has no Value.
	Silent spec.Text
	// Aggregates lists the places in Program.Aggregates of the calls that it reads.
	Aggregates []int
	// Lookups lists the looked-up columns that it reads outside calls, perhaps more than once.
	Lookups []int
	// ReadsRow is set when it has an input column or a sequence call outside aggregates.
	ReadsRow bool
	// HasSequence is set when it has a sequence call, in an aggregate or not.
	HasSequence bool
	// Evidence lists its outermost columns, aggregates and sequence calls, in the
	// order typed. Their keys are distinct.
	Evidence []Evidence

	root     *node
	position int
}

// IsSilent reports whether the expression is silent(duration).
func (e *Expression) IsSilent() bool { return e.root == nil }

// Reads reports whether it has one of these looked-up columns outside calls.
func (e *Expression) Reads(numbers []int) bool {
	return slices.ContainsFunc(e.Lookups, func(number int) bool { return slices.Contains(numbers, number) })
}

// Identity is as a Call's.
func (e *Expression) Identity() string { return e.root.identity }

// CheckBoolean refuses a metric that is not a condition.
func (e *Expression) CheckBoolean() error { return e.CheckCondition("a metric") }

// CheckCondition is CheckBoolean for what is named.
func (e *Expression) CheckCondition(what string) error {
	if e.Type.Kind == column.Bool {
		return nil
	}
	return sqlerr.New(sqlerr.DatatypeMismatch, "%s must be boolean, but %s is of type %s", what, e.Text, e.Type).
		At(e.position).WithHint("Compare it with a limit, as in %s > 100.", e.Text)
}

// Evidence is a column, an aggregate or a sequence call that an expression reads.
type Evidence struct {
	// Key is a column's name, or a call as typed with white space collapsed.
	Key  string
	Type column.Type

	node *node
}

// Identity is as a Call's.
func (e Evidence) Identity() string { return e.node.identity }

// IsLookedUp is true of a looked-up column.
func (e Evidence) IsLookedUp() bool { return e.node.source == fromLookup }

// Column returns the place of an input column, or -1 for anything else.
func (e Evidence) Column() int {
	if e.node.source != fromColumn {
		return -1
	}
	return e.node.place
}

// Call returns the call that an item of this program is, or nil for a column.
func (p *Program) Call(e Evidence) *Call {
	switch e.node.source {
	case fromAggregate:
		return p.Aggregates[e.node.place]
	case fromSequence:
		return p.Sequences[e.node.place]
	}
	return nil
}

// collapse turns each run of white space into one space.
func collapse(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r < 0x80 && isSpace(byte(r)) }), " ")
}

func isSpace(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' }
