package pattern

import (
	"context"
	"maps"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"tocsin/sqlfront/query/value"
)

// In PostgreSQL the first quantifier decides whether a whole match is the
// longest or the shortest. The match is then divided among the parts of the
// pattern from left to right, each taking as much or as little as it prefers.

type greed uint8

const (
	indifferent greed = iota
	longer
	shorter
)

// parseTree parses a valid pattern, and numbers its groups as if those with names were not there.
func parseTree(pattern string) *syntax.Regexp {
	tree, groups := value.Must(syntax.Parse(pattern, syntax.Perl)), 0
	var number func(n *syntax.Regexp)
	number = func(n *syntax.Regexp) {
		if n.Op == syntax.OpCapture && n.Name != "" {
			*n = syntax.Regexp{Op: syntax.OpEmptyMatch}
		} else if n.Op == syntax.OpCapture {
			groups++
			n.Cap = groups
		}
		for _, sub := range n.Sub {
			number(sub)
		}
	}
	number(tree)
	return tree
}

// repeats returns the bounds of a quantifier, with -1 for none.
func repeats(n *syntax.Regexp) (least, most int, ok bool) {
	switch n.Op {
	case syntax.OpStar:
		return 0, -1, true
	case syntax.OpPlus:
		return 1, -1, true
	case syntax.OpQuest:
		return 0, 1, true
	}
	return n.Min, n.Max, n.Op == syntax.OpRepeat
}

func preference(n *syntax.Regexp) greed {
	least, most, quantified := repeats(n)
	switch {
	case quantified && least != most && n.Flags&syntax.NonGreedy != 0:
		return shorter
	case quantified && least != most, n.Op == syntax.OpAlternate:
		return longer
	}
	for _, sub := range n.Sub {
		if p := preference(sub); p != indifferent {
			return p
		}
	}
	return indifferent
}

// division divides one match. It works with sorted sets of places in the text, within the match.
type division struct {
	ctx   context.Context
	text  []byte
	match []int
}

// settle corrects the match's end and groups.
func (d *division) settle(tree *syntax.Regexp) {
	if preference(tree) == shorter {
		d.match[1] = d.step(tree, d.match[:1], false)[0]
	}
	for i := 2; i < len(d.match); i++ {
		d.match[i] = -1
	}
	d.divide(tree, d.match[0], d.match[1])
}

// divide finds the groups within n, which matches the text from one place to another.
func (d *division) divide(n *syntax.Regexp, from, to int) {
	least, most, quantified := repeats(n)
	switch {
	case n.MaxCap() == 0:
	case n.Op == syntax.OpCapture:
		d.match[2*n.Cap], d.match[2*n.Cap+1] = from, to
		d.divide(n.Sub[0], from, to)
	case n.Op == syntax.OpAlternate:
		d.divide(n.Sub[slices.IndexFunc(n.Sub, func(branch *syntax.Regexp) bool { return d.spans(branch, from, to) })], from, to)
	case n.Op == syntax.OpConcat:
		d.divideSequence(joinPlain(n.Sub), from, to)
	case quantified && least > 0:
		// Only the last repetition counts, and those before it take their part first.
		before := &syntax.Regexp{Op: syntax.OpRepeat, Flags: n.Flags, Min: least - 1, Max: max(most-1, -1), Sub: n.Sub}
		d.divide(n.Sub[0], d.split(before, preference(n), from, d.step(n.Sub[0], []int{to}, true)), to)
	case quantified && most != 0:
		d.divideRepetitions(n, most, from, to)
	}
}

// joinPlain makes one part of neighbors that have no groups and do not prefer opposite things.
func joinPlain(parts []*syntax.Regexp) (joined []*syntax.Regexp) {
	for _, part := range parts {
		last := len(joined) - 1
		if last < 0 || joined[last].MaxCap()+part.MaxCap() > 0 || preference(joined[last])|preference(part) == longer|shorter {
			joined = append(joined, part)
		} else {
			joined[last] = &syntax.Regexp{Op: syntax.OpConcat, Sub: []*syntax.Regexp{joined[last], part}}
		}
	}
	return joined
}

func (d *division) divideSequence(parts []*syntax.Regexp, from, to int) {
	ends := make([][]int, len(parts)) // from where the parts after each can reach the end
	ends[len(parts)-1] = []int{to}
	for i := len(parts) - 1; i > 0; i-- {
		ends[i-1] = d.step(parts[i], ends[i], true)
	}
	for i, part := range parts {
		end := d.split(part, preference(part), from, ends[i])
		d.divide(part, from, end)
		from = end
	}
}

