package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets the heap double between collections. Most of a large fleet's heap is caches, which stay, so that would waste memory.
// A low GOGC would have a small fleet collect all the time instead. So the room for garbage is fixed, within bounds.
const (
	garbageRoom                = 20 << 20
	minGCPercent, maxGCPercent = 25, 200
)

// paceCollector sets GOGC to suit the live heap, now and after each collection.
func paceCollector() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*int), func(struct{}) { paceCollector() }, struct{}{}) // the next collection frees it
}

func gcPercent(liveBytes uint64) int {
	return int(min(max(100*garbageRoom/max(liveBytes, 1), minGCPercent), maxGCPercent))
}
