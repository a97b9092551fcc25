package cluster

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"tocsin/tests/server"
)

const installed = "installed a checkpoint"

func TestAWipedNodeRejoinsWhileWritesGoOn(t *testing.T) {
	t.Parallel()
	c := plan(t, steady, "--raft-log-size", "2MB").start()
	leader := c.leader()
	conn := leader.Connect(t)
	conn.Exec("CREATE TABLE history (n bigint); CREATE TABLE t (number int)")
	var million []byte
	random, sum := rand.New(rand.NewPCG(4, 4)), int64(0)
	for range 1_000_000 {
		n := random.Int64N(1 << 39)
		million, sum = append(strconv.AppendInt(million, n, 10), '\n'), sum+n
	}
	for range 10 {
		conn.Copy("COPY history FROM STDIN", bytes.NewReader(million))
	}
	// More than this has gone through the log, since random numbers do not compress.
	if info, err := os.Stat(filepath.Join(leader.Dir, "raft", "log")); err != nil || info.Size() > 40<<20 {
		t.Errorf("the log is not being shortened: %v, %v", info, err)
	}
	w := c.writers()
	w.start(5*time.Millisecond, server.Patience, func(number int64) string { return fmt.Sprintf("INSERT INTO t VALUES (%d)", number) })
	wiped := c.others(leader)[0]
	c.wipe(wiped)
	w.resume()
	started, sent := time.Now(), w.lastSent.Load()
	must(t, wiped.Restart())
	c.awaitVoters()
	resident, _ := wiped.Resident()
	t.Logf("rejoined in %v, with %d MiB resident, during %d writes", time.Since(started), resident>>20, w.lastSent.Load()-sent)

	// Now no write can do without it.
	leader.Kill()
	w.resume()
	must(t, leader.Restart())
	w.check("t", 1)
	if got, want := c.agree("SELECT count(*), sum(n) FROM history")[0], fmt.Sprint("10000000|", 10*sum); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAWipedNodeCannotElectAStaleOne(t *testing.T) {
	t.Parallel()
	c := plan(t).start()
	leader := c.leader()
	stale, wiped := c.others(leader)[0], c.others(leader)[1]
	conn := leader.Connect(t)
	conn.Exec("CREATE TABLE t (n int)")
	c.agree("SELECT * FROM t")
	stale.Kill()
	conn.Exec("INSERT INTO t VALUES (1)")
	leader.Kill()
	c.wipe(wiped)

	must(t, stale.Restart())
	joined := make(chan error, 1)
	go func() { joined <- wiped.Restart() }()
	watcher := stale.Connect(t)
	for deadline := time.Now().Add(6 * time.Second); time.Now().Before(deadline) && !t.Failed(); time.Sleep(100 * time.Millisecond) {
		watcher.Expect("SELECT pg_is_in_recovery()", "t")
	}
	must(t, leader.Restart())
	must(t, <-joined)
	if rows := c.agree("SELECT n FROM t"); len(rows) != 1 {
		t.Errorf("the acknowledged row is gone: %v", rows)
	}
}

func TestANodeFarBehindCatchesUpUnderItsReaders(t *testing.T) {
	t.Parallel()
	c := plan(t, steady, "--raft-log-size", "64kB").start()
	leader := c.leader()
	behind, conn := c.others(leader)[0], leader.Connect(t)
	conn.Exec("CREATE TABLE k (id int PRIMARY KEY); INSERT INTO k VALUES (1), (2); CREATE TABLE t (n int)")
	c.agree("SELECT * FROM k; SELECT * FROM t")

	// A restart goes on from the node's own store.
	before := strings.Count(behind.Log(), installed)
	behind.Kill()
	must(t, behind.Restart())
	conn.Exec("INSERT INTO k VALUES (3)")
	if c.agree("SELECT * FROM k"); strings.Count(behind.Log(), installed) != before {
		t.Error("a restart copied the store")
	}

	reader := behind.Connect(t)
	reader.Exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM t")
	behind.cut.Store(true)
	conn.Exec("DELETE FROM k WHERE id = 1")
	for range 4 {
		for range 150 {
			conn.Exec("INSERT INTO t VALUES (1)")
		}
		time.Sleep(200 * time.Millisecond)
	}
	behind.cut.Store(false)
	c.agree("SELECT * FROM k; SELECT count(*) FROM t")
	if strings.Count(behind.Log(), installed) == before {
		t.Error("it caught up from the log, which should have been too short")
	}
	reader.Expect("SELECT * FROM k ORDER BY 1", "1", "2", "3")
	reader.Expect("COMMIT; SELECT * FROM k ORDER BY 1", "2", "3")
}

func TestSeedBackupAndSeedAgain(t *testing.T) {
	t.Parallel()
	alone := server.Start(t, server.Options{})
	alone.Connect(t).Exec(`CREATE TABLE t (ts timestamp(0), n int);
		CREATE ANOMALY ENGINE e ON t INTO alerts TIME ts METRICS (deltas(n) = 1); INSERT INTO t VALUES ('2024-01-01', 1)`)
	must(t, alone.Stop())
	seed := alone.Dir
	for n := 2; n <= 3; n++ {
		c := plan(t, steady)
		c.nodes[n-1].options.Dir = seed
		c.start().writer().Exec(fmt.Sprintf("INSERT INTO t VALUES ('2024-01-01', %d)", n))
		if rows := c.agree("SELECT n FROM t; SELECT type FROM alerts"); len(rows) != 2*n-1 {
			t.Errorf("got %v, want %d rows, and an alert for all but the first", rows, n)
		}
		seed = filepath.Join(t.TempDir(), "backup")
		c.others(c.leader())[0].Connect(t).Exec("BACKUP TO '" + seed + "'")
		for _, n := range c.nodes {
			n.Kill()
		}
		expectNoStart(t, server.Options{Dir: c.nodes[0].Dir}, "belongs to a node of a cluster")
		expectNoStart(t, server.Options{Dir: c.nodes[0].Dir, Flags: c.flags(c.nodes[1])}, "belongs to node a")
	}
	conn := server.Start(t, server.Options{Dir: seed}).Connect(t)
	conn.Expect("INSERT INTO t VALUES ('2024-01-01', 4); COMMIT; SELECT count(*) FROM alerts", "3")
	expectCode(t, conn, "ALTER CLUSTER DROP NODE a", "55000", "not part of a cluster")
}

func expectNoStart(t *testing.T, options server.Options, words string) {
	t.Helper()
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	s, err := server.Launch(options)
	if err == nil {
		s.Kill()
	}
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("%v: got %v, want a refusal with %q", options.Flags, err, words)
	}
}

