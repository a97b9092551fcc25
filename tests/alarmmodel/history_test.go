package alarmmodel

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"tocsin/engine/outbox"
	"tocsin/engine/sysview"
	"tocsin/sqlfront/query"
	"tocsin/storage/column"
	"tocsin/tests/server"
)

var (
	firstSeed = flag.Int("first", 0, "the first `seed`")
	seeds     = flag.Int("seeds", 120, "the `number` of histories")
)

const (
	keys = 4
	// Time passes in ticks of so many seconds, and every duration is a multiple.
	tick = 10
)

var (
	sinks = []string{"s0", "s1", "s2"}
	tests = []test{
		{"engine = 'e'", func(*openAlarm) bool { return true }},
		{"metric = 'hot'", func(a *openAlarm) bool { return a.metric == "hot" }},
		{"engine = 'e' AND severity >= 'major'", func(a *openAlarm) bool { return a.severity >= 3 }},
		{"site = 1", func(a *openAlarm) bool { return a.key/2 == 1 }},
		{"k = 0 OR k = 2 AND metric = 'down'", func(a *openAlarm) bool { return a.key == 0 || a.key == 2 && a.metric == "down" }},
	}
)

// history does things at random to the product and the model, and compares them after each.
type history struct {
	*testing.T
	random *rand.Rand
	plant  *plant
	model  *model
	// failing and refusing are what the troubled sinks do. heard has the ids that each sink has taken.
	failing, refusing map[string]bool
	heard             map[string]bool
	lingers           bool
	rows              int
	done              []string
	// counts has how often each kind of thing was seen, in all histories.
	counts map[string]int
}

func pick[T any](h *history, from ...T) T { return from[h.random.IntN(len(from))] }

func (h *history) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatalf("%v\nafter:\n%s", err, strings.Join(h.done, "\n"))
	}
}

func (h *history) note(format string, args ...any) {
	h.done = append(h.done, fmt.Sprintf("%4d ", h.model.now)+fmt.Sprintf(format, args...))
}

func (h *history) exec(format string, args ...any) result {
	h.Helper()
	h.note(format, args...)
	r, err := h.plant.run(fmt.Sprintf(format, args...))
	h.check(err)
	return r
}

func (h *history) grade(metric string, severity int) {
	h.model.grade(metric, severity)
	var metrics []string
	for _, name := range []string{"hot", "down"} {
		clause := ""
		if s := h.model.severity[name]; s > 0 {
			clause = " SEVERITY '" + severities[s] + "'"
		}
		metrics = append(metrics, fmt.Sprintf("%s > 0%s AS '%[1]s'", name, clause))
	}
	h.exec("CREATE OR REPLACE ANOMALY ENGINE e ON s INTO o TIME n KEY (k) CARRY (site) METRICS (%s)", strings.Join(metrics, ", "))
}

// insert sends rows of some keys. Now and then one fires and resolves within the commit.
func (h *history) insert() {
	var values []string
	row := func(k int, hot, down bool) {
		h.rows++
		bit := map[bool]int{true: 1}
		values = append(values, fmt.Sprintf("(%d, %d, %d, %d, %d)", k, k/2, h.rows, bit[hot], bit[down]))
		h.model.judge(identity{"hot", k}, hot)
		h.model.judge(identity{"down", k}, down)
	}
	for _, k := range h.random.Perm(keys)[:1+h.random.IntN(3)] {
		down := h.random.IntN(4) == 0
		if !h.model.firing[identity{"hot", k}] && h.random.IntN(6) == 0 {
			row(k, true, down)
			row(k, false, down)
		} else {
			row(k, h.random.IntN(3) > 0, down)
		}
	}
	h.exec("INSERT INTO s VALUES %s", strings.Join(values, ", "))
}

func (h *history) mute() {
	m := h.model
	u, name := &mute{where: pick(h, tests...), until: math.MaxInt, causedAt: map[int]int{}}, pick(h, "a", "b")
	var clauses string
	switch h.random.IntN(5) {
	case 0:
		delete(m.mutes, name)
		h.exec("DROP MUTE IF EXISTS %s", name)
		return
	case 1:
		u.until = m.now + tick*(1+h.random.IntN(6))
		clauses = fmt.Sprintf("FOR '%d seconds'", u.until-m.now)
	case 2:
		u.from, u.until, clauses = 120, 240, "DURING 'Mon 08:00-08:02'"
	case 3:
		name, u.where, u.cause, clauses = "behind", tests[1], "down", "WHILE ALARM metric = 'down' SAME (site)"
		if m.mutes[name] != nil {
			return
		}
		if h.lingers {
			u.linger, clauses = 3*tick, clauses+" LINGER '30 seconds'"
		}
	default:
		if h.lingers {
			return
		}
		name, u.cause, clauses = "reverse", "hot", "WHILE ALARM metric = 'hot' SAME (site)"
		u.where = test{"metric = 'down'", func(a *openAlarm) bool { return a.metric == "down" }}
	}
	m.mutes[name] = u
	h.exec("CREATE OR REPLACE MUTE %s WHERE %s %s", name, u.where.sql, clauses)
}

