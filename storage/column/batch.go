package column

// A batch that has reached either size is full, and should be passed on.
const (
	BatchRows  = 1 << 15
	BatchBytes = 4 << 20
)

// Batch is a run of rows, held by column. All vectors have the same length.
type Batch struct {
	Columns []*Vector
	// Count is the number of rows of a batch that has no columns.
	Count int
}

// NewBatch returns an empty batch with the schema's types.
func NewBatch(s Schema) *Batch {
	vectors := make([]Vector, len(s))
	b := &Batch{Columns: make([]*Vector, len(s))}
	for i := range s {
		vectors[i].Type = s[i].Type
		b.Columns[i] = &vectors[i]
	}
	return b
}

// Empty returns a new batch with the same types and no rows.
func (b *Batch) Empty() *Batch {
	e := &Batch{Columns: make([]*Vector, len(b.Columns))}
	for i, v := range b.Columns {
		e.Columns[i] = NewVector(v.Type)
	}
	return e
}

// Len is the number of rows.
func (b *Batch) Len() int {
	if len(b.Columns) == 0 {
		return b.Count
	}
	return b.Columns[0].Len()
}

// Size is the memory that the rows take, in bytes.
func (b *Batch) Size() int {
	n := 0
	for _, v := range b.Columns {
		n += v.Size()
	}
	return n
}

// Full reports whether the batch has reached BatchRows or BatchBytes.
func (b *Batch) Full() bool { return b.Len() >= BatchRows || b.Size() >= BatchBytes }

// AppendRange adds rows [from, to) of src, which has the same types.
func (b *Batch) AppendRange(src *Batch, from, to int) {
	for i, v := range b.Columns {
		v.AppendRange(src.Columns[i], from, to)
	}
	if len(b.Columns) == 0 {
		b.Count += to - from
	}
}

// AppendRows adds the given rows of src, which has the same types.
func (b *Batch) AppendRows(src *Batch, rows []int32) {
	for i, v := range b.Columns {
		v.AppendRows(src.Columns[i], rows)
	}
	if len(b.Columns) == 0 {
		b.Count += len(rows)
	}
}

// Slice returns a copy of rows [from, to).
func (b *Batch) Slice(from, to int) *Batch {
	s := b.Empty()
	s.AppendRange(b, from, to)
	return s
}

// Pick returns a batch that shares the vectors at the given places.
func (b *Batch) Pick(places []int) *Batch {
	p := &Batch{Columns: make([]*Vector, len(places))}
	for i, place := range places {
		p.Columns[i] = b.Columns[place]
	}
	if len(places) == 0 {
		p.Count = b.Len()
	}
	return p
}

// Truncate keeps the first n rows, and the memory of the rest.
func (b *Batch) Truncate(n int) {
	for _, v := range b.Columns {
		v.Truncate(n)
	}
	b.Count = min(b.Count, n)
}

// Reset empties the batch, and keeps its memory.
func (b *Batch) Reset() { b.Truncate(0) }
