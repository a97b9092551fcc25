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
	headroomShare = 8
)

// gcPercent lets a heap grow by leastHeadroom, or by a headroomShare if that is more.
func gcPercent(live uint64) int {
	const leastHeap = 4 << 20 // the runtime scales its own least goal by the percentage
	return int(max(100/headroomShare, 100*leastHeadroom/max(live, leastHeap)))
}

// paceCollector applies gcPercent now and after every collection, unless GOGC is set.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
