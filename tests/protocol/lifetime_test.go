package protocol

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"tocsin/tests/server"
)

const (
	longSleep = "SELECT pg_sleep(1000)"
	longJoin  = "SELECT max(a.n * b.n + c.n) FROM numbers a, numbers b, numbers c"
	subscribe = "COPY (SUBSCRIBE numbers) TO STDOUT"
	copyIn    = "COPY numbers FROM STDIN"
)

var endless = []string{longSleep, longJoin, subscribe, copyIn}

func startWithNumbers(t *testing.T, flags ...string) (*server.Server, *server.Conn) {
	s := server.Start(t, server.Options{Flags: flags})
	c := s.Connect(t)
	c.Exec("CREATE TABLE numbers (n int8); INSERT INTO numbers SELECT generate_series(1, 20000)")
	return s, c
}

// sendCancel returns once the server has acted on the request.
func sendCancel(t *testing.T, address string, key pgproto3.CancelRequest) {
	w := dial(t, address)
	defer w.Close()
	w.send(&key)
	w.expect(closed)
}

// cancelUntilRefused repeats its request, as one that overtakes the statement does nothing.
func cancelUntilRefused(t *testing.T, address string, w *wire) {
	t.Helper()
	answer := make(chan []string, 1)
	go func() { defer close(answer); answer <- w.until("ReadyForQuery", 1) }()
	for {
		select {
		case got := <-answer:
			if !slices.Contains(got, "ErrorResponse ERROR 57014") {
				t.Fatalf("got %q", got)
			}
			return
		case <-time.After(200 * time.Millisecond):
			sendCancel(t, address, w.key)
		}
	}
}

func TestCancel(t *testing.T) {
	s, c := startWithNumbers(t)
	w := login(t, s.Addr)
	for _, sql := range endless {
		w.send(&pgproto3.Query{String: sql})
		cancelUntilRefused(t, s.Addr, w)
		w.works()
	}

	// In the middle of a message, whose rest must not be taken for the next one.
	w.send(&pgproto3.Query{String: copyIn})
	w.expect("CopyInResponse 0 [0]")
	w.raw(append(header('d', 6), "1\n2"...))
	cancelUntilRefused(t, s.Addr, w)
	w.raw([]byte("\n3\n"))
	w.send(&pgproto3.CopyDone{})
	w.works()
	c.Expect("SELECT count(*) FROM numbers", "20000")

	// A request while nothing runs is not kept for later.
	sendCancel(t, s.Addr, w.key)
	w.works()

	// One with the wrong key does nothing.
	w.send(&pgproto3.Query{String: subscribe})
	w.expect("CopyOutResponse 0 [0 0]")
	wrong := pgproto3.CancelRequest{ProcessID: w.key.ProcessID, SecretKey: slices.Clone(w.key.SecretKey)}
	wrong.SecretKey[0]++
	sendCancel(t, s.Addr, wrong)
	c.Exec("INSERT INTO numbers VALUES (7)")
	w.expect("CopyData 20000\t7")
}

// The server has room for one more client, so its slot shows whether its statement has ended.
func TestAClientThatGoes(t *testing.T) {
	s, c := startWithNumbers(t, "--max-connections", "2")
	for _, sql := range append(endless, "BEGIN; INSERT INTO numbers VALUES (1)") {
		w := login(t, s.Addr)
		w.send(&pgproto3.Query{String: sql})
		if sql == copyIn {
			w.send(&pgproto3.CopyData{Data: []byte("1\n2\n")})
		}
		if hasRoom(t, s.Addr) {
			t.Fatal("the server took a third client")
		}
		w.Close()
		eventually(t, "the server gives up "+sql, func() bool { return hasRoom(t, s.Addr) })
	}
	c.Expect("SELECT count(*) FROM numbers", "20000")
}

func TestNotifications(t *testing.T) {
	s, c := startWithNumbers(t)
	w := login(t, s.Addr)
	w.send(&pgproto3.Query{String: "LISTEN numbers"})
	w.expect("CommandComplete LISTEN", "ReadyForQuery I")
	notified := func(got string, parts ...string) {
		t.Helper()
		for _, part := range append(parts, "NotificationResponsenumbers{") {
			if !strings.Contains(strings.ReplaceAll(got, " ", ""), part) {
				t.Fatalf("no %s in %s", part, got)
			}
		}
	}

	c.Exec("INSERT INTO numbers VALUES (7), (8)")
	notified(w.next(), `"n":7`, `"_offset":20000`)
	notified(w.next(), `"n":8`, `"_offset":20001`)

	// They wait for the end of a transaction.
	w.send(&pgproto3.Query{String: "BEGIN"})
	w.expect("CommandComplete BEGIN", "ReadyForQuery T")
	c.Exec("INSERT INTO numbers VALUES (9)")
	w.send(&pgproto3.Query{String: ";"}, &pgproto3.Query{String: "COMMIT"})
	w.expect("EmptyQueryResponse", "ReadyForQuery T", "CommandComplete COMMIT")
	notified(strings.Join(w.until("NotificationResponse", 1), " "), `"n":9`)
}

func TestShutdown(t *testing.T) {
	s, _ := startWithNumbers(t)
	var clients []*wire
	for _, sql := range append(endless, ";", "LISTEN numbers", "BEGIN; INSERT INTO numbers VALUES (1)") {
		w := login(t, s.Addr)
		w.send(&pgproto3.Query{String: sql})
		clients = append(clients, w)
	}
	login(t, s.Addr).works()
	if err := s.Restart(); err != nil {
		t.Fatal(err)
	}
	for i, w := range clients {
		got := w.until(closed, 1)
		if len(got) < 2 || got[len(got)-2] != "ErrorResponse FATAL 57P01" || slices.Contains(got, "ErrorResponse ERROR 57014") {
			t.Errorf("client %d got %q", i, got)
		}
	}
	s.Connect(t).Expect("SELECT count(*) FROM numbers", "20000")
}

func TestRepeatableRead(t *testing.T) {
	s, c := startWithNumbers(t)
	for level, want := range map[string]bool{"REPEATABLE READ": true, "READ COMMITTED": false} {
		reader := s.Connect(t)
		reader.Exec("BEGIN ISOLATION LEVEL " + level)
		first := reader.Value("SELECT count(*) FROM numbers")
		c.Exec("INSERT INTO numbers VALUES (0)")
		if same := reader.Value("SELECT count(*) FROM numbers") == first; same != want {
			t.Errorf("%s: the same count twice is %v", level, same)
		}
	}
}
