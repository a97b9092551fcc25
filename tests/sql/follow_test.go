package sql_test

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"tocsin/tests/child"
	"tocsin/tests/need"
	"tocsin/tests/server"
)

func TestIdleListenerIsNotified(t *testing.T) {
	s := server.Start(t, server.Options{})
	writer, listener := s.Connect(t), s.Connect(t)
	writer.Exec("CREATE TABLE s (id int)")
	listener.Exec("LISTEN s")
	ctx, cancel := context.WithTimeout(t.Context(), server.Patience)
	defer cancel()
	next := 0
	for _, rows := range []int{1, 1, 50000, 1} {
		writer.Exec(fmt.Sprintf("INSERT INTO s SELECT generate_series(%d, %d)", next, next+rows-1))
		for range rows {
			n, err := listener.WaitForNotification(ctx)
			if want := fmt.Sprintf(`{"_offset": %d, "id": %d}`, next, next); err != nil || n.Channel != "s" || n.Payload != want {
				t.Fatalf("got %v, %v; want %s", n, err, want)
			}
			next++
		}
		listener.Expect("SELECT 1", "1")
	}
}

func TestPsqlShowsRowsAsTheyCome(t *testing.T) {
	s := server.Start(t, server.Options{})
	c := s.Connect(t)
	c.Exec("CREATE TABLE s (note text)")
	// Into a pipe psql buffers; stdbuf has it write lines, as it does to a terminal.
	psql := server.PsqlCommand(t, s.URL(), "-c", "COPY (SUBSCRIBE s FROM 0) TO STDOUT (FORMAT csv)")
	cmd := exec.Command(need.Tool(t, "stdbuf"), append([]string{"-oL", psql.Path}, psql.Args[1:]...)...)
	cmd.Env = psql.Env
	p, err := child.Start(cmd, syscall.SIGKILL)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Kill()
	want := ""
	for i, note := range []string{"one", "two", "three"} {
		c.Exec("INSERT INTO s VALUES ('" + note + "')")
		want += fmt.Sprintf("%d,%s\n", i, note)
		if err := p.Await(server.Patience, func() bool { return p.Output() == want }); err != nil {
			t.Fatal(err)
		}
	}
	if _ = p.Stop(syscall.SIGINT, server.Patience); !strings.Contains(p.Output(), "canceling statement due to user request") {
		t.Errorf("Ctrl-C did not end the subscription:\n%s", p.Output())
	}
}

// subscribe starts a subscription, and reads none of its rows.
func subscribe(t *testing.T, url string, from int) *wire {
	w := dial(t, url)
	w.must(w.Conn.SetDeadline(time.Now().Add(server.Patience)))
	w.Frontend.Send(&pgproto3.Query{String: fmt.Sprintf("COPY (SUBSCRIBE s FROM %d) TO STDOUT", from)})
	w.must(w.Frontend.Flush())
	w.expect(pgAnswer{kind: "CopyOutResponse"})
	return w
}

func (w *wire) expect(want pgAnswer) {
	w.t.Helper()
	message, err := w.Frontend.Receive()
	w.must(err)
	if got := describe(message); got != want {
		w.t.Fatalf("got %.100q, want %.100q", got, want)
	}
}

func TestSubscriberResumesAcrossKills(t *testing.T) {
	s := server.Start(t, server.Options{})
	c := s.Connect(t)
	c.Exec("CREATE TABLE s (id int)")
	written, seen := 0, 0
	for range 4 {
		w := subscribe(t, s.URL(), seen)
		c.Exec(fmt.Sprintf("INSERT INTO s SELECT generate_series(%d, %d)", written, written+99))
		for written += 100; seen < written-37; seen++ {
			w.expect(pgAnswer{"CopyData", fmt.Sprintf("%d\t%d", seen, seen)})
		}
		c = s.Crash(t, 0)
	}
	c.Exec("TRUNCATE s")
	if e := c.Refused(fmt.Sprintf("COPY (SUBSCRIBE s FROM %d) TO STDOUT", seen)); !strings.Contains(e.Message, fmt.Sprint(written)) {
		t.Errorf("the error does not name the oldest offset: %s", e.Message)
	}
}

func TestReadersThatNeverReadCostNoMemory(t *testing.T) {
	const readers, rows, rowBytes = 4, 4000, 50_000 // 1.6 GB, were it all queued
	s := server.Start(t, server.Options{})
	c := s.Connect(t)
	c.Exec("CREATE TABLE s (pad text)")
	pad := strings.Repeat("x", rowBytes)
	write := func() int64 {
		for range 10 {
			c.Copy("COPY s FROM STDIN", strings.NewReader(strings.Repeat(pad+"\n", rows/10)))
		}
		resident, err := s.Resident()
		if err != nil {
			t.Fatal(err)
		}
		return resident
	}
	alone := write()
	var last *wire
	for range readers {
		dial(t, s.URL()).exchange("LISTEN s")
		last = subscribe(t, s.URL(), rows)
	}
	if grown := write() - alone; grown > 2*readers*rows*rowBytes/4 {
		t.Errorf("memory grew by %d MB", grown>>20)
	}
	for i := range rows {
		last.expect(pgAnswer{"CopyData", fmt.Sprintf("%d\t%s", rows+i, pad)})
	}
}
