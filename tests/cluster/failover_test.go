package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"tocsin/tests/model"
	"tocsin/tests/need"
	"tocsin/tests/server"
)

var plant = &model.Definition{
	Kind: model.Anomaly, Name: "plant", Source: "sensor", Output: "alerts", Time: "ts", Keys: []string{"deviceid"},
	Columns: []model.Column{
		{Name: "deviceid", Type: model.Int}, {Name: "ts", Type: model.Seconds}, {Name: "temperature", Type: model.Real}, {Name: "number", Type: model.Int},
	},
	Window: 90 * model.Second, Step: 45 * model.Second, Changes: true,
	Metrics: []model.Metric{
		{Expr: model.Parse("sum(temperature > 40) > 1"), For: model.Minute},
		{Expr: model.Parse("temperature > avg(temperature) + 10.137")},
		{Expr: model.Parse("deltas(temperature) < -20")},
	},
}

// readings returns the two rows of a statement. Writers overtake each other, so some are late.
func readings(number int64) []model.Row {
	random := rand.New(rand.NewPCG(1, uint64(number)))
	row := func(device int64) model.Row {
		return model.Row{device, model.At("2024-03-04 08:00:00") + number*2*model.Second, 15 + float64(random.IntN(120))/4, number}
	}
	return []model.Row{row(number % 5), row(5 + number%4)}
}

// A fault returns its cure.
type fault struct {
	name    string
	inflict func(*cluster, *node) (cure func())
}

var faults = []fault{
	{"kill", func(c *cluster, n *node) func() {
		n.Kill()
		return func() { must(c.t, n.Restart()) }
	}},
	{"pause", func(c *cluster, n *node) func() {
		c.signal(n, syscall.SIGSTOP)
		return func() { c.signal(n, syscall.SIGCONT) }
	}},
	{"cut", func(_ *cluster, n *node) func() {
		n.cut.Store(true)
		return func() { n.cut.Store(false) }
	}},
}

func TestRoundsOfFaultsLoseNothing(t *testing.T) {
	t.Parallel()
	rounds := 54
	if need.Long() {
		rounds = 600
	}
	// The log is short, so that nodes come back by checkpoint too.
	c := plan(t, "--raft-log-size", "256kB").start()
	c.writer().Exec(plant.TableSQL() + ";" + plant.SQL() + `;
		CREATE TABLE handled (number int); CREATE HANDLER relay ON sensor AS $$ INSERT INTO handled SELECT number FROM msg $$;
		CREATE TABLE bulk (number int, n int)`)
	small, large := c.writers(), c.writers()
	for range 3 {
		small.start(40*time.Millisecond, 2*time.Second, func(number int64) string { return plant.InsertSQL(readings(number)) })
	}
	large.start(time.Second, 5*time.Second, func(number int64) string {
		return fmt.Sprintf("INSERT INTO bulk SELECT %d, n * n %% 65521 FROM generate_series(1, 40000) n", number)
	})

	random := rand.New(rand.NewPCG(9, 9))
	var outages []time.Duration
	for round := range rounds {
		small.resume()
		f, victim, leads := faults[round%3], c.leader(), round%2 == 0
		if !leads {
			victim = c.others(victim)[random.IntN(2)]
		}
		cure := f.inflict(c, victim)
		if outage := small.resume(); leads && f.name == "kill" {
			outages = append(outages, outage)
		}
		time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
		cure()
	}
	small.resume()
	large.stop()
	small.check("sensor", 2)
	large.check("bulk", 40000)
	c.writer().Await("SELECT (SELECT count(*) FROM handled) >= count(*) FROM sensor", "t")
	small.check("handled", 2)

	var rows []model.Row
	for i, line := range c.agree("SELECT number, _offset, * FROM sensor") {
		text, _, _ := strings.Cut(line, "|")
		number, _ := strconv.ParseInt(text, 10, 64)
		rows = append(rows, readings(number)[i%2])
	}
	alerts, sure := model.Run(plant, rows)
	if !sure || len(alerts) == 0 {
		t.Fatalf("the model has %d alerts, and sure is %v", len(alerts), sure)
	}
	if diff := server.Diff(c.agree(plant.AlertsSQL()), plant.Lines(alerts)); diff != "" {
		t.Error(diff)
	}
	c.agree("SELECT _offset, * FROM alerts; SELECT _offset, * FROM handled; SELECT sum(_offset * (n + number)) FROM bulk")

	// The median, since a busy machine may hold up any one of them.
	slices.Sort(outages)
	if t.Logf("%d alerts; after a leader's death, writes resumed in %v", len(alerts), outages); outages[len(outages)/2] > 5*time.Second {
		t.Error("that is more than 5 seconds")
	}
}

