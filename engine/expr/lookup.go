package expr

import (
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Scope is the looked-up columns that expressions may name.
type Scope interface {
	// Find returns a column's number and type. alias is empty for a bare name, and the
	// number is then -1 if there is no such column.
	Find(alias string, name spec.Text) (number int, t column.Type, err error)
	// Has reports whether a lookup has that alias.
	Has(alias string) bool
	// Identity tells a column from the others, and Names lists them all.
	Identity(number int) string
	Names() []string
}

// KeyColumns gives a frame the values of looked-up columns.
type KeyColumns interface {
	// Gather appends the values of a column, by its number, for the keys in slots.
	Gather(number int, slots []int32, out *column.Vector)
}

// lookedUp binds a name that is not one of the input's. It returns nil if a bare name is no lookup's either.
func (c *Compiler) lookedUp(s *syntax) *node {
	scope := c.options.Lookups
	if scope == nil && s.alias != "" {
		panic(refusal(sqlerr.FeatureNotSupported, s.at, "Name the column without its table, or add a LOOKUP of that name.",
			`"." is not supported in a metric`))
	}
	if scope == nil {
		return nil
	}
	number, t, err := scope.Find(s.alias, spec.Text{Value: s.name, Position: s.at})
	if err != nil {
		panic(sqlerr.From(err))
	}
	if number < 0 {
		return nil
	}
	n, _ := c.intern("lookup "+scope.Identity(number), &node{typ: metricType(t), source: fromLookup, place: number, stored: t})
	key := s.name
	if s.alias != "" {
		key = s.alias + "." + s.name
	}
	c.noteRead(key, n)
	return n
}

// AddPlain is Add for a clause that may have no aggregate, sequence call or silent.
func (c *Compiler) AddPlain(text spec.Text, clause string) (*Expression, error) {
	c.plain = clause
	defer func() { c.plain = "" }()
	return c.Add(text)
}

// LookedUp returns the number and the stored type of the looked-up column that
// is the whole of an expression. The number is -1 if it is something else.
func (e *Expression) LookedUp() (number int, t column.Type) {
	if e.IsSilent() || e.root.source != fromLookup {
		return -1, e.Type
	}
	return e.root.place, e.root.stored
}
