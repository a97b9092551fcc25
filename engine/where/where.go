// Package where is the WHERE clause: it tells which rows exist for an engine. It
// knows nothing of what the engine does with them.
package where

import (
	"tocsin/engine/expr"
	"tocsin/engine/lookup"
	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// Excluded stands in for the slot of a row that does not exist for the engine.
const Excluded = -2

// Compile adds a definition's WHERE to a program. It returns nil if there is none.
func Compile(def *spec.Definition, compiler *expr.Compiler) (*expr.Expression, error) {
	if !def.Where.Given() {
		return nil, nil
	}
	condition, err := compiler.AddPlain(def.Where, "WHERE")
	if err != nil {
		return nil, err
	}
	return condition, condition.CheckCondition("WHERE")
}

// Same reports whether two conditions, of which either may be nil, compute the same thing.
func Same(a, b *expr.Expression) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Identity() == b.Identity()
}

// Filter evaluates a WHERE on arriving rows.
type Filter struct {
	condition *expr.Expression
	frame     *expr.Frame
	lookups   *lookup.Keys
	// joined has the looked-up values of the rows in unknown, whose keys have no slot.
	unknown []int32
	joined  []*column.Vector
}

// NewFilter returns nil for a nil condition. lookups may be nil.
func NewFilter(condition *expr.Expression, program *expr.Program, lookups *lookup.Keys) *Filter {
	if condition == nil {
		return nil
	}
	f := &Filter{condition: condition, lookups: lookups}
	f.frame = program.NewFrame(f)
	return f
}

// Exclude takes the slots of the rows that start at from, which are negative for new keys,
// and sets to Excluded those of which the condition is not true. keys has the rows' KEY columns.
func (f *Filter) Exclude(rows, keys *column.Batch, from int, slots []int32) {
	if f == nil {
		return
	}
	if len(f.condition.Lookups) > 0 {
		f.unknown = f.unknown[:0]
		for i, slot := range slots {
			if slot < 0 {
				f.unknown = append(f.unknown, int32(from+i))
			}
		}
		f.joined = f.lookups.Join(keys, f.unknown)
	}
	f.frame.StartRange(rows, from, from+len(slots), slots, nil)
	for i, holds := range f.frame.Value(f.condition).Ints[:len(slots)] {
		if holds == 0 {
			slots[i] = Excluded
		}
	}
	f.frame.Release()
}

// Gather implements expr.KeyColumns.
func (f *Filter) Gather(number int, slots []int32, out *column.Vector) {
	start, next := 0, 0
	for i, slot := range slots {
		if slot < 0 {
			f.lookups.Gather(number, slots[start:i], out)
			out.AppendValue(f.joined[number], next)
			start, next = i+1, next+1
		}
	}
	f.lookups.Gather(number, slots[start:], out)
}
