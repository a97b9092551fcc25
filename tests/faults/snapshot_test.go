package faults

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tocsin/tests/model"
	"tocsin/tests/server"
)

// A filed engine is plant with snapshot files, and the rows that it has been sent.
type filed struct {
	*model.Definition
	t    *testing.T
	dir  string
	sent []model.Row
	*server.Server
	conn *server.Conn
}

// Each turn has 30 rows, so files are written after turns 4, 7 and 10.
const snapshotInterval = 100

func startFiled(t *testing.T) *filed {
	t.Parallel()
	f := &filed{Definition: plant(), t: t, dir: t.TempDir()}
	// No alert has a state, so a DROP between two rows changes no later alert.
	f.Changes, f.Metrics[0].For, f.Metrics[2].Until = false, 0, nil
	f.Metrics = append(f.Metrics, model.Metric{Expr: model.Parse("cumcount(temperature) %% 7 == 0")})
	f.Extra = []string{fmt.Sprintf("snapshot_dir = '%s', snapshot_interval = %d", f.dir, snapshotInterval)}
	f.move()
	return f
}

// move goes on with a new server.
func (f *filed) move() {
	f.Server = server.Start(f.t, server.Options{})
	f.conn = f.Connect(f.t)
	f.conn.Exec(f.TableSQL() + ";" + f.SQL())
}

func (f *filed) send(turns int) {
	w := writer{size: 30, devices: 3}
	for range turns {
		rows := w.rows(len(f.sent) / w.size)
		f.conn.Exec(f.InsertSQL(rows))
		f.sent = append(f.sent, rows...)
	}
}

// alerts returns what one engine that saw so many rows has written.
func (f *filed) alerts(rows int) []string {
	outputs, _ := model.Run(f.Definition, f.sent[:rows])
	return f.Lines(outputs)
}

func (f *filed) expectEachAlertOnce() {
	f.t.Helper()
	f.conn.Expect(f.AlertsSQL(), f.alerts(len(f.sent))...)
}

func (f *filed) path(ending string) string { return filepath.Join(f.dir, f.Name+ending) }

func (f *filed) expectFiles(want ...string) {
	f.t.Helper()
	eventually(f.t, func() error {
		got, _ := filepath.Glob(f.path("*"))
		for i := range got {
			got[i] = filepath.Ext(got[i])
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the files are %q, want %q", got, want)
		}
		return nil
	})
}

func TestSnapshotFilesFollowTheInterval(t *testing.T) {
	f := startFiled(t)
	f.send(3)
	f.expectFiles()
	f.send(1)
	f.expectFiles(".snapshot")
	first, err := os.ReadFile(f.path(".snapshot"))
	must(t, err)
	f.conn = f.Crash(t, 0)
	f.send(2)
	f.expectFiles(".snapshot")
	f.send(1)
	f.expectFiles(".old", ".snapshot")
	if old, err := os.ReadFile(f.path(".old")); err != nil || !bytes.Equal(old, first) {
		t.Errorf("the older file is not the first one (%v)", err)
	}
	// The newer file is of the end of the commit that crossed the count.
	f.send(1)
	f.Kill()
	f.move()
	f.conn.Expect("SELECT rows_in FROM tocsin.engines", "210")
}

func TestASnapshotCarriesAnEngineToAnotherServer(t *testing.T) {
	f := startFiled(t)
	f.send(5)
	must(t, f.Stop())
	before := len(f.alerts(len(f.sent)))
	f.move()
	f.send(2)
	f.conn = f.Crash(t, 0)
	f.send(3)
	f.conn.Expect(f.AlertsSQL(), f.alerts(len(f.sent))[before:]...)
}

func TestNoAlertIsMissedOrRepeatedAcrossADrop(t *testing.T) {
	for name, c := range map[string]struct {
		harm    func(f *filed)
		warning string
	}{
		"whole":     {func(*filed) {}, ""},
		"missing":   {func(f *filed) { must(f.t, os.Remove(f.path(".snapshot"))) }, "plant.old"},
		"flipped":   {func(f *filed) { alter(f.t, f.path(".snapshot"), flip) }, "plant.old"},
		"cut short": {func(f *filed) { alter(f.t, f.path(".snapshot"), func(b []byte) []byte { return b[:len(b)-8] }) }, "plant.old"},
		"empty":     {func(f *filed) { alter(f.t, f.path(".snapshot"), func([]byte) []byte { return nil }) }, "plant.old"},
	} {
		t.Run(name, func(t *testing.T) {
			f := startFiled(t)
			f.send(6)
			f.expectFiles(".snapshot")
			f.conn.Exec("DROP ENGINE plant")
			f.expectFiles(".old", ".snapshot")
			f.send(2)
			c.harm(f)
			f.conn = f.Crash(t, 0)
			f.conn.Exec(f.SQL())
			if said := warnings(f.conn); (said == "") != (c.warning == "") || !strings.Contains(said, c.warning) {
				t.Errorf("want a warning about %q, got %q", c.warning, said)
			}
			f.expectEachAlertOnce()
			f.conn = f.Crash(t, 0)
			f.send(2)
			f.expectEachAlertOnce()
		})
	}
}

