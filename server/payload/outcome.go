package payload

import (
	"errors"
	"fmt"
	"slices"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Outcome is what became of a message, besides its rows.
type Outcome struct {
	// Rejected, a *sqlerr.Error, is why the whole message gave no rows.
	Rejected error
	// Misfits lists the first of the rows and values that were passed over, with on_error = 'null'.
	Misfits []Misfit
	// Dropped counts the rows that WHERE did not want.
	Dropped int
	// Advice, which is given once for a column, says how to fill columns that stay empty.
	Advice string
}

// Misfit is a row that was rejected, or a value that became NULL.
type Misfit struct {
	Reason error
	// Nulled names the column whose value became NULL. It is empty for a rejected row.
	Nulled string
}

const (
	// An outcome lists this many misfits of either kind.
	maxMisfits = 16
	// faultBytes is about what a fault and its error take.
	faultBytes = 256
)

// fault is what is wrong with a column, or with noColumn the whole, of the batch's rows [from, to).
type fault struct {
	from, to, place int
	err             error
}

type fate byte

const (
	kept fate = iota
	dropped
	rejected
)

// judge holds what it takes to decide which of a message's rows stay.
type judge struct {
	where  *filter
	faults []fault
	// several is set if the rows are elements of the message. lineOf has their lines, if it has lines.
	several bool
	lineOf  []int32
	fates   []fate
	outcome Outcome
	// listed counts the rejected rows and the values in outcome.Misfits.
	listed struct{ rows, values int }
}

func (j *judge) reset() {
	j.faults, j.lineOf, j.several, j.listed.rows, j.listed.values = j.faults[:0], j.lineOf[:0], false, 0, 0
	j.outcome = Outcome{Misfits: j.outcome.Misfits[:0]}
}

func (j *judge) noteFault(from, to, place int, err error) {
	j.faults = append(j.faults, fault{from, to, place, err})
}

// forget drops what is known of the batch's rows from one on, which leaves the message count rows.
func (j *judge) forget(from, count int) {
	for len(j.faults) > 0 && j.faults[len(j.faults)-1].from >= from {
		j.faults = j.faults[:len(j.faults)-1]
	}
	j.lineOf = j.lineOf[:min(len(j.lineOf), count)]
}

func (j *judge) list(nulled string, reason func() error) {
	count := &j.listed.values
	if nulled == "" {
		count = &j.listed.rows
	}
	if *count++; *count <= maxMisfits {
		j.outcome.Misfits = append(j.outcome.Misfits, Misfit{reason(), nulled})
	}
}

// decide applies WHERE and on_error to the message's rows. A row that WHERE drops is not held
// to anything, except that the values which WHERE reads must fit.
func (d *Decoder) decide() {
	lacks := func(place int) bool { return len(d.rows.Columns[place].Nulls) > d.first }
	if d.rowCount == 0 || d.where == nil && len(d.faults) == 0 && !slices.ContainsFunc(d.required, lacks) {
		return
	}
	d.fates = append(d.fates[:0], make([]fate, d.rowCount)...)
	if d.where != nil {
		for i, holds := range d.where.holds(d.rows, d.first) {
			if holds == 0 {
				d.fates[i] = dropped
			}
		}
	}
	for _, f := range d.faults {
		d.apply(f)
	}
	for _, place := range d.required {
		for i := 0; i < d.rowCount && d.outcome.Rejected == nil; i++ {
			if row := d.first + i; d.fates[i] == kept && d.rows.Columns[place].IsNull(row) {
				d.apply(fault{row, row + 1, noColumn, errMissing(d.columns[place])})
			}
		}
	}
	d.compact()
}

func errMissing(c column.Column) error {
	if c.NotNull {
		return sqlerr.New(sqlerr.NotNullViolation, "column %q is NOT NULL, and its field is missing or null", c.Name)
	}
	return sqlerr.New(sqlerr.NotNullViolation, "the time, %q, is missing or null", c.Name).
		WithHint("For messages that have no time, declare the column DEFAULT now().")
}

func (d *Decoder) apply(f fault) {
	fatal, read := f.place == noColumn || d.vital[f.place], d.where != nil && slices.Contains(d.where.reads, f.place)
	counts := false
	for i := f.from - d.first; i < f.to-d.first; i++ {
		if d.fates[i] == kept || d.fates[i] == dropped && read {
			if counts = true; fatal {
				d.fates[i] = rejected
			}
		}
	}
	reason := func() error { return d.explain(f) }
	switch {
	case !counts || d.outcome.Rejected != nil:
	case !d.mapping.NullOnError:
		d.outcome.Rejected = asRefusal(reason())
	case fatal:
		d.list("", reason)
	default:
		d.list(d.columns[f.place].Name, reason)
	}
}

// explain says where in the message a fault is.
func (d *Decoder) explain(f fault) error {
	err, i := f.err, f.from-d.first
	switch {
	case slices.Contains(d.mapping.FromTopic, f.place):
		return fmt.Errorf("column %q, from the topic: %w", d.columns[f.place].Name, err)
	case f.place != noColumn:
		err = fmt.Errorf("column %q: %w", d.columns[f.place].Name, err)
	}
	switch {
	case i < len(d.lineOf):
		return fmt.Errorf("line %d: %w", d.lineOf[i], err)
	case d.several && !slices.Contains(d.shared, f.place):
		return fmt.Errorf("element %d: %w", i+1, err)
	}
	return err
}

// compact leaves the rows that are kept.
func (d *Decoder) compact() {
	if d.outcome.Rejected != nil {
		d.rows.Truncate(d.first)
		return
	}
	gap := slices.IndexFunc(d.fates, func(f fate) bool { return f != kept })
	if gap < 0 {
		return
	}
	var later []int32
	for i, f := range d.fates[gap:] {
		switch f {
		case kept:
			later = append(later, int32(d.first+gap+i))
		case dropped:
			d.outcome.Dropped++
		}
	}
	if later == nil {
		d.rows.Truncate(d.first + gap)
		return
	}
	moved := d.rows.Empty()
	moved.AppendRows(d.rows, later)
	d.rows.Truncate(d.first + gap)
	d.rows.AppendRange(moved, 0, len(later))
}

// asRefusal gives a reason the SQLSTATE and the hint of the error within it, or else general ones.
func asRefusal(reason error) error {
	refusal := sqlerr.New(sqlerr.InvalidTextRepresentation, "%v", reason)
	if errors.Is(reason, errTooLarge) {
		refusal.Code, refusal.Hint = sqlerr.ProgramLimitExceeded, "Send fewer rows at a time."
	} else if cause, ok := errors.AsType[*sqlerr.Error](reason); ok {
		refusal.Code, refusal.Detail, refusal.Hint = cause.Code, cause.Detail, cause.Hint
	}
	if refusal.Hint == "" {
		refusal.Hint = "Correct the message, or how it is mapped to the table's columns."
	}
	return refusal
}
