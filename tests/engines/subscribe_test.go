package engines

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"tocsin/tests/child"
	"tocsin/tests/model"
	"tocsin/tests/need"
	"tocsin/tests/server"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

// subscribe reads a stream until it has total rows. It hangs up after every few,
// and resumes after the last offset that it saw.
func subscribe(ctx context.Context, url string, total int, progress *atomic.Int64) (rows []string, connections int) {
	random := rand.New(rand.NewPCG(5, 6))
	for next := 0; len(rows) < total && ctx.Err() == nil; {
		client, err := server.Dial(ctx, url)
		if err != nil {
			time.Sleep(10 * time.Millisecond) // the server is down
			continue
		}
		connections++
		enough := min(total, len(rows)+1+random.IntN(40))
		// It ends in an error either way: ours, or that of a killed server.
		_, _ = client.PgConn().CopyTo(ctx, writerFunc(func(row []byte) (int, error) {
			rows = append(rows, strings.TrimSuffix(string(row), "\n"))
			progress.Store(int64(len(rows)))
			if _, err := fmt.Sscan(rows[len(rows)-1], &next); err != nil {
				return 0, err
			}
			if next++; len(rows) >= enough {
				return 0, errors.New("hanging up")
			}
			return len(row), nil
		}), fmt.Sprintf("COPY (SUBSCRIBE alerts FROM %d) TO STDOUT", next))
		client.Close(ctx)
	}
	return rows, connections
}

func TestSubscriberResumesAcrossCutsAndKills(t *testing.T) {
	t.Parallel()
	def := onSensors(model.Seconds, model.Minute, 20*model.Second)
	rows := readings(10, 300, 5*model.Second)
	want := modelled(t, def, rows)
	s := server.Start(t, server.Options{})
	conn := s.Connect(t)
	conn.Exec(def.TableSQL())
	conn.Exec(def.SQL())

	ctx, cancel := context.WithTimeout(t.Context(), server.Patience)
	defer cancel()
	var got []string
	var connections int
	var progress atomic.Int64
	done := make(chan struct{})
	go func() {
		defer close(done)
		got, connections = subscribe(ctx, s.URL(), len(want), &progress)
	}()
	for i, batch := range slices.Collect(slices.Chunk(rows, 50)) {
		seen := progress.Load()
		if conn.Exec(def.InsertSQL(batch)); i%8 == 7 {
			for progress.Load() == seen && ctx.Err() == nil { // kill it in the middle of a delivery
				time.Sleep(time.Millisecond)
			}
			conn = s.Crash(t, 0)
		}
	}
	<-done
	for offset := range want {
		want[offset] = fmt.Sprint(offset, "|", want[offset])
	}
	got = mapped(got, func(row string) string {
		return strings.ReplaceAll(row[:max(0, strings.LastIndex(row, "\t"))], "\t", "|")
	})
	if diff := server.Diff(got, want); diff != "" || connections < 20 {
		t.Errorf("over %d connections, %s", connections, diff)
	}
}

func TestPsqlShowsSubscribedRowsAsTheyCome(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{})
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE notes (note text)")
	// On a pipe psql buffers its output; stdbuf makes it do as on a terminal.
	plain := server.PsqlCommand(t, s.URL(), "-c", "COPY (SUBSCRIBE notes FROM 0) TO STDOUT (FORMAT csv)")
	cmd := exec.Command(need.Tool(t, "stdbuf"), append([]string{"-oL"}, plain.Args...)...)
	cmd.Env = plain.Env
	psql, err := child.Start(cmd, syscall.SIGKILL)
	if err != nil {
		t.Fatal(err)
	}
	defer psql.Kill()
	shown := ""
	for offset, note := range []string{"one", "two", "three"} {
		conn.Exec("INSERT INTO notes VALUES ('" + note + "')")
		shown += fmt.Sprintf("%d,%s\n", offset, note)
		if err := psql.Await(server.Patience, func() bool { return psql.Output() == shown }); err != nil {
			t.Fatal(err)
		}
	}
	_ = psql.Stop(syscall.SIGINT, server.Patience) // psql's status is 1 after Ctrl-C
	if !strings.Contains(psql.Output(), "canceling statement") {
		t.Errorf("after Ctrl-C, psql had printed:\n%s", psql.Output())
	}
}

// Writers finish although the subscriber's socket is full, and the server does
// not grow by anything like what the subscriber has left unread.
func TestSubscriberThatNeverReads(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{})
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE notes (note text)")
	page := strings.Repeat(strings.Repeat("x", 999)+"\n", 4000)
	write := func(pages int) int64 {
		for range pages {
			conn.Copy("COPY notes FROM STDIN", strings.NewReader(page))
		}
		resident, err := s.Resident()
		if err != nil {
			need.Missing(t, "a way to read the server's memory: %v", err)
		}
		return resident
	}
	before := write(25)

	idler := s.Connect(t).PgConn()
	defer idler.Conn().Close()
	idler.Frontend().Send(&pgproto3.Query{String: "COPY (SUBSCRIBE notes FROM 0) TO STDOUT"})
	if err := idler.Frontend().Flush(); err != nil {
		t.Fatal(err)
	}
	if message, err := idler.ReceiveMessage(t.Context()); err != nil || !is[*pgproto3.CopyOutResponse](message) {
		t.Fatalf("the subscriber got %#v, %v", message, err)
	}
	const pages = 150
	if grown, unread := write(pages)-before, int64(pages*len(page)); grown > unread/3 {
		t.Errorf("the server grew by %d MiB while %d MiB went unread", grown>>20, unread>>20)
	}
}

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}
