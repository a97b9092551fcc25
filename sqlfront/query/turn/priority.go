package turn

import (
	"runtime"
	"sync"
	"time"
)

const lowerAfter = 25 * time.Millisecond

// Run starts work on a thread of its own, and returns a channel that is closed
// when work has returned. After lowerAfter, it gives way to
// the server's other work.
func Run(work func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		thread, lowered := currentThread(), make(chan struct{})
		timer := time.AfterFunc(lowerAfter, func() {
			defer close(lowered)
			spare.add()
			lower(thread)
		})
		work()
		if timer.Stop() {
			runtime.UnlockOSThread()
			return
		}
		// A priority cannot be raised again, so the thread ends with the goroutine.
		<-lowered
		spare.remove()
	}()
	return done
}

// RunLow runs work on a thread that gives way to the server's other work, as
// will any thread that it starts outside Go.
func RunLow(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		lower(currentThread())
		work()
	}()
	<-done
}

// spareProcessors raises GOMAXPROCS while long queries run. A thread that
// scans or computes in Go takes one of Go's processors whatever its priority,
// and a writer that finds none free waits 10 ms at a time. With some to spare,
// it is the kernel that chooses who runs.
type spareProcessors struct {
	mu    sync.Mutex
	users int
	// usual is GOMAXPROCS as it was, or zero while it is not raised.
	usual int
	idle  *time.Timer
}

var spare spareProcessors

func (s *spareProcessors) add() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users++
	if s.usual == 0 {
		s.usual = runtime.GOMAXPROCS(0)
		runtime.GOMAXPROCS(3 * s.usual)
	}
}

func (s *spareProcessors) remove() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users--
	// Each change stops all goroutines for a moment, so it is not made for every query.
	const delay = 100 * time.Millisecond
	if s.idle == nil {
		s.idle = time.AfterFunc(delay, s.restore)
		return
	}
	s.idle.Reset(delay)
}

func (s *spareProcessors) restore() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users == 0 && s.usual != 0 {
		runtime.GOMAXPROCS(s.usual)
		s.usual = 0
	}
}
