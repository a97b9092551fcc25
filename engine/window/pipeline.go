// Package window takes an engine's rows through their keys, the hold of lateness,
// the grid and the aggregates, and runs their timers. It knows nothing of alerts
// or of the shape of an output.
package window

import (
	"slices"

	"tocsin/engine/aggregate"
	"tocsin/engine/axis"
	"tocsin/engine/clauses"
	"tocsin/engine/expr"
	"tocsin/engine/grid"
	"tocsin/engine/keystate"
	"tocsin/engine/lookup"
	"tocsin/engine/overtime"
	"tocsin/engine/spec"
	"tocsin/engine/where"
	"tocsin/storage/column"
)

// Fill says what becomes of the empty windows between a key's rows.
type Fill uint8

// The kinds of fill. With FillPrevious, a Filled window has the aggregates of
// the last one that had rows.
const (
	FillNone Fill = iota
	FillValue
	FillPrevious
)

// maxFilled is the most windows that are filled in one gap.
const maxFilled = 100_000

// Plan is what an engine asks of its Pipeline.
type Plan struct {
	Program  *expr.Program
	Language expr.Options
	// Take turns a chunk into output rows, and returns their number. It moves the
	// chunk's NextRow and NextEvent to its end, unless the output fills up first.
	Take func(c *Chunk, out *spec.Output) int64

	// ClosedRight makes a window hold its end rather than its start.
	ClosedRight bool
	Fill        Fill
	// Mixed lists the aggregates that are read on rows.
	Mixed []int
	// Ready asks for Chunk.Ready, and Late and Ahead for events of those kinds.
	Ready, Late, Ahead bool
	// Silences are the durations of silence to report. With Expected, only listed
	// keys are watched.
	Silences []clauses.Duration
	Expected bool
	// Hold is Options.Hold. With it, Alerts have timers and get Reached events.
	Hold int64
	// Backlog is the option of that name, or 0.
	Backlog int64
	// RecallRows and RecallWindows list what RecallRow and RecallWindow must give.
	RecallRows, RecallWindows []expr.Evidence
	// Alerts is the engine's own state for each key, if it has any.
	Alerts Alerts
}

// Alerts is state that has to be resolved before it is cleared.
type Alerts interface {
	aggregate.State
	// Part describes how it is saved, and DropAll is as in keystate.Owner.
	Part() keystate.Part
	DropAll()
	// Resolve ends a key's firing alerts, and returns the number of rows written.
	// cause is empty if they count as resolved.
	Resolve(slot int32, stamp int64, cause spec.Cause, out *spec.Output) int64
	// Due returns the time on a key's clock at which one of its alerts changes by itself, or Never.
	Due(slot int32) int64
	// BeforeEdit and AfterEdit come round a change to a key's looked-up values, of which the
	// numbers are listed. idle is the key's. The result is the number of rows written.
	BeforeEdit(slot int32)
	AfterEdit(slot int32, changed []int, idle int64, out *spec.Output) int64
	// Active lists a key's alerts that are not ok.
	Active(slot int32) []spec.ActiveAlert
}