func (h *history) route() {
	name := pick(h, "r", "q")
	if h.random.IntN(6) == 0 {
		h.model.setRoute(name, nil)
		h.exec("DROP ROUTE IF EXISTS %s", name)
		return
	}
	r := &route{where: pick(h, tests...), grouped: h.random.IntN(3) == 0, repeat: pick(h, 0, 0, 4*tick)}
	var sql string
	options := []string{"max_rate = '1000/second'"}
	for i, n := range h.random.Perm(len(sinks))[:1+h.random.IntN(len(sinks))] {
		s := step{tick * (min(i, 1) + h.random.IntN(3)), []string{sinks[n]}}
		if other := pick(h, sinks...); other != sinks[n] && h.random.IntN(4) == 0 {
			s.sinks = append(s.sinks, other)
		}
		if i > 0 {
			sql += fmt.Sprintf(" THEN AFTER '%d seconds'", s.after)
		} else if s.after > 0 {
			options = append(options, fmt.Sprintf("wait = '%d seconds'", s.after))
		}
		r.steps, sql = append(r.steps, s), sql+" TO "+strings.Join(s.sinks, ", ")
	}
	if r.grouped {
		options = append(options, "group_by = 'site'")
	}
	if r.repeat > 0 {
		options = append(options, fmt.Sprintf("repeat = '%d seconds'", r.repeat))
	}
	h.model.setRoute(name, r)
	h.exec("CREATE OR REPLACE ROUTE %s WHERE %s%s WITH (%s)", name, r.where.sql, sql, strings.Join(options, ", "))
}

func (h *history) trouble(sink string, failing, refusing bool) {
	h.note("%s fails: %v, refuses: %v", sink, failing, refusing)
	h.failing[sink], h.refusing[sink], h.model.troubled[sink] = failing, refusing, failing || refusing
}

func (h *history) pass(seconds int, outage bool) {
	if outage {
		h.note("down for %d seconds", seconds)
		h.counts["failure"]++
		h.plant.fail(time.Duration(seconds) * time.Second)
	} else {
		h.plant.clock.Advance(time.Duration(seconds) * time.Second)
	}
	h.model.pass(seconds, outage)
	h.check(h.plant.db.Tick(h.Context()))
}

func (h *history) step() {
	m := h.model
	m.noteCauses()
	switch n := h.random.IntN(100); {
	case n < 30:
		h.insert()
	case n < 62:
		h.pass(tick, false)
	case n < 70:
		which := pick(h, tests...)
		if want, tag := m.acknowledge(which), h.exec("ACKNOWLEDGE ALARMS WHERE %s", which.sql).tag; !strings.HasSuffix(tag, fmt.Sprint(" ", want)) {
			h.check(fmt.Errorf("the tag is %q, and the model counts %d", tag, want))
		}
	case n < 80:
		h.mute()
	case n < 85:
		h.route()
	case n < 88:
		h.grade(pick(h, "hot", "down"), h.random.IntN(len(severities)))
	case n < 90:
		k := h.random.IntN(keys)
		for metric := range m.severity {
			m.firing[identity{metric, k}] = false
			m.unwatch(identity{metric, k})
		}
		h.exec("ALTER ENGINE e RESET KEY (%d)", k)
	case n < 96:
		kind := h.random.IntN(5)
		h.trouble(pick(h, sinks...), kind == 0, kind == 1)
	default:
		h.pass(tick*h.random.IntN(8), true)
	}
	h.settle()
}

// settle ends a commit in the model, lets the sinks work, and compares.
func (h *history) settle() {
	h.model.commit()
	h.compareAlarms()
	for busy := true; busy; {
		busy = false
		for _, sink := range sinks {
			for h.serve(sink) {
				busy = true
			}
		}
	}
	for _, sink := range sinks {
		if !h.failing[sink] {
			h.check(h.model.owed(sink))
		}
	}
}

// read visits the rows of a view that are about the engine e.
func (h *history) read(view string, visit func(cell func(name string) string)) {
	columns := sysview.Columns(view)
	h.check(h.plant.db.Views.Read(h.Context(), view, func(rows *column.Batch) error {
		for i := range rows.Len() {
			cell := func(name string) string {
				if v := rows.Columns[columns.Index(name)]; !v.IsNull(i) {
					return string(v.FormatText(nil, i, time.UTC))
				}
				return ""
			}
			if cell("engine") == "e" {
				visit(cell)
			}
		}
		return nil
	}))
}

