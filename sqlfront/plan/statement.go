package plan

import (
	"reflect"
	"slices"

	"google.golang.org/protobuf/proto"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/pgtree"
)

// Input is a parsed statement with what surrounds it.
type Input struct {
	Node parse.Node
	// Text is the whole query string, which positions refer to. Shown is the statement's
	// own text, or empty if that may hold credentials.
	Text, Shown string
	// Params are the declared types of the parameters, with 0 for one to infer.
	Params []uint32

	inner proto.Message
}

// Inner returns the input of a statement that stands inside this one.
func (in Input) Inner(stmt proto.Message) Input {
	in.inner = stmt
	return in
}

// Statement returns what a table of statements is searched for: the message that
// PostgreSQL's parser made, or else our own node.
func (in Input) Statement() any {
	if in.inner != nil {
		return in.inner
	}
	if parsed, ok := in.Node.(*parse.Postgres); ok {
		return pgtree.Content(parsed.Tree)
	}
	return in.Node
}

// Entry is one kind of statement in a table of them.
type Entry struct {
	kind  reflect.Type
	role  catalog.Role
	check func(Session, any, Input) (*Plan, error)
}

// For returns the entry of the statements of type T. They need at least the role given; a
// plan may ask for more. S is Session, or the type that implements it.
func For[S Session, T any](role catalog.Role, check func(S, T, Input) (*Plan, error)) Entry {
	return Entry{reflect.TypeFor[T](), role, func(s Session, stmt any, in Input) (*Plan, error) { return check(s.(S), stmt.(T), in) }}
}

// Statements finds the entry of a statement by its type.
type Statements map[reflect.Type]Entry

// Join makes one table of several.
func Join(tables ...[]Entry) Statements {
	all := Statements{}
	for _, e := range slices.Concat(tables...) {
		if _, twice := all[e.kind]; twice {
			panic("two entries for the statement " + e.kind.String())
		}
		all[e.kind] = e
	}
	return all
}

// Plan checks a statement. One that has no entry is refused.
func (all Statements) Plan(s Session, in Input) (*Plan, error) {
	stmt := in.Statement()
	e, ok := all[reflect.TypeOf(stmt)]
	if !ok {
		return nil, refuse(stmt)
	}
	pl, err := e.check(s, stmt, in)
	if err != nil {
		return nil, err
	}
	if e.role.Includes(pl.Needs) {
		pl.Needs = e.role
	}
	return pl, nil
}
