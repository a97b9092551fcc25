// Package points stores line protocol: each measurement in the stream of its name, and each tag
// and field in the column of its key. It says which streams and columns are missing, and leaves
// making them, and the commit, to its caller. It knows nothing of HTTP.
package points

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/txn"
	"tocsin/server/payload/lineprotocol"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

const (
	// The rows that wait in batches take about this much memory at most.
	maxWaiting = 16 << 20
	// maxStored bounds the rows of one text, in which each NULL takes room too.
	maxStored = 512 << 20
	// maxBindings bounds the shapes that one Store remembers.
	maxBindings = 10_000
)

// ErrMissing is the error of Store for a line that needs a stream or a column which is not there.
var ErrMissing = errors.New("a stream or a column is missing")

// parsers keeps what earlier texts have taught about their series.
var parsers = sync.Pool{New: func() any { return new(lineprotocol.Parser) }}

// Text is line protocol, and how to store it.
type Text struct {
	Bytes     []byte
	Precision time.Duration
	// Now is the time of the lines that have none.
	Now time.Time
	// Default appends n times the value of a column that a line leaves out.
	Default func(v *column.Vector, c column.Column, n int) error
	// Reject is told of each line that is not stored. An error from it ends Store.
	Reject func(number int, line []byte, reason error) error
	// Extended says that all that can be made has been, so a line that needs more is rejected.
	Extended bool
	// Singly inserts each row by itself, so that one which breaks a constraint is rejected alone.
	Singly bool
}

// each visits the lines, with the parser at each.
func (t *Text) each(visit func(*lineprotocol.Parser) error) error {
	p := parsers.Get().(*lineprotocol.Parser)
	defer func() {
		p.Reset(nil, 0)
		parsers.Put(p)
	}()
	for p.Reset(t.Bytes, t.Precision); p.Next(); {
		if err := visit(p); err != nil {
			return err
		}
	}
	return nil
}

// storing is one call of Store.
type storing struct {
	*Text
	ctx     context.Context
	tx      *txn.Txn
	objects *catalog.Catalog

	targets  map[string]*target
	bindings map[*lineprotocol.Shape]*binding
	// last is the binding of the line before.
	last *binding
	// waiting is about the memory of the targets' rows, and stored that of all rows so far.
	waiting, stored int
}

// Store inserts the lines that fit the tables of objects.
func (t *Text) Store(ctx context.Context, tx *txn.Txn, objects *catalog.Catalog) error {
	s := &storing{
		Text: t, ctx: ctx, tx: tx, objects: objects,
		targets: map[string]*target{}, bindings: map[*lineprotocol.Shape]*binding{}, last: &binding{},
	}
	if err := t.each(s.line); err != nil {
		return err
	}
	return s.flushAll()
}

func (s *storing) line(p *lineprotocol.Parser) error {
	reason := p.Err
	if reason == nil {
		reason = s.add(&p.Point)
	}
	if reason != nil {
		if !s.Extended && errors.Is(reason, ErrMissing) {
			return ErrMissing
		}
		return s.Reject(p.Number(), p.Line(), reason)
	}
	t := s.last.target
	size := len(p.Line()) + t.rowBytes
	t.waiting, s.waiting, s.stored = t.waiting+size, s.waiting+size, s.stored+size
	switch {
	case s.stored > maxStored:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the rows of one request may take at most %d MiB, with 8 bytes for each value that a line lacks", maxStored>>20).
			WithHint("Send fewer lines at a time.")
	case s.Singly:
		return s.flushOne(t, p)
	case s.waiting >= maxWaiting:
		return s.flushAll()
	case t.count >= column.BatchRows:
		return s.flush(t)
	}
	return nil
}

// add appends a point to its target's rows, or says why not.
func (s *storing) add(p *lineprotocol.Point) (err error) {
	if s.last.shape != p.Shape {
		b := s.bindings[p.Shape]
		if b == nil {
			if b, err = s.bind(p.Shape); err != nil {
				return err
			}
		}
		s.last = b
	}
	b := s.last
	if !b.fits(p.Fields) {
		if err := b.bindFields(p.Fields); err != nil {
			return err
		}
	}
	t := b.target
	if t.rows == nil {
		t.rows = s.tx.NewBatch(t.Table)
	}
	if err := b.append(p, s.Text); err != nil {
		t.rows.Truncate(t.count)
		return err
	}
	t.count++
	return nil
}

func (s *storing) bind(shape *lineprotocol.Shape) (_ *binding, err error) {
	t := s.targets[shape.Measurement]
	if t == nil {
		if t, err = newTarget(s.objects, shape.Measurement); err != nil {
			return nil, err
		}
		s.targets[shape.Measurement] = t
	}
	b, err := newBinding(t, shape)
	if err != nil {
		return nil, err
	}
	if len(s.bindings) == maxBindings {
		clear(s.bindings)
	}
	s.bindings[shape] = b
	return b, nil
}

func (s *storing) flush(t *target) error {
	rows := t.rows
	if t.count == 0 {
		return nil
	}
	s.waiting -= t.waiting
	t.rows, t.count, t.waiting = nil, 0, 0
	return s.tx.Insert(s.ctx, t.Table, rows)
}

func (s *storing) flushAll() error {
	for _, t := range catalog.ByName(s.targets) {
		if err := s.flush(t); err != nil {
			return err
		}
	}
	return nil
}

func (s *storing) flushOne(t *target, p *lineprotocol.Parser) error {
	before := s.tx.Mark()
	err := s.flush(t)
	if !BreaksConstraint(err) {
		return err
	}
	s.tx.RollbackTo(before)
	return s.Reject(p.Number(), p.Line(), err)
}

// BreaksConstraint reports whether a table has refused rows for what one of them holds.
func BreaksConstraint(err error) bool {
	return err != nil && strings.HasPrefix(string(sqlerr.From(err).Code), "23")
}
