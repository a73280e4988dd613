package pipeline

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/feedd/feedd/internal/panics"
)

// Each runs work(0) to work(n-1), so many at once, and returns the error of the first that fails.
// The work reserves its own memory.
func Each(ctx context.Context, atOnce, n int, work func(ctx context.Context, i int) error) error {
	var (
		next     atomic.Int64
		mu       sync.Mutex
		failedAt = n
		failure  error
	)
	run := func() {
		for i := int(next.Add(1) - 1); i < n; i = int(next.Add(1) - 1) {
			if err := guarded(ctx, func() error { return work(ctx, i) }); err != nil {
				next.Store(int64(n))
				mu.Lock()
				if i < failedAt {
					failedAt, failure = i, err
				}
				mu.Unlock()
			}
		}
	}
	var helpers sync.WaitGroup
	for range min(atOnce, n) - 1 {
		helpers.Go(run)
	}
	run()
	helpers.Wait()
	return failure
}

func guarded(ctx context.Context, work func() error) (err error) {
	defer panics.Recover(&err)
	if err := ctx.Err(); err != nil {
		return err
	}
	return work()
}
