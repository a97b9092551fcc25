// Package story tests engines with no database round them, on an explicit clock.
//
// A story is a datadriven script. Each runs several ways, which must all agree
// with it: as written, one row at a time, with an output that is full after each
// row, after a rollback of each directive, through a chain of checkpoints with one
// after every directive, and through a checkpoint that the directive overtakes.
//
//	create, replace [gone=N] one clause a line; the first N commits have been dropped
//	rows [limit=keys|growth] one row a line, with | between values
//	sleep for=D, down for=D  moves the clock; sleep then ticks
//	reset, list, retire      keys as for rows; none means all
//	edit                     a table and a row on each line; with - before the table, it is deleted
//	resolve, finish, keys, stats
//
// A time of day stands for that time on 2024-03-04; the clock starts at its noon.
// An output row has no metric and no evidence, unless the directive says "full".
// The changes that raise and end alarms follow the rows, and "firing" lists those alerts.
// With "moved", a replacement has another output.
package story

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

const (
	asWritten = "as-written"
	rowByRow  = "row-by-row"
	cutShort  = "cut-short"
	undone    = "undone"
	reloaded  = "reloaded"
	overtaken = "overtaken"
	storyDay  = "2024-03-04 "
)

var timeOfDay = regexp.MustCompile(`^\d\d:\d\d:\d\d`)

// Run runs the stories in testdata.
func Run(t *testing.T, kind spec.Kind, build spec.Builder) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		for _, way := range []string{asWritten, rowByRow, cutShort, undone, reloaded, overtaken} {
			t.Run(way, func(t *testing.T) {
				s := &story{kind: kind, build: build, way: way}
				datadriven.RunTest(t, path, s.directive)
			})
		}
	})
}

type story struct {
	t     *testing.T
	kind  spec.Kind
	build spec.Builder
	way   string

	def    *spec.Definition
	input  column.Schema
	engine spec.Engine
	now    spec.Clock
	stored []commit
	edited []tableEdit
	// saved is the chain of checkpoints that the engine was loaded from.
	saved [][]byte
}

type commit struct {
	rows   *column.Batch
	offset int64
	at     spec.Clock
}

func (s *story) directive(t *testing.T, d *datadriven.TestData) string {
	s.t = t
	switch d.Cmd {
	case "create", "replace":
		return s.define(d)
	case "keys":
		return describeKeys(s.engine, s.now)
	case "firing":
		alerts, _ := s.engine.(spec.Alerter).Firing(0, 1000)
		return sortLines(short(strings.Join(describeChanges(alerts), "\n")) + "\n")
	case "stats":
		st := s.engine.Stats()
		return strings.TrimSpace(fmt.Sprintf("keys=%d in=%d out=%d origin=%s", st.Keys, st.RowsIn, st.RowsOut, short(st.Origin)))
	}
	act := s.action(d)
	var saver spec.Saver
	var pieces [][]byte
	if s.way == overtaken {
		saver = s.engine.Save(spec.WholeState)
		piece, last := saver.Next(nil, 1)
		pieces = append(pieces, piece)
		if last {
			saver = nil
		}
	}
	if s.way == undone {
		s.engine.Begin()
		s.observe(d, act)
		if !s.engine.Rollback() {
			d.Fatalf(t, "it could not be undone")
		}
	}
	got := s.observe(d, act)
	switch s.way {
	case reloaded:
		s.saved = append(s.saved, Pieces(s.engine.Save(spec.ChangesOnly))...)
		s.engine = s.loaded(s.saved)
	case overtaken:
		s.engine = s.loaded(append(pieces, Pieces(saver)...))
		if again := s.observe(d, act); again != got {
			d.Fatalf(t, "the checkpoint gave\n%s\nand the engine itself\n%s", again, got)
		}
	}
	return got
}

// built returns an engine with no state.
func (s *story) built() spec.Engine {
	e, _, err := s.build(s.def, s.input)
	s.check(err)
	return e
}

func (s *story) loaded(pieces [][]byte) spec.Engine {
	e := s.built()
	for _, piece := range pieces {
		s.check(e.Load(piece))
	}
	return e
}

