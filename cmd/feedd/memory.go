package main

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/server/config"
)

const (
	// leastLimit keeps a tiny budget from making the collector thrash.
	leastLimit = 192 << 20
	// outsideHeap allows for stacks and the runtime, which count against the limit too.
	outsideHeap = 64 << 20
)

// limitMemory has the collector keep the process within twice the budget. Metadata, the embedded NATS and the pages
// being decoded lie outside the budget. Near a limit that they fill, the collector would never rest, so it rises with them.
func limitMemory(ctx context.Context, settings config.Config) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	least := max(cmp.Or(int64(settings.Memory), differ.DefaultMemory)/4*7, leastLimit)
	debug.SetMemoryLimit(least)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	afterEachCollection(ctx, func() {
		metrics.Read(live)
		debug.SetMemoryLimit(max(least, int64(live[0].Value.Uint64())/2*3+outsideHeap))
	})
}

func afterEachCollection(ctx context.Context, do func()) {
	garbage := new(*byte) // with a pointer, so that it shares its memory with no other small value
	runtime.AddCleanup(garbage, func(do func()) {
		if ctx.Err() == nil {
			do()
			afterEachCollection(ctx, do)
		}
	}, do)
}
