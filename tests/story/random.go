package story

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"tocsin/engine/spec"
	"tocsin/storage/column"
)

// Random runs seeded histories on two engines, which must agree. One just takes
// its calls. The other has them cut at random, takes calls that are rolled back,
// and is replaced by what a chain of its checkpoints gives. Both move from one of
// the definitions to another, all of which have the usual columns, and look up none but
// the tables in Sites and Limits.
func Random(t *testing.T, kind spec.Kind, build spec.Builder, definitions ...string) {
	seeds, total := uint64(12*len(definitions)), tally{}
	if os.Getenv("TOCSIN_TEST_LONG") != "" {
		seeds *= 30
	}
	for seed := range seeds {
		h := &history{story: story{t: t, kind: kind, build: build}, random: rand.New(rand.NewPCG(seed, 9)), tally: &total, seed: seed}
		h.run(definitions)
	}
	if min(total.rows, total.cuts, total.rollbacks, total.reloads) < int(seeds) {
		t.Errorf("the histories show too little: %+v", total)
	}
}

// Sites and Limits are lines of a definition for Random: two lookups, of which the second needs the first.
const (
	Sites  = "LOOKUP sites 1 k int, site int, open int\n"
	Limits = "LOOKUP limits 1 site int, top int, patience int\n"
)

type tally struct{ rows, cuts, rollbacks, reloads int }

// history has the engine that is left in peace as its story's.
type history struct {
	story
	*tally
	random *rand.Rand
	seed   uint64
	// keys is how many keys the rows are drawn from.
	keys int64

	shaken    spec.Engine
	want, got *Collector
	// chain is the last checkpoint, and since the steps after its start.
	chain [][]byte
	since []step
	// saver is the checkpoint under way, which has given pieces and started after since[:started].
	saver   spec.Saver
	whole   bool
	pieces  [][]byte
	started int
}

// step is a series of calls. It takes each through call, and cuts its rows where split says.
type step func(e spec.Engine, call func(func(*spec.Output)), split func(rows int) int)

func unsplit(rows int) int { return rows }

func (h *history) chance(oneIn int) bool { return h.random.IntN(oneIn) == 0 }

func (h *history) run(definitions []string) {
	h.keys = []int64{3, 20, 150}[h.random.IntN(3)]
	h.def, h.input = h.definition(definitions[int(h.seed)%len(definitions)])
	h.engine, h.shaken = h.built(), h.built()
	h.start()
	for range 60 {
		h.checkpoint()
		if h.chance(3) {
			h.rollBack()
		}
		if h.chance(25) {
			h.replace(definitions[h.random.IntN(len(definitions))])
		}
		h.take(h.draw(true))
	}
	h.take(func(e spec.Engine, call func(func(*spec.Output)), _ func(int) int) {
		call(func(out *spec.Output) { e.Tick(h.now, out) })
		call(e.Finish)
	})
}

// start makes the outputs and the first checkpoint of new engines.
func (h *history) start() {
	h.want, h.got = NewCollector(h.engine, column.BatchRows), NewCollector(h.shaken, 1+h.random.IntN(1+h.random.IntN(40)))
	h.chain, h.since, h.saver = Pieces(h.shaken.Save(spec.WholeState)), nil, nil
}

func (h *history) split(rows int) int { return 1 + h.random.IntN(rows) }

// cut makes a call on the shaken engine, and counts how often it is cut.
func (h *history) cut(call func(*spec.Output)) {
	for !h.got.once(call) {
		h.cuts++
	}
}

func (h *history) take(s step) {
	s(h.engine, h.want.Call, unsplit)
	undoable := h.chance(2)
	if undoable {
		h.shaken.Begin()
	}
	s(h.shaken, h.cut, h.split)
	if undoable {
		h.shaken.Commit()
	}
	h.since = append(h.since, s)
	h.compare()
}