func (d *division) divideRepetitions(n *syntax.Regexp, most, from, to int) {
	atom := n.Sub[0]
	if from == to && (preference(atom) == shorter || !d.spans(atom, from, to)) {
		return
	}
	var ends []int
	for from < to {
		if most--; most >= 0 || ends == nil {
			ends = d.step(&syntax.Regexp{Op: syntax.OpRepeat, Max: max(most, -1), Sub: n.Sub}, []int{to}, true)
		}
		later, _ := slices.BinarySearch(ends, from+1)
		end := d.split(atom, preference(atom), from, ends[later:])
		if end == to {
			break
		}
		from = end
	}
	d.divide(atom, from, to)
}

// split returns the one of ends at which a match of n that starts at from should end.
func (d *division) split(n *syntax.Regexp, wanted greed, from int, ends []int) int {
	possible := slices.DeleteFunc(d.step(n, []int{from}, false), func(end int) bool {
		_, found := slices.BinarySearch(ends, end)
		return !found
	})
	if wanted == shorter {
		return possible[0]
	}
	return possible[len(possible)-1]
}

func (d *division) spans(n *syntax.Regexp, from, to int) bool {
	return slices.Contains(d.step(n, []int{from}, false), to)
}

// step returns, in a new slice, where matches of n that start at the places end.
// With back, it returns where those that end there start.
func (d *division) step(n *syntax.Regexp, places []int, back bool) (reached []int) {
	if least, most, quantified := repeats(n); quantified {
		return d.repeat(n.Sub[0], least, most, places, back)
	}
	switch n.Op {
	case syntax.OpCapture, syntax.OpConcat:
		for i := range n.Sub {
			if back {
				i = len(n.Sub) - 1 - i
			}
			places = d.step(n.Sub[i], places, back)
		}
		return places
	case syntax.OpAlternate:
		for _, branch := range n.Sub {
			reached = append(reached, d.step(branch, places, back)...)
		}
		slices.Sort(reached)
		return slices.Compact(reached)
	}
	for _, at := range places {
		if next, ok := d.pass(n, at, back); ok {
			reached = append(reached, next)
		}
	}
	return reached
}

func (d *division) repeat(n *syntax.Regexp, least, most int, places []int, back bool) []int {
	for range least {
		places = d.step(n, places, back)
	}
	seen := map[int]bool{}
	for count := least; ; count++ {
		if d.ctx.Err() != nil {
			value.Check(context.Cause(d.ctx))
		}
		places = slices.DeleteFunc(slices.Clone(places), func(at int) bool { return seen[at] })
		for _, at := range places {
			seen[at] = true
		}
		if value.CheckItems(len(seen)); len(places) == 0 || count == most {
			return slices.Sorted(maps.Keys(seen))
		}
		places = d.step(n, places, back)
	}
}

var assertions = map[syntax.Op]syntax.EmptyOp{
	syntax.OpEmptyMatch: 0, syntax.OpBeginLine: syntax.EmptyBeginLine, syntax.OpEndLine: syntax.EmptyEndLine, syntax.OpBeginText: syntax.EmptyBeginText,
	syntax.OpEndText: syntax.EmptyEndText, syntax.OpWordBoundary: syntax.EmptyWordBoundary, syntax.OpNoWordBoundary: syntax.EmptyNoWordBoundary,
}

// pass is step for one place, and a part of the pattern that has no parts itself.
func (d *division) pass(n *syntax.Regexp, at int, back bool) (next int, ok bool) {
	if needed, empty := assertions[n.Op]; empty {
		before, _ := d.beside(at, true)
		after, _ := d.beside(at, false)
		return at, syntax.EmptyOpContext(before, after)&needed == needed
	}
	length := 1
	if n.Op == syntax.OpLiteral {
		length = len(n.Rune)
	}
	for i := range length {
		if back {
			i = length - 1 - i
		}
		var r rune
		if r, at = d.beside(at, back); r < 0 || at < d.match[0] || at > d.match[1] || !accepts(n, i, r) {
			return 0, false
		}
	}
	return at, true
}

// beside returns the character before or after a place, or -1, and the place beyond it.
func (d *division) beside(at int, back bool) (r rune, beyond int) {
	r, size := utf8.DecodeRune(d.text[at:])
	if back {
		r, size = utf8.DecodeLastRune(d.text[:at])
		size = -size
	}
	if size == 0 {
		return -1, at
	}
	return r, at + size
}

// accepts reports whether r can be character i of n.
func accepts(n *syntax.Regexp, i int, r rune) bool {
	switch n.Op {
	case syntax.OpLiteral:
		return r == n.Rune[i] || n.Flags&syntax.FoldCase != 0 && strings.EqualFold(string(r), string(n.Rune[i]))
	case syntax.OpCharClass:
		place, found := slices.BinarySearch(n.Rune, r)
		return found || place%2 == 1
	}
	return n.Op == syntax.OpAnyChar || n.Op == syntax.OpAnyCharNotNL && r != '\n'
}
