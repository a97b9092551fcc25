package block

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"tocsin/storage/column"
	"tocsin/storage/pack"
)

// shapes make values of every pattern that the encodings tell apart.
var shapes = []struct {
	kind column.Kind
	add  func(v *column.Vector, r *rand.Rand, i int)
}{
	{column.Int8, func(v *column.Vector, r *rand.Rand, i int) { v.AppendInt(int64(r.Uint64()) >> (i / runLength % 64)) }},
	{column.Int8, func(v *column.Vector, r *rand.Rand, _ int) {
		v.AppendInt([]int64{math.MinInt64, math.MaxInt64, 0}[r.IntN(3)])
	}},
	{column.Int4, func(v *column.Vector, _ *rand.Rand, i int) { v.AppendInt(int64(i % 1000)) }},
	{column.Timestamp, func(v *column.Vector, _ *rand.Rand, i int) { v.AppendInt(int64(i/7-50) * 1e6) }},
	{column.Timestamp, func(v *column.Vector, r *rand.Rand, i int) { v.AppendInt(17e14 + int64(i*9+r.IntN(9))*1e3) }},
	{column.Float4, func(v *column.Vector, r *rand.Rand, _ int) { v.AppendFloat(float64(float32(r.IntN(5000)-99) / 100)) }},
	{column.Float4, func(v *column.Vector, r *rand.Rand, _ int) { v.AppendFloat(float64(float32(r.NormFloat64() * 1e-20))) }},
	{column.Float8, func(v *column.Vector, r *rand.Rand, _ int) { v.AppendFloat(r.NormFloat64()) }},
	{column.Float8, func(v *column.Vector, r *rand.Rand, _ int) {
		odd := []float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1), 1e300}
		if k := r.IntN(100); k < len(odd) {
			v.AppendFloat(odd[k])
		} else {
			v.AppendFloat(float64(k) / 10)
		}
	}},
	{column.Text, func(v *column.Vector, _ *rand.Rand, i int) { v.AppendString("plant/" + strconv.Itoa(i%40)) }},
	{column.Text, func(v *column.Vector, r *rand.Rand, _ int) { v.AppendString("abc"[:r.IntN(4)]) }},
	{column.Bytea, func(v *column.Vector, r *rand.Rand, _ int) { v.AppendString(strconv.FormatUint(r.Uint64(), 36)) }},
}

func randomRows(r *rand.Rand, n int) *column.Batch {
	rows := &column.Batch{}
	nulls := r.IntN(3)
	for _, s := range shapes {
		v := column.NewVector(column.Of(s.kind))
		for i := range n {
			if r.IntN(10) < nulls {
				v.AppendNull()
			} else {
				s.add(v, r, i)
			}
		}
		rows.Columns = append(rows.Columns, v)
	}
	return rows
}

func TestRowsComeBackBitForBit(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var c Codec
	for _, n := range []int{1, 1, 2, 7, 8, 9, 127, 128, 129, 1000, 1000, 9000, 9000, 9000, column.BatchRows} {
		rows := randomRows(r, n)
		var e Encoded
		e.Read(pack.NewReader(c.Append(nil, rows)))
		for place, want := range rows.Columns {
			got := column.NewVector(want.Type)
			if err := c.Decode(got, &e, place); err != nil || got.Len() != n {
				t.Fatalf("column %d of %d rows: %d rows, %v", place, n, got.Len(), err)
			}
			for i := range n {
				if !bytes.Equal(got.Pack(nil, i), want.Pack(nil, i)) {
					t.Fatalf("column %d differs at row %d of %d", place, i, n)
				}
			}
		}
	}
}

func TestDamageGivesAnErrorOrWellFormedValues(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	var c Codec
	rows := randomRows(r, 200)
	whole := c.Append(nil, rows)
	for range 3000 {
		damaged := slices.Clone(whole)
		damaged[r.IntN(len(damaged))] ^= byte(1 + r.IntN(255))
		var e Encoded
		reader := pack.NewReader(damaged)
		if e.Read(reader); reader.Err() != nil {
			continue
		}
		for place := range min(len(e.Columns), len(rows.Columns)) {
			v := column.NewVector(rows.Columns[place].Type)
			if c.Decode(v, &e, place) == nil && v.Len() != e.Rows {
				t.Fatalf("column %d has %d values in a block of %d rows", place, v.Len(), e.Rows)
			}
		}
	}
}

func TestZonesExcludeOnlyBlocksWithNoRowInBounds(t *testing.T) {
	rows := column.NewBatch(column.Schema{{Type: column.Of(column.Text)}, {Type: column.Of(column.Int4)}, {Type: column.Of(column.Float8)}})
	for i := range 50 {
		rows.Columns[0].AppendString("a")
		rows.Columns[1].AppendInt(int64(10 + i))
		rows.Columns[2].AppendFloat(float64(i))
	}
	rows.Columns[0].AppendNull()
	rows.Columns[1].AppendNull()
	rows.Columns[2].AppendFloat(math.NaN())
	zones := ZonesOf(rows)
	for bound, want := range map[column.Bound]bool{
		{Column: 1, Min: 0, Max: 9}:                       true,
		{Column: 1, Min: 0, Max: 10}:                      false,
		{Column: 1, Min: 59, Max: 99}:                     false,
		{Column: 1, Min: 60, Max: 99}:                     true,
		{Column: 2, FloatMin: -9, FloatMax: -1}:           true,
		{Column: 2, FloatMin: 1e9, FloatMax: math.Inf(1)}: false,
		{Column: 3, Min: 5, Max: 5}:                       false,
	} {
		if got := zones.Excludes([]column.Bound{bound}); got != want {
			t.Errorf("%+v: excluded is %v", bound, got)
		}
	}
}

func TestCommitsComeBack(t *testing.T) {
	var want []Commit
	for i := range int64(300) {
		want = append(want, Commit{Rows: int(i%3 + 1), Wall: 17e14 + i*3000, Running: i * 2000, Down: i / 100, NoNewKeys: i%7 == 0, Begins: i%2 == 0})
	}
	var c Codec
	if got := c.ReadCommits(nil, pack.NewReader(c.AppendCommits(nil, want))); !slices.Equal(got, want) {
		t.Fatalf("got %v", got)
	}
}
