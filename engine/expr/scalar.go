package expr

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tocsin/storage/sqlerr"
)

// A binder checks the arguments of a function or an operator, and returns its node.
type binder func(c *Compiler, name string, args []operand) *node

// scalar is a function or an operator that keeps no state.
type scalar struct {
	// signature is as in the reference. A function's also says how many arguments
	// it takes: [optional] ones are in brackets, and ... repeats the last.
	signature string
	bind      binder
	// sources picks the arguments that the values come from. nil picks them all.
	sources func(args []operand) []operand
}

func (f scalar) name() string {
	name, _, _ := strings.Cut(f.signature, "(")
	return name
}

func (f scalar) takes(n int) bool {
	most := strings.Count(f.signature, ",") + 1
	if strings.Contains(f.signature, "...") {
		return n >= most-1
	}
	return n <= most && n >= most-strings.Count(f.signature, "[")
}

var scalarList = []scalar{
	{signature: "lt(x, y)", bind: comparison(less)},
	{signature: "le(x, y)", bind: comparison(less | equal)},
	{signature: "gt(x, y)", bind: comparison(greater)},
	{signature: "ge(x, y)", bind: comparison(greater | equal)},
	{signature: "eq(x, y)", bind: comparison(equal)},
	{signature: "ne(x, y)", bind: comparison(less | greater)},
	{signature: "between(x, lo, hi)", bind: bindBetween},
	{signature: "isNull(x)", bind: bindIsNull},
	{signature: "isValid(x)", bind: func(c *Compiler, _ string, args []operand) *node { return c.not(c.isNull(args[0].node)) }},
	{signature: "nullFill(x, y)", bind: bindCoalesce},
	{signature: "coalesce(x, ...)", bind: bindCoalesce},
	{signature: "nullif(x, y)", bind: bindNullIf},
	{signature: "iif(c, a, b)", bind: bindIif, sources: func(args []operand) []operand { return args[1:] }},
	{signature: "greatest(x, ...)", bind: extreme(greater)},
	{signature: "least(x, ...)", bind: extreme(less)},

	{signature: "abs(x)", bind: bindAbs},
	{signature: "signum(x)", bind: bindSignum},
	{signature: "sqrt(x)", bind: ofFloat(math.Sqrt)},
	{signature: "exp(x)", bind: ofFloat(math.Exp)},
	{signature: "pow(x, y)", bind: ofFloats(math.Pow)},
	{signature: "ln(x)", bind: bindLog},
	{signature: "log(x, [base])", bind: bindLog},
	{signature: "log10(x)", bind: ofFloat(func(x float64) float64 { return logarithm(x, 10) })},
	{signature: "floor(x)", bind: rounding(math.Floor)},
	{signature: "ceil(x)", bind: rounding(math.Ceil)},
	{signature: "round(x, [digits=0])", bind: bindRound},
	{signature: "mod(x, y)", bind: func(c *Compiler, name string, args []operand) *node {
		return c.remainder(c.numeric(name, args[0]), c.numeric(name, args[1]), true)
	}},
	{signature: "ratio(x, y)", bind: func(c *Compiler, name string, args []operand) *node {
		return c.floatArithmetic('/', c.numeric(name, args[0]), c.numeric(name, args[1]))
	}},
	{signature: "bitAnd(x, y)", bind: bitwise(func(x, y int64) (int64, bool) { return x & y, true })},
	{signature: "bitOr(x, y)", bind: bitwise(func(x, y int64) (int64, bool) { return x | y, true })},

	{signature: "strlen(s)", bind: measuring(func(s []byte) int { return len(s) })},
	{signature: "length(s)", bind: measuring(utf8.RuneCount)},
	{signature: "lower(s)", bind: mapping(unicode.ToLower)},
	{signature: "upper(s)", bind: mapping(unicode.ToUpper)},
	{signature: "startsWith(s, prefix)", bind: textTest(bytes.HasPrefix)},
	{signature: "endsWith(s, suffix)", bind: textTest(bytes.HasSuffix)},
	{signature: "like(s, pattern)", bind: likeness(false)},
	{signature: "regexFind(s, pattern, [offset=0])", bind: bindRegexFind},

	{signature: "hour(t)", bind: ofField("hour")},
	{signature: "minuteOfHour(t)", bind: ofField("minute")},
	{signature: "weekday(t, [startFromSunday=true])", bind: bindWeekday},
	{signature: "extract(field, t)", bind: bindExtract},
}

var operatorList = []scalar{
	{signature: "+", bind: bindArithmetic},
	{signature: "-", bind: bindArithmetic},
	{signature: "*", bind: bindArithmetic},
	{signature: "/", bind: bindArithmetic},
	{signature: `\`, bind: bindArithmetic},
	{signature: "%", bind: bindArithmetic},
	{signature: "unary -", bind: bindNegate},
	{signature: "unary +", bind: func(c *Compiler, name string, args []operand) *node { return c.signed(name, args[0]) }},
	{signature: "AND", bind: func(c *Compiler, name string, args []operand) *node {
		return c.and(c.condition(name, args[0]), c.condition(name, args[1]))
	}},
	{signature: "OR", bind: func(c *Compiler, name string, args []operand) *node {
		return c.or(c.condition(name, args[0]), c.condition(name, args[1]))
	}},
	{signature: "NOT", bind: func(c *Compiler, name string, args []operand) *node { return c.not(c.condition(name, args[0])) }},
	{signature: "IS NULL", bind: bindIsNull},
	{signature: "IS TRUE", bind: func(c *Compiler, name string, args []operand) *node { return c.isTrue(c.condition(name, args[0])) }},
	{signature: "IS FALSE", bind: func(c *Compiler, name string, args []operand) *node {
		return c.isTrue(c.not(c.condition(name, args[0])))
	}},
	{signature: "IS NOT DISTINCT FROM", bind: bindNotDistinct},
	{signature: "BETWEEN", bind: bindBetween},
	{signature: "IN", bind: bindIn},
	{signature: "LIKE", bind: likeness(true)},
	{signature: "ILIKE", bind: bindILike},
	{signature: "->", bind: bindPart},
	{signature: "->>", bind: bindPart},
	{signature: "AT TIME ZONE", bind: bindAtTimeZone},
	{signature: "CASE WHEN", bind: bindCaseWhen, sources: caseWhenValues},
	{signature: "CASE", bind: bindCase, sources: func(args []operand) []operand { return caseWhenValues(args[1:]) }},
}

// scalars is indexed by the name in lower case, and operators by the name.
var (
	scalars   = index(scalarList, strings.ToLower)
	operators = index(operatorList, strings.Clone)
)

func index(list []scalar, key func(string) string) map[string]scalar {
	byName := make(map[string]scalar, len(list))
	for _, f := range list {
		byName[key(f.name())] = f
	}
	return byName
}

func bindIsNull(c *Compiler, _ string, args []operand) *node { return c.isNull(args[0].node) }

func (c *Compiler) invoke(f scalar, s *syntax) operand {
	if s.form == callForm && !f.takes(len(s.args)) {
		panic(refusal(sqlerr.UndefinedFunction, s.at, "Call it as "+f.signature+".", "function %s does not take %d arguments", f.name(), len(s.args)))
	}
	args := c.bindAll(s.args)
	n := f.bind(c, f.name(), args)
	if f.sources != nil {
		args = f.sources(args)
	}
	return operand{node: n, literal: !slices.ContainsFunc(args, func(x operand) bool { return !x.literal })}
}
