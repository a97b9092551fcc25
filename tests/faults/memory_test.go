package faults

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tocsin/tests/need"
	"tocsin/tests/server"
)

const countedColumns = "(k int, ts bigint, v float8)"

// spread is rows from the nth on that go round some keys, one time for each round.
func spread(from, count, keys int) io.Reader {
	return &lines{count: count, line: func(b []byte, n int) []byte {
		n += from
		return fmt.Appendf(b, "%d,%d,%d", n%keys, n/keys, n*7919%1000003)
	}}
}

func withEngineMemory(t *testing.T, size string) *server.Server {
	return server.Start(t, server.Options{Flags: []string{"--engine-memory", size}})
}

func engineMemory(t *testing.T, conn *server.Conn) int64 {
	n, err := strconv.ParseInt(conn.Value("SELECT sum(memory_bytes) FROM tocsin.engines"), 10, 64)
	must(t, err)
	return n
}

func backtestOf(stream string) string {
	return "SELECT count(*) FROM tocsin.backtest('CREATE ANOMALY ENGINE b ON " + stream +
		" INTO x TIME ts KEY (k) WINDOW 100 METRICS (avg(v) > 1e9, std(v) > 1e9)')"
}

func TestBacktestsShareOneBudget(t *testing.T) {
	// The collector is held to a limit, as on a small machine, or the peak would count what failed backtests have let go.
	s := server.Start(t, server.Options{Flags: []string{"--engine-memory", "64MB"}, Env: []string{"GOMEMLIMIT=128MiB"}})
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE hist " + countedColumns + "; CREATE TABLE live " + countedColumns +
		"; CREATE ANOMALY ENGINE e ON live INTO o TIME ts KEY (k) METRICS (v > 5)")
	must(t, copyIn(conn.Client, "hist", spread(0, 4*120_000, 120_000)))
	conn.Expect(backtestOf("hist"), "0")
	alone := peakMemory(t, s)
	var backtests sync.WaitGroup
	var served, running atomic.Int64
	for range 8 {
		c := s.Connect(t)
		running.Add(1)
		backtests.Go(func() {
			defer running.Add(-1)
			if _, err := c.Try(backtestOf("hist")); err == nil {
				served.Add(1)
			} else if err := failsWith(err, "53200"); err != nil {
				t.Error(err)
			}
		})
	}
	keys := 0
	for ; running.Load() > 0; keys++ {
		conn.Exec(fmt.Sprintf("INSERT INTO live VALUES (%d, 1, 6)", keys))
		time.Sleep(10 * time.Millisecond)
	}
	backtests.Wait()
	conn.Expect("SELECT count(*) FROM o", fmt.Sprint(keys))
	if grown := peakMemory(t, s) - alone; served.Load() == 0 || grown > 160*mebibyte && !raceDetector() {
		t.Errorf("%d of 8 backtests were served, in %d MiB more than one takes", served.Load(), grown/mebibyte)
	}
	conn.Expect(backtestOf("hist"), "0")
}

func TestTheLimitBoundsWhatKeysGrowTo(t *testing.T) {
	s := withEngineMemory(t, "8MB")
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE hist " + countedColumns +
		"; CREATE ANOMALY ENGINE e ON hist INTO o TIME ts KEY (k) WINDOW 1000000 METRICS (percentile(v, 99) > 1e12, v > 1e9)")
	must(t, copyIn(conn.Client, "hist", spread(0, 3_000_000, 10)))
	if said, held := warnings(conn), engineMemory(t, conn); !strings.Contains(said, "skipped") || held > 16*mebibyte {
		t.Fatalf("the engine holds %d MiB, and the warning is %q", held/mebibyte, said)
	}
	const counts = "SELECT rows_in, rows_skipped FROM tocsin.engines"
	before := conn.Value(counts)
	conn = s.Crash(t, 0)
	conn.Expect(counts, before)
	// The next windows free the memory, and rows count again.
	for turn := 2; turn <= 4; turn++ {
		conn.Notices()
		conn.Exec(fmt.Sprintf("INSERT INTO hist SELECT k, %d, 2e12 FROM generate_series(0, 9) k", turn*1_000_000))
	}
	if said := warnings(conn); said != "" {
		t.Errorf("the engine has not recovered: %s", said)
	}
	conn.Expect("SELECT count(*) FROM o WHERE type = 0 AND ts = 4000000", "10")
}

