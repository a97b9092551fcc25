package serve

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
static void trim(void) { malloc_trim(0); }
#else
static void trim(void) {}
#endif
*/
import "C"

import (
	"context"
	"sync"
	"time"
)

const trimInterval = 10 * time.Second

// startTrimming hands freed memory back to the system, until stop is called.
// Queries and the store allocate from the C library, and glibc would otherwise
// keep the most that each of its arenas has ever held.
func startTrimming() (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ticks := time.Tick(trimInterval); ; {
			select {
			case <-ticks:
				C.trim()
			case <-ctx.Done():
				return
			}
		}
	})
	return func() error { cancel(); running.Wait(); return nil }
}
