package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sampleEntry(index, term uint64) *raft.Log {
	size := 100
	if index%25 == 0 {
		size = 5000 // more than a page
	}
	return &raft.Log{Index: index, Term: term, Data: bytes.Repeat(fmt.Appendf(nil, "<%03d>", index), size/5)}
}

// sampleLog has the entries 11 to 60 of term 1, and 61 to 80 of term 2 in place of others.
func sampleLog(t *testing.T, path string, damaged func(error)) *raftLog {
	l, err := openLog(path, true, damaged)
	must(t, err)
	l.db.NoSync = true
	for index := uint64(1); index <= 70; index++ {
		must(t, l.StoreLog(sampleEntry(index, 1)))
	}
	must(t, errors.Join(l.SetUint64([]byte("term"), 1), l.DeleteRange(1, 10), l.DeleteRange(66, 70), l.SetUint64([]byte("term"), 2)))
	for index := uint64(61); index <= 80; index++ {
		must(t, l.StoreLog(sampleEntry(index, 2)))
	}
	return l
}

func isSampleLog(l *raftLog) bool {
	first, _ := l.FirstIndex()
	last, _ := l.LastIndex()
	term, _ := l.GetUint64([]byte("term"))
	same := first == 11 && last == 80 && term == 2
	for index := first; same && index <= last; index++ {
		var got raft.Log
		want := sampleEntry(index, 1+index/61)
		same = l.GetLog(index, &got) == nil && got.Term == want.Term && got.Type == want.Type && bytes.Equal(got.Data, want.Data)
	}
	return same
}

func TestAFlippedBitIsFoundOrHarmless(t *testing.T) {
	path := filepath.Join(t.TempDir(), logName)
	l := sampleLog(t, path, nil)
	pageSize := l.db.Info().PageSize
	must(t, l.Close())
	whole, err := os.ReadFile(path)
	must(t, err)
	whole = whole[:(len(bytes.TrimRight(whole, "\x00"))/pageSize+1)*pageSize]

	flips := 600
	if os.Getenv("TOCSIN_TEST_LONG") != "" {
		flips = 20_000
	}
	random, found := rand.New(rand.NewPCG(1, 2)), 0
	for i := range flips {
		// Most flips are aimed at the headers of pages, and at their first elements.
		at := random.IntN(len(whole)/pageSize)*pageSize + random.IntN([]int{pageHeader, 80, 200, pageSize}[i%4])
		changed := bytes.Clone(whole)
		if i > 0 {
			changed[at] ^= 1 << random.IntN(8)
		}
		must(t, os.WriteFile(path, changed, 0o600))
		l, err := openLog(path, false, func(error) {})
		if i > 0 && errors.Is(err, errDamaged) {
			found++
			continue
		}
		if err != nil || !isSampleLog(l) {
			t.Fatalf("a flip in byte %d went unnoticed: %v", at, err)
		}
		must(t, l.Close())
	}
	if found < flips/10 {
		t.Errorf("only %d of %d flips hit anything", found, flips)
	}
	for _, length := range []int{0, 50, pageSize, 3 * pageSize} {
		must(t, os.WriteFile(path, whole[:length], 0o600))
		if _, err := openLog(path, false, nil); !errors.Is(err, errDamaged) {
			t.Errorf("cut to %d bytes: got %v", length, err)
		}
	}
}

// overwrite changes every copy of a text in a file, in place.
func overwrite(t *testing.T, path, from, to string) {
	whole, err := os.ReadFile(path)
	must(t, err)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	_, err = file.Write(bytes.ReplaceAll(whole, []byte(from), []byte(to)))
	must(t, errors.Join(err, file.Close()))
}

// failing is a machine that keeps the cause of its failure.
type failing struct {
	*notebook
	cause error
}

func (m *failing) Fail(cause error) { m.cause = cause }

func TestDamageStopsARunningNodeAndOneThatIsAlone(t *testing.T) {
	config, dir, m := configAlone(t), t.TempDir(), &failing{notebook: &notebook{terms: make(chan *Term, 1)}}
	n, err := New(config, dir, m, slog.New(slog.DiscardHandler))
	must(t, err)
	must(t, n.Start(t.Context()))
	term := <-m.terms
	must(t, term.Commit([]byte("reading"), func() {})())

	path := filepath.Join(dir, directoryName, logName)
	overwrite(t, path, "reading", "seading")
	if err := n.disk.GetLog(term.raft.LastIndex(), &raft.Log{}); !errors.Is(err, errDamaged) || !errors.Is(m.cause, errDamaged) {
		t.Errorf("got %v, and the machine was told %v", err, m.cause)
	}
	must(t, n.Close())

	// A disk that has misread once is not trusted with the node's vote.
	overwrite(t, path, "seading", "reading")
	if _, err := New(config, dir, m, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "checksum, and there is no other node") {
		t.Errorf("got %v", err)
	}
}
