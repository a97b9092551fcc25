package cluster

import (
	"slices"
	"testing"
)

func TestAlarmsAreOnEveryNodeAndOutliveTheLeader(t *testing.T) {
	t.Parallel()
	c := plan(t, steady).start()
	leader := c.leader()
	conn := leader.Connect(t)
	conn.Exec(`CREATE TABLE t (k int, n int, ts timestamptz DEFAULT now());
		CREATE ANOMALY ENGINE e ON t INTO alerts TIME ts KEY (k) METRICS (n > 1 SEVERITY 'major' AS 'high');
		CREATE MUTE m WHERE k = 2 FOR '1 hour'`)
	conn.Exec("INSERT INTO t VALUES (1, 2), (2, 2), (3, 2)")
	conn.Exec("ACKNOWLEDGE ALARMS WHERE k = 1")
	const shown = `SELECT key->>'k', state, acknowledged_at IS NOT NULL, muted_by FROM tocsin.alarms WHERE engine = 'e' ORDER BY id;
		SELECT name, active, alarms FROM tocsin.mutes; SELECT count(*) FROM tocsin.alarm_log WHERE engine = 'e'`
	if got := c.agree(shown); !slices.Equal(got, []string{"1|firing|t|NULL", "2|firing|f|m", "3|firing|f|NULL", "m|t|1", "5"}) {
		t.Errorf("the nodes show %q", got)
	}
	expectCode(t, c.others(leader)[0].Connect(t), "ACKNOWLEDGE ALARMS", "25006", "follower")

	leader.Kill()
	conn = c.writer()
	conn.Exec("INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)")
	conn.Expect(shown, "3|resolved|f|NULL", "m|t|0", "10")
	lost := "SELECT state FROM tocsin.alarms WHERE metric = 'node lost' AND fields->>'name' = '" + leader.name + "'"
	conn.Await(lost, "firing")
}
