package clauses

import (
	"slices"

	"tocsin/engine/axis"
	"tocsin/engine/expr"
	"tocsin/engine/lookup"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Duration is the length of FOR, CLEAR AFTER, COOLDOWN or silent, which each key may look up.
// The zero value is a clause that was not given.
type Duration struct {
	fixed int64
	// unit is the duration that 1 in the looked-up column with that number stands for, or 0.
	unit   int64
	number int
}

// Given reports whether the clause is there.
func (d Duration) Given() bool { return d != Duration{} }

// Reads reports whether it is one of these looked-up columns.
func (d Duration) Reads(numbers []int) bool { return d.unit != 0 && slices.Contains(numbers, d.number) }

// KeyDuration is Duration for a clause that may name a looked-up column.
func (o *Options) KeyDuration(what string, text spec.Text, compiler *expr.Compiler) (Duration, error) {
	if !text.Column {
		return Duration{fixed: o.Duration(what, text)}, nil
	}
	notLookedUp := spec.Refuse(text, "the duration of %s must be a constant or a looked-up column", what).
		WithHint("Write an interval in quotes, such as '5 minutes', or a column of a table that LOOKUP names.")
	if o.Lookups == nil {
		return Duration{}, notLookedUp
	}
	e, err := compiler.AddPlain(text, what)
	if err != nil {
		return Duration{}, err
	}
	number, t := e.LookedUp()
	switch a := &o.Axis; {
	case number < 0:
		return Duration{}, notLookedUp
	case t.Kind == column.CalendarInterval && a.HasTimers():
		return Duration{unit: 1, number: number}, nil
	case t.Kind.IsInteger():
		if a.HasTimers() {
			o.Notices = append(o.Notices, sqlerr.Noticef("%s %s is read in %ss", what, e.Text, a.UnitName))
		}
		return Duration{unit: a.Unit, number: number}, nil
	}
	return Duration{}, sqlerr.New(sqlerr.DatatypeMismatch, "the duration of %s is %s, which is of type %s", what, e.Text, t).At(text.Position).
		WithHint("Use a column of type interval, or an integer that counts the time column's unit. An integer time takes only integers.")
}

// For returns the length for a key, or 0 if it has none that is positive.
func (d Duration) For(lookups *lookup.Keys, slot int32) int64 {
	if d.unit == 0 {
		return d.fixed
	}
	return max(axis.Product(lookups.Length(d.number, slot), d.unit), 0)
}

// Fixed returns the length if it is a constant, and else 0.
func (d Duration) Fixed() int64 { return d.fixed }