func (s *story) check(err error) {
	if s.t.Helper(); err != nil {
		s.t.Fatal(err)
	}
}

// action prepares a directive, which can then be run on more than one engine.
func (s *story) action(d *datadriven.TestData) func(*Collector) string {
	silently := func(f func(*spec.Output)) func(*Collector) string {
		return func(c *Collector) string { c.Call(f); return "" }
	}
	var keys *column.Batch
	if d.Input != "" && d.Cmd != "rows" && d.Cmd != "edit" {
		keys = s.parse(s.engine.Output()[1:1+len(s.def.Keys)], d.Input)
	}
	switch d.Cmd {
	case "rows":
		rows, offset := s.parse(s.input, d.Input), s.offset()
		s.stored = append(s.stored, commit{rows, offset, s.now})
		var limit string
		d.MaybeScanArgs(s.t, "limit", &limit)
		now := s.now
		now.Limit = map[string]spec.Limit{"keys": spec.NoNewKeys, "growth": spec.NoGrowth}[limit]
		return func(c *Collector) string {
			s.engine.At(offset)
			return s.apply(rows, now, c)
		}
	case "sleep", "down":
		var text string
		d.ScanArgs(s.t, "for", &text)
		span, err := column.ParseDuration(text)
		s.check(err)
		if s.now.Wall += span; d.Cmd == "down" {
			s.now.Down += span
		} else {
			s.now.Running += span
		}
		return silently(func(out *spec.Output) {
			before := out.Rows.Len()
			changed := s.engine.Tick(s.now, out)
			if !changed && out.Rows.Len() > before {
				d.Fatalf(s.t, "a tick wrote rows, and said that it changed nothing")
			}
		})
	case "edit":
		edits := s.edits(d)
		s.edited = append(s.edited, edits...)
		return silently(func(out *spec.Output) { edit(s.engine, s.def, edits, s.now, out) })
	case "reset":
		return silently(func(out *spec.Output) { s.engine.Reset(keys, s.now, out) })
	case "list", "retire":
		return silently(func(out *spec.Output) { s.engine.Expect(keys, d.Cmd == "list", s.now, out) })
	case "resolve":
		return silently(func(out *spec.Output) { s.engine.Resolve(s.now, out) })
	case "finish":
		return silently(func(out *spec.Output) { s.engine.Finish(out) })
	}
	d.Fatalf(s.t, "unknown directive %s", d.Cmd)
	return nil
}

// offset is that of the next row.
func (s *story) offset() int64 {
	if len(s.stored) == 0 {
		return 0
	}
	last := s.stored[len(s.stored)-1]
	return last.offset + int64(last.rows.Len())
}

func (s *story) apply(rows *column.Batch, now spec.Clock, c *Collector) string {
	before, size := s.engine.Stats(), rows.Len()
	if s.way == rowByRow {
		size = 1
	}
	for from := 0; from < rows.Len(); from += size {
		c.Apply(s.engine, rows, from, from+size, now)
	}
	c.Call(func(out *spec.Output) { s.engine.EndTransaction(now, out) })
	after := s.engine.Stats()
	var text string
	for i, n := range []int64{after.Late - after.Backlog - before.Late + before.Backlog, after.Ahead - before.Ahead, after.Skipped - before.Skipped, after.Unfilled - before.Unfilled} {
		if n > 0 {
			text += fmt.Sprintf("%d %s\n", n, []string{"late", "ahead", "skipped", "unfilled"}[i])
		}
	}
	return text
}

// observe returns the rows that an action writes, then what it has to say. With
// "count" it gives only their number.
func (s *story) observe(d *datadriven.TestData, act func(*Collector) string) string {
	room := column.BatchRows
	if s.way == cutShort {
		room = 1
	}
	out := NewCollector(s.engine, room)
	said := act(out)
	if d.HasArg("count") {
		return fmt.Sprintf("%d rows\n%s", out.Rows.Len(), said)
	}
	if all, metric := out.Rows.Columns, len(s.def.Keys)+2; s.kind == spec.Anomaly && !d.HasArg("full") {
		out.Rows.Columns = slices.Concat(all[:metric], all[metric+1:metric+3], all[metric+4:])
	}
	var text strings.Builder
	for _, line := range out.Take() {
		text.WriteString(short(line) + "\n")
	}
	return text.String() + said
}