// Pipeline takes rows to their keys, through the hold of lateness, the grid and
// the aggregates, and runs the timers. It implements spec.Engine, but for Output,
// Succeed and Adopt, by handing Chunks to its Plan.
type Pipeline struct {
	Axis  axis.Axis
	Table *keystate.Table

	plan Plan
	grid grid.Grid
	// timeline is the grid as the aggregates over time see it, and lasting lists those whose values last.
	timeline overtime.Timeline
	lasting  []*overtime.Kernel
	admission
	closeIdle, garbage         int64
	partialWindows, emptyFirst bool
	// shortest is at most the shortest of plan.Silences for any key.
	shortest int64
	// timed is set if any timer is in use, and clocked if the alerts have some.
	timed, clocked bool
	// where, filter and lookups are nil without their clauses, and traced outside a trace.
	where   *expr.Expression
	filter  *where.Filter
	lookups *lookup.Keys
	tables  *lookup.Tables
	traced  *traced
	// read lists the input columns that are looked at, keys apart.
	read      []int
	chunkSize int

	// The state, by slot. kept lists that of the calls.
	keys       []key
	details    []detail
	ready      []bool
	aggregates []*call
	sequences  []aggregate.Sequence
	kept       []aggregate.State
	recall     recall
	// grown is the number of slots that kept has room for.
	grown int
	// slotBytes is what the calls count for a slot that has no key.
	slotBytes int64
	// extraBytes counts the bytes of the keys' runs, misfits and held rows.
	extraBytes int64
	stats      spec.Stats
	// origin is the text of originOf, which Stats would otherwise make anew each time.
	origin   string
	originOf int64

	timers keystate.Timers
	store  *keystate.Store
	// warming is set by WarmUntil, and muting while a row before that time is accepted.
	warming, muting bool
	warmUntil       int64
	// wholeGaps is set by CountWholeGaps.
	wholeGaps bool
	// refill is set from Succeed to Adopt.
	refill *refill
	// base is the offset of the row that RowsIn counts from, and firstOffset that
	// of the first row in the batch being applied.
	base, firstOffset int64

	// now and out are those of the call in progress.
	now   spec.Clock
	out   *spec.Output
	call  progress
	chunk pending
	// taking is the chunk that the engine is taking, if any.
	taking *pending
	found  []int32
	spare  [][]byte
}

// admission is the options that decide which rows are accepted, and when.
type admission struct {
	clauses.Limits
	lateness, backlog int64
}

// NewPipeline checks the rest of the options, then returns the Options' Err.
func NewPipeline(o *clauses.Options, input column.Schema, plan Plan) (*Pipeline, error) {
	program := plan.Program
	if len(program.Aggregates) > 0 && !o.Definition.Window.Given() {
		o.Fail(spec.Refuse(program.Aggregates[0].Text, "an aggregate needs a WINDOW").
			WithHint("Add a clause such as WINDOW '5 minutes' STEP '1 minute'."))
	}
	p := &Pipeline{
		Axis: o.Axis, Table: o.Keys, plan: plan, where: o.Where, tables: o.Lookups,
		lookups: lookup.NewKeys(o.Lookups, o.Keys), clocked: plan.Hold > 0 && plan.Alerts != nil,
		shortest: keystate.Never, chunkSize: program.RunRows(),
		grid:           grid.Read(o, plan.Language.Zone, len(program.Aggregates) > 0),
		admission:      admission{o.Limits(), o.Duration("lateness", o.Text("lateness")), plan.Backlog},
		closeIdle:      o.Timer("close_idle"),
		garbage:        o.Count("garbage_size", 2000),
		partialWindows: o.Bool("partial_windows", true),
		emptyFirst:     o.Choice("empty_windows", "skip", "first") == "first" && plan.Fill == FillNone,
	}
	for _, silence := range plan.Silences {
		p.shortest = min(p.shortest, orNever(silence.Fixed()))
		if p.KeyTTL > 0 && p.KeyTTL <= silence.Fixed() {
			o.Fail(spec.Refuse(o.Definition.Option("key_ttl"), "key_ttl must be longer than every silent duration").
				WithHint("A key would be forgotten before its silence was reported: raise key_ttl."))
		}
	}
	if err := o.Err(); err != nil {
		return nil, err
	}
	if plan.ClosedRight {
		p.grid.Right = 1
	}
	p.timeline = p.newTimeline()
	if !p.grid.Windowed() {
		p.closeIdle = 0
	}
	p.timed = p.Axis.HasTimers() && (p.clocked || max(p.lateness, p.closeIdle, p.KeyTTL, int64(len(plan.Silences))) > 0)
	p.read = slices.Compact(slices.Sorted(slices.Values(append([]int{p.Axis.Place}, program.Columns...))))
	for _, c := range program.Aggregates {
		p.slotBytes += aggregate.SlotMemory(newCall(c, &p.grid))
	}
	for _, c := range program.Sequences {
		p.slotBytes += aggregate.SlotMemory(c.NewSequence())
	}
	if plan.Alerts != nil {
		p.slotBytes += aggregate.SlotMemory(plan.Alerts)
	}
	p.chunk = pending{
		Chunk:  Chunk{Rows: p.newFrame(), Windows: p.newFrame(), Strays: p.newFrame()},
		copied: column.NewBatch(input), strays: column.NewBatch(input),
	}
	p.filter, p.recall = where.NewFilter(p.where, program, p.lookups), p.newRecall(input)
	(*saved)(p).DropAll()
	p.newStore()
	return p, nil
}

