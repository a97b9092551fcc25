package column

import "context"

// Source is anything that a query can read: a table, a system view, a backtest.
type Source interface {
	// Schema lists the columns. A stream's last one is the hidden _offset.
	Schema() Schema
	// Scan starts a pass over the rows. Passes may run at the same time.
	Scan(ctx context.Context, sel Selection) (Scanner, error)
}

// Selection says what a scan needs.
type Selection struct {
	// Columns are places in the schema; batches have these, in this order.
	Columns []int
	// Bounds let a source skip rows. It may return rows outside them too.
	Bounds []Bound
}

// Bound says that only rows whose column is within [Min, Max] are needed. The
// column is of the IntClass, or else of the FloatClass and the Float fields count.
type Bound struct {
	Column             int
	Min, Max           int64
	FloatMin, FloatMax float64
}

// Scanner is one pass over a source, for one goroutine at a time.
type Scanner interface {
	// Next returns the next rows, or nil at the end. The batch is not empty,
	// must not be changed, and is valid until the next call.
	Next() (*Batch, error)
	Close()
}

// Rows is a Source that holds its batches in memory.
type Rows struct {
	Columns Schema
	Batches []*Batch
}

// Schema implements Source.
func (r *Rows) Schema() Schema { return r.Columns }

// Scan implements Source.
func (r *Rows) Scan(_ context.Context, sel Selection) (Scanner, error) {
	return &rowsScanner{rest: r.Batches, columns: sel.Columns}, nil
}

type rowsScanner struct {
	rest    []*Batch
	columns []int
}

func (s *rowsScanner) Next() (*Batch, error) {
	for len(s.rest) > 0 {
		b := s.rest[0]
		s.rest = s.rest[1:]
		if b.Len() > 0 {
			return b.Pick(s.columns), nil
		}
	}
	return nil, nil
}

func (s *rowsScanner) Close() {}

// Everything selects all n columns of a source.
func Everything(n int) Selection {
	columns := make([]int, n)
	for i := range columns {
		columns[i] = i
	}
	return Selection{Columns: columns}
}

// Gathered is a Source whose rows are gathered each time that it is scanned.
type Gathered struct {
	Columns Schema
	Gather  func(context.Context) ([]*Batch, error)
}

// Schema implements Source.
func (g *Gathered) Schema() Schema { return g.Columns }

// Scan implements Source.
func (g *Gathered) Scan(ctx context.Context, sel Selection) (Scanner, error) {
	batches, err := g.Gather(ctx)
	if err != nil {
		return nil, err
	}
	return &rowsScanner{rest: batches, columns: sel.Columns}, nil
}
