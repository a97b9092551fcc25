// Package selfcheck raises tocsin's own alarms: it says so when the server cannot watch
// or tell. It looks at engines, jobs, the disk and the cluster without taking a lock, and
// commits only when what is wrong has changed.
package selfcheck

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tocsin/engine/alarmstage"
	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/jobs"
	"tocsin/engine/spec"
	"tocsin/storage/cluster"
	"tocsin/storage/column"
)

// Interval is how often Check should run.
const Interval = 250 * time.Millisecond

const (
	// What has happened once counts for this long.
	recently = 5 * time.Minute
	// A job counts as failing after this long.
	jobPatience = 30 * time.Second
)

// metric is one kind of the server's own alarms.
type metric struct {
	name     string
	severity spec.Severity
	// about is the kind of its objects, if they are in the catalog.
	about catalog.ObjectKind
	// relearn is how long a server that has just begun to take writes cannot know that it has ended.
	relearn time.Duration
}

var (
	engineFailed   = &metric{"engine failed", spec.Critical, catalog.EngineObject, 0}
	engineFull     = &metric{"engine full", spec.Critical, catalog.EngineObject, recently}
	rowsOutOfPlace = &metric{"rows out of place", spec.Minor, catalog.EngineObject, recently}
	limitMissing   = &metric{"limit missing", spec.Minor, catalog.EngineObject, 0}
	unrouted       = &metric{"alarms unrouted", spec.Major, catalog.EngineObject, 0}
	sourceFailing  = &metric{"source failing", spec.Major, catalog.SourceObject, jobPatience}
	sinkFailing    = &metric{"sink failing", spec.Major, catalog.SinkObject, jobPatience}
	handlerFailing = &metric{"handler failing", spec.Major, catalog.HandlerObject, jobPatience}
	rejected       = &metric{"messages rejected", spec.Minor, catalog.SourceObject, recently}
	undelivered    = &metric{"notifications undelivered", spec.Major, catalog.SinkObject, recently}
	diskLow        = &metric{"disk low", spec.Major, "", 0}
	nodeLost       = &metric{"node lost", spec.Major, "", 10 * time.Second}

	metrics = []*metric{
		engineFailed, engineFull, rowsOutOfPlace, limitMissing, unrouted,
		sourceFailing, sinkFailing, handlerFailing, rejected, undelivered, diskLow, nodeLost,
	}
)

// fault is a metric that fires for the named object.
type fault struct {
	*metric
	object string
}

// Checker checks the server for as long as one set of flows runs.
type Checker struct {
	host  *flow.Host
	flows *flow.Set
	jobs  *jobs.Supervisor
	// members are the cluster's as last surveyed.
	members atomic.Pointer[[]cluster.Member]

	// running lets one check run at a time, which owns the rest.
	running sync.Mutex
	started time.Time
	engines map[string]*engineHistory
	// firing has the faults whose alarms fire, and is nil until the first check has read them.
	// inherited has those of them that it read, until they are seen again.
	firing, inherited map[fault]bool
}

// New returns the checker of flows that have just started.
func New(host *flow.Host, flows *flow.Set, supervisor *jobs.Supervisor) *Checker {
	c := &Checker{host: host, flows: flows, jobs: supervisor, started: host.Now(), engines: map[string]*engineHistory{}}
	c.members.Store(new([]cluster.Member))
	_, running := flows.Engines()
	for _, in := range running {
		c.engines[in.Def.Name()] = &engineHistory{misfits: in.Status().Misfits}
	}
	return c
}

// Survey asks a cluster's nodes how they are, for the next Check. It may take as long as a node takes to fail.
func (c *Checker) Survey(node *cluster.Node) { c.members.Store(new(node.Members())) }

// Check raises and resolves the server's own alarms.
func (c *Checker) Check(ctx context.Context) error {
	c.running.Lock()
	defer c.running.Unlock()
	if c.firing == nil {
		if err := c.inherit(ctx); err != nil {
			return err
		}
	}
	now := c.host.Now()
	objects, found := c.look(now)
	var changes []spec.Change
	firing := map[fault]bool{}
	for _, f := range inOrder(c.firing) {
		switch _, still := found[f]; {
		case still:
			delete(c.inherited, f)
		case f.about != "" && objects.Find(catalog.Reference{Kind: f.about, Name: f.object}) != nil:
			change := f.change(spec.Unwatched, now, "")
			change.Cause = spec.Cause("the " + string(f.about) + " was dropped")
			changes = append(changes, change)
		case c.inherited[f] && now.Sub(c.started) < f.relearn:
			firing[f] = true
		default:
			changes = append(changes, f.change(spec.Resolved, now, ""))
		}
	}
	for _, f := range inOrder(found) {
		firing[f] = true
		if !c.firing[f] {
			changes = append(changes, f.change(spec.Fired, now, found[f]))
		}
	}
	if len(changes) > 0 {
		if err := alarmstage.Of(c.flows).ChangeOwn(ctx, changes); err != nil {
			return err
		}
	}
	c.firing = firing
	return nil
}

// inherit reads the alarms that were firing when the last server stopped.
func (c *Checker) inherit(ctx context.Context) error {
	firing, err := alarmstage.Of(c.flows).OwnFiring(ctx)
	if err != nil {
		return err
	}
	c.inherited = map[fault]bool{}
	for _, a := range firing {
		var key struct{ Name string }
		i := slices.IndexFunc(metrics, func(m *metric) bool { return m.name == a.Metric })
		if i >= 0 && json.Unmarshal([]byte(a.Key), &key) == nil {
			c.inherited[fault{metrics[i], key.Name}] = true
		}
	}
	c.firing = maps.Clone(c.inherited)
	return nil
}

func inOrder[T any](faults map[fault]T) []fault {
	return slices.SortedFunc(maps.Keys(faults), func(a, b fault) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.object, b.object)) })
}

func (f fault) change(kind spec.ChangeKind, now time.Time, message string) spec.Change {
	name := column.NewVector(column.Of(column.Text))
	name.AppendString(f.object)
	return spec.Change{
		Kind: kind, Metric: f.name, Severity: f.severity, Key: `{"name": ` + string(column.AppendJSONString(nil, []byte(f.object))) + "}",
		Since: now.UnixMicro(), TimeType: column.Of(column.TimestampTZ), Fields: alarmstage.OwnFields, Values: name.Pack(nil, 0),
		Message: alarmstage.ValidText(message),
	}
}
