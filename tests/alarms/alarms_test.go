// Package alarms plays the stories in testdata through SQL, against a database whose clock moves only when
// told to. Each starts on Monday 2024-03-04 at 08:00 UTC, with the stream r (k, site, v) and its engine e,
// where v = 1 is 'warm' (minor), 2 is 'hot' (major) and 3 is 'fire' (critical).
//
//	sql [user=name]       statements, one on each line; their rows, warnings and errors
//	set k=v ...           a commit of one row for each pair; keys below 10 are at the site north, the others south
//	after 30s             the clock moves, and the timers run
//	sink name [paced=n]   creates a sink
//	sink name refuses | fails | works
//	crash
//
// After each, the sinks take all that they can, and what they hear is listed.
package alarms

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"tocsin/engine/catalog"
	"tocsin/engine/jobs"
	"tocsin/engine/outbox"
	"tocsin/engine/subscribe"
	"tocsin/sqlfront"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query"
	"tocsin/storage/sqlerr"
	"tocsin/tests/embedded"
)

const plant = `CREATE TABLE r (k int, site text, v int, ts timestamptz DEFAULT now())
CREATE ANOMALY ENGINE e ON r INTO alerts TIME ts KEY (k) CARRY (site) METRICS (v = 1 SEVERITY 'minor' AS 'warm', v = 2 SEVERITY 'major' AS 'hot', v = 3 SEVERITY 'critical' AS 'fire')`

func TestStories(t *testing.T) {
	queries, err := query.Open(t.TempDir(), 256<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer queries.Close()
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &story{t: t, db: embedded.With(t), queries: queries, sinks: map[string]*sink{}}
		s.db.Clock.Set(time.Date(2024, 3, 4, 8, 0, 0, 0, time.UTC))
		s.start()
		s.sql(catalog.AdminName, plant)
		datadriven.RunTest(t, path, s.play)
	})
}

type story struct {
	t       *testing.T
	db      *embedded.DB
	queries *query.Engine
	sinks   map[string]*sink
	out     strings.Builder
}

type sink struct {
	paced  int
	mood   string
	outbox *outbox.Outbox
}

func (s *story) start() {
	s.db.Jobs.Start(map[catalog.JobKind]jobs.Runner{catalog.Sink: embedded.Runner(nil)})
	for _, sink := range s.sinks {
		sink.outbox = nil
	}
}

func (s *story) play(t *testing.T, d *datadriven.TestData) string {
	switch d.Cmd {
	case "sql":
		user := catalog.AdminName
		d.MaybeScanArgs(t, "user", &user)
		s.sql(user, d.Input)
	case "set":
		var rows []string
		for _, arg := range d.CmdArgs {
			rows = append(rows, fmt.Sprintf("(%s, '%s', %s)", arg.Key, map[bool]string{true: "north", false: "south"}[len(arg.Key) == 1], arg.Vals[0]))
		}
		s.sql(catalog.AdminName, "INSERT INTO r VALUES "+strings.Join(rows, ", "))
	case "after":
		span, err := time.ParseDuration(d.CmdArgs[0].Key)
		s.db.Must(err)
		s.db.Clock.Advance(span)
		s.db.Must(s.db.Tick(t.Context()))
	case "sink":
		s.sink(d)
	case "crash":
		s.db.Crash()
		s.start()
	default:
		t.Fatalf("unknown command %q", d.Cmd)
	}
	for _, name := range slices.Sorted(maps.Keys(s.sinks)) {
		s.hear(name)
	}
	defer s.out.Reset()
	return s.out.String()
}

func (s *story) sink(d *datadriven.TestData) {
	name := d.CmdArgs[0].Key
	if known := s.sinks[name]; known != nil {
		known.mood = d.CmdArgs[1].Key
		return
	}
	s.sinks[name] = &sink{}
	d.MaybeScanArgs(s.t, "paced", &s.sinks[name].paced)
	_, err := s.db.Jobs.Create(s.t.Context(), catalog.Job{Name: name, Kind: catalog.Sink}, subscribe.NewRows, jobs.Refuse)
	s.db.Must(err)
}

func (s *story) hear(name string) {
	ctx, sink, job := s.t.Context(), s.sinks[name], s.db.Catalog().Jobs[name]
	if job == nil {
		return
	}
	if sink.outbox == nil {
		var err error
		sink.outbox, err = s.db.Alarms.Outbox(job, sink.paced)
		s.db.Must(err)
	}
	for {
		n, _, err := sink.outbox.Poll(ctx)
		s.db.Must(err)
		switch {
		case n == nil:
			return
		case sink.mood == "fails":
			s.db.Must(sink.outbox.Failed(ctx, 0))
			return
		case sink.mood == "refuses":
			fmt.Fprintf(&s.out, "%s refuses: %s\n", name, s.describe(n))
			s.db.Must(sink.outbox.Refused(ctx, errors.New("400 Bad Request")))
		default:
			fmt.Fprintf(&s.out, "%s: %s\n", name, s.describe(n))
			s.db.Must(sink.outbox.Delivered(ctx))
		}
	}
}

func (s *story) describe(n *outbox.Notification) string {
	words := []string{string(n.Event)}
	for _, a := range n.Alarms {
		var key map[string]any
		s.db.Must(json.Unmarshal([]byte(a.Key), &key))
		for _, value := range key {
			words = append(words, fmt.Sprintf("%s/%v", a.Metric, value))
		}
	}
	if n.Summary {
		words = append(words, "summary="+strconv.Itoa(n.Count))
	}
	if string(n.Group) != "{}" {
		words = append(words, string(n.Group), "still_firing="+strconv.Itoa(n.StillFiring))
	}
	if n.Note != nil {
		words = append(words, "("+*n.Note+")")
	}
	return strings.Join(words, " ")
}

func (s *story) sql(user, statements string) {
	session, err := sqlfront.New(s.db.DB, s.queries, slog.New(slog.DiscardHandler)).Open(user, map[string]string{"TimeZone": "UTC"}, s)
	s.db.Must(err)
	defer session.Close()
	for statement := range strings.Lines(statements) {
		if err := session.Run(s.t.Context(), statement, nil); err != nil {
			fmt.Fprintf(&s.out, "%s %v\n", sqlerr.From(err).Code, err)
		}
	}
}

func (s *story) RowDescription([]plan.Field) error { return nil }

func (s *story) DataRow(cells [][]byte) error {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = map[bool]string{true: "NULL", false: string(cell)}[cell == nil]
	}
	fmt.Fprintln(&s.out, strings.Join(texts, "|"))
	return nil
}

func (s *story) CommandComplete(tag string) error {
	if strings.HasPrefix(tag, "ACKNOWLEDGE") {
		fmt.Fprintln(&s.out, tag)
	}
	return nil
}

func (s *story) Notice(n sqlerr.Notice) {
	if n.Warning {
		fmt.Fprintln(&s.out, "WARNING", n.Message)
	}
}
