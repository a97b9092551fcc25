package builtin

import (
	"slices"

	"tocsin/sqlfront/query/cast"
	"tocsin/sqlfront/query/value"
)

// Match is a function with the types that a call's arguments must be cast to.
type Match struct {
	*Function
	// Params and Returns hold no polymorphic type. A parameter of the type
	// value.Any takes its argument as it is.
	Params  []*value.Type
	Returns *value.Type
}

func (f *Function) param(i int) *value.Type { return f.Args[min(i, len(f.Args)-1)] }

// bind returns the match of f with such arguments, if it can take them.
func (f *Function) bind(args []*value.Type) (m Match, ok bool) {
	if len(args) != len(f.Args) && (!f.Variadic || len(args) < len(f.Args)) {
		return m, false
	}
	var elements []*value.Type
	for i, t := range args {
		switch param := f.param(i); {
		case t == value.Unknown || param == value.Any:
		case param == value.AnyArray && t.Rep == value.RepList:
			elements = append(elements, t.Elem.General())
		case param == value.AnyArray, param == value.AnyNonArray && t.Rep == value.RepList:
			return m, false
		case param.IsPolymorphic():
			elements = append(elements, t)
		case cast.Castable(t, param) < cast.Implicit:
			return m, false
		}
	}
	element, clash := cast.Common(elements)
	if clash >= 0 {
		return m, false
	}
	ok = true
	concrete := func(t *value.Type) *value.Type {
		switch t {
		case value.AnyElement, value.AnyNonArray:
			return element
		case value.AnyArray:
			array := element.General().Array()
			ok = ok && array != nil
			return array
		}
		return t
	}
	m = Match{Function: f, Returns: concrete(f.Result)}
	for i, t := range args {
		param := concrete(f.param(i))
		// An argument of the right type keeps its representation, unless it
		// must agree with another.
		if param != nil && t.Is(param) && f.param(i) != value.AnyElement {
			param = t
		} else if param != nil && f.param(i) == value.AnyArray && t.Rep == value.RepList {
			param = param.BasedLike(t)
		}
		m.Params = append(m.Params, param)
	}
	if fields := f.Result.Fields; len(fields) > 0 {
		fields = slices.Clone(fields)
		for i := range fields {
			fields[i].Type = concrete(fields[i].Type)
		}
		m.Returns = value.RecordOf(fields...)
	}
	return m, ok
}

// Resolve chooses among candidates by PostgreSQL's rules. It returns the one
// match, or none, or several if the call is ambiguous.
func Resolve(candidates []*Function, args []*value.Type, operator bool) []Match {
	exact := args
	if operator && len(args) == 2 && args[0] == value.Unknown {
		exact = []*value.Type{args[1], args[1]}
	} else if operator && len(args) == 2 && args[1] == value.Unknown {
		exact = []*value.Type{args[0], args[0]}
	}
	for _, f := range candidates {
		if slices.EqualFunc(f.Args, exact, (*value.Type).Is) {
			if m, ok := f.bind(args); ok {
				return []Match{m}
			}
		}
	}
	var matches []Match
	for _, f := range candidates {
		if m, ok := f.bind(args); ok && !slices.ContainsFunc(matches, func(o Match) bool { return slices.Equal(o.Args, f.Args) }) {
			matches = append(matches, m)
		}
	}
	matches = best(matches, args, func(arg, param *value.Type) bool { return arg.Is(param) })
	matches = best(matches, args, func(arg, param *value.Type) bool {
		return arg.Is(param) || param.Preferred() && param.Category == arg.Category
	})
	if len(matches) > 1 && slices.Contains(args, value.Unknown) {
		return resolveUnknowns(matches, args)
	}
	return matches
}

// best keeps the matches for which good holds of the most arguments.
func best(matches []Match, args []*value.Type, good func(arg, param *value.Type) bool) (kept []Match) {
	most := 0
	for _, m := range matches {
		n := 0
		for i, arg := range args {
			if good(arg, m.param(i)) {
				n++
			}
		}
		if n > most {
			most, kept = n, nil
		}
		if n == most {
			kept = append(kept, m)
		}
	}
	return kept
}

func keep(matches []Match, wanted func(Match) bool) []Match {
	return slices.DeleteFunc(slices.Clone(matches), func(m Match) bool { return !wanted(m) })
}

// resolveUnknowns takes an untyped argument for a string if it can, or else for
// the one category that the matches have there, or else for the others' type.
func resolveUnknowns(matches []Match, args []*value.Type) []Match {
	narrowed := matches
	var known []*value.Type
	for i, arg := range args {
		if arg != value.Unknown {
			known = append(known, arg)
			continue
		}
		category := matches[0].param(i).Category
		if slices.ContainsFunc(matches, func(m Match) bool { return m.param(i).Category == 'S' }) {
			category = 'S'
		} else if slices.ContainsFunc(matches, func(m Match) bool { return m.param(i).Category != category }) {
			narrowed = nil
		}
		narrowed = keep(narrowed, func(m Match) bool { return m.param(i).Category == category })
		if preferred := keep(narrowed, func(m Match) bool { return m.param(i).Preferred() }); len(preferred) > 0 {
			narrowed = preferred
		}
	}
	if len(narrowed) == 0 {
		narrowed = matches
	}
	if len(narrowed) == 1 || len(known) == 0 || slices.ContainsFunc(known, func(t *value.Type) bool { return !t.Is(known[0]) }) {
		return narrowed
	}
	same := slices.Repeat(known[:1], len(args))
	if last := keep(narrowed, func(m Match) bool { _, ok := m.bind(same); return ok }); len(last) == 1 {
		return last
	}
	return narrowed
}