func TestReplacingTheLeader(t *testing.T) {
	t.Parallel()
	c := plan(t, steady).start()
	old := c.leader()
	conn := old.Connect(t)
	conn.Exec("CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
	expectCode(t, conn, "ALTER CLUSTER ADD NODE a AT '127.0.0.1:1'", "42710", "already")
	expectCode(t, conn, "ALTER CLUSTER ADD NODE d AT 'nowhere'", "22023", "invalid node address")
	expectCode(t, conn, "ALTER CLUSTER DROP NODE d", "42704", "no node")

	down := c.others(old)[0]
	down.Kill()
	conn.Expect("SELECT role, applied_index FROM tocsin.cluster WHERE node = '"+down.name+"'", "unreachable|NULL")
	expectCode(t, conn, "ALTER CLUSTER DROP NODE "+old.name, "55000", "no working majority")
	must(t, down.Restart())

	d := c.add("d")
	conn.Exec("ALTER CLUSTER ADD NODE d AT '" + d.address + "'")
	// Data of its own is never overwritten.
	stranger := server.Start(t, server.Options{})
	stranger.Connect(t).Exec("CREATE TABLE mine (n int)")
	stranger.Kill()
	expectNoStart(t, server.Options{Dir: stranger.Dir, Flags: c.flags(d)}, "has data of its own")

	c.start().awaitVoters()
	conn.Exec("ALTER CLUSTER DROP NODE " + old.name)
	c.nodes = c.others(old)
	c.writer().Exec("INSERT INTO t VALUES (2)")
	c.agree("SELECT node, address FROM tocsin.cluster")
	d.Connect(t).Expect("SELECT count(*) FROM tocsin.cluster", "3")
	d.Connect(t).Await("SELECT n FROM t", "1", "2")
	expectCode(t, conn, "INSERT INTO t VALUES (3)", "25006", "takes no writes")
}
