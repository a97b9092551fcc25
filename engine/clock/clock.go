package engine

import (
	"sync"
	"time"

	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/block"
	"tocsin/storage/pack"
)

const (
	tickInterval = 100 * time.Millisecond
	// The clock is stored this often even if nothing else is.
	heartbeatInterval = time.Second
	// The commit loop reads the clock at least every tick. Of a longer pause,
	// as in a long commit, a stalled disk or a frozen process, only this much is running time.
	maxPause = 500 * time.Millisecond
)

// ManualClock is a clock that moves only when told to.
type ManualClock struct {
	mu      sync.Mutex
	wall    time.Time
	elapsed time.Duration
}

// NewManualClock returns a clock that shows start.
func NewManualClock(start time.Time) *ManualClock { return &ManualClock{wall: start} }

// Advance lets d pass.
func (c *ManualClock) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wall, c.elapsed = c.wall.Add(d), c.elapsed+d
}

// Set steps the wall clock, as an operator might. No time passes.
func (c *ManualClock) Set(wall time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wall = wall
}

// Now is the wall time.
func (c *ManualClock) Now() time.Time {
	wall, _ := c.read()
	return wall
}

func (c *ManualClock) read() (time.Time, time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.wall, c.elapsed
}

// runningClock divides the time that passes into running time and down time.
type runningClock struct {
	manual  *ManualClock
	started time.Time

	mu            sync.Mutex
	elapsed       time.Duration
	running, down time.Duration
	// paused is the running time that has passed since writers were first held up.
	paused time.Duration
}

// resume goes on from the clock of the last commit. All since was an outage.
func (c *runningClock) resume(manual *ManualClock, last spec.Clock) {
	*c = runningClock{manual: manual, started: time.Now()}
	c.running, c.down = time.Duration(last.Running)*time.Microsecond, time.Duration(last.Down)*time.Microsecond
	var wall time.Time
	if wall, c.elapsed = c.read(); last.Wall != 0 {
		c.down += max(0, wall.Sub(time.UnixMicro(last.Wall)))
	}
}

func (c *runningClock) read() (time.Time, time.Duration) {
	if c.manual != nil {
		return c.manual.read()
	}
	now := time.Now()
	return now, now.Sub(c.started)
}

// advance returns the time, in whole milliseconds so that it compresses well.
// heldUp says that the pause goes on for other writers, although this one is served.
func (c *runningClock) advance(writable, heldUp bool) spec.Clock {
	c.mu.Lock()
	defer c.mu.Unlock()
	wall, elapsed := c.read()
	passed := elapsed - c.elapsed
	ran := c.runningPart(passed)
	if !writable {
		ran = 0
	}
	if c.paused += ran; !heldUp {
		c.paused = 0
	}
	c.elapsed, c.running, c.down = elapsed, c.running+ran, c.down+passed-ran
	return spec.Clock{Wall: wall.UnixMilli() * 1000, Running: c.running.Milliseconds() * 1000, Down: c.down.Milliseconds() * 1000}
}

// runningPart is how much counts as running, of the time since the last advance.
func (c *runningClock) runningPart(passed time.Duration) time.Duration {
	if c.manual != nil {
		return passed
	}
	return min(passed, maxPause-c.paused)
}

// downSoFar returns the Down that advance would. Any goroutine may call it.
func (c *runningClock) downSoFar() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, elapsed := c.read()
	passed := elapsed - c.elapsed
	return (c.down + passed - c.runningPart(passed)).Milliseconds() * 1000
}

func commitAt(now spec.Clock) block.Commit {
	return block.Commit{Wall: now.Wall, Running: now.Running, Down: now.Down, Cramped: now.Cramped}
}

func clockOf(c block.Commit) spec.Clock {
	return spec.Clock{Wall: c.Wall, Running: c.Running, Down: c.Down, Cramped: c.Cramped}
}

func appendClock(b []byte, now spec.Clock) []byte { return commitAt(now).Append(b) }

func readClock(r *pack.Reader) spec.Clock { return clockOf(block.ReadCommit(r)) }

// progress is how far the database as a whole has come. Every commit stores it.
type progress struct {
	clock spec.Clock
	// identity is random, and tells this database's streams from another's.
	identity       uint64
	catalogVersion uint64
	lastID         storage.ID
	lastBlob       uint64
	// rowVersion is the version that the last change to keyed rows gave them.
	rowVersion uint64
}

const databaseID = 0

func (p *progress) append(b []byte) []byte {
	b = appendClock(b, p.clock)
	for _, n := range [...]uint64{p.identity, p.catalogVersion, uint64(p.lastID), p.lastBlob, p.rowVersion} {
		b = pack.Uint(b, n)
	}
	return b
}

// readProgress returns the zero value for a new database.
func readProgress(s *storage.Snapshot) (progress, error) {
	value, err := s.Progress(databaseID)
	if value == nil {
		return progress{}, err
	}
	r := pack.NewReader(value)
	return progress{readClock(r), r.Uint(), r.Uint(), storage.ID(r.Uint()), r.Uint(), r.Uint()}, r.Err()
}
