package faults

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tocsin/tests/server"
)

// refusedStart checks that no server starts on dir, and that it says why.
func refusedStart(t *testing.T, dir, why string) {
	t.Helper()
	s, err := server.Launch(server.Options{Dir: dir})
	if err == nil {
		s.Kill()
		t.Fatal("the server started")
	}
	if !strings.Contains(err.Error(), why) || !strings.Contains(err.Error(), "exit status 1") {
		t.Errorf("want a message about %q, got %v", why, err)
	}
}

func TestASecondServerIsRefused(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{})
	b := startBystander(t, s)
	refusedStart(t, s.Dir, "in use by another server")
	b.goesOn(t)
	b.stop()
	b.check(s.Crash(t, 0), b.written.Load())
}

func TestANewerDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{})
	must(t, s.Stop())
	alter(t, filepath.Join(s.Dir, "FORMAT"), func([]byte) []byte { return []byte("tocsin data format 999\n") })
	refusedStart(t, s.Dir, "format 999")
}

func TestSIGTERMEndsEveryKindOfClient(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{})
	b := startBystander(t, s)
	s.Connect(t).Exec("CREATE TABLE unfinished " + noiseColumns + "; LISTEN bystander")
	s.Connect(t).Exec("BEGIN; INSERT INTO unfinished VALUES (0, ''); DECLARE c CURSOR FOR SELECT * FROM bystander; FETCH c")
	copier, subscriber, sleeper := s.Connect(t), s.Connect(t), s.Connect(t)
	ended, staged := make(chan error), make(chan struct{})
	go func() {
		ended <- copyIn(copier.Client, "unfinished", &lines{count: -1, line: func(b []byte, n int) []byte {
			if n == 1_000_000 {
				close(staged)
			}
			return fmt.Appendf(b, "%d,0123456789abcdef", n)
		}})
	}()
	go func() { ended <- execute(subscriber.Client, "COPY (SUBSCRIBE bystander) TO STDOUT") }()
	go func() { ended <- execute(sleeper.Client, "SELECT pg_sleep(3600)") }()
	<-staged
	b.goesOn(t)
	must(t, s.Stop())
	for range 3 {
		if <-ended == nil {
			t.Error("an unfinished statement succeeded")
		}
	}
	if strings.Contains(s.Log(), "level=ERROR") {
		t.Error("the server logged an error")
	}
	b.stop()
	must(t, s.Restart())
	conn := s.Connect(t)
	b.check(conn, b.written.Load())
	conn.Expect("SELECT count(*) FROM unfinished", "0")
	conn.Expect("SELECT checkpoint_offset = next_offset FROM tocsin.engines", "t")
}

func TestBackupUnderWrites(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{})
	b := startBystander(t, s)
	conn, open := s.Connect(t), s.Connect(t)
	conn.Exec("CREATE TABLE bulk " + noiseColumns)
	open.Exec("BEGIN")
	must(t, copyIn(open.Client, "bulk", noise(0, 5*noiseStep)))
	for round := range 3 {
		must(t, copyIn(conn.Client, "bulk", noise(round*noiseStep, noiseStep)))
		b.goesOn(t)
		dir, before := filepath.Join(t.TempDir(), "new", "it's a copy"), b.written.Load()
		backup := "BACKUP TO '" + strings.ReplaceAll(dir, "'", "''") + "'"
		conn.Exec(backup)
		refusal(t, conn.Refused(backup), "58", "not empty")

		copied := server.Start(t, server.Options{Dir: dir}).Connect(t)
		expectNoise(t, copied, "bulk", 0, (round+1)*noiseStep)
		next := copied.Value("SELECT count(*) FROM bystander")
		copied.Exec(fmt.Sprintf("INSERT INTO bystander VALUES (%s), (%[1]s + 1), (%[1]s + 2); DROP TABLE bulk", next))
		b.check(copied, before+3)
	}
	expectNoise(t, conn, "bulk", 0, 3*noiseStep)
}

