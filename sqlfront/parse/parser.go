package parse

import (
	"strings"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// parser reads one statement, which ends its text. It keeps the first error
// and from then on sees no more tokens, so its rules need not check each step.
type parser struct {
	lexer
	origin int
	// usage sketches the statement being read, for hints.
	usage string
	err   *sqlerr.Error
}

func (p *parser) fail(err *sqlerr.Error) {
	if p.err == nil {
		p.err = err
	}
	p.token = token{endToken, len(p.text), len(p.text)}
}

// expected fails at the current token.
func (p *parser) expected(what string) {
	near := column.Excerpt(view(p.raw()))
	message := `syntax error at or near "` + near + `"`
	switch p.kind {
	case endToken:
		message = "syntax error at end of input"
	case brokenToken:
		message = `unterminated quote or comment at or near "` + near + `"`
	}
	p.fail(sqlerr.New(sqlerr.SyntaxError, "%s", message).At(p.start+1).WithHint("Expected %s. The form is: %s", what, p.usage))
}

// need passes the given keywords or symbols.
func (p *parser) need(tokens ...string) {
	for _, s := range tokens {
		if !p.take(s) {
			if isWordStart(s[0]) {
				p.expected(strings.ToUpper(s))
			} else {
				p.expected(`"` + s + `"`)
			}
		}
	}
}

// piece passes the token, and returns it with the given value.
func (p *parser) piece(value string) spec.Text {
	t := spec.Text{Value: value, Quoted: p.kind == stringToken, Position: p.start + 1}
	p.next()
	return t
}

func (p *parser) name(what string) spec.Text {
	name := p.identifier()
	if name == "" {
		p.expected(what)
	}
	return p.piece(name)
}

// object reads a name that may be qualified by the one schema.
func (p *parser) object(what string) spec.Text {
	name := p.name(what)
	if !p.take(".") {
		return name
	}
	if name.Value == "tocsin" && p.is("alarm_log") {
		p.fail(sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: %s can only be read", spec.AlarmLog).At(name.Position).
			WithHint("Tables and engines live in the schema public."))
	}
	if name.Value != "public" {
		p.fail(sqlerr.New(sqlerr.InvalidSchemaName, "schema %q cannot be used here", name.Value).At(name.Position).
			WithHint("Tables and engines live in the schema public."))
	}
	return p.name(what)
}

// readStream reads the name of a stream that the statement only reads.
func (p *parser) readStream(what string) spec.Text {
	if position := p.start + 1; p.takeAll("tocsin", ".", "alarm_log") {
		return spec.Text{Value: spec.AlarmLog, Position: position}
	}
	return p.object(what)
}

// newName reads the name of an object that is being created.
func (p *parser) newName() spec.Text {
	if p.kind == numberToken {
		p.fail(sqlerr.New(sqlerr.InvalidObjectDefinition, "a name cannot start with a digit").At(p.start + 1).
			WithHint("A name starts with a letter, and goes on with letters, digits and _."))
	}
	return p.object("a name")
}

func (p *parser) quoted(what string) spec.Text {
	if p.kind == stringToken {
		if value, ok := unquote(p.raw(), new([]byte)); ok {
			return p.piece(string(value))
		}
	}
	p.expected(what + " in single quotes")
	return spec.Text{}
}

// constant reads a string, which may follow the name of its type, or a number.
func (p *parser) constant(what string) spec.Text {
	if p.typedString() || p.kind == stringToken {
		return p.quoted(what)
	}
	start, sign := p.start, ""
	if p.take("-") {
		sign = "-"
	}
	if p.kind != numberToken || isWordStart(p.at(p.end)) {
		p.expected(what)
	}
	number := p.piece(sign + p.raw())
	number.Position = start + 1
	return number
}

// typedString passes the type's name in a constant such as INTERVAL '1 day'.
func (p *parser) typedString() bool {
	for _, name := range []string{"interval", "timestamp", "timestamptz", "date"} {
		if ahead := p.lexer; ahead.take(name) && ahead.kind == stringToken {
			p.lexer = ahead
			return true
		}
	}
	return false
}

// value reads a constant or a name.
func (p *parser) value(what string) spec.Text {
	if p.typedString() || p.identifier() == "" {
		return p.constant(what)
	}
	return p.object(what)
}

// list reads items in parentheses, with commas between them.
func list[T any](p *parser, item func() T) []T {
	p.need("(")
	items := []T{item()}
	for p.take(",") {
		items = append(items, item())
	}
	if !p.take(")") {
		p.expected(`"," or ")"`)
	}
	return items
}

func (p *parser) options() []spec.Option {
	seen := map[string]bool{}
	return list(p, func() spec.Option {
		name := p.name("an option's name")
		if seen[name.Value] {
			p.fail(sqlerr.New(sqlerr.InvalidObjectDefinition, "option %q is given more than once", name.Value).
				At(name.Position).WithHint("Remove one of them."))
		}
		seen[name.Value] = true
		p.need("=")
		return spec.Option{Name: name, Value: p.value("a number, a word or a string in single quotes")}
	})
}

// clause is a part of a statement that starts with a keyword.
type clause struct {
	keyword string
	read    func()
}

// clauses reads the given clauses in any order, each but LOOKUP at most once.
func (p *parser) clauses(all ...clause) {
	seen := make([]bool, len(all))
	for i := 0; i < len(all); i++ {
		if !p.is(all[i].keyword) {
			continue
		}
		if seen[i] {
			p.fail(sqlerr.New(sqlerr.SyntaxError, "%s is given more than once", strings.ToUpper(all[i].keyword)).
				At(p.start+1).WithHint("The form is: %s", p.usage))
			return
		}
		seen[i] = all[i].keyword != lookupClause
		p.next()
		all[i].read()
		i = -1
	}
}

// require fails unless a clause was given.
func (p *parser) require(given bool, clause string) {
	if !given && p.kind == endToken {
		p.fail(sqlerr.New(sqlerr.SyntaxError, "the statement has no %s clause", clause).
			At(p.origin+1).WithHint("The form is: %s", p.usage))
	}
}