// The engine that is dropped keeps no files, but the one that it replaced did.
func TestAStaleSnapshotRepeatsNoAlert(t *testing.T) {
	f := startFiled(t)
	f.send(4)
	f.expectFiles(".snapshot")
	plain := *f.Definition
	plain.Extra = nil
	f.conn.Exec(strings.Replace(plain.SQL(), "CREATE", "CREATE OR REPLACE", 1))
	f.send(3)
	f.conn.Exec("DROP ENGINE plant")
	f.send(1)
	f.conn.Exec(f.SQL())
	f.expectEachAlertOnce()
}

func TestAnOlderSnapshotRepeatsNoSilence(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	conn := server.Start(t, server.Options{}).Connect(t)
	create := fmt.Sprintf(`CREATE ANOMALY ENGINE pulse ON beats INTO alerts TIME ts KEY (device) METRICS (silent('1 second'))
		WITH (snapshot_dir = '%s', snapshot_interval = 1)`, dir)
	conn.Exec("CREATE TABLE beats (device int, ts timestamp(3) DEFAULT now());" + create)
	conn.Exec("INSERT INTO beats (device) VALUES (1)")
	conn.Await("SELECT device FROM alerts", "1")
	conn.Exec("DROP ENGINE pulse")
	must(t, os.Remove(filepath.Join(dir, "pulse.snapshot")))
	conn.Exec(create)
	conn.Exec("INSERT INTO beats (device) VALUES (2)")
	conn.Await("SELECT count(*) FROM alerts WHERE device = 2", "1")
	conn.Expect("SELECT device FROM alerts", "1", "2")
}

func TestSnapshotsThatAreRefused(t *testing.T) {
	f := startFiled(t)
	f.send(5)
	f.expectFiles(".snapshot")
	f.conn.Exec("DROP ENGINE plant")
	for old, changed := range map[string]string{"KEY (device)": "KEY (writer)", "'6 seconds'": "'9 seconds'", "-25": "-26"} {
		refusal(t, f.conn.Refused(strings.Replace(f.SQL(), old, changed, 1)), "42P17", "different definition", strings.Trim(changed, "'"))
	}
	refusal(t, f.conn.Refused(strings.Replace(f.SQL(), f.dir, f.dir+"/missing", 1)), "42P17", "missing")
	refusal(t, f.conn.Refused(strings.Replace(f.SQL(), ", snapshot_interval = 100", "", 1)), "42P17", "snapshot_interval")

	alter(t, f.path(".snapshot"), func(b []byte) []byte {
		return append([]byte("tocsin snapshot format 999"), b[bytes.IndexByte(b, '\n'):]...)
	})
	refusal(t, f.conn.Refused(f.SQL()), "0A000", "format 999")
	alter(t, f.path(".snapshot"), func([]byte) []byte { return []byte("something else") })
	alter(t, f.path(".old"), flip)
	refusal(t, f.conn.Refused(f.SQL()), "XX001", "plant.snapshot", "plant.old")
	f.conn.Expect("SELECT name FROM tocsin.engines")
}

func TestAReplacementLoadsNoSnapshot(t *testing.T) {
	f := startFiled(t)
	f.send(5)
	f.expectFiles(".snapshot")
	alter(t, f.path(".snapshot"), flip)
	f.conn.Exec(strings.Replace(f.SQL(), "CREATE", "CREATE OR REPLACE", 1))
	f.send(1)
	f.expectEachAlertOnce()
}

func TestASnapshotThatCannotBeWrittenStopsNoWriter(t *testing.T) {
	f := startFiled(t)
	must(t, os.Remove(f.dir))
	f.send(4)
	if said := warnings(f.conn); !strings.Contains(said, "snapshot") {
		t.Errorf("want a warning, got %q", said)
	}
	must(t, os.Mkdir(f.dir, 0o700))
	f.send(3)
	f.expectFiles(".snapshot")
	f.expectEachAlertOnce()
}

// A DROP resolves the alerts, so an engine that comes back fires them anew.
func TestEnginesShareADirectoryAndAreSavedResolved(t *testing.T) {
	t.Parallel()
	conn := server.Start(t, server.Options{}).Connect(t)
	create := fmt.Sprintf(`CREATE ANOMALY ENGINE high ON t INTO highs TIME n METRICS (cumsum(x) > 5) WITH (emit = 'changes', %s);
		CREATE TIMESERIES ENGINE sums ON t INTO totals TIME n WINDOW 10 METRICS (sum(x) AS total) WITH (%[1]s)`,
		fmt.Sprintf("snapshot_dir = '%s', snapshot_interval = 1000", t.TempDir()))
	conn.Exec("CREATE TABLE t (n int, x int);" + create)
	conn.Exec("INSERT INTO t VALUES (1, 4), (2, 4)")
	conn.Exec("DROP ENGINE high; DROP ENGINE sums")
	conn.Exec(create)
	conn.Exec("INSERT INTO t VALUES (3, 1), (10, 1)")
	conn.Expect("SELECT n, state FROM highs", "2|firing", "2|resolved", "3|firing")
	conn.Expect("SELECT * FROM totals", "10|9")
}
