package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/tests/need"
	"tocsin/tests/server"
)

const readingColumns = "(k int, ts timestamptz DEFAULT now(), v float8)"

// costly is an engine that only serves to make commits long.
func costly(name, source, output string) string {
	var metrics []string
	for n := range 8 {
		metrics = append(metrics, fmt.Sprintf("mpercentile(v, %d, 100) > 1e9", 10+10*n))
	}
	return fmt.Sprintf("CREATE ANOMALY ENGINE %s ON %s INTO %s TIME ts KEY (k) METRICS (%s)", name, source, output, strings.Join(metrics, ", "))
}

// history is rows for the columns (k, v), of the keys from 100 on. They are dated by default.
func history(count int) io.Reader {
	return &lines{count: count, line: func(b []byte, n int) []byte { return fmt.Appendf(b, "%d,%d", 100+n%1000, n*7919%10007) }}
}

// crowd is clients that each repeat something until it is stopped.
type crowd struct {
	t       *testing.T
	server  *server.Server
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newCrowd(t *testing.T, s *server.Server) *crowd {
	c := &crowd{t: t, server: s}
	c.ctx, c.cancel = context.WithCancel(t.Context())
	return c
}

// add starts n clients, and returns the count of their turns.
func (c *crowd) add(n int, turn func(*server.Conn) error) *atomic.Int64 {
	turns := new(atomic.Int64)
	for range n {
		conn := c.server.Connect(c.t)
		c.t.Cleanup(c.stop) // before the connection is closed
		c.running.Go(func() {
			for ; c.ctx.Err() == nil; turns.Add(1) {
				if err := turn(conn); err != nil {
					c.t.Error(err)
					return
				}
			}
		})
	}
	return turns
}

// device takes its next reading a moment after the last was acknowledged.
func (c *crowd) device(stream string, key int) *atomic.Int64 {
	return c.add(1, func(conn *server.Conn) error {
		_, err := conn.Try(fmt.Sprintf("INSERT INTO %s (k) VALUES (%d)", stream, key))
		time.Sleep(200 * time.Millisecond)
		return err
	})
}

func (c *crowd) stop() {
	c.cancel()
	c.running.Wait()
}

// failsWith is nil if err is, or has a SQLSTATE that starts with one of codes.
func failsWith(err error, codes ...string) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if ok && slices.ContainsFunc(codes, func(code string) bool { return strings.HasPrefix(e.Code, code) }) {
		return nil
	}
	return err
}

