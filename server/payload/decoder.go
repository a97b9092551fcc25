package payload

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"

	"tocsin/engine/catalog"
	"tocsin/storage/column"
	"tocsin/storage/jsonscan"
)

// maxRowBytes bounds the rows of one message, whose absent fields take memory too.
const maxRowBytes = 64 << 20

var errTooLarge = fmt.Errorf("the rows of one message may take at most %d MiB", maxRowBytes>>20)

// Decoder reads messages for one table. It belongs to one goroutine.
type Decoder struct {
	mapping Mapping
	columns column.Schema
	*plan
	converter
	judge
	defaults Defaults
	adviser  adviser
	lines    lineReader

	// rows is the batch that the message at hand goes to, from its row first on.
	rows            *column.Batch
	first, rowCount int
	sizeLimit       int
	// found has the text of each column's value, until that is stored, or nil.
	found [][]byte
	store func(*column.Vector, []byte) error

	json jsonscan.Scanner
	// name is that of the innermost member around what is being read, with its quotes.
	name []byte
	// matched is set once a field of the element has a use, and sawEmpty once a wildcard has met nothing.
	matched, sawEmpty bool
}

// New returns a decoder for rows of t, or says what is wrong with the mapping.
// It holds for as long as t and its engines stay as they are in objects.
func New(m Mapping, objects *catalog.Catalog, t *catalog.Table) (_ *Decoder, err error) {
	unit := m.Epoch
	if m.Zone = cmp.Or(m.Zone, time.UTC); m.Format == Influx {
		m.TimeField, m.Epoch, unit = pointTime, cmp.Or(m.Epoch, time.Nanosecond), time.Microsecond
	}
	d := &Decoder{
		mapping: m, columns: t.Columns, found: make([][]byte, len(t.Columns)),
		converter: converter{epoch: unit, zone: m.Zone}, json: jsonscan.Scanner{NaN: true},
	}
	if d.plan, err = newPlan(&m, objects, t); err != nil {
		return nil, err
	}
	if d.where, err = newFilter(&m, t); err != nil {
		return nil, err
	}
	d.adviser = newAdviser(&m, t.Columns, d.rowsPath)
	if d.store = d.storeJSON; m.Format == Value || m.Format == CSV {
		d.store = d.storeBare
	}
	return d, nil
}

// Defaults appends n values of a column's default. Its error rejects the message.
type Defaults func(v *column.Vector, c column.Column, n int) error

// Begin starts the messages of a transaction, which arrived at now.
func (d *Decoder) Begin(now time.Time, defaults Defaults) {
	d.now, d.defaults, d.adviser.budget = now, defaults, adviceBytes
}

// Decode appends the rows of a message to a batch with all the table's columns. fromTopic has
// the text of each of Mapping.FromTopic, which overrides a field of that name. The outcome is
// valid until the next call.
func (d *Decoder) Decode(rows *column.Batch, message []byte, fromTopic [][]byte) *Outcome {
	d.start(rows)
	message = bytes.TrimPrefix(message, []byte("\uFEFF"))
	var err error
	switch d.mapping.Format {
	case JSON:
		if err = d.document(message); err != nil {
			err = withLine(err, message)
		}
	case Value:
		err = d.bareValue(message)
	case JSONLines:
		err = d.jsonLines(message)
	case CSV:
		err = d.csvLines(message)
	case Influx:
		err = d.points(message)
	}
	if err == nil {
		err = d.fillFromTopic(fromTopic)
	}
	if err != nil {
		d.abandon(d.first)
		return d.Refuse(rows, err, fromTopic)
	}
	d.decide()
	if d.adviser.budget > 0 && (d.outcome.Rejected != nil || rows.Len() > d.first) {
		d.outcome.Advice = d.adviser.search(message)
	}
	return &d.outcome
}

// withLine says on which line of a message its JSON is malformed, unless that is the first.
func withLine(err error, message []byte) error {
	if malformed, ok := errors.AsType[*jsonscan.SyntaxError](err); ok {
		if breaks := bytes.Count(message[:min(malformed.At, len(message))], []byte("\n")); breaks > 0 {
			return fmt.Errorf("line %d: %w", breaks+1, err)
		}
	}
	return err
}