func (h *history) compare() {
	describe := func(e spec.Engine, c *Collector) []string {
		stats := e.Stats()
		stats.Memory = 0
		lines := append(c.Take(), fmt.Sprintf("%+v", stats), describeKeys(e, h.now))
		if alerter, ok := e.(spec.Alerter); ok {
			alerts, _ := alerter.Firing(0, 1000)
			lines = append(lines, sortLines(strings.Join(describeChanges(alerts), "\n")+"\n"))
		}
		if holder, ok := e.(spec.Holder); ok {
			for _, rows := range holder.Held() {
				lines = append(lines, fmt.Sprint(texts(rows)))
			}
		}
		return lines
	}
	h.rows += h.want.Rows.Len()
	if got, want := describe(h.shaken, h.got), describe(h.engine, h.want); !slices.Equal(got, want) {
		i := 0
		for got[i] == want[i] {
			i++
		}
		h.t.Fatalf("seed %d, %s, line %d:\ngot  %.2000s\nwant %.2000s", h.seed, h.def.SQL(), i, got[i], want[i])
	}
}

// draw moves the clock on, and returns a step. If it is kept, its rows are stored.
func (h *history) draw(kept bool) step {
	const second = 1_000_000
	passed := []int64{0, 1, 1, 1, 2, 3, 7, 30, 301}[h.random.IntN(8+h.random.IntN(2))] * second
	h.now.Wall, h.now.Running = h.now.Wall+passed, h.now.Running+passed
	now := h.now
	now.Limit = spec.Limit(max(h.random.IntN(10)-7, 0))
	rows := h.drawRows([]int{1, 3, 30, 30, 300}[h.random.IntN(5)])
	keys := rows.Pick([]int{0})
	if h.chance(4) {
		keys = nil
	}
	var single func(e spec.Engine, out *spec.Output)
	switch n, list := h.random.IntN(20), keys != nil && !h.chance(3); {
	case n < 6:
		single = func(e spec.Engine, out *spec.Output) { e.Tick(now, out) }
	case n == 6:
		single = func(e spec.Engine, out *spec.Output) { e.Reset(keys, now, out) }
	case n == 7:
		single = func(e spec.Engine, out *spec.Output) { e.Resolve(now, out) }
	case n < 10 && h.def.Option(spec.OptionExpectedKeys).Given():
		single = func(e spec.Engine, out *spec.Output) { e.Expect(keys, list, now, out) }
	case n > 16:
		single = h.drawEdits(now, kept)
	default:
		return h.commit(rows, now, kept)
	}
	return func(e spec.Engine, call func(func(*spec.Output)), _ func(int) int) {
		call(func(out *spec.Output) { single(e, out) })
	}
}

func (h *history) commit(rows *column.Batch, now spec.Clock, kept bool) step {
	offset := h.offset()
	if kept {
		h.stored = append(h.stored, commit{rows, offset, now})
	}
	return func(e spec.Engine, call func(func(*spec.Output)), split func(int) int) {
		e.At(offset)
		for from, to := 0, 0; to < rows.Len(); {
			to += split(rows.Len() - to)
			call(func(out *spec.Output) { from = e.Apply(rows, from, to, now, out) })
		}
		call(func(out *spec.Output) { e.EndTransaction(now, out) })
	}
}

func (h *history) drawEdits(now spec.Clock, kept bool) func(spec.Engine, *spec.Output) {
	var edits []tableEdit
	for range 1 + h.random.IntN(4) {
		e, limits := tableEdit{table: "sites", rows: column.NewBatch(h.schema("a int, b int, c int"))}, []int64{h.keys, 4, 6}
		if h.chance(2) {
			e.table, limits = "limits", []int64{4, 100, 9}
		}
		if h.chance(5) {
			e.kind = spec.RowsDeleted
		} else if h.chance(30) {
			e.kind = spec.TableEmptied
		}
		for i := h.random.Int64N(limits[0]); i >= 0 && e.kind != spec.TableEmptied; i-- {
			e.rows.AppendValues(h.random.Int64N(limits[0]), h.random.Int64N(limits[1]), h.random.Int64N(limits[2]))
		}
		edits = append(edits, e)
	}
	if kept {
		h.edited = append(h.edited, edits...)
	}
	def := h.def
	return func(e spec.Engine, out *spec.Output) { edit(e, def, edits, now, out) }
}

