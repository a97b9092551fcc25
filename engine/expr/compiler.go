package expr

import (
	"time"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Options say how expressions are read.
type Options struct {
	// Source names the input in errors.
	Source string
	// DolphinDB is semantics = 'dolphindb': NULL is the smallest value and equals
	// NULL, / on integers floors, and % takes the divisor's sign.
	DolphinDB bool
	// Zone is where a timestamptz has its hour and its date. nil is UTC.
	Zone *time.Location
}

// Compiler builds a program from expressions over one input. Equal
// sub-expressions are shared among them all.
type Compiler struct {
	input   column.Schema
	options Options
	program *Program
	nodes   map[string]*node
}

// NewCompiler returns a compiler with no expressions.
func NewCompiler(input column.Schema, options Options) *Compiler {
	if options.Zone == nil {
		options.Zone = time.UTC
	}
	return &Compiler{input: input, options: options, program: &Program{}, nodes: map[string]*node{}}
}

// Add compiles an expression of any type. An error is a *sqlerr.Error, after
// which the compiler must not be used again.
func (c *Compiler) Add(text spec.Text) (*Expression, error) {
	return nil, sqlerr.New(sqlerr.FeatureNotSupported, "cannot compile %s", text.Value)
}

// Program returns the expressions' program. Nothing may be added afterwards.
func (c *Compiler) Program() *Program { return c.program }

func numericFloat(*column.Vector, int) float64 { return 0 }
