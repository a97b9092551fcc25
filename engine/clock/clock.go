// Package clock divides the time that passes into running time, which timers count,
// and down time, which excuses a device's silence. The server has one such clock, and
// each flow's falls behind it while rows wait there. The package knows nothing of
// locks or engines: it is told when rows arrive and when they are answered.
package clock

import (
	"slices"
	"sync"
	"time"

	"tocsin/engine/spec"
	"tocsin/storage"
)

const (
	// Tick is how often the clock must be read, and timers run.
	Tick = 100 * time.Millisecond
	// Of a longer pause between two readings, as in a frozen process, only this much is running time.
	maxPause = 500 * time.Millisecond
	// MaxWait is the most running time that passes in a flow while one write waits
	// there. The rest of the wait is down time.
	MaxWait = 250 * time.Millisecond
)

// Server is the clock of a server that takes writes. Its methods may be called concurrently.
type Server struct {
	manual  *Manual
	started time.Time
	blocked func(now time.Time) bool

	mu sync.Mutex
	// elapsed is the last reading of the monotonic clock, and wall that of the system's.
	elapsed       time.Duration
	wall          time.Time
	running, down time.Duration
	// waiting lists the flows in which writes wait.
	waiting []*Flow
	// delays has how far each stream's running time is behind the server's. It is kept by
	// stream, so that an engine's time goes on as it was when flows are joined or split.
	delays  map[storage.ID]time.Duration
	unsaved map[storage.ID]bool
}

// Flow is the clock of one flow. The server's mutex guards it.
type Flow struct {
	streams []storage.ID
	// running advances only while a write waits, and arrivals has its value at each one's arrival, in order.
	running  time.Duration
	arrivals []time.Duration
}

// NewFlow returns the clock of a flow of these streams.
func NewFlow(streams []storage.ID) *Flow { return &Flow{streams: streams} }

// Wait is a write between its arrival and its answer.
type Wait struct {
	// Flow is where it waits.
	Flow             *Flow
	running, elapsed time.Duration
}

// Resume goes on from the stored clock and delays. All time since then was an outage,
// and so is any at which blocked says that the disk takes no commit. manual may be nil.
func Resume(manual *Manual, last spec.Clock, delays map[storage.ID]time.Duration, blocked func(now time.Time) bool) *Server {
	s := &Server{manual: manual, started: time.Now(), blocked: blocked, delays: delays, unsaved: map[storage.ID]bool{}}
	s.running, s.down = time.Duration(last.Running)*time.Microsecond, time.Duration(last.Down)*time.Microsecond
	s.wall, s.elapsed = s.read()
	if last.Wall != 0 {
		s.down += max(0, s.wall.Sub(time.UnixMicro(last.Wall)))
	}
	return s
}

func (s *Server) read() (wall time.Time, elapsed time.Duration) {
	if s.manual != nil {
		return s.manual.read()
	}
	now := time.Now()
	return now, now.Sub(s.started)
}

// lockNow locks the clock, and brings it up to date.
func (s *Server) lockNow() {
	wall, elapsed := s.read()
	blocked := s.blocked(wall)
	s.mu.Lock()
	if elapsed < s.elapsed {
		return // another goroutine has brought a later reading
	}
	passed := elapsed - s.elapsed
	ran := passed
	if blocked {
		ran = 0
	} else if s.manual == nil {
		ran = min(passed, maxPause)
	}
	s.wall, s.elapsed, s.running, s.down = wall, elapsed, s.running+ran, s.down+passed-ran
	for _, f := range s.waiting {
		allowed := min(ran, max(0, f.arrivals[0]+MaxWait-f.running))
		f.running += allowed
		if allowed < ran {
			for _, stream := range f.streams {
				s.delays[stream] += ran - allowed
				s.unsaved[stream] = true
			}
		}
	}
}

// Advance reads the time, and returns the server's clock.
func (s *Server) Advance() spec.Clock {
	s.lockNow()
	defer s.mu.Unlock()
	return s.clock(s.running, s.down)
}

// clock is in whole milliseconds, so that it compresses well.
func (s *Server) clock(running, down time.Duration) spec.Clock {
	return spec.Clock{Wall: s.wall.UnixMilli() * 1000, Running: running.Milliseconds() * 1000, Down: down.Milliseconds() * 1000}
}

// Arrive notes that rows have come for a flow. Answer must follow.
func (s *Server) Arrive(f *Flow) Wait {
	s.lockNow()
	defer s.mu.Unlock()
	w := Wait{Flow: f, running: f.running, elapsed: s.elapsed}
	s.add(w)
	return w
}

// Move carries a wait over to the flow that has replaced its own.
func (s *Server) Move(w *Wait, to *Flow) {
	s.lockNow()
	defer s.mu.Unlock()
	s.remove(*w)
	w.Flow, w.running = to, to.running-(w.Flow.running-w.running)
	s.add(*w)
}

// Answer ends a wait.
func (s *Server) Answer(w Wait) {
	s.lockNow()
	defer s.mu.Unlock()
	s.remove(w)
}

func (s *Server) add(w Wait) {
	f := w.Flow
	if len(f.arrivals) == 0 {
		s.waiting = append(s.waiting, f)
	}
	place, _ := slices.BinarySearch(f.arrivals, w.running)
	f.arrivals = slices.Insert(f.arrivals, place, w.running)
}

func (s *Server) remove(w Wait) {
	f := w.Flow
	place, _ := slices.BinarySearch(f.arrivals, w.running)
	f.arrivals = slices.Delete(f.arrivals, place, place+1)
	if len(f.arrivals) == 0 {
		s.waiting = slices.DeleteFunc(s.waiting, func(other *Flow) bool { return other == f })
	}
}

// AtArrival returns a stream's clock as it was when a write arrived. The wait thus
// lies after the rows, which is where a device that awaits its answer leaves a gap.
func (s *Server) AtArrival(stream storage.ID, w Wait) spec.Clock {
	s.mu.Lock()
	defer s.mu.Unlock()
	delay, ran := s.delays[stream], w.Flow.running-w.running
	return s.clock(s.running-delay-ran, s.down+delay-(s.elapsed-w.elapsed-ran))
}

// BeforeWaiting returns a stream's clock for timers: its running time is no later than
// the arrival of any write that waits in f, which may be nil.
func (s *Server) BeforeWaiting(stream storage.ID, f *Flow) spec.Clock {
	s.mu.Lock()
	defer s.mu.Unlock()
	delay := s.delays[stream]
	running := s.running - delay
	if f != nil && len(f.arrivals) > 0 {
		running -= f.running - f.arrivals[0]
	}
	return s.clock(running, s.down+delay)
}

// Retire ends a flow that others replace, and forgets those of its streams that are gone.
func (s *Server) Retire(f *Flow, exists func(stream storage.ID) bool) {
	s.lockNow()
	defer s.mu.Unlock()
	for _, stream := range f.streams {
		if !exists(stream) {
			delete(s.delays, stream)
			delete(s.unsaved, stream)
		}
	}
	f.streams = nil
}

// Save returns the server's clock, and has put store the delays that have changed since the last call.
func (s *Server) Save(put func(stream storage.ID, delay time.Duration)) spec.Clock {
	s.mu.Lock()
	defer s.mu.Unlock()
	for stream := range s.unsaved {
		put(stream, s.delays[stream])
	}
	clear(s.unsaved)
	return s.clock(s.running, s.down)
}
