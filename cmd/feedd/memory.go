package main

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/table/datafile/buffer"
)

const (
	// leastLimit keeps a tiny budget from making the collector thrash.
	leastLimit = 192 << 20
	// outsideHeap allows for stacks and the runtime, which count against the limit too.
	outsideHeap = 64 << 20
	// What lies outside the engine is measured again once it seems to have moved by driftBytes, and recountTime has passed.
	driftBytes, recountTime = 16 << 20, 15 * time.Second
)

// memoryKeeper has the collector keep the process within twice the budget, and counts all that is alive against the engine's shares.
type memoryKeeper struct {
	// least is the limit while what is alive leaves room. It is 0 if the user has set one.
	least  int64
	engine atomic.Pointer[differ.Engine]

	outside int64
	counted time.Time
}

// limitMemory runs a keeper until ctx ends. The caller gives it the engine, once there is one.
func limitMemory(ctx context.Context, settings config.Config) *memoryKeeper {
	k := &memoryKeeper{counted: time.Now()}
	if os.Getenv("GOMEMLIMIT") == "" {
		k.least = max(cmp.Or(int64(settings.Memory), differ.DefaultMemory)/4*7, leastLimit)
		debug.SetMemoryLimit(k.least)
	}
	go func() {
		for {
			select {
			case <-nextCollection():
				k.adjust()
			case <-ctx.Done():
				return
			}
		}
	}()
	return k
}

// expectShortRun spares a command that soon ends most of its page faults, and the collections of a heap that is still tiny.
func expectShortRun() {
	buffer.PreferHugePages()
	if os.Getenv("GOGC") != "" {
		return
	}
	const firstCollection = 64 << 20 // it comes at 4 MiB for each hundred percent
	usual, collected := debug.SetGCPercent(firstCollection/(4<<20)*100), nextCollection()
	go func() {
		<-collected
		debug.SetGCPercent(usual)
	}()
}

// adjust raises the limit when what is alive nearly fills it, since the collector would then never rest.
func (k *memoryKeeper) adjust() {
	live, limit, engine := liveHeap(), debug.SetMemoryLimit(-1), k.engine.Load()
	pressed := k.least > 0 && live+outsideHeap > limit/8*7
	drifted := false
	if engine != nil && time.Since(k.counted) > recountTime {
		drift := max(live-engine.Used(), 0) - k.outside
		drifted = max(drift, -drift) > driftBytes
	}
	if pressed || drifted {
		if live, k.counted = settledHeap(), time.Now(); engine != nil {
			k.outside = max(live-engine.Used(), 0)
			engine.SetOutside(k.outside)
		}
	}
	if wanted := max(k.least, live/2*3+outsideHeap); k.least > 0 && (pressed || wanted < limit) {
		debug.SetMemoryLimit(wanted)
	}
}

func liveHeap() int64 {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	return int64(live[0].Value.Uint64())
}

// settledHeap returns what is really alive. A buffer that nobody needs passes for alive while it is in a pool, which takes two collections to empty.
func settledHeap() int64 {
	for range 3 {
		runtime.GC()
	}
	return liveHeap()
}

func nextCollection() <-chan struct{} {
	done := make(chan struct{})
	garbage := new(*byte) // with a pointer, so that it shares its memory with no other small value
	runtime.AddCleanup(garbage, func(done chan struct{}) { close(done) }, done)
	return done
}