func texts(rows *column.Batch) [][]string {
	all := make([][]string, rows.Len())
	for i := range all {
		for _, v := range rows.Columns {
			text := "NULL"
			if !v.IsNull(i) {
				text = string(v.FormatText(nil, i, time.UTC))
			}
			all[i] = append(all[i], text)
		}
	}
	return all
}

func short(text string) string { return strings.ReplaceAll(text, storyDay, "") }

func (s *story) parse(schema column.Schema, lines string) *column.Batch {
	rows := column.NewBatch(schema)
	for line := range strings.Lines(lines) {
		for i, value := range strings.Split(strings.TrimSpace(line), "|") {
			if timeOfDay.MatchString(value) {
				value = storyDay + value
			}
			s.check(appendText(rows.Columns[i], value))
		}
	}
	return rows
}

func appendText(v *column.Vector, text string) error {
	if text == "NULL" {
		v.AppendNull()
		return nil
	}
	return v.ParseText([]byte(text), nil)
}

func describeKeys(e spec.Engine, now spec.Clock) string {
	var text strings.Builder
	for from := 0; ; {
		keys, next := e.Keys(from, 2, now)
		for _, k := range keys {
			fmt.Fprintf(&text, "%s idle=%s late=%d ahead=%d", k.Key, time.Duration(k.Idle)*time.Microsecond, k.Late, k.Ahead)
			for _, a := range k.Alerts {
				fmt.Fprintf(&text, " %s:%s", a.Metric, map[bool]string{true: "firing", false: "pending"}[a.Firing])
			}
			text.WriteString(strings.TrimRight(" "+k.Lookups, " ") + "\n")
		}
		if from = next; from == 0 {
			return sortLines(text.String())
		}
	}
}

// define creates or replaces the engine, as the database would.
func (s *story) define(d *datadriven.TestData) string {
	def, input := s.definition(d.Input)
	engine, notices, err := s.build(def, input)
	if err != nil {
		refusal := sqlerr.From(err)
		if refusal.Hint == "" || refusal.Position == 0 {
			d.Fatalf(s.t, "%v lacks a hint or a position", err)
		}
		return fmt.Sprintf("%s at %s", refusal.Code, strings.Fields(("engine " + d.Input)[refusal.Position-1:])[0])
	}
	var text string
	if d.HasArg("notices") {
		for _, notice := range notices {
			text += notice.Message + "\n"
		}
	}
	if d.HasArg("columns") {
		for _, c := range engine.Output() {
			text += c.Name + " " + c.Type.String() + "\n"
		}
	}
	old := s.engine
	s.def, s.input, s.engine, s.saved = def, input, engine, nil
	if d.Cmd == "create" {
		s.now, s.stored, s.edited = spec.Clock{Wall: time.Date(2024, 3, 4, 12, 0, 0, 0, time.UTC).UnixMicro()}, nil, nil
		return text
	}
	var gone int
	d.MaybeScanArgs(s.t, "gone", &gone)
	if s.succeed(engine, old, gone) {
		text += "reads history\n"
	}
	if d.HasArg("moved") {
		c := NewCollector(old, 1)
		c.Call(func(out *spec.Output) { old.(spec.Alerter).Withdraw(s.now, out) })
		text += "the old output gets " + short(strings.Join(c.Take(), ", ")) + "\n"
	}
	return text + s.observe(d, func(c *Collector) string {
		resolved := 0
		c.Call(func(out *spec.Output) { resolved += engine.Adopt(old, gone == 0, s.now, out) })
		if resolved > 0 {
			return fmt.Sprintf("%d resolved", resolved)
		}
		return ""
	})
}

func (s *story) refill(e spec.Engine, stored []commit, since int64) {
	for _, c := range stored {
		if slices.Max(c.rows.Columns[s.input.Index(s.def.Time.Value)].Ints) >= since {
			e.At(c.offset)
			Muted().Commit(e, c.rows, c.at)
		}
	}
}
