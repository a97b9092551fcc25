// Package alarmstage runs the board of alarms as the stage after the engines. It stores
// alarms, their log and their notices in the commit that causes them, and runs their timers.
// It knows nothing of SQL text or receivers, and leaves every decision to package alarm.
package alarmstage

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"tocsin/engine/alarm"
	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/outbox"
	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/sqlerr"
)

// Stage is the alarms of one set of flows.
type Stage struct {
	host  *flow.Host
	flows *flow.Set
	// counts outlasts the stage.
	counts *Counts

	// The flow of the alarm log guards these. board is nil until it is loaded, and again after a commit
	// that began to change it has failed: nothing but a full disk or a faulty engine does that.
	board *alarm.Board
	begun bool

	// nextTimer and lastCommit are times of the wall clock.
	nextTimer, lastCommit atomic.Int64
	unrouted              atomic.Pointer[[]string]
	// undelivered has the last refusal of each sink, and added its outbox's channel, by id.
	undelivered, added sync.Map
	// savingMany keeps the outcomes of many sinks' summaries out of one group commit, which other writers wait for.
	savingMany sync.Mutex
}

// Of returns the stage of a set whose host was given to New.
func Of(flows *flow.Set) *Stage { return flows.Stage.(*Stage) }

// look returns the board, for the commit to read.
func (s *Stage) look(c *flow.Commit) (*alarm.Board, error) {
	if err := c.LockStage(); err != nil || s.board != nil {
		return s.board, err
	}
	state, err := c.Read()
	if err != nil {
		return nil, err
	}
	defer state.Release()
	read := func(owner storage.ID, visit func(int64, []byte) error) error {
		return state.EachNumbered(owner, 0, math.MaxInt64, func(number int64, value []byte) (bool, error) { return true, visit(number, value) })
	}
	s.board, err = alarm.Load(c.Before(), read, c.Wall().UnixMicro())
	return s.board, err
}

// begin returns the board, for the commit to change.
func (s *Stage) begin(c *flow.Commit) (*alarm.Board, error) {
	board, err := s.look(c)
	if err == nil && !s.begun {
		s.begun = true
		// The commit may have waited long for its engines or for the lock.
		now := s.host.Now().UnixMicro()
		s.lastCommit.Store(now)
		board.Begin(now)
	}
	return board, err
}

// Finish implements flow.Stage.
func (s *Stage) Finish(c *flow.Commit, alerts []flow.Alerts) error {
	redefined := concernsAlarms(c.Before(), c.Catalog)
	if err := checkEngines(c.Before(), c.Catalog); err != nil {
		return err
	}
	if len(alerts) == 0 && !redefined && !c.HoldsStage() {
		return nil
	}
	var installed []installedEngine
	if redefined {
		installed = listInstalled(c) // this reads every key, so it comes before the lock
	}
	board, err := s.begin(c)
	if err != nil {
		return err
	}
	for _, a := range alerts {
		for i := range a.Changes {
			board.Apply(a.Engine, &a.Changes[i])
		}
	}
	if redefined {
		endDropped(c, board)
		for _, e := range installed {
			board.Reconcile(e.definition, e.firing)
		}
		if err := board.Define(c.Catalog); err != nil {
			return err
		}
	}
	return s.store(c, board.Settle())
}

// End implements flow.Stage.
func (s *Stage) End(kept bool) {
	switch {
	case !s.begun:
	case kept:
		s.nextTimer.Store(s.board.NextTimer())
		s.unrouted.Store(new(s.board.Unrouted()))
	default:
		s.board = nil
		s.nextTimer.Store(0)
	}
	s.begun = false
}

func (s *Stage) store(c *flow.Commit, changes alarm.Changes) error {
	for _, r := range changes.Records {
		c.Write.PutNumbered(r.Owner, r.Number, r.Value)
	}
	var scratch []byte
	sinks := map[storage.ID]bool{}
	for i := range changes.Notices {
		scratch, sinks[changes.Notices[i].Sink] = outbox.Put(c.Write, &changes.Notices[i], scratch), true
	}
	for _, rows := range changes.Log {
		if err := c.AppendRows(catalog.AlarmLog.ID, rows); err != nil {
			return err
		}
	}
	c.After(func() []sqlerr.Notice {
		for sink := range sinks {
			select {
			case s.addedTo(sink) <- struct{}{}:
			default:
			}
		}
		s.counts.addEvents(changes.Log)
		return nil
	})
	return nil
}

func (s *Stage) addedTo(sink storage.ID) chan struct{} {
	added, _ := s.added.LoadOrStore(sink, make(chan struct{}, 1))
	return added.(chan struct{})
}

// change commits a change of the board.
func (s *Stage) change(ctx context.Context, change func(*flow.Commit, *alarm.Board) error) error {
	_, err := s.flows.Run(ctx, flow.Request{Tables: flow.Only(catalog.AlarmLog.ID), Change: func(c *flow.Commit) error {
		board, err := s.begin(c)
		if err != nil {
			return err
		}
		return change(c, board)
	}})
	return err
}

// Tick runs the timers that are due. If there are none it takes no lock.
func (s *Stage) Tick(ctx context.Context) error {
	if now := s.host.Now().UnixMicro(); now < s.nextTimer.Load() && now >= s.lastCommit.Load()-alarm.SetBack {
		return nil
	}
	return s.change(ctx, func(*flow.Commit, *alarm.Board) error { return nil })
}

// DropEndedMutes takes the mutes that have ended for good out of the catalog. That may wait
// for another statement's definition, but they already cover nothing.
func (s *Stage) DropEndedMutes(ctx context.Context) error {
	now := s.host.Now().UnixMicro()
	ended := func(objects *catalog.Catalog) (names []string) {
		for name, m := range objects.Mutes {
			if m.Until != 0 && m.Until <= now {
				names = append(names, name)
			}
		}
		return names
	}
	if ended(s.host.Latest.Catalog()) == nil {
		return nil
	}
	_, err := s.flows.Run(ctx, flow.Request{Defines: true, Change: func(c *flow.Commit) error {
		for _, name := range ended(c.Catalog) {
			c.Remove(catalog.Reference{Kind: catalog.MuteObject, Name: name})
		}
		return nil
	}})
	return err
}

// Unrouted lists the engines that have a due major or critical alarm which no route matches, if there are routes.
func (s *Stage) Unrouted() []string {
	if engines := s.unrouted.Load(); engines != nil {
		return *engines
	}
	return nil
}

// OwnFiring lists those of tocsin's own alarms that are firing.
func (s *Stage) OwnFiring(ctx context.Context) (firing []alarm.Alarm, err error) {
	err = s.change(ctx, func(_ *flow.Commit, board *alarm.Board) error {
		firing = board.FiringOf(alarm.OwnEngine)
		return nil
	})
	return firing, err
}

// ChangeOwn commits changes of tocsin's own alarms.
func (s *Stage) ChangeOwn(ctx context.Context, changes []spec.Change) error {
	return s.change(ctx, func(_ *flow.Commit, board *alarm.Board) error {
		for i := range changes {
			board.Apply(alarm.OwnEngine, &changes[i])
		}
		return nil
	})
}
