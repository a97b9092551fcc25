package column

// RowsThatFit is the most rows that a batch should get while only the columns
// at the given places are filled, so that the defaults of the rest fit too.
func (s Schema) RowsThatFit(places []int) int {
	size := func(c Column) int {
		if c.Default == nil {
			return 8
		}
		return 8 + len(c.Default.Literal)
	}
	omitted := 1
	for _, c := range s {
		omitted += size(c)
	}
	for _, place := range places {
		omitted -= size(s[place])
	}
	return min(BatchRows, BatchBytes/omitted+1)
}

// Complete makes every vector as long as the longest, by calling fill for the
// n values that each lacks.
func (b *Batch) Complete(s Schema, fill func(v *Vector, c Column, n int) error) error {
	rows := 0
	for _, v := range b.Columns {
		rows = max(rows, v.Len())
	}
	for place, v := range b.Columns {
		if n := rows - v.Len(); n > 0 {
			if err := fill(v, s[place], n); err != nil {
				return err
			}
		}
	}
	return nil
}
