package engines

import (
	"fmt"
	"testing"

	"tocsin/tests/server"
)

const watchBeats = `CREATE OR REPLACE ANOMALY ENGINE e ON beats INTO alerts TIME ts KEY (k)
	METRICS (silent('1 second')) WITH (emit = 'changes', expected_keys = %s)`

func twoLists(t *testing.T) *server.Conn {
	c := server.Start(t, server.Options{}).Connect(t)
	c.Exec(`CREATE TABLE beats (k text, ts timestamp(0));
		CREATE TABLE before (k text PRIMARY KEY); INSERT INTO before VALUES ('gone'), ('kept');
		CREATE TABLE after (k text PRIMARY KEY); INSERT INTO after VALUES ('kept'), ('new')`)
	return c
}

func TestAKeyOnBothListsKeepsItsSilenceThroughAReplacement(t *testing.T) {
	c := twoLists(t)
	c.Exec(fmt.Sprintf(watchBeats, "before"))
	c.Await("SELECT count(*) FROM alerts", "2")
	c.Exec(fmt.Sprintf(watchBeats, "after"))
	c.Await("SELECT k, state FROM alerts", "gone|firing", "kept|firing", "gone|resolved", "new|firing")
}

func TestASnapshotDoesNotBringBackARetiredKey(t *testing.T) {
	c := twoLists(t)
	create := fmt.Sprintf(watchBeats, fmt.Sprintf("before, snapshot_dir = '%s', snapshot_interval = 100", t.TempDir()))
	c.Exec(create)
	c.Exec("DROP ENGINE e")
	c.Exec("DELETE FROM before WHERE k = 'gone'")
	c.Exec(create)
	c.Await("SELECT key->>'k', state FROM tocsin.active_alerts", "kept|firing")
	c.Expect("SELECT key->>'k' FROM tocsin.keys", "kept")
}
