package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets the heap double between collections. That is too often for a server
// with a few keys, and too much memory for one with millions, whose state is in
// large arrays that cost a collection little.
const (
	leastHeadroom = 16 << 20
	liveShare     = 16
	scannedShare  = 3
)

// gcPercent lets a heap grow by leastHeadroom, or by a share of its live bytes or
// of those that a collection must scan, whichever is most.
func gcPercent(live, scanned uint64) int {
	const leastHeap = 4 << 20 // the runtime scales its own least goal by the percentage
	return int(100 * max(leastHeadroom, live/liveShare, scanned/scannedShare) / max(live, leastHeap))
}

// paceCollector applies gcPercent now and after every collection, unless GOGC is set.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(gcPercent(heap[0].Value.Uint64(), heap[1].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