// The store's tables hold the rows; its logs are of a bounded size, and are reused.
func TestRetentionFreesTheDisk(t *testing.T) {
	for _, retention := range []string{"retention = '2 seconds'", "retention_bytes = '4MB'"} {
		t.Run(retention, func(t *testing.T) {
			t.Parallel()
			s := server.Start(t, server.Options{})
			conn := s.Connect(t)
			conn.Exec("CREATE TABLE hog " + noiseColumns + "; CREATE ANOMALY ENGINE e ON hog INTO alerts TIME n METRICS (cumcount(n) <> n + 1 OR n = 0)")
			const rows = 20 * noiseStep
			awaitRoom(t, conn, "hog", rows)
			must(t, s.Restart())
			if size := sizeOf(s.Dir, ".sst"); size < rows*noiseSize {
				t.Fatalf("the rows take only %d bytes", size)
			}
			conn = s.Connect(t)
			conn.Exec("ALTER TABLE hog SET (" + retention + ")")
			eventually(t, func() error {
				if size := sizeOf(s.Dir, ".sst"); size > 9*mebibyte {
					return fmt.Errorf("the rows still take %d MiB", size/mebibyte)
				}
				return nil
			})
			if strings.Contains(retention, "bytes") {
				conn.Expect("SELECT rows > 0, bytes <= 4 * 1024 * 1024, next_offset FROM tocsin.tables WHERE name = 'hog'", fmt.Sprint("t|t|", rows))
				conn.Expect("SELECT bool_and(n = _offset), max(n) FROM hog", fmt.Sprint("t|", rows-1))
			} else {
				conn.Await("SELECT count(*) FROM hog", "0")
			}
			// The engine still knows of the rows that are gone.
			conn = s.Crash(t, 0)
			must(t, copyIn(conn.Client, "hog", noise(rows, 10)))
			conn.Expect("SELECT n FROM alerts", "0")
		})
	}
}

func TestSmallWritesAreMerged(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{})
	conn := s.Connect(t)
	def := plant()
	conn.Exec(def.TableSQL() + ";" + def.SQL())
	w := writers(def)[0]
	w.write(t, conn.Client, 1000, nil)
	// A row on its own takes over 80 bytes, and these compress to a few.
	conn.Await("SELECT rows, bytes < 20 * rows FROM tocsin.tables WHERE name = 'sensor'", "1000|t")
	conn = s.Crash(t, 0)
	audit(t, conn, def, []*writer{w})
	conn.Expect("SELECT * FROM tocsin.backtest('plant')", conn.Rows("SELECT * FROM alerts")...)
}

// Whether writers wait is told by counting, not by timing: a stalled writer
// would commit nothing between the start of a checkpoint and its end.
func TestACheckpointOfAMillionKeysLetsWritersThrough(t *testing.T) {
	s := server.Start(t, server.Options{})
	conn := s.Connect(t)
	const keys = 1_000_000
	conn.Exec(fmt.Sprintf(`CREATE TABLE sensor (device int, ts int, x int);
		CREATE ANOMALY ENGINE plant ON sensor INTO alerts TIME ts KEY (device) WINDOW 10 METRICS (sum(x) = 1000000)
		WITH (snapshot_dir = '%s', snapshot_interval = %d)`, t.TempDir(), keys))
	must(t, copyIn(conn.Client, "sensor", &lines{count: keys - 1, line: func(b []byte, n int) []byte { return fmt.Appendf(b, "%d,0,%[1]d", n) }}))
	must(t, s.Restart())
	conn = s.Connect(t)
	conn.Exec("INSERT INTO sensor VALUES (999999, 0, 999999)") // the millionth row starts a checkpoint
	var waits []time.Duration
	for conn.Value("SELECT checkpoint_offset >= 1000000 FROM tocsin.engines") == "f" {
		started := time.Now()
		conn.Exec(fmt.Sprintf("INSERT INTO sensor VALUES (%d, 1, 1)", keys-1-len(waits)))
		waits = append(waits, time.Since(started))
	}
	if len(waits) < 2 {
		t.Fatalf("%d writes got through", len(waits))
	}
	t.Logf("%d writes got through, the slowest in %v", len(waits), slices.Max(waits))
	// The last key changed before the checkpoint reached it, and must count that row once.
	conn = s.Crash(t, 0)
	conn.Exec("INSERT INTO sensor VALUES (999998, 10, 0), (999999, 10, 0)")
	conn.Expect("SELECT device, (SELECT keys FROM tocsin.engines) FROM alerts", "999999|1000000")
}
