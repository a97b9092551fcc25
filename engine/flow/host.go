// Package flow runs transactions through the engines. A flow is a set of streams that
// engines connect. Each has its own lock and clock, so flows work side by side and meet
// only in the group commit. The package also checkpoints the engines and runs their
// timers. It knows nothing of statements, jobs or clusters.
package flow

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"tocsin/engine/clock"
	"tocsin/engine/committed"
	"tocsin/engine/memory"
	"tocsin/engine/snapshotfile"
	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// Host is the open database as the packages of engine share it. It outlasts a Set,
// since a cluster's node takes writes only while it leads.
type Host struct {
	Store  *storage.Store
	Latest *committed.Latest
	Log    *slog.Logger
	Memory *memory.Budget
	Files  *snapshotfile.Files
	// Clock, if set, replaces the system's. Nothing then runs by itself but checkpoints.
	Clock *clock.Manual
	// CheckpointRows, if set, checkpoints an engine after that many rows too.
	CheckpointRows int64
	// ErrStandby returns the error of a write while this server takes none.
	ErrStandby func() error
	// NewStage, if set, gives each set the stage that follows its engines.
	NewStage func(*Set) Stage

	set atomic.Pointer[Set]
}

// Flows returns the flows, if this server takes writes.
func (h *Host) Flows() (*Set, error) {
	if s := h.set.Load(); s != nil {
		return s, nil
	}
	return nil, h.ErrStandby()
}

// Current is Flows, but nil if this server takes no writes.
func (h *Host) Current() *Set { return h.set.Load() }

// Detach refuses further writes, and returns the flows, if any, for the caller to stop.
func (h *Host) Detach() *Set { return h.set.Swap(nil) }

// Run is Set.Run on the current flows.
func (h *Host) Run(ctx context.Context, r Request) ([]sqlerr.Notice, error) {
	s, err := h.Flows()
	if err != nil {
		return nil, err
	}
	return s.Run(ctx, r)
}

// Now is the database's wall clock.
func (h *Host) Now() time.Time {
	if h.Clock != nil {
		return h.Clock.Now()
	}
	return time.Now()
}
