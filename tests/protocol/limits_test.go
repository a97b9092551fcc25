package protocol

import (
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"tocsin/tests/server"
)

func resident(t *testing.T, s *server.Server) int64 {
	t.Helper()
	bytes, err := s.Resident()
	if err != nil {
		t.Skipf("cannot measure the server's memory: %v", err)
	}
	return bytes
}

func TestGarbage(t *testing.T) {
	s := server.Start(t, server.Options{})
	bystander := login(t, s.Addr)
	const twoGB = 2_000_000_000

	for name, garbage := range map[string][]byte{
		"HTTP":            []byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
		"no length":       make([]byte, 8),
		"over 10 kB":      binary.BigEndian.AppendUint32(nil, 10_005),
		"2 GB":            binary.BigEndian.AppendUint32(nil, twoGB),
		"unfinished name": []byte("\x00\x00\x00\x0c\x00\x03\x00\x00user"),
	} {
		t.Run("before login/"+name, func(t *testing.T) {
			w := dial(t, s.Addr)
			w.raw(garbage)
			w.expect("ErrorResponse FATAL 08P01", closed)
		})
	}
	for name, c := range map[string]struct {
		garbage []byte
		code    string
	}{
		"unknown type":    {header('?', 1000), "08P01"},
		"negative length": {header('Q', -1), "08P01"},
		"long Execute":    {header('E', 20_000), "08P01"},
		"2 GB":            {header('Q', twoGB), "54000"},
	} {
		t.Run("after login/"+name, func(t *testing.T) {
			w := login(t, s.Addr)
			w.raw(c.garbage)
			w.expect("ErrorResponse FATAL "+c.code, closed)
		})
	}

	t.Run("a function call", func(t *testing.T) {
		w := login(t, s.Addr)
		w.send(&pgproto3.FunctionCall{Function: 952})
		w.expect("ErrorResponse ERROR 0A000", "ReadyForQuery I")
		w.works()
	})

	t.Run("damaged messages", func(t *testing.T) {
		bystander.send(&pgproto3.Query{String: "CREATE TABLE fuzzed (n int, s text)"})
		bystander.until("ReadyForQuery", 1)
		random := rand.New(rand.NewPCG(1, 2))
		sound := []pgproto3.FrontendMessage{
			&pgproto3.Parse{Query: "INSERT INTO fuzzed VALUES ($1, $2)", ParameterOIDs: []uint32{23, 25}},
			&pgproto3.Bind{ParameterFormatCodes: []int16{1, 0}, Parameters: [][]byte{{0, 0, 0, 1}, []byte("a")}, ResultFormatCodes: []int16{0}},
			&pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{MaxRows: 1}, &pgproto3.Close{ObjectType: 'S'},
		}
		w := login(t, s.Addr)
		for range 1000 {
			var batch []byte
			victim := random.IntN(len(sound))
			for i, m := range sound {
				b, _ := m.Encode(nil)
				body := b[5:]
				if i == victim {
					body[random.IntN(len(body))] = byte(random.Uint32())
					body = body[:len(body)-random.IntN(2)*random.IntN(len(body))]
				}
				batch = append(append(batch, header(b[0], len(body))...), body...)
			}
			w.raw(append(batch, header('S', 0)...))
			if got := strings.Join(w.until("ReadyForQuery", 1), "; "); strings.Contains(got, "XX000") || !strings.HasSuffix(got, "ReadyForQuery I") {
				t.Fatalf("%q got %s", batch, got)
			}
		}
		w.works()
	})
	bystander.works()
}

