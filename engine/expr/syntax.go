package expr

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // The parser insists on a driver for literals, though it sees none.

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

type form uint8

const (
	columnForm form = iota
	numberForm
	stringForm
	keywordForm // NULL, TRUE or FALSE
	callForm
	operatorForm
	chainForm // args with relations between them
	castForm
)

// syntax is an expression as it was written.
type syntax struct {
	form form
	// name is a column's, a function's or an operator's name, or a literal's value.
	name string
	// alias is what qualifies a column.
	alias string
	args  []*syntax
	// first is its first token, and at is that token's position.
	first, at int
	// written has what a call's parentheses hold, cut at their commas.
	written []string
	// text is a column as typed, or a call with its FILTER.
	text      string
	star      bool
	filter    *syntax
	relations []relation
	typ       column.Type
}

var (
	binaryOperators = map[opcode.Op]string{
		opcode.Plus: "+", opcode.Minus: "-", opcode.Mul: "*", opcode.Div: "/", opcode.Mod: "%", opcode.IntDiv: `\`,
		opcode.LogicAnd: "AND", opcode.LogicOr: "OR", opcode.Xor: "AT TIME ZONE", opcode.NullEQ: "IS NOT DISTINCT FROM",
	}
	unaryOperators = map[opcode.Op]string{opcode.Plus: "unary +", opcode.Minus: "unary -", opcode.Not: "NOT", opcode.Not2: "NOT"}
	relations      = map[opcode.Op]relation{
		opcode.LT: less, opcode.LE: less | equal, opcode.EQ: equal, opcode.NE: less | greater, opcode.GE: greater | equal, opcode.GT: greater,
	}
)

// parse reads one expression.
func parse(p *parser.Parser, text spec.Text) *syntax {
	r := &reader{text: text}
	r.scan()
	statement, err := p.ParseOneStmt("DO "+r.rewrite(), "", "")
	if err != nil {
		line := 1
		fmt.Sscanf(err.Error(), "line %d", &line) //nolint:errcheck // The first token is then blamed.
		panic(r.unexpected(line-1, "Check the forms of BETWEEN ... AND and CASE WHEN ... THEN, or add parentheses."))
	}
	list := statement.(*ast.DoStmt).Exprs
	if len(list) > 1 {
		panic(r.unexpected(r.convert(list[1], 1).first-1, "Give one expression here."))
	}
	return r.convert(list[0], 1)
}

// convert turns TiDB's tree into ours.
func (r *reader) convert(e ast.ExprNode, depth int) *syntax {
	if depth > maxDepth {
		panic(tooDeep(r.position(0)))
	}
	operator := func(name string, negated bool, operands ...ast.ExprNode) *syntax {
		s := r.operator(name, r.convertAll(operands, depth)...)
		if negated {
			return r.operator("NOT", s)
		}
		return s
	}
	switch e := e.(type) {
	case *ast.ColumnNameExpr:
		return r.atom(e.Name.Name.O)
	case *ast.FuncCallExpr:
		return r.call(e.FnName.O, r.convertAll(e.Args, depth))
	case *ast.UnaryOperationExpr:
		s := operator(unaryOperators[e.Op], false, e.V)
		if x := s.args[0]; e.Op == opcode.Minus && x.form == numberForm && x.name[0] != '-' {
			s = &syntax{form: numberForm, name: "-" + x.name, first: x.first}
		}
		return r.place(s, s.first-1)
	case *ast.BinaryOperationExpr:
		if relations[e.Op] != 0 {
			return r.chain(e, depth)
		}
		s := operator(binaryOperators[e.Op], false, e.L, e.R)
		if e.Op == opcode.NullEQ && r.token(s.args[1].first-3).is("is") {
			return r.operator("NOT", s)
		}
		return s
	case *ast.IsNullExpr:
		return operator("IS NULL", e.Not, e.Expr)
	case *ast.IsTruthExpr:
		return operator([]string{"IS FALSE", "IS TRUE"}[e.True], e.Not, e.Expr)
	case *ast.BetweenExpr:
		return operator("BETWEEN", e.Not, e.Expr, e.Left, e.Right)
	case *ast.PatternInExpr:
		return operator("IN", e.Not, append([]ast.ExprNode{e.Expr}, e.List...)...)
	case *ast.PatternLikeOrIlikeExpr:
		if e.IsLike {
			return operator("LIKE", e.Not, e.Expr, e.Pattern)
		}
		return operator("ILIKE", e.Not, e.Expr, e.Pattern)
	case *ast.CaseExpr:
		name, operands := "CASE WHEN", []ast.ExprNode(nil)
		if e.Value != nil {
			name, operands = "CASE", append(operands, e.Value)
		}
		for _, when := range e.WhenClauses {
			operands = append(operands, when.Expr, when.Result)
		}
		if e.ElseClause != nil {
			operands = append(operands, e.ElseClause)
		}
		return operator(name, false, operands...)
	}
	panic(r.unexpected(0, "Use the operators and functions of the reference."))
}

func (r *reader) convertAll(list []ast.ExprNode, depth int) []*syntax {
	converted := make([]*syntax, len(list))
	for i, e := range list {
		converted[i] = r.convert(e, depth+1)
	}
	return converted
}

func (r *reader) place(s *syntax, first int) *syntax {
	s.first, s.at = first, r.at(first)
	return s
}

func (r *reader) operator(name string, args ...*syntax) *syntax {
	return r.place(&syntax{form: operatorForm, name: name, args: args}, args[0].first)
}

// chain reads a comparison, or a run of them such as 1 < x <= 5.
func (r *reader) chain(e *ast.BinaryOperationExpr, depth int) *syntax {
	operands := r.convertAll([]ast.ExprNode{e.L, e.R}, depth)
	next := relations[e.Op]
	if left, ok := e.L.(*ast.BinaryOperationExpr); !ok || relations[left.Op] == 0 {
		return r.place(&syntax{form: chainForm, args: operands, relations: []relation{next}}, operands[0].first)
	}
	s := operands[0]
	if way := next &^ equal; way != s.relations[0]&^equal || way != less && way != greater {
		panic(r.unexpected(operands[1].first-1, "A range runs one way, as in 1 < x < 5. Join other comparisons with AND."))
	}
	s.args, s.relations = append(s.args, operands[1]), append(s.relations, next)
	return s
}

// named returns the token that a placeholder stands for.
func (r *reader) named(name string) (int, *token) {
	i, _ := strconv.Atoi(name)
	return i, r.token(i)
}

func (r *reader) atom(name string) *syntax {
	i, t := r.named(name)
	s := r.place(&syntax{form: columnForm, name: t.text, text: r.text.Value[t.start:t.end]}, i)
	switch {
	case t.role == qualifiedRole:
		s.alias, s.name, s.text = t.text, r.token(t.last).text, r.text.Value[t.start:r.token(t.last).end]
	case t.role == typedRole:
		s.form, s.typ = castForm, t.typ
		s.args = []*syntax{r.place(&syntax{form: stringForm, name: r.token(t.last).text}, t.last)}
	case t.kind == numberToken:
		s.form = numberForm
	case t.kind == stringToken:
		s.form = stringForm
	case t.is("null") || t.is("true") || t.is("false"):
		s.form = keywordForm
	}
	return s
}

func (r *reader) call(name string, args []*syntax) *syntax {
	i, t := r.named(name)
	// The operands that each role takes, where the count is the syntax's affair.
	if n := map[role]int{groupRole: 1, castRole: 1, fieldRole: 1, filterRole: 2}[t.role]; n > 0 && len(args) > n {
		panic(r.unexpected(args[n].first-1, "Give one expression here."))
	}
	switch t.role {
	case groupRole:
		args[0].first = i
		return args[0]
	case castRole:
		return r.place(&syntax{form: castForm, typ: t.typ, args: args}, min(i, args[0].first))
	case partRole:
		return r.operator(t.text, args...)
	case filterRole:
		s := args[0]
		if s.form != callForm || s.filter != nil {
			panic(misplacedFilter(r.at(i)))
		}
		s.filter, s.text = args[1], r.text.Value[r.token(s.first).start:r.token(t.last).end]
		return s
	case fieldRole:
		args = []*syntax{r.place(&syntax{form: stringForm, name: r.token(i + 2).text}, i+2), args[0]}
	}
	text := r.text.Value[t.start:r.token(t.last).end]
	return r.place(&syntax{form: callForm, name: strings.ToLower(t.text), args: args, star: t.role == starRole, text: text, written: r.written(i+2, t.last)}, i)
}

// written returns the text of tokens [from, to), cut at the commas outside parentheses.
func (r *reader) written(from, to int) (parts []string) {
	depth := 0
	for i := from; i <= to; i++ {
		switch t := r.token(i); {
		case i > from && (i == to || depth == 0 && t.is(",")):
			parts, from = append(parts, r.text.Value[r.token(from).start:r.token(i-1).end]), i+1
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		}
	}
	return parts
}

func misplacedFilter(at int) *sqlerr.Error {
	return refusal(sqlerr.WrongObjectType, at, "Write it once, after an aggregate, as in avg(x) FILTER (WHERE x > 0).",
		"FILTER applies only to an aggregate")
}
