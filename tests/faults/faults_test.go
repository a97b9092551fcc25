// Package faults mistreats the real program: it kills it, fills and damages its
// disk, and pushes it past each limit. Power cuts and failing system calls need
// a fake disk, and are in tests/powercut.
package faults

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/tests/server"
)

const mebibyte = 1 << 20

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits until check has nothing to complain of.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(server.Patience); ; time.Sleep(50 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// refusal checks that err is the server's, that its SQLSTATE starts with code,
// and that it mentions each of words.
func refusal(t *testing.T, err error, code string, words ...string) {
	t.Helper()
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || !strings.HasPrefix(e.Code, code) {
		t.Fatalf("want a refusal with SQLSTATE %s, got %.500v", code, err)
	}
	for _, word := range words {
		if said := e.Message + "\n" + e.Detail + "\n" + e.Hint; !strings.Contains(said, word) {
			t.Errorf("the refusal does not mention %q:\n%.500s", word, said)
		}
	}
}

// warnings returns the messages of the warnings since the last call, as one text.
func warnings(conn *server.Conn) (text string) {
	for _, notice := range conn.Notices() {
		if notice.Severity == "WARNING" {
			text += notice.Message + "\n"
		}
	}
	return text
}

func copyIn(c *server.Client, table string, csv io.Reader) error {
	ctx, cancel := context.WithTimeout(context.Background(), server.Patience)
	defer cancel()
	_, err := c.PgConn().CopyFrom(ctx, csv, "COPY "+table+" FROM STDIN CSV")
	return err
}

// lines is a file of count lines, or of no end if that is negative, made as it is read.
type lines struct {
	count, next int
	line        func(b []byte, n int) []byte
	buffer      bytes.Buffer
}

func (l *lines) Read(p []byte) (int, error) {
	for ; l.buffer.Len() < len(p) && l.next != l.count; l.next++ {
		l.buffer.Write(append(l.line(l.buffer.AvailableBuffer(), l.next), '\n'))
	}
	return l.buffer.Read(p)
}

// noiseColumns are those of noise. A row takes at least noiseSize on disk.
const (
	noiseColumns = "(n int, noise bytea)"
	noiseSize    = 256
)

// noise returns rows numbered from first on that cannot be compressed.
func noise(first, count int) io.Reader {
	return &lines{count: count, line: func(b []byte, n int) []byte {
		return hex.AppendEncode(fmt.Appendf(b, `%d,\x`, first+n), noiseOf(first+n))
	}}
}

func noiseOf(n int) []byte {
	data := make([]byte, noiseSize)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8), byte(n >> 16), byte(n >> 24)}).Read(data)
	return data
}

// readNoise checks that a table's rows are the noise from first on, and counts them.
func readNoise(t *testing.T, conn *server.Conn, table string, first int) (count int, err error) {
	t.Helper()
	rows, _ := conn.Query(t.Context(), "SELECT n, noise FROM "+table)
	defer rows.Close()
	for ; rows.Next(); count++ {
		var n int
		var data []byte
		if must(t, rows.Scan(&n, &data)); n != first+count || !bytes.Equal(data, noiseOf(n)) {
			t.Fatalf("row %d of %s is wrong: %d, %x", first+count, table, n, data)
		}
	}
	return count, rows.Err()
}

func expectNoise(t *testing.T, conn *server.Conn, table string, first, want int) {
	t.Helper()
	if got, err := readNoise(t, conn, table, first); err != nil || got != want {
		t.Fatalf("%s has %d rows, want %d (%v)", table, got, want, err)
	}
}

// sizeOf adds up the disk blocks of the files under dir whose names end in suffix.
func sizeOf(dir, suffix string) (size int64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if strings.HasSuffix(path, suffix) && syscall.Stat(path, &stat) == nil {
			size += stat.Blocks * 512
		}
		return nil
	})
	return size
}

func alter(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, change(data), 0o600))
}

// flip damages a file in its middle.
func flip(data []byte) []byte {
	data[len(data)/2] ^= 0x10
	return data
}

// A bystander is a second client, which writes one row after another to a table
// of its own, and whom nothing that the test does may harm.
type bystander struct {
	t       *testing.T
	written atomic.Int64
	ended   chan struct{}
	err     error
	stop    func()
}

func startBystander(t *testing.T, s *server.Server) *bystander {
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE bystander (n bigint); CREATE ANOMALY ENGINE bystanding ON bystander INTO thirds TIME n METRICS (n % 3 = 0)")
	ctx, cancel := context.WithCancel(context.Background())
	b := &bystander{t: t, ended: make(chan struct{})}
	b.stop = func() { cancel(); <-b.ended }
	t.Cleanup(b.stop)
	go func() {
		defer close(b.ended)
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			if _, b.err = conn.Try(fmt.Sprintf("INSERT INTO bystander VALUES (%d)", b.written.Load())); b.err != nil {
				return
			}
			b.written.Add(1)
		}
	}()
	return b
}

// goesOn waits for some more writes.
func (b *bystander) goesOn(t *testing.T) {
	t.Helper()
	for want := b.written.Load() + 3; b.written.Load() < want; {
		select {
		case <-b.ended:
			t.Fatalf("the second client failed: %v", b.err)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// check looks for at least some of the bystander's rows, in order, with exactly their alerts.
func (b *bystander) check(conn *server.Conn, least int64) {
	b.t.Helper()
	conn.Expect(fmt.Sprintf(`SELECT count(*) >= %d, bool_and(n = _offset), (SELECT count(*) FROM thirds) = (count(*) + 2) / 3,
		(SELECT bool_and(n = 3 * _offset) FROM thirds) FROM bystander`, least), "t|t|t|t")
}
