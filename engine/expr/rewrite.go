package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// role is what a token that TiDB's parser sees as a name stands for.
type role uint8

const (
	atomRole      role = iota // a column or a literal
	qualifiedRole             // the alias before a column
	typedRole                 // the type of a typed literal
	callRole                  // a function's name
	starRole                  // the name in count(*)
	fieldRole                 // EXTRACT, whose field is two tokens on
	groupRole                 // a parenthesis or a CASE
	castRole                  // CAST or ::
	filterRole                // FILTER
	partRole                  // -> or ->>
)

// rewriter is the token pass. It leaves TiDB's parser only the structure:
// every name and literal becomes an identifier that holds its token's number,
// and all that MySQL lacks or reads otherwise becomes a call of one. So no word
// is reserved, and no user's text reaches that parser.
type rewriter struct {
	*reader
	i int
	// open has the brackets that are open, innermost last.
	open []bracket
	// primary is the first token of the operand that a :: would apply to.
	primary int
}

type bracket struct {
	// owner is the token whose role the bracket has, and first starts its operand.
	owner, first int
	closer       string
}

// infixes are the operators between two operands, with their MySQL spelling.
var infixes = map[string]string{
	"+": "+", "-": "-", "*": "*", "/": "/", "%": "%", `\`: "DIV",
	"<": "<", "<=": "<=", ">": ">", ">=": ">=", "=": "=", "==": "=", "!=": "<>", "<>": "<>",
	"and": "AND", "&&": "AND", "or": "OR", "||": "OR", "between": "BETWEEN", "like": "LIKE", "ilike": "ILIKE",
	"when": "WHEN", "then": "THEN", "else": "ELSE", ",": ",",
}

// missing has the hints for what other languages have after an operand.
var missing = map[string]string{
	"^":       "Write pow(x, y) for a power.",
	"&":       "Write AND or && for a condition, and bitAnd(x, y) for bits.",
	"|":       "Write OR or || for a condition, and bitOr(x, y) for bits.",
	"~":       "Write regexFind(s, pattern) >= 0.",
	"similar": "Write regexFind(s, pattern) >= 0.",
	"escape":  `In a pattern of LIKE, \ is the escape character.`,
	"over":    "The engine's KEY and WINDOW apply to every call. For the last n rows, use mavg(x, n) and the like.",
	"within":  "Write percentile(x, p).",
	"[":       "Store the element in a column of its own.",
	".":       "Name the column without its table.",
}

func placeholder(i int) string { return "`" + strconv.Itoa(i) + "`" }

// rewrite returns the expression for TiDB's parser, with token i on line i+1.
func (r *reader) rewrite() string {
	w := rewriter{reader: r}
	for wanted := true; wanted || w.token(w.i).kind != endToken; w.i++ {
		if wanted {
			wanted = w.operand()
		} else {
			wanted = w.operator()
		}
	}
	if len(w.open) > 0 {
		panic(w.unexpected(w.i, "Add the missing "+strings.ToUpper(w.inner().closer)+"."))
	}
	var b strings.Builder
	for i := range r.tokens {
		for _, owner := range slices.Backward(r.tokens[i].opens) {
			b.WriteString(placeholder(owner) + "(")
		}
		b.WriteString(r.tokens[i].mysql + "\n")
	}
	return b.String()
}

// follows reports whether these keywords and symbols come next, and if so takes them.
func (w *rewriter) follows(texts ...string) bool {
	for n, text := range texts {
		if !w.token(w.i + 1 + n).is(text) {
			return false
		}
	}
	w.i += len(texts)
	return true
}

func (w *rewriter) inner() bracket {
	if len(w.open) == 0 {
		return bracket{owner: len(w.tokens) - 1}
	}
	return w.open[len(w.open)-1]
}

// wrap makes what starts at token first an argument of a call of token owner.
func (w *rewriter) wrap(owner, first int, as role) {
	w.tokens[owner].role = as
	w.tokens[first].opens = append(w.tokens[first].opens, owner)
}

func (w *rewriter) push(owner, first int, as role, closer string) {
	w.wrap(owner, first, as)
	w.open = append(w.open, bracket{owner, first, closer})
	if len(w.open) > maxDepth {
		panic(tooDeep(w.at(owner)))
	}
}

func tooDeep(at int) *sqlerr.Error {
	return refusal(sqlerr.StatementTooComplex, at, "Split it into several metrics, or write a long run of OR with IN.",
		"a metric may be at most %d levels deep", maxDepth)
}

// pop closes the inner bracket with the current token.
func (w *rewriter) pop(mysql string) {
	b, t := w.inner(), w.token(w.i)
	if !t.is(b.closer) {
		panic(w.unexpected(w.i, "Check that parentheses, and CASE and END, come in pairs."))
	}
	w.open = w.open[:len(w.open)-1]
	t.mysql, w.tokens[b.owner].last, w.primary = mysql, w.i, b.first
}

// operand takes a token where an operand must start, and reports whether one
// is still wanted.
func (w *rewriter) operand() bool {
	i, t := w.i, w.token(w.i)
	next := w.token(i + 1)
	switch {
	case t.is("-") || t.is("+"):
		t.mysql = t.text
	case t.is("!") || t.is("not"):
		// NOT binds looser than a comparison, but MySQL's cannot be an operand of one.
		t.mysql = "NOT"
		if i > 0 && !slices.Contains([]string{"", "(", ",", "AND", "OR", "NOT", "CASE", "CASE WHEN", "WHEN", "THEN", "ELSE", "IN ("}, w.tokens[i-1].mysql) {
			t.mysql = "!"
		}
	case t.is("("):
		if next.is("select") && w.token(i+2).kind != symbolToken {
			panic(refusal(sqlerr.FeatureNotSupported, w.at(i), "A handler can join a stream with other tables.", "a metric cannot have a subquery"))
		}
		w.push(i, i, groupRole, ")")
	case t.is("case"):
		w.push(i, i, groupRole, "end")
		t.mysql = "CASE"
		if w.follows("when") {
			t.mysql = "CASE WHEN"
		}
	case t.isName() && next.is("(") && !w.startsTypedLiteral():
		return w.call()
	case t.kind == symbolToken || t.kind == endToken:
		panic(w.unexpected(i, "A column, a value or a function must come here."))
	default:
		t.mysql, w.primary = placeholder(i), i
		if w.startsTypedLiteral() {
			w.i--
			t.role, t.typ = typedRole, w.typeName()
			w.i++
			t.last = w.i
		} else if t.isName() && next.is(".") && w.token(i+2).isName() && !w.token(i+3).is("(") {
			w.i += 2
			t.role, t.last = qualifiedRole, w.i
		}
		return false
	}
	return true
}

// startsTypedLiteral recognises the likes of INTERVAL '5 minutes'.
func (w *rewriter) startsTypedLiteral() bool {
	t, i := w.token(w.i), w.i+1
	if t.is("timestamp") || t.is("timestamptz") || t.is("time") {
		if w.token(i).is("(") {
			i += 3
		}
		if w.token(i).is("with") || w.token(i).is("without") {
			i += 3
		}
	} else if !t.is("date") && !t.is("interval") && !t.is("uuid") {
		return false
	}
	return w.token(i).kind == stringToken
}

// call takes a function's name and its parenthesis.
func (w *rewriter) call() bool {
	i, t := w.i, w.token(w.i)
	w.i++
	switch {
	case t.is("cast"):
		w.push(i, i, castRole, "as")
		return true
	case t.is("extract") && w.token(i+3).is("from"):
		w.push(i, i, fieldRole, ")")
		w.i += 2
		return true
	case w.token(i+2).is("distinct") && w.token(i+3).kind != symbolToken:
		panic(refusal(sqlerr.FeatureNotSupported, w.at(i+2), "nunique(x, true) counts the distinct values of x.", "a call cannot have DISTINCT"))
	case w.follows("*", ")"):
		w.push(i, i, starRole, ")")
	case w.follows(")"):
		w.push(i, i, callRole, ")")
	default:
		w.push(i, i, callRole, ")")
		return true
	}
	w.pop(")")
	return false
}

// operator takes a token that follows an operand, and reports whether an
// operand is wanted next.
func (w *rewriter) operator() bool {
	i, t := w.i, w.token(w.i)
	switch {
	case t.kind != wordToken && t.kind != symbolToken:
	case infixes[t.text] != "":
		t.mysql = infixes[t.text]
		return true
	case t.is("not") && slices.ContainsFunc([]string{"between", "in", "like", "ilike"}, w.token(i+1).is):
		t.mysql = "NOT"
		return false
	case t.is("in") && w.follows("("):
		t.mysql = "IN ("
		w.open = append(w.open, bracket{i, -1, ")"})
		return true
	case t.is("is"):
		return w.test()
	case t.is("at") && w.follows("time", "zone"):
		t.mysql = "^"
		return true
	case t.is(")"):
		w.pop(")")
		return false
	case t.is("end"):
		w.pop("END)")
		return false
	case t.is("as") && w.inner().closer == "as":
		w.tokens[w.inner().owner].typ = w.typeName()
		w.open[len(w.open)-1].closer = ")"
		w.i++
		w.pop(")")
		return false
	case t.is("::") && w.primary >= 0:
		w.wrap(i, w.primary, castRole)
		t.mysql, t.typ = ")", w.typeName()
		return false
	case (t.is("->") || t.is("->>")) && w.primary >= 0:
		w.jsonPart()
		return false
	case t.is("filter") && w.primary >= 0 && w.follows("(", "where"):
		w.push(i, w.primary, filterRole, ")")
		t.mysql = ","
		return true
	case missing[t.text] != "":
		panic(refusal(sqlerr.FeatureNotSupported, w.at(i), missing[t.text], `"%s" is not supported in a metric`, t.text))
	}
	panic(w.unexpected(i, "An operator, or the end of the metric, must come here."))
}

// test takes IS and what it tests for.
func (w *rewriter) test() bool {
	t := w.token(w.i)
	t.mysql, w.primary = "IS ", -1
	if w.follows("not") {
		t.mysql = "IS NOT "
	}
	if w.follows("distinct", "from") {
		t.mysql = "<=>"
		return true
	}
	for _, word := range []string{"null", "true", "false", "unknown"} {
		if w.follows(word) {
			t.mysql += word
			return false
		}
	}
	panic(w.unexpected(w.i+1, "IS takes NULL, TRUE, FALSE or DISTINCT FROM."))
}

// typeName takes the name of a type from the next token on.
func (w *rewriter) typeName() column.Type {
	w.i++
	first, name := w.i, w.token(w.i).text
	switch {
	case w.token(first).kind != wordToken:
		panic(w.unexpected(first, "The name of a type must come here."))
	case name == "interval":
		return column.Of(column.Interval)
	case name == "double" && w.follows("precision"):
		name = "float8"
	case name == "character" && w.follows("varying"):
		name = "varchar"
	}
	var modifiers []int
	for more := w.follows("("); more; more = !w.follows(")") {
		if len(modifiers) > 0 && !w.follows(",") {
			panic(w.unexpected(w.i+1, "Add the missing )."))
		}
		w.i++
		n, err := strconv.Atoi(w.token(w.i).text)
		if err != nil {
			panic(w.unexpected(w.i, fmt.Sprintf("The modifiers of %s are whole numbers.", name)))
		}
		modifiers = append(modifiers, n)
	}
	if (name == "timestamp" || name == "time") && !w.follows("without", "time", "zone") && w.follows("with", "time", "zone") {
		name += "tz"
	}
	if (name == "numeric" || name == "decimal") && modifiers == nil {
		name = "float8"
	}
	t, err := column.TypeNamed(name, modifiers)
	if err != nil {
		panic(placed(err, w.at(first), "Name a type that a column can have."))
	}
	return t
}
