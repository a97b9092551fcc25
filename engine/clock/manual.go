package clock

import (
	"sync"
	"time"
)

// Manual is a clock that moves only when told to.
type Manual struct {
	mu      sync.Mutex
	wall    time.Time
	elapsed time.Duration
}

// NewManual returns a clock that shows start.
func NewManual(start time.Time) *Manual { return &Manual{wall: start} }

// Advance lets d pass.
func (c *Manual) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wall, c.elapsed = c.wall.Add(d), c.elapsed+d
}

// Set steps the wall clock, as an operator might. No time passes.
func (c *Manual) Set(wall time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wall = wall
}

// Now is the wall time.
func (c *Manual) Now() time.Time {
	wall, _ := c.read()
	return wall
}

func (c *Manual) read() (time.Time, time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.wall, c.elapsed
}