// Refuse is Decode for a message that cannot be read. It is rejected, unless its topic alone makes WHERE drop it.
func (d *Decoder) Refuse(rows *column.Batch, reason error, fromTopic [][]byte) *Outcome {
	d.start(rows)
	if d.where != nil && d.where.topicOnly && d.endRow() == nil && d.spreadDefaults() == nil &&
		d.fillFromTopic(fromTopic) == nil && len(d.faults) == 0 && d.where.holds(rows, d.first)[0] == 0 {
		d.outcome.Dropped = 1
	} else {
		d.outcome.Rejected = asRefusal(reason)
	}
	d.abandon(d.first)
	return &d.outcome
}

func (d *Decoder) start(rows *column.Batch) {
	d.rows, d.first, d.rowCount, d.name = rows, rows.Len(), 0, nil
	d.reset()
}

// next is the place in the batch of the row to come. Until a message ends, some columns are shorter.
func (d *Decoder) next() int { return d.first + d.rowCount }

// abandon takes back the rows from one on, and what is known of them.
func (d *Decoder) abandon(from int) {
	d.rows.Truncate(from)
	d.rowCount = from - d.first
	d.forget(from, d.rowCount)
	clear(d.found)
}

// endRow stores what has been found for the element's own columns.
func (d *Decoder) endRow() error {
	row := d.next()
	for _, place := range d.own {
		if d.isScanned(place, row) {
			continue
		}
		if err := d.put(place, row, row+1, d.store); err != nil {
			return err
		}
	}
	const period = 64
	switch d.rowCount++; {
	case d.rowCount == period:
		d.sizeLimit = d.rows.Size() + maxRowBytes
	case d.rowCount%period == 0 && d.rows.Size()+len(d.faults)*faultBytes > d.sizeLimit:
		return errTooLarge
	}
	return nil
}

// isScanned reports whether scan has stored a column's value for a row, and no later field has taken its place.
func (d *Decoder) isScanned(place, row int) bool {
	return d.found[place] == nil && d.rows.Columns[place].Len() > row
}

// put appends a column's value once, or else its default for each of the rows [from, to). A value
// that does not fit is NULL, and a fault of those rows.
func (d *Decoder) put(place, from, to int, store func(*column.Vector, []byte) error) error {
	v, raw := d.rows.Columns[place], d.found[place]
	if raw == nil {
		return d.defaults(v, d.columns[place], to-from)
	}
	if d.found[place], d.adviser.settled[place] = nil, true; v.Len() > from {
		v.Truncate(from) // of two values for one column, the later counts
	}
	if err := store(v, raw); err != nil {
		v.Truncate(from)
		v.AppendNull()
		d.noteFault(from, to, place, err)
	}
	return nil
}

// spread gives one value to a column in the rows from one on.
func (d *Decoder) spread(place, from int, store func(*column.Vector, []byte) error) error {
	v, to := d.rows.Columns[place], d.next()
	if from == to {
		d.found[place] = nil
		v.Truncate(from)
		return nil
	}
	if to-from > 1 && (to-from)*(8+len(d.found[place])) > maxRowBytes-d.rows.Size() {
		return errTooLarge
	}
	if !d.isScanned(place, from) {
		if err := d.put(place, from, to, store); err != nil {
			return err
		}
	}
	for v.Len() < to {
		v.AppendValue(v, from)
	}
	return nil
}

func (d *Decoder) spreadDefaults() error {
	for _, place := range d.shared {
		if err := d.spread(place, d.first, d.store); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) fillFromTopic(levels [][]byte) error {
	for i, place := range d.mapping.FromTopic {
		if d.found[place] = levels[i]; levels[i] == nil {
			d.found[place] = []byte{}
		}
		if err := d.spread(place, d.first, d.storeText); err != nil {
			return err
		}
	}
	return nil
}
