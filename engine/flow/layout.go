package flow

import (
	"maps"
	"slices"
	"sync/atomic"

	"tocsin/engine/catalog"
	"tocsin/engine/clock"
	"tocsin/engine/output"
	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/column"
	"tocsin/storage/pipeline"
)

// catalogLock is the id of the flow whose holder may change the catalog. It has no tables.
const catalogLock = 0

// layout is which flows there are under one catalog. It is never changed: a commit that
// changes the catalog makes new flows of those that it holds, and a new layout.
type layout struct {
	catalog *catalog.Catalog
	// flows has one for each table. Each job has one of its own, which guards its position.
	flows       map[storage.ID]*flow
	withEngines []*flow
	instances   map[storage.ID]*Instance
}

// flow is tables that engines connect, and those engines. Its lock guards their state.
type flow struct {
	// id is that of its first table.
	id     storage.ID
	lock   lock
	clock  *clock.Flow
	tables map[storage.ID]*tableState
	// engines has each after all that feed it.
	engines []*Instance
	// last is the group commit of the flow's last change.
	last *pipeline.Group[contents]

	// ticking is set while a run of the timers waits or works, and guards tickFaults.
	ticking    atomic.Bool
	tickFaults faultLog
}

// tableState is what the holder of a flow's lock knows of one of its tables.
type tableState struct {
	id     storage.ID
	extent storage.Extent
	// readers are the engines on the stream, and failed names one that has stopped.
	readers []*Instance
	failed  string
	// clock is that of the flow, once a commit has made that known to others.
	clock *clock.Flow
	// now is the stream's clock in the last commit that asked for it.
	now    spec.Clock
	recent recentRows
	// edits is as Commit.Edits says.
	edits uint64

	// touched is set while a commit lists the table, which had the extent before until then.
	// begun is set once that commit's current transaction has written to it.
	touched, begun bool
	before         storage.Extent
}

func newFlow(id storage.ID) *flow { return &flow{id: id, lock: make(lock, 1)} }

// connect returns the flows of some tables, which must be all of some flows of the
// catalog. It fits each engine that is running to its output.
func connect(objects *catalog.Catalog, tables map[storage.ID]*tableState, instances map[storage.ID]*Instance) ([]*flow, error) {
	var flows []*flow
	flowOf := map[storage.ID]*flow{}
	for _, ids := range objects.Flows(slices.Collect(maps.Keys(tables))) {
		f := newFlow(ids[0])
		f.clock, f.tables = clock.NewFlow(ids), map[storage.ID]*tableState{}
		for _, id := range ids {
			f.tables[id], flowOf[id] = tables[id], f
			tables[id].readers, tables[id].failed = nil, ""
		}
		flows = append(flows, f)
	}
	for _, e := range objects.FlowOrder() {
		f, source, in := flowOf[e.Source], tables[e.Source], instances[e.ID]
		if f == nil {
			continue
		}
		if in == nil || e.Failure != "" {
			source.failed = e.Name()
			continue
		}
		f.engines, source.readers, in.source = append(f.engines, in), append(source.readers, in), source
		if e.Output == 0 || in.fault != nil {
			continue
		}
		mapping, err := output.Map(e.Definition, in.Engine.Output(), objects.TableByID(e.Source), objects.TableByID(e.Output))
		if err != nil {
			return nil, err
		}
		in.mapping, in.out.Evidence = mapping, mapping.Evidence
		if in.out.Rows == nil {
			in.out.Rows = column.NewBatch(in.Engine.Output())
		}
	}
	return flows, nil
}

// replace returns the layout under a new catalog, with some flows in the place of others.
func (l *layout) replace(objects *catalog.Catalog, old, flows []*flow) *layout {
	next := &layout{catalog: objects, flows: map[storage.ID]*flow{}, instances: map[storage.ID]*Instance{}}
	keep := func(id storage.ID) {
		next.flows[id] = l.flows[id]
		if next.flows[id] == nil {
			next.flows[id] = newFlow(id)
		}
	}
	keep(catalogLock)
	for _, job := range objects.Jobs {
		keep(job.ID)
	}
	for id, f := range l.flows {
		if f.tables != nil && !slices.Contains(old, f) {
			next.flows[id] = f
		}
	}
	for _, f := range flows {
		for id, t := range f.tables {
			next.flows[id], t.clock = f, f.clock
		}
	}
	for _, id := range slices.Sorted(maps.Keys(next.flows)) {
		if f := next.flows[id]; f.id == id && len(f.engines) > 0 {
			next.withEngines = append(next.withEngines, f)
			for _, in := range f.engines {
				next.instances[in.ID] = in
			}
		}
	}
	return next
}