func (h *history) drawRows(n int) *column.Batch {
	rows, spread := column.NewBatch(h.input), []int64{1, 3, 40}[h.random.IntN(3)]
	for i := range int64(n) {
		shift := i*spread/int64(n) - h.random.Int64N(10)/8*h.random.Int64N(20)
		if h.chance(200) {
			shift = []int64{-4000, 4000, 100_000}[h.random.IntN(3)]
		}
		rows.Columns[0].AppendInt(h.random.Int64N(1 + h.random.Int64N(h.keys)))
		rows.Columns[1].AppendInt(h.now.Wall + shift*1_000_000)
		if h.chance(12) {
			rows.Columns[2].AppendNull()
		} else {
			rows.Columns[2].AppendInt(h.random.Int64N(100))
		}
	}
	return rows
}

// rollBack has the shaken engine take some steps, perhaps stop in the midst of a call, and undo them.
func (h *history) rollBack() {
	h.shaken.Begin()
	stopped := false
	for range 1 + h.random.IntN(4) {
		h.draw(false)(h.shaken, func(call func(*spec.Output)) {
			for !stopped && !h.got.once(call) {
				stopped = h.chance(4)
			}
		}, h.split)
		if h.saver != nil {
			h.advance()
		} else if !stopped && h.chance(8) {
			// This checkpoint is of a state that will never have been.
			h.shaken.Save(spec.ChangesOnly).Abandon()
		}
	}
	if !h.shaken.Rollback() {
		h.t.Fatalf("seed %d: a small transaction could not be undone", h.seed)
	}
	h.rollbacks++
	h.got.Take()
	h.compare()
}

// checkpoint starts, abandons or goes on with a checkpoint, and may recover from the last one.
func (h *history) checkpoint() {
	switch {
	case h.saver == nil && h.chance(2):
		extent := spec.ChangesOnly
		h.whole = h.chance(5)
		if h.whole {
			extent = spec.WholeState
		}
		h.saver, h.pieces, h.started = h.shaken.Save(extent), nil, len(h.since)
	case h.saver != nil && h.chance(15):
		h.saver.Abandon()
		h.saver = nil
	case h.saver != nil:
		h.advance()
	}
	if h.chance(8) {
		h.shaken, h.saver = h.loaded(h.chain), nil
		for _, s := range h.since {
			s(h.shaken, Muted().Call, unsplit)
		}
		h.reloads++
		h.compare()
	}
}

func (h *history) advance() {
	piece, last := h.saver.Next(nil, 1+h.random.IntN(1+h.random.IntN(int(400*h.keys))))
	h.pieces = append(h.pieces, piece)
	if !last {
		return
	}
	if h.whole {
		h.chain = nil
	}
	h.chain, h.since, h.saver = append(h.chain, h.pieces...), h.since[h.started:], nil
}

func (h *history) replace(definition string) {
	if h.saver != nil {
		h.saver.Abandon()
	}
	h.def, _ = h.definition(definition)
	succeed := func(old spec.Engine, room int) (spec.Engine, *Collector, int) {
		e, resolved := h.built(), 0
		h.succeed(e, old, 0)
		c := NewCollector(e, room)
		c.Call(func(out *spec.Output) { resolved += e.Adopt(old, true, h.now, out) })
		return e, c, resolved
	}
	var want, got int
	h.engine, h.want, want = succeed(h.engine, column.BatchRows)
	h.shaken, h.got, got = succeed(h.shaken, 1)
	if got != want {
		h.t.Fatalf("seed %d: a replacement that was cut resolved %d alerts, not %d", h.seed, got, want)
	}
	h.compare()
	h.start()
}
