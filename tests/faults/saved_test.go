package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tocsin/tests/model"
	"tocsin/tests/saved"
	"tocsin/tests/server"
)

// A saved server is made by the scripts in testdata: objects.sql, a clean stop,
// replayed.sql, a backup and a kill. later.sql is how its copies go on.
func script(t *testing.T, conn *server.Conn, name string) {
	text, err := os.ReadFile(filepath.Join("testdata", name+".sql"))
	must(t, err)
	for statement := range strings.SplitSeq(string(text), ";\n") {
		conn.Exec(statement)
	}
}

// startIn runs a server in dir, so that the path of its snapshots can be relative.
func startIn(t *testing.T, dir string) *server.Server {
	must(t, os.MkdirAll(filepath.Join(dir, "snapshots"), 0o700))
	return server.Start(t, server.Options{
		Dir: "data", Env: []string{"TOCSIN_PASSWORD=bell"}, Under: []string{"sh", "-c", `cd "$0" && exec "$@"`, dir},
	})
}

func savedPlant() *model.Definition {
	def := plant()
	def.Extra = []string{"snapshot_dir = 'snapshots', snapshot_interval = 1000000"}
	return def
}

// savedRows are the plant's rows: two turns before the stop, one before the kill, one later.
var savedRows = writer{size: 60, devices: 3}

const savedNoise = 80 // rows, too many for a block to be stored in the index

func playEarlier(t *testing.T, s *server.Server, stop bool) {
	conn, def := s.Connect(t), savedPlant()
	conn.Exec(def.TableSQL() + ";" + def.SQL() + "; CREATE TABLE noise " + noiseColumns)
	script(t, conn, "objects")
	must(t, copyIn(conn.Client, "noise", noise(0, savedNoise)))
	conn.Exec(def.InsertSQL(savedRows.rows(0)))
	if conn.Exec(def.InsertSQL(savedRows.rows(1))); stop {
		must(t, s.Restart())
		conn = s.Connect(t)
	}
	conn.Exec(def.InsertSQL(savedRows.rows(2)))
	script(t, conn, "replayed")
	conn.Await("SELECT lag FROM tocsin.jobs WHERE kind = 'handler'", "0")
}

// savedAlerts returns the plant's alerts in the turns [from, to).
func savedAlerts(from, to int) []string {
	e, before := model.New(savedPlant()), 0
	for turn := range to {
		if turn == from {
			before = len(e.Outputs)
		}
		e.Commit(savedRows.rows(turn))
	}
	return savedPlant().Lines(e.Outputs[before:])
}

func TestWhatAnEarlierVersionSaved(t *testing.T) {
	saved.Regenerate(t, func(t *testing.T, dir string, end func(*server.Server)) {
		s := startIn(t, dir)
		playEarlier(t, s, true)
		s.Connect(t).Exec("BACKUP TO 'backup'")
		end(s)
	})
	t.Parallel()
	saved.Each(t, checkSaved)
}

func checkSaved(t *testing.T, unpack func(*testing.T) string) {
	t.Run("the directory", func(t *testing.T) { openSavedDirectory(t, unpack(t)) })
	t.Run("the backup", func(t *testing.T) {
		dir := unpack(t)
		must(t, os.RemoveAll(filepath.Join(dir, "data")))
		must(t, os.Rename(filepath.Join(dir, "backup"), filepath.Join(dir, "data")))
		openSavedDirectory(t, dir)
	})
	t.Run("the snapshot", func(t *testing.T) {
		dir, def := unpack(t), savedPlant()
		must(t, os.RemoveAll(filepath.Join(dir, "data")))
		conn := startIn(t, dir).Connect(t)
		conn.Exec(def.TableSQL() + ";" + def.SQL())
		turn := 2
		if strings.Contains(t.Name(), "stopped") { // the second stop wrote the file again
			turn = 3
		}
		conn.Exec(def.InsertSQL(savedRows.rows(turn)))
		conn.Expect(def.AlertsSQL(), savedAlerts(turn, turn+1)...)
	})
}

func openSavedDirectory(t *testing.T, dir string) {
	def := savedPlant()
	goOn := func(conn *server.Conn) {
		conn.Exec(def.InsertSQL(savedRows.rows(3)))
		script(t, conn, "later")
		conn.Await("SELECT lag FROM tocsin.jobs WHERE kind = 'handler'", "0")
	}
	s := startIn(t, dir)
	conn := s.Connect(t)
	goOn(conn)

	conn.Expect(def.AlertsSQL(), savedAlerts(0, 4)...)
	expectNoise(t, conn, "noise", 0, savedNoise)
	const values = `t|-32768|2147483647|-9223372036854775808|1.5|1e-300|12.34|12345678901234567890123456789012.345678|` +
		`žluť|short|2024-02-29|23:59:59.999999|2024-03-04 08:00:00.123|2024-03-04 07:00:00+00|` +
		`a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|\x00ff|{"b": 1,  "a": 2}|{"a": 2, "b": 1}`
	conn.Expect("SELECT * FROM kinds", values+"|7", strings.Repeat("NULL|", 18)+"7", values+"|8")
	conn.Expect("SELECT * FROM keyed_kinds", values)
	conn.Expect("SELECT * FROM named ORDER BY id", "1|pump", "3|fan", "4|valve")
	conn.Expect("SELECT _offset, n FROM emptied", "2|3")
	conn.Expect("SELECT sum(n) FROM handled", "7")
	conn.Expect("SELECT n FROM overdrawn", "3")
	conn.Expect("SELECT n FROM returned", "1", "2")
	server.Connect(t, strings.Replace(s.URL(), "tocsin:bell", "grafana:chime", 1)).Expect("SELECT count(*) FROM named", "3")

	// All else is as on a server that has never stopped.
	fresh := startIn(t, t.TempDir())
	playEarlier(t, fresh, false)
	twin := fresh.Connect(t)
	goOn(twin)
	queries := []string{
		"SELECT name, kind, rows, first_offset, next_offset, retention FROM tocsin.tables WHERE name <> 'handled' ORDER BY 1",
		"SELECT name, status, definition, origin, keys, rows_in, rows_late, rows_out, next_offset FROM tocsin.engines ORDER BY 1",
		"SELECT name, kind, definition, lag FROM tocsin.jobs ORDER BY 1",
		"SELECT * FROM tocsin.active_alerts ORDER BY engine, key::text, type",
		"SELECT engine, key FROM tocsin.keys ORDER BY engine, key::text",
	}
	for _, name := range strings.Fields("watched statistics spread fleet") {
		queries = append(queries, fmt.Sprint("SELECT * FROM ", name))
	}
	for _, query := range queries {
		want := twin.Rows(query)
		if conn.Expect(query, want...); len(want) == 0 {
			t.Errorf("%s gives no rows to compare", query)
		}
	}
}
