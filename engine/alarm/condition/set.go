package condition

import (
	"maps"
	"slices"
	"strconv"

	"tocsin/storage/column"
)

// Conditions are evaluated on this many alarms at a time, which bounds the memory of each.
const runRows = 256

// Set is conditions, which it knows by their places. All or none of them read id and state.
type Set struct {
	conditions []*Condition
	indexes    map[*Shape]*index
}

// NewSet keeps the list.
func NewSet(conditions []*Condition) *Set { return &Set{conditions, map[*Shape]*index{}} }

// index finds the conditions that may be true of an alarm of one shape.
type index struct {
	// byValue has, by column and text form, the conditions that require that value, and rest has the others.
	byValue map[string]map[string][]int
	rest    []int
	// all and some are scratch rows.
	all, some *column.Batch
}

func (s *Set) index(shape *Shape) *index {
	if x := s.indexes[shape]; x != nil {
		return x
	}
	columns := shape.columns(s.conditions[0].withState)
	x := &index{byValue: map[string]map[string][]int{}, all: column.NewBatch(columns), some: column.NewBatch(columns)}
	for place, c := range s.conditions {
		name, value, possible := c.required(columns)
		switch {
		case !possible:
		case name == "":
			x.rest = append(x.rest, place)
		case x.byValue[name] == nil:
			x.byValue[name] = map[string][]int{value: {place}}
		default:
			x.byValue[name][value] = append(x.byValue[name][value], place)
		}
	}
	s.indexes[shape] = x
	return x
}

// required returns a column and the text form that it must have, if the condition has such a test.
// It prefers a field, which tells more alarms apart. possible is false if it requires a column that is not there.
func (c *Condition) required(columns column.Schema) (name, value string, possible bool) {
	if c.outline == nil {
		return "", "", true
	}
	for _, candidate := range slices.Sorted(maps.Keys(c.outline.Equal)) {
		place, literal := columns.Index(candidate), c.outline.Equal[candidate]
		if place < 0 {
			return "", "", false
		}
		n, err := strconv.ParseInt(literal.Value, 10, 64)
		kind := columns[place].Type.Kind
		exact := kind.IsText() && literal.Quoted || kind.IsInteger() && err == nil && strconv.FormatInt(n, 10) == literal.Value
		if exact && candidate != "severity" && (!c.withState || stateColumns.Index(candidate) < 0) && (name == "" || builtIn.Index(name) >= 0) {
			name, value = candidate, literal.Value
		}
	}
	return name, value, true
}

// Match calls found for each subject and each condition that is true of it, with their places, in no fixed order.
func (s *Set) Match(subjects []Subject, found func(subject, condition int)) {
	if len(s.conditions) == 0 {
		return
	}
	byShape := map[*Shape][]int{}
	for i := range subjects {
		byShape[subjects[i].Shape] = append(byShape[subjects[i].Shape], i)
	}
	for shape, places := range byShape {
		for run := range slices.Chunk(places, runRows) {
			s.matchRun(shape, subjects, run, found)
		}
	}
}

func (s *Set) matchRun(shape *Shape, subjects []Subject, run []int, found func(subject, condition int)) {
	x := s.index(shape)
	// try evaluates a condition on some subjects, which rows has unless it is empty.
	try := func(condition int, places []int, rows *column.Batch) {
		c := s.conditions[condition]
		if c.outline == nil {
			for _, i := range places {
				found(i, condition)
			}
			return
		}
		b := c.bind(shape)
		if b == nil {
			return
		}
		for _, i := range places[rows.Len():] {
			subjects[i].appendTo(rows, c.withState)
		}
		b.frame.Start(rows, nil, nil)
		for row, holds := range b.frame.Value(b.expression).Ints[:len(places)] {
			if holds != 0 {
				found(places[row], condition)
			}
		}
		b.frame.Release()
	}
	x.all.Reset()
	for _, condition := range x.rest {
		try(condition, run, x.all)
	}
	var text []byte
	candidates := map[int][]int{}
	for name, conditions := range x.byValue {
		for _, i := range run {
			text, _ = subjects[i].AppendText(text[:0], name)
			for _, condition := range conditions[string(text)] {
				candidates[condition] = append(candidates[condition], i)
			}
		}
	}
	for condition, places := range candidates {
		x.some.Reset()
		try(condition, places, x.some)
	}
}