func TestAFullEngineBlindsNoOtherAndRecovers(t *testing.T) {
	conn := withEngineMemory(t, "8MB").Connect(t)
	conn.Exec("CREATE TABLE hist " + countedColumns + "; CREATE TABLE small " + countedColumns + `;
		CREATE ANOMALY ENGINE e ON hist INTO o TIME ts KEY (k) WINDOW 100 STEP 10
			METRICS (avg(v) > 1e9, std(v) > 1e9, max(v) > 1e9, mavg(v, 50) > 1e9, v < 0);
		CREATE ANOMALY ENGINE other ON small INTO other_alerts TIME ts KEY (k) METRICS (v > 5)`)
	must(t, copyIn(conn.Client, "hist", spread(0, 100_000, 100_000)))
	if said := warnings(conn); !strings.Contains(said, `engine "e"`) {
		t.Fatalf("the engine is not full: %q", said)
	}
	conn.Exec("INSERT INTO small VALUES (1, 1, 6)")
	conn.Exec("ALTER ENGINE e RESET")
	conn.Exec("INSERT INTO hist VALUES (99999, 1, -1)")
	conn.Expect("SELECT (SELECT k FROM other_alerts), k FROM o", "1|99999")
	if said := warnings(conn); said != "" {
		t.Error(said)
	}
}

// Engines that grow in both ways, backtests and queries run at once, each asking for more
// than there is. The long form has the limits of a machine with 2 GiB, and the short one an eighth.
func TestNoMixOfWorkOutgrowsTheLimits(t *testing.T) {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		t.Skip("reading a process's peak memory needs Linux")
	}
	options, scale, most := capped, 8, int64(memoryCap)
	if !need.Long() {
		const program = 256 * mebibyte // what does not shrink with the limits
		options = server.Options{Flags: []string{"--query-memory", "64MB", "--engine-memory", "96MB"}, Env: []string{"GOMEMLIMIT=256MiB"}}
		scale, most = 1, program+memoryCap/8
	}
	s := server.Start(t, options)
	b := startBystander(t, s)
	conn := s.Connect(t)
	for _, name := range []string{"stored", "keys", "deep"} {
		conn.Exec("CREATE TABLE " + name + " " + countedColumns)
	}
	conn.Exec(`CREATE ANOMALY ENGINE many ON keys INTO o1 TIME ts KEY (k) WINDOW 100 METRICS (avg(v) > 1e9, std(v) > 1e9, mavg(v, 50) > 1e9);
		CREATE ANOMALY ENGINE long ON deep INTO o2 TIME ts KEY (k) WINDOW 1000000000 METRICS (percentile(v, 99) > 1e12, med(v + 1) > 1e12)`)
	must(t, copyIn(conn.Client, "stored", spread(0, scale*500_000, scale*500_000)))
	work := newCrowd(t, s)
	for table, keys := range map[string]int{"keys": 1 << 30, "deep": 1000} {
		from := 0
		work.add(1, func(c *server.Conn) error {
			from += 100_000
			return copyIn(c.Client, table, spread(from, 100_000, keys))
		})
	}
	var turns []*atomic.Int64
	for _, sql := range []string{
		backtestOf("stored"),
		"SELECT length(string_agg(repeat('x', 2000), '')) FROM stored",
		"SELECT count(*) FROM (SELECT k, list FROM (SELECT k, array_agg(v) AS list FROM stored, generate_series(1, 4) GROUP BY k) lists) rows",
	} {
		turns = append(turns, work.add(2, func(c *server.Conn) error {
			_, err := c.Try(sql)
			time.Sleep(100 * time.Millisecond)
			return failsWith(err, "53", "54")
		}))
	}
	for deadline := time.Now().Add(5 * server.Patience); conn.Value("SELECT count(*) FROM tocsin.engines WHERE rows_skipped > 0") != "2"; time.Sleep(time.Second) {
		if time.Now().After(deadline) || t.Failed() {
			t.Fatal("the engines never filled")
		}
	}
	for _, n := range turns { // each kind of work meets the full engines too
		for want := n.Load() + 2; n.Load() < want && !t.Failed(); {
			b.goesOn(t)
		}
	}
	work.stop()
	b.stop()
	peak := peakMemory(t, s)
	t.Logf("the peak is %d MiB, of which the engines count %d", peak/mebibyte, engineMemory(t, conn)/mebibyte)
	if peak > most && !raceDetector() {
		t.Errorf("that is over %d MiB", most/mebibyte)
	}
	b.check(conn, b.written.Load())
	conn.Exec("ALTER ENGINE many RESET; ALTER ENGINE long RESET; INSERT INTO keys VALUES (-1, 1, 1); INSERT INTO deep VALUES (-1, 1, 1)")
	conn.Expect("SELECT sum(keys) FROM tocsin.engines WHERE name IN ('many', 'long')", "2")
	conn.Expect(backtestOf("deep")+" WHERE false", "0")
}
