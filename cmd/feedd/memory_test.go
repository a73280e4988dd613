package main

import (
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/server/config"
)

func TestTheMemoryLimitLeavesRoomAboveWhatIsAlive(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	before := debug.SetMemoryLimit(-1)
	t.Cleanup(func() { debug.SetMemoryLimit(before) })
	limitMemory(t.Context(), config.Config{Memory: 256 << 20})
	awaitLimit := func(isRight func(limit int64) bool) {
		t.Helper()
		require.Eventually(t, func() bool {
			runtime.GC()
			return isRight(debug.SetMemoryLimit(-1))
		}, time.Minute, time.Millisecond)
	}

	pages := make([]byte, 600<<20)
	awaitLimit(func(limit int64) bool { return limit > 900<<20 })
	runtime.KeepAlive(pages)
	awaitLimit(func(limit int64) bool { return limit == 448<<20 })
}
