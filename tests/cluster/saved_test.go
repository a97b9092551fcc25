package cluster

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"tocsin/tests/model"
	"tocsin/tests/saved"
	"tocsin/tests/server"
)

// startSaved starts the nodes whose directories are in dir, at the addresses that those name.
func startSaved(t *testing.T, dir string) *cluster {
	c := &cluster{t: t}
	for i, name := range []string{"a", "b", "c"} {
		n := c.addAt(saved.Listen(t, fmt.Sprint("127.0.0.1:", 19551+i)), name, steady, "--raft-group=7")
		n.options.Dir = filepath.Join(dir, name)
	}
	return c.start()
}

func insertReadings(conn *server.Conn, from, to int64) {
	for number := from; number < to; number++ {
		conn.Exec(plant.InsertSQL(readings(number)))
	}
}

const behindFrom, killedAt, lastReading = 40, 80, 160
const notes, noteLength = 20, 100_000 // a commit that travels in parts

// All the nodes were stopped or killed, and one of them well before the others: it can only
// catch up from their saved logs, which hold every kind of entry.
func TestAClusterThatAnEarlierVersionSaved(t *testing.T) {
	saved.Regenerate(t, func(t *testing.T, dir string, end func(*server.Server)) {
		c := startSaved(t, dir)
		c.awaitVoters()
		leader := c.leader()
		conn := leader.Connect(t)
		conn.Exec(plant.TableSQL() + ";" + plant.SQL() + "; CREATE TABLE notes (n int PRIMARY KEY, note text)")
		insertReadings(conn, 0, behindFrom)
		c.agree("SELECT count(*) FROM sensor")
		c.others(leader)[0].Kill()
		conn.Exec(fmt.Sprintf("INSERT INTO notes SELECT n, repeat('x', %d) FROM generate_series(1, %d) n", noteLength, notes))
		conn.Exec("TRUNCATE sensor") // stages a checkpoint of the engine
		insertReadings(conn, behindFrom, killedAt)
		for _, n := range append(c.others(leader)[1:], leader) {
			end(n.Server)
		}
	})
	t.Parallel()
	saved.Each(t, checkSavedCluster)
}

func checkSavedCluster(t *testing.T, unpack func(*testing.T) string) {
	c := startSaved(t, unpack(t))
	c.awaitVoters()
	insertReadings(c.writer(), killedAt, lastReading-40)
	leader := c.leader()
	leader.Kill()
	insertReadings(c.writer(), lastReading-40, lastReading)
	must(t, leader.Restart())

	want := model.New(plant)
	for number := range int64(lastReading) {
		want.Commit(readings(number))
	}
	if diff := server.Diff(c.agree(plant.AlertsSQL()), plant.Lines(want.Outputs)); diff != "" || len(want.Outputs) == 0 {
		t.Errorf("the alerts differ from the model's %d:\n%s", len(want.Outputs), diff)
	}
	for sql, want := range map[string]string{
		"SELECT min(number), count(*) FROM sensor":      fmt.Sprint(behindFrom, "|", 2*(lastReading-behindFrom)),
		"SELECT count(*), min(length(note)) FROM notes": fmt.Sprint(notes, "|", noteLength),
	} {
		if got := c.agree(sql)[0]; got != want {
			t.Errorf("%s gives %s, not %s", sql, got, want)
		}
	}
	for _, n := range c.nodes {
		if strings.Contains(n.Log(), installed) {
			t.Errorf("node %s was sent a copy of the data, in place of its own", n.name)
		}
	}
}