func TestCommitsQueuedAheadOfADeviceAreNotItsSilence(t *testing.T) {
	s := server.Start(t, server.Options{})
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE beats " + readingColumns + "; CREATE TABLE hist " + readingColumns + `;
		CREATE ANOMALY ENGINE pulse ON beats INTO o TIME ts KEY (k) METRICS (silent('2s'));` + costly("costly", "hist", "o"))
	devices, loaders := newCrowd(t, s), newCrowd(t, s)
	devices.device("beats", 1)
	conn.Exec("INSERT INTO beats (k) VALUES (2)")
	// The loads grow until the device has waited for longer than its silence, on any machine.
	var rows atomic.Int64
	rows.Store(20_000)
	loaders.add(8, func(conn *server.Conn) error { return copyIn(conn.Client, "hist (k, v)", history(int(rows.Add(4000)))) })
	conn.Await("SELECT max(gap) > interval '2.5 seconds' FROM (SELECT ts - lag(ts) OVER (ORDER BY ts) AS gap FROM beats WHERE k = 1) gaps", "t")
	loaders.stop()
	conn.Await("SELECT DISTINCT k FROM o WHERE k = 2", "2")
	conn.Expect("SELECT count(*) FROM o WHERE k = 1", "0")
}

func TestABackfillDelaysNoSilenceInAnotherFlow(t *testing.T) {
	s := server.Start(t, server.Options{})
	conn, loader, editor := s.Connect(t), s.Connect(t), s.Connect(t)
	conn.Exec("CREATE TABLE beats " + readingColumns + "; CREATE TABLE hist " + readingColumns + `; CREATE TABLE listed (k int PRIMARY KEY);
		CREATE ANOMALY ENGINE watching ON hist INTO watched TIME ts KEY (k) METRICS (silent('1h')) WITH (expected_keys = 'listed');
		CREATE ANOMALY ENGINE too ON beats INTO watched_too TIME ts KEY (k) METRICS (silent('1h')) WITH (expected_keys = 'listed');
		CREATE ANOMALY ENGINE pulse ON beats INTO o TIME ts KEY (k) METRICS (silent('2s'))`)
	for n := range 20 {
		conn.Exec(costly(fmt.Sprint("costly", n), "hist", "other"))
	}
	loader.Exec("BEGIN")
	must(t, copyIn(loader.Client, "hist (k, v)", history(2_000_000)))
	commit := send(t, loader, "COMMIT")
	newCrowd(t, s).device("beats", 1)
	conn.Exec("SET statement_timeout = '100ms'")
	eventually(t, func() error { // until the backfill has its flow
		if _, err := conn.Try("INSERT INTO hist (k) VALUES (0)"); err == nil {
			return errors.New("the backfill holds up no write to its own stream")
		}
		return nil
	})
	conn.Exec("RESET statement_timeout")
	// This needs both flows, and must not hold one while it waits for the other.
	edit := send(t, editor, "INSERT INTO listed VALUES (1)")
	conn.Exec("INSERT INTO beats (k) VALUES (2); CREATE TABLE meanwhile (n int)")
	conn.Await("SELECT k FROM o", "2")
	conn.Expect("SELECT count(*) FROM tocsin.engines WHERE status = 'running'", "23")
	if len(commit) > 0 {
		t.Fatalf("the alert came only after the backfill (%v)", <-commit)
	}
	must(t, loader.PgConn().CancelRequest(t.Context()))
	refusal(t, <-commit, "57014")
	must(t, <-edit)
	conn.Expect("SELECT count(*), (SELECT count(*) FROM o) FROM hist WHERE k > 0", "0|1")
}

// cancelledLoad has a commit cancelled midway, unless it is over too soon.
func cancelledLoad(conn *server.Conn, table string, rows io.Reader) error {
	if _, err := conn.Try("BEGIN"); err != nil {
		return err
	}
	if err := copyIn(conn.Client, table, rows); err != nil {
		return err
	}
	_, err := conn.Try("SET LOCAL statement_timeout = 100")
	if err == nil {
		_, err = conn.Try("COMMIT")
	}
	_, ended := conn.Try("ROLLBACK")
	return errors.Join(err, ended)
}

func TestACancelledLoadLeavesItsEngineAsItWas(t *testing.T) {
	const keys = 300_000
	s := server.Start(t, server.Options{})
	b := startBystander(t, s)
	conn := s.Connect(t)
	conn.Exec(`CREATE TABLE wide (k int, ts bigint, v float8);
		CREATE ANOMALY ENGINE e ON wide INTO o TIME ts KEY (k) WINDOW 100 METRICS (v > prev(v), mpercentile(v, 50, 20) > 1e9)`)
	rows := func(count, keys, v int) io.Reader {
		return &lines{count: count, line: func(b []byte, n int) []byte { return fmt.Appendf(b, "%d,%d,%d", n%keys, v, v) }}
	}
	must(t, copyIn(conn.Client, "wide", rows(keys, keys, 1)))
	// A few keys are undone from before-images, and all of them from the store.
	for i, touched := range []int{100, keys} {
		refusal(t, cancelledLoad(conn, "wide", rows(3_000_000, touched, 50)), "57014")
		b.goesOn(t)
		conn.Expect("SELECT keys, rows_in, rows_out FROM tocsin.engines WHERE name = 'e'", fmt.Sprint(keys, "|", keys+i, "|", i))
		conn.Exec(fmt.Sprintf("INSERT INTO wide VALUES (%d, 2, 2)", i))
	}
	b.stop()
	s.Crash(t, 0).Expect("SELECT k, ts, (SELECT count(*) FROM wide) FROM o", fmt.Sprint("0|2|", keys+2), fmt.Sprint("1|2|", keys+2))
}

// The long form lasts ten minutes, and only it judges how soon a stop is reported.
func TestSilencesAreTrueUnderEveryKindOfLoad(t *testing.T) {
	const silence = 3 * time.Second
	lasts, loadRows, stored := 2*silence, 10_000, 100_000
	if need.Long() {
		lasts, loadRows, stored = 10*time.Minute, 100_000, 2_000_000
	}
	s := server.Start(t, server.Options{})
	conn := s.Connect(t)
	for _, name := range []string{"beats", "busy", "hist", "cancelled", "stored"} {
		conn.Exec("CREATE TABLE " + name + " " + readingColumns + " WITH (retention_bytes = '100MB')")
	}
	conn.Exec(`CREATE ANOMALY ENGINE pulse ON beats INTO quiet TIME ts KEY (k) METRICS (silent('3s')) WITH (emit = 'changes');
		CREATE ANOMALY ENGINE crowded ON busy INTO o TIME ts KEY (k) METRICS (silent('3s'));` +
		costly("costly", "hist", "o") + ";" + costly("undone", "cancelled", "other"))
	must(t, copyIn(conn.Client, "stored (k, v)", history(stored)))
	devices, load := newCrowd(t, s), newCrowd(t, s)
	devices.device("beats", 1)
	devices.device("busy", 1)
	turns := map[string]*atomic.Int64{
		"loads": load.add(12, func(c *server.Conn) error { return copyIn(c.Client, "hist (k, v)", history(loadRows)) }),
		"cancelled loads": load.add(2, func(c *server.Conn) error {
			return failsWith(cancelledLoad(c, "cancelled (k, v)", history(20*loadRows)), "57014")
		}),
		"queries": load.add(50, func(c *server.Conn) error {
			_, err := c.Try("SELECT k, avg(v) FROM stored GROUP BY 1 ORDER BY 2 LIMIT 1")
			return err
		}),
	}
	var latest time.Duration
	key := 2
	for started := time.Now(); time.Since(started) < lasts; key++ {
		latest = max(latest, awaitSilence(t, conn, key)-silence)
	}
	load.stop()
	conn.Expect("SELECT count(*) FROM (SELECT k FROM quiet UNION ALL SELECT k FROM o) alerts WHERE k = 1", "0")
	for what, n := range turns {
		t.Logf("%d %s", n.Load(), what)
	}
	t.Logf("of %d keys that stopped, the latest was reported %v after it was due", key-2, latest)
	if need.Long() && latest > 2*time.Second {
		t.Error("that is too late")
	}
}

// awaitSilence sends a key's only row, and returns how long after its answer its silence was announced.
func awaitSilence(t *testing.T, conn *server.Conn, key int) time.Duration {
	conn.Exec("LISTEN quiet")
	conn.Exec(fmt.Sprintf("INSERT INTO beats (k) VALUES (%d)", key))
	answered := time.Now()
	ctx, cancel := context.WithTimeout(t.Context(), server.Patience)
	defer cancel()
	for {
		n, err := conn.WaitForNotification(ctx)
		must(t, err)
		if strings.Contains(strings.ReplaceAll(n.Payload, " ", ""), fmt.Sprintf(`"k":%d,`, key)) {
			return time.Since(answered)
		}
	}
}
