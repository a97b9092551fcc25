package model

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// An Expr is a column, a literal, or an operator or function with its arguments.
type Expr struct {
	column  string
	literal Value
	op      string
	args    []*Expr
	filter  *Expr // of an aggregate
}

// Parse reads an expression written in Go's syntax, so that the model needs no
// grammar of its own, and panics on a bad one. Most metrics read the same in
// both; count() stands for count(*), filter(agg(x), c) for FILTER, and
// choose(c, a, b) for CASE.
func Parse(format string, args ...any) *Expr {
	text := fmt.Sprintf(format, args...)
	node, err := parser.ParseExpr(strings.ReplaceAll(text, "var(", "var_(")) // var is a keyword of Go
	if err != nil {
		panic(fmt.Sprintf("%s: %v", text, err))
	}
	return convert(node)
}

func convert(node ast.Expr) *Expr {
	switch n := node.(type) {
	case *ast.ParenExpr:
		return convert(n.X)
	case *ast.Ident:
		if n.Name == "true" || n.Name == "false" {
			return &Expr{literal: n.Name == "true"}
		}
		return &Expr{column: n.Name}
	case *ast.SelectorExpr:
		return &Expr{column: convert(n.X).column + "." + n.Sel.Name}
	case *ast.BasicLit:
		if i, err := strconv.ParseInt(n.Value, 10, 64); err == nil {
			return &Expr{literal: i}
		}
		if f, err := strconv.ParseFloat(n.Value, 64); err == nil {
			return &Expr{literal: f}
		}
		return &Expr{literal: strings.Trim(n.Value, `"`)}
	case *ast.UnaryExpr:
		if literal, ok := n.X.(*ast.BasicLit); ok && n.Op == token.SUB {
			return convert(&ast.BasicLit{Value: "-" + literal.Value})
		}
		if n.Op == token.NOT {
			return &Expr{op: "!", args: []*Expr{convert(n.X)}}
		}
	case *ast.BinaryExpr:
		return &Expr{op: n.Op.String(), args: []*Expr{convert(n.X), convert(n.Y)}}
	case *ast.CallExpr:
		e := &Expr{op: strings.TrimSuffix(n.Fun.(*ast.Ident).Name, "_")}
		for _, arg := range n.Args {
			e.args = append(e.args, convert(arg))
		}
		if e.op == "filter" {
			e.args[0].filter = e.args[1]
			return e.args[0]
		}
		return e
	}
	panic(fmt.Sprintf("the model has no expression like %T", node))
}

// String returns the expression as metric text.
func (e *Expr) String() string {
	if e.column != "" {
		return e.column
	}
	if e.op == "" {
		return literalSQL(e.literal)
	}
	args := make([]string, len(e.args))
	for i, arg := range e.args {
		if args[i] = arg.String(); e.operator() && arg.operator() {
			args[i] = "(" + args[i] + ")"
		}
	}
	text := e.op + "(" + strings.Join(args, ", ") + ")"
	switch {
	case e.op == "!":
		return "NOT " + args[0]
	case e.op == "choose":
		return fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", args[0], args[1], args[2])
	case e.operator():
		return args[0] + " " + e.op + " " + args[1]
	case len(args) == 0:
		text = e.op + "(*)"
	}
	if e.filter != nil {
		text += " FILTER (WHERE " + e.filter.String() + ")"
	}
	return text
}

func literalSQL(v Value) string {
	switch v := v.(type) {
	case nil:
		return "NULL"
	case string:
		return "'" + strings.ReplaceAll(v, "'", "''") + "'"
	case float64:
		text := strconv.FormatFloat(v, 'f', -1, 64)
		if !strings.Contains(text, ".") {
			text += ".0"
		}
		return text
	}
	return fmt.Sprint(v)
}

func (e *Expr) operator() bool  { return e.op != "" && !unicode.IsLetter(rune(e.op[0])) }
func (e *Expr) aggregate() bool { return aggregates[e.op] != nil || e.lasting() || e.counter() }
func (e *Expr) sequence() bool  { return sequenceNamed(e.op) != nil }

// reads lists the outermost columns, aggregates and sequence calls.
func (e *Expr) reads() []*Expr {
	if e == nil {
		return nil
	}
	if e.column != "" || e.aggregate() || e.sequence() {
		return []*Expr{e}
	}
	var reads []*Expr
	for _, arg := range e.args {
		reads = append(reads, arg.reads()...)
	}
	return reads
}

// all lists e and every expression inside it.
func (e *Expr) all() []*Expr {
	if e == nil {
		return nil
	}
	all := append(e.filter.all(), e)
	for _, arg := range e.args {
		all = append(all, arg.all()...)
	}
	return all
}

// calls lists the aggregates and sequence calls, nested ones too.
func (e *Expr) calls() []*Expr {
	return slices.DeleteFunc(e.all(), func(e *Expr) bool { return !e.aggregate() && !e.sequence() })
}

// mentions reports whether e reads one of the columns anywhere.
func (e *Expr) mentions(columns []string) bool {
	return slices.ContainsFunc(e.all(), func(e *Expr) bool { return slices.Contains(columns, bare(e.column)) })
}

// Negated returns NOT e.
func (e *Expr) Negated() *Expr { return &Expr{op: "!", args: []*Expr{e}} }
