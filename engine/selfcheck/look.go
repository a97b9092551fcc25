package selfcheck

import (
	"fmt"
	"maps"
	"time"

	"tocsin/engine/alarmstage"
	"tocsin/engine/catalog"
	"tocsin/engine/spec"
	"tocsin/storage/cluster"
)

// The disk is low when less than this is free above the reserve, and less than a tenth of it.
const ampleSpace = 10 << 30

// findings has the message of each fault.
type findings map[fault]string

func (found findings) add(m *metric, object, format string, args ...any) {
	found[fault{m, object}] = fmt.Sprintf(format, args...)
}

// engineHistory is an engine's counts as last seen, and when they last grew.
type engineHistory struct {
	misfits          spec.Misfits
	full, outOfPlace time.Time
}

func isRecent(t, now time.Time) bool { return !t.IsZero() && now.Sub(t) < recently }

// look returns what is wrong now, and the catalog that it has gone by.
func (c *Checker) look(now time.Time) (*catalog.Catalog, findings) {
	found := findings{}
	objects := c.lookAtEngines(found, now)
	for _, job := range objects.Jobs {
		c.lookAtJob(found, job, now)
	}
	for _, engine := range alarmstage.Of(c.flows).Unrouted() {
		found.add(unrouted, engine, "Engine %s has a major or critical alarm that no route matches, so nobody is told of it. "+
			"See tocsin.alarms, and add a route or widen one.", engine)
	}
	if free, total := c.host.Store.Space(); free < min(total/10, ampleSpace) {
		found.add(diskLow, "data", "The disk has %d MiB left before writes are refused. "+
			"Free some space, shorten a retention, or drop a table.", free>>20)
	}
	for _, m := range *c.members.Load() {
		if m.Role == cluster.Unreachable {
			found.add(nodeLost, m.Name, "Node %s at %s does not answer. Start it again, or replace it with ALTER CLUSTER.", m.Name, m.Address)
		}
	}
	return objects, found
}

func (c *Checker) lookAtEngines(found findings, now time.Time) *catalog.Catalog {
	objects, running := c.flows.Engines()
	maps.DeleteFunc(c.engines, func(name string, _ *engineHistory) bool { return objects.Engines[name] == nil })
	for name, e := range objects.Engines {
		in := running[e.ID]
		if in == nil {
			found.add(engineFailed, name, "Engine %s has stopped, and checks no rows: %s. Start it afresh with CREATE OR REPLACE.", name, e.Failure)
			continue
		}
		h, stats := c.engines[name], in.Status()
		if h == nil {
			h = &engineHistory{}
			c.engines[name] = h
		}
		outOfPlace := func(m spec.Misfits) int64 { return m.Late - m.Backlog + m.Ahead + m.Skipped - m.NoRoom }
		if stats.NoRoom > h.misfits.NoRoom {
			h.full = now
		}
		if outOfPlace(stats.Misfits) > outOfPlace(h.misfits) {
			h.outOfPlace = now
		}
		h.misfits = stats.Misfits
		if isRecent(h.full, now) {
			found.add(engineFull, name, "Engine %s has skipped rows for want of memory or keys, and has not checked them. "+
				"Raise its max_keys or --engine-memory, or give it a key_ttl.", name)
		}
		if isRecent(h.outOfPlace, now) {
			found.add(rowsOutOfPlace, name, "Engine %s has had rows that were late, too far ahead or without a time. "+
				"tocsin.keys counts them by key: check those devices' clocks, or set lateness or backlog.", name)
		}
		if stats.Unmatched > 0 {
			found.add(limitMissing, name, "Engine %s has keys for which a lookup finds no row, so they are not held to their limits. "+
				"See lookups in tocsin.keys, and add the rows.", name)
		}
	}
	return objects
}

var failing = map[catalog.JobKind]*metric{catalog.Source: sourceFailing, catalog.Sink: sinkFailing, catalog.Handler: handlerFailing}

func (c *Checker) lookAtJob(found findings, job *catalog.Job, now time.Time) {
	h, _ := c.jobs.Health(job)
	m := failing[job.Kind]
	// A job that starts anew, here or on another node, has not got better until it works.
	if h.Failing() && (now.Sub(h.FailingSince) >= jobPatience || c.firing[fault{m, job.Name}]) {
		found.add(m, job.Name, "The %s %s keeps failing: %s. It tries again by itself; put the cause right, and watch tocsin.jobs.", job.Kind, job.Name, h.LastError)
	} else if isRecent(h.SessionLostAt, now) {
		found.add(m, job.Name, "The broker had lost the session of source %s, so messages may be missing. "+
			"Have the broker keep its sessions on disk.", job.Name)
	}
	if job.Kind == catalog.Source && isRecent(h.LastRejectedAt, now) {
		found.add(rejected, job.Name, "Source %s has rejected messages, which no engine has seen. tocsin.rejected has them, with the reasons.", job.Name)
	} else if job.Kind == catalog.Sink && !job.ServesRoutes() && isRecent(h.LastRejectedAt, now) {
		found.add(undelivered, job.Name, "The receiver of sink %s has refused rows, which were passed over. tocsin.rejected has them, with the reasons.", job.Name)
	}
	if refusal := alarmstage.Of(c.flows).LastRefusal(job.ID); isRecent(refusal.At, now) {
		found.add(undelivered, job.Name, "The receiver of sink %s has refused a notification (%s). "+
			"Look for undelivered in tocsin.alarm_log, and try TEST SINK.", job.Name, refusal.Note)
	}
}
