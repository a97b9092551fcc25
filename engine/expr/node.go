package expr

import (
	"crypto/sha256"
	"encoding/hex"

	"tocsin/engine/aggregate"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// A kernel fills out, which is empty, from vectors of one length. As in any
// vector, the place of a NULL holds zero, so a boolean is true exactly where it
// holds 1.
//
// Functions that make kernels are marked go:noinline: in the closure of one that
// has been inlined, the compiler inlines nothing, and each value costs a call.
type kernel func(out *column.Vector, in []*column.Vector)

// source says where a node's values come from.
type source uint8

const (
	fromKernel source = iota
	fromConstant
	fromColumn
	fromResidual
	fromAggregate
	fromSequence
	fromDetail
	fromLookup
)

// node is a sub-expression, shared by all that spell the same computation.
type node struct {
	id int
	// identity digests the operation and its operands' identities. Their text
	// would double in length wherever an operand is used twice, as in BETWEEN.
	identity string
	typ      column.Type
	source   source
	// place is the index of the column, aggregate or sequence call, or a looked-up column's number.
	place int
	// stored is the type that a looked-up column has in its table.
	stored   column.Type
	args     []*node
	kernel   kernel
	constant *column.Vector
	detail   *aggregate.Detail
	// real is set on a value in the unit of a real column, whatever its own type.
	real bool
	// sequenced is set when a sequence call goes into the value.
	sequenced bool
}

// intern returns the node for an operation on args, which is n unless the
// program has one. operation must tell apart all that n's type and args do not.
func (c *Compiler) intern(operation string, n *node, args ...*node) (shared *node, isNew bool) {
	b := pack.Bytes(pack.Bytes(nil, operation), n.typ.String())
	for _, arg := range args {
		b = append(b, arg.identity...)
		n.sequenced = n.sequenced || arg.sequenced
	}
	digest := sha256.Sum256(b)
	n.identity = hex.EncodeToString(digest[:16])
	if known := c.nodes[n.identity]; known != nil {
		return known, false
	}
	n.id = len(c.program.nodes)
	n.real = n.real || n.typ.Kind == column.Float4
	c.nodes[n.identity] = n
	c.program.nodes = append(c.program.nodes, n)
	return n, true
}

// constant returns the node for the one value of v.
func (c *Compiler) constant(v *column.Vector) *node {
	n, _ := c.intern("="+string(v.Pack(nil, 0)), &node{typ: v.Type, source: fromConstant, constant: v})
	return n
}

func (c *Compiler) null(t column.Type) *node {
	v := column.NewVector(t)
	v.AppendNull()
	return c.constant(v)
}

func (c *Compiler) integer(k column.Kind, x int64) *node {
	return c.constant(&column.Vector{Type: column.Of(k), Ints: []int64{x}})
}

func (c *Compiler) float(k column.Kind, x float64) *node {
	return c.constant(&column.Vector{Type: column.Of(k), Floats: []float64{x}})
}

// apply returns the node that runs k on args, or its value if they are constant.
func (c *Compiler) apply(operation string, t column.Type, k kernel, args ...*node) *node {
	constants := make([]*column.Vector, len(args))
	for i, arg := range args {
		if arg.constant == nil {
			n, _ := c.intern(operation, &node{typ: t, args: args, kernel: k}, args...)
			return n
		}
		constants[i] = arg.constant
	}
	v := column.NewVector(t)
	k(v, constants)
	return c.constant(v)
}

func (n *node) kind() column.Kind { return n.typ.Kind }

// isValue is true of a constant other than NULL.
func (n *node) isValue() bool { return n.constant != nil && !n.constant.IsNull(0) }