func TestMessageLimit(t *testing.T) {
	s := server.Start(t, server.Options{Flags: []string{"--max-message", "1MB"}})
	c := s.Connect(t)
	c.Exec("CREATE TABLE notes (s text)")
	insert := func(size int) string {
		const frame = "INSERT INTO notes VALUES ('')\x00"
		return "INSERT INTO notes VALUES ('" + strings.Repeat("x", size-len(frame)) + "')"
	}
	c.Exec(insert(1 << 20))
	for _, size := range []int{1<<20 + 1, 30 << 20} {
		c.Exec("BEGIN")
		if e := c.Refused(insert(size)); e.Code != "54000" || !strings.Contains(e.Hint, "--max-message") {
			t.Errorf("%d bytes got %+v", size, e)
		}
		if status := c.PgConn().TxStatus(); status != 'E' {
			t.Errorf("the transaction's status is %c", status)
		}
		c.Exec("ROLLBACK")
	}

	w := login(t, s.Addr)
	w.send(&pgproto3.Query{String: "COPY notes FROM STDIN"})
	w.expect("CopyInResponse 0 [0]")
	w.send(&pgproto3.CopyData{Data: []byte(strings.Repeat("a\n", 1<<20))}, &pgproto3.CopyDone{})
	w.expect("ErrorResponse ERROR 54000", "ReadyForQuery I")
	w.works()
	c.Expect("SELECT count(*) FROM notes", "1")
}

func TestTwoThousandConnections(t *testing.T) {
	s := server.Start(t, server.Options{})
	var admitted []*wire
	all := make([]*wire, 2000)
	for i := range all {
		all[i] = dial(t, s.Addr)
		all[i].send(startup("anyone"))
	}
	for _, w := range all {
		switch got := w.until("ReadyForQuery", 1); {
		case got[len(got)-1] == "ReadyForQuery I":
			admitted = append(admitted, w)
		case fmt.Sprint(got) != "[ErrorResponse FATAL 53300 closed]":
			t.Fatalf("got %q", got)
		}
	}
	if len(admitted) != 1000 {
		t.Fatalf("%d connections were let in", len(admitted))
	}
	admitted[0].works()

	// A full server still takes cancel requests, and a closed connection makes room.
	admitted[1].send(&pgproto3.Query{String: "SELECT pg_sleep(100)"})
	cancelUntilRefused(t, s.Addr, admitted[1])
	admitted[2].Close()
	eventually(t, "there is room", func() bool { return hasRoom(t, s.Addr) })
}

func hasRoom(t *testing.T, address string) bool {
	w := dial(t, address)
	defer w.Close()
	w.send(startup("anyone"))
	if w.next() != "AuthenticationOk" {
		return false
	}
	// Waiting for the end leaves the room free again.
	w.send(&pgproto3.Terminate{})
	w.until(closed, 1)
	return true
}

func TestManyParameters(t *testing.T) {
	c := server.Start(t, server.Options{}).Connect(t)
	c.Exec("CREATE TABLE many (a int, b int, c int)")
	var rows []string
	var args []any
	for len(args) < 65535 {
		n := len(args)
		rows, args = append(rows, fmt.Sprintf("($%d, $%d, $%d)", n+1, n+2, n+3)), append(args, n+1, n+2, n+3)
	}
	if _, err := c.Conn.Exec(t.Context(), "INSERT INTO many VALUES "+strings.Join(rows, ", "), args...); err != nil {
		t.Fatal(err)
	}
	c.Expect("SELECT count(*), sum(a::int8 + b + c), max(c) FROM many", fmt.Sprint("21845|", 65535*65536/2, "|65535"))
}

func TestAClientThatDoesNotRead(t *testing.T) {
	s := server.Start(t, server.Options{})
	c := s.Connect(t)
	c.Exec("CREATE TABLE numbers (n int)")
	c.Exec("INSERT INTO numbers SELECT generate_series(1, 2000)")
	before := resident(t, s)

	w := login(t, s.Addr)
	w.send(&pgproto3.Query{String: "SELECT a.n, b.n, c.n FROM numbers a, numbers b, numbers c"}) // 200 GB
	w.expect("RowDescription n:23@1/4 n:23@1/4 n:23@1/4")
	c.Exec("SELECT pg_sleep(2)")
	c.Exec("INSERT INTO numbers VALUES (0)")
	if _, err := io.CopyN(io.Discard, w, 50<<20); err != nil {
		t.Fatal(err)
	}
	if grown := resident(t, s) - before; grown > 200<<20 {
		t.Errorf("the server grew by %d MB", grown>>20)
	}
	if err := s.Stop(); err != nil {
		t.Errorf("stopping with a write blocked: %v", err)
	}
}