func (p *Pipeline) newFrame() *expr.Frame { return p.plan.Program.NewFrame(p.lookups) }

func (p *Pipeline) newStore() {
	p.store = keystate.NewStore(p.Table, (*saved)(p))
	p.store.Include(p.tables.Stores()...)
}

// assemble lists the states that the pipeline now has.
func (p *Pipeline) assemble() {
	p.kept, p.lasting, p.grown = nil, nil, 0
	for i, a := range p.aggregates {
		a.mixed = slices.Contains(p.plan.Mixed, i)
		p.kept = append(p.kept, a)
		if lasts(p.plan.Program.Aggregates[i]) {
			p.lasting = append(p.lasting, a.kernel)
		}
	}
	for _, s := range p.sequences {
		p.kept = append(p.kept, s)
	}
	p.grow()
}

// grow makes room in the kernels for the keys added since the last call.
func (p *Pipeline) grow() {
	if slots := p.Table.Slots(); slots > p.grown {
		p.grown, p.ready = slots, keystate.Extend(p.ready, slots)
		for _, s := range p.kept {
			s.Grow(slots)
		}
		p.recall.grow(slots)
		if p.plan.Alerts != nil {
			p.plan.Alerts.Grow(slots)
		}
	}
}

// Columns returns the first columns of an output: the time and the keys.
func (p *Pipeline) Columns() column.Schema {
	return append(column.Schema{p.Axis.Column}, p.Table.Columns...)
}

// Start returns the start of the window with this end.
func (p *Pipeline) Start(end int64) int64 { return p.Axis.Clamp(p.grid.Start(end)) }

// EndTransaction implements spec.Engine. Transactions mean nothing to windows.
func (p *Pipeline) EndTransaction(spec.Clock, *spec.Output) {}

// Stats implements spec.Engine.
func (p *Pipeline) Stats() spec.Stats {
	s := p.stats
	s.Keys, s.Unmatched, s.Memory = int64(p.Table.Distinct()), p.lookups.Unmatched(), (*saved)(p).Memory()
	if p.grid.Fixed {
		if p.origin == "" || p.originOf != p.grid.Origin {
			p.origin, p.originOf = p.Axis.Format(p.grid.Origin), p.grid.Origin
		}
		s.Origin = p.origin
	}
	return s
}

// Keys implements spec.Engine.
func (p *Pipeline) Keys(from, limit int, now spec.Clock) (keys []spec.KeyStatus, next int) {
	next = p.Table.Page(from, limit, func(slot int32) {
		k, m := &p.keys[slot], p.details[slot].misfitsSoFar()
		if k.has(isBacklog) {
			return
		}
		status := spec.KeyStatus{
			Key: p.Table.JSON(slot), Newest: k.newest, Accepted: k.has(accepted),
			Idle: now.Running - k.heard, Late: m.late, Ahead: m.ahead, Lookups: p.lookups.JSON(slot),
		}
		if p.plan.Alerts != nil {
			status.Alerts = p.plan.Alerts.Active(slot)
		}
		keys = append(keys, status)
	})
	return keys, next
}
