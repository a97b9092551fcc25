package deleted

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Marks that are written, read and dropped agree with a plain list of them.
func TestMarksAgreeWithAList(t *testing.T) {
	const stream, rows = 7, 3*storage.PageRows + 100
	store, err := storage.Open(vfs.NewMem(), "db", slog.New(slog.DiscardHandler))
	must(t, err)
	defer store.Close()
	s, extent := store.Snapshot(), storage.Extent{Next: rows}
	defer func() { s.Release() }()
	commit := func(change func(*storage.Write) error) {
		w := store.NewWrite()
		must(t, change(w))
		w.PutExtent(stream, extent)
		s.Release()
		s, err = store.Commit(w)()
		must(t, err)
	}
	random, gone := rand.New(rand.NewPCG(1, 1)), make([]bool, rows)
	for round := range 30 {
		set, from := Set{}, extent.First+random.Int64N(rows-extent.First)
		for offset, n := from, random.IntN(2000); offset < rows && n > 0; offset, n = offset+1+int64(round%3), n-1 {
			if !gone[offset] {
				gone[offset] = set.Add(offset)
			}
		}
		commit(func(w *storage.Write) error { return Write(w, s, stream, &extent, []Set{set}) })
		if again := extent; len(set) > 0 && !sqlerr.Is(Write(store.NewWrite(), s, stream, &again, []Set{set}), sqlerr.SerializationFailure) {
			t.Fatal("rows were deleted twice")
		}
		first := extent.First + random.Int64N(1000)
		commit(func(w *storage.Write) error {
			defer func() { extent.First = first }()
			return Drop(w, s, stream, &extent, first)
		})

		var got, want []int64
		r, err := Read(s, stream)
		must(t, err)
		for from := first; from < rows; {
			start, end, err := r.Run(from, rows)
			must(t, err)
			for from = start; from < end; from++ {
				got = append(got, from)
			}
		}
		for offset := first; offset < rows; offset++ {
			if !gone[offset] {
				want = append(want, offset)
			}
		}
		if !slices.Equal(got, want) || extent.Rows() != int64(len(want)) {
			t.Fatalf("round %d: read %d rows and counted %d, want %d", round, len(got), extent.Rows(), len(want))
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBlankLeavesNoValueOfADeletedRow(t *testing.T) {
	rows := column.NewBatch(column.SchemaOf("n", column.Int8, "note", column.Text))
	for n := range int64(4) {
		rows.AppendValues(n, fmt.Sprint("row ", n))
	}
	for gone, want := range map[byte]string{0b1001: "[1 1 2 2] row 1row 2", 0b0110: "[0 3 3 3] row 0row 3", 0b1111: "[0 0 0 0] "} {
		r := &Reader{marks: &storage.Marks{gone}}
		blanked, err := r.Blank(rows, 0)
		must(t, err)
		if got := fmt.Sprint(blanked.Columns[0].Ints, " ", string(blanked.Columns[1].Data)); got != want {
			t.Errorf("%04b: got %q, want %q", gone, got, want)
		}
	}
}