func (h *history) compareAlarms() {
	var got []string
	h.read("alarms", func(cell func(string) string) {
		got = append(got, strings.Join([]string{cell("metric"), cell("key"), cell("severity"), cell("state"), cell("count"), cell("acknowledged_by"), cell("muted_by")}, "|"))
	})
	slices.Sort(got)
	if diff := server.Diff(got, h.model.rows()); diff != "" {
		h.check(errors.New(diff))
	}
	// The log has the ids, also of alarms that have closed at once.
	events, known := map[string]int{}, map[int64]bool{}
	for _, a := range h.model.all {
		known[a.id] = true
	}
	h.read("alarm_log", func(cell func(string) string) {
		events[cell("event")]++
		id, _ := strconv.ParseInt(cell("alarm"), 10, 64)
		for _, a := range h.model.all {
			if !known[id] && a.id == 0 && a.metric == cell("metric") && fmt.Sprintf(`{"k": %d}`, a.key) == cell("key") {
				a.id, known[id] = id, true
			}
		}
	})
	for event, want := range h.model.events {
		if events[event] != want {
			h.check(fmt.Errorf("the log has %d events %s, and the model %d", events[event], event, want))
		}
	}
}

// serve makes one attempt at a sink's next notification, and reports whether that is done with.
func (h *history) serve(sink string) bool {
	box := h.plant.box(sink)
	n, _, err := box.Poll(h.Context())
	h.check(err)
	if n == nil {
		return false
	}
	if h.failing[sink] {
		h.check(box.Failed(h.Context(), 0))
		return false
	}
	if !h.heard[sink+n.ID] {
		h.hear(sink, n)
	}
	switch {
	case h.refusing[sink]:
		h.check(box.Refused(h.Context(), errors.New("no")))
	case !h.heard[sink+n.ID] && h.random.IntN(len(h.plant.nodes)*60) == 0:
		h.heard[sink+n.ID] = true // and the server fails before it knows, so the same id must come again
		h.pass(0, true)
		h.model.commit()
	default:
		h.check(box.Delivered(h.Context()))
	}
	return true
}

func (h *history) hear(sink string, n *outbox.Notification) {
	for _, sent := range n.Alarms {
		h.note("    %s hears %s of %s %s, count %d", sink, n.Event, sent.Metric, sent.Key, sent.Count)
		h.counts[string(n.Event)]++
		i := slices.IndexFunc(h.model.all, func(a *openAlarm) bool { return a.id == sent.ID })
		if i < 0 {
			h.check(errors.New("no such alarm was raised"))
		}
		h.check(h.model.all[i].hear(sink, string(n.Event), int(sent.Count), h.refusing[sink]))
	}
}

func play(t *testing.T, queries *query.Engine, seed, nodes, steps int, counts map[string]int) {
	h := &history{
		T: t, random: rand.New(rand.NewPCG(uint64(seed), 17)), plant: newPlant(t, queries, nodes), model: newModel(),
		failing: map[string]bool{}, refusing: map[string]bool{}, heard: map[string]bool{}, lingers: seed%2 == 0, counts: counts,
	}
	h.exec("CREATE TABLE s (k int, site int, n int, hot int, down int)")
	for _, sink := range sinks {
		h.exec("CREATE SINK %s TO WEBHOOK", sink)
	}
	h.grade("hot", 2+h.random.IntN(3))
	h.grade("down", 1+h.random.IntN(3))
	h.route()
	for range steps {
		h.step()
	}
	// In the end all sinks work, and what stays due has the time to reach every step.
	for _, sink := range sinks {
		h.trouble(sink, false, false)
	}
	for range 10 {
		h.model.noteCauses()
		h.pass(tick, false)
		h.settle()
	}
	for _, a := range h.model.all {
		for _, s := range a.sinks {
			counts["owed"] += s.mustFire
			counts["open to reading"] += s.mayFire - s.mustFire
		}
	}
}

func playAll(t *testing.T, first, histories, nodes, steps int) {
	queries, err := query.Open(t.TempDir(), 256<<20)
	must(t, err)
	defer queries.Close()
	counts := map[string]int{}
	for seed := first; seed < first+histories; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { play(t, queries, seed, nodes, steps, counts) })
	}
	t.Log(counts)
	if histories > 1 && len(counts) < 6 {
		t.Error("the histories lack some kind of thing")
	}
}

func TestRandomHistoriesWithCrashes(t *testing.T) { playAll(t, *firstSeed, *seeds, 1, 60) }

func TestRandomHistoriesWithFailovers(t *testing.T) { playAll(t, *firstSeed, max(*seeds/40, 1), 3, 80) }