func TestAnOutageIsNoSilence(t *testing.T) {
	t.Parallel()
	c := plan(t).start()
	const beat, alerts = "INSERT INTO beats VALUES (%d, '2024-01-01')", "SELECT device FROM alerts"
	old := c.leader()
	old.Connect(t).Exec(`CREATE TABLE beats (device int, ts timestamp(0));
		CREATE ANOMALY ENGINE watch ON beats INTO alerts TIME ts KEY (device) METRICS (silent('6 seconds'));` +
		fmt.Sprintf(beat, 1) + ";" + fmt.Sprintf(beat, 2))
	other := c.others(old)[0]
	old.Kill()
	other.Kill()
	time.Sleep(7 * time.Second)
	must(t, other.Restart())

	// Device 1 goes on, and device 2's timer must have come over from the old leader.
	w := c.writers()
	w.start(100*time.Millisecond, server.Patience, func(int64) string { return fmt.Sprintf(beat, 1) })
	w.resume()
	conn := c.writer()
	conn.Expect(alerts)
	conn.Await(alerts, "2")

	must(t, old.Restart())
	c.leader().Kill()
	w.resume()
	conn = c.writer()
	conn.Expect("SELECT key, state FROM tocsin.active_alerts", `{"device": 2}|firing`)
	conn.Expect(alerts, "2")
}

func TestALeaderCutOffAcknowledgesAndShowsNothing(t *testing.T) {
	t.Parallel()
	c := plan(t, steady).start()
	old := c.leader()
	conn, reader := old.Connect(t), old.Connect(t)
	conn.Exec("CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
	old.cut.Store(true)
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		// It is in the old leader's log, which cannot know what becomes of it.
		if _, err := conn.Try("INSERT INTO t VALUES (2)"); err == nil || !strings.Contains(err.Error(), "08007") {
			t.Errorf("a write in flight: got %v, want 08007", err)
		}
	}()
	c.await("the answer", func() bool {
		reader.Expect("SELECT n FROM t", "1")
		select {
		case <-answered:
			return true
		default:
			return false
		}
	})
	expectCode(t, conn, "INSERT INTO t VALUES (3)", "25006", "takes no writes")
	c.writer().Exec("INSERT INTO t VALUES (4)")
	reader.Expect("SELECT n FROM t", "1")
	old.cut.Store(false)
	reader.Await("SELECT _offset, n FROM t", "0|1", "1|4")
}

func TestSIGTERMHandsLeadershipOver(t *testing.T) {
	t.Parallel()
	c := plan(t, steady).start()
	c.writer().Exec("CREATE TABLE t (number int)")
	w := c.writers()
	w.start(5*time.Millisecond, server.Patience, func(number int64) string { return fmt.Sprintf("INSERT INTO t VALUES (%d)", number) })
	for range 3 {
		w.resume()
		c.awaitVoters()
		leader := c.leader()
		before := strings.Count(leader.Log(), "handed leadership over")
		must(t, leader.Stop())
		if t.Log("writes resumed in", w.resume()); strings.Count(leader.Log(), "handed leadership over") == before {
			t.Errorf("node %s did not hand over", leader.name)
		}
		must(t, leader.Restart())
	}
	w.check("t", 1)
}

// The long run has the default timeout, and so needs a machine that is not overloaded.
func TestALargeCommitKeepsTheLeader(t *testing.T) {
	t.Parallel()
	flags := []string{"--raft-log-size", "4MB"}
	if !need.Long() {
		flags = append(flags, steady)
	}
	c := plan(t, flags...).start()
	leader := c.leader()
	late := c.others(leader)[0]
	late.Kill()
	conn := leader.Connect(t)
	conn.Exec("CREATE TABLE k (id int PRIMARY KEY, note text)")
	var rows strings.Builder
	for id := range 20000 {
		fmt.Fprintf(&rows, "%d\t%s\n", id, strings.Repeat(fmt.Sprintf("%08d", id), 200))
	}
	conn.Copy("COPY k FROM STDIN", strings.NewReader(rows.String()))
	must(t, late.Restart())
	conn.Exec("UPDATE k SET note = note || '!' WHERE id % 2 = 0")
	if got, want := c.agree("SELECT count(*), sum(length(note)) FROM k")[0], "20000|32010000"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if strings.Contains(leader.Log(), "no longer leading") {
		t.Error("the leader changed")
	}
}
