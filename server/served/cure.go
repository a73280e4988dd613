package served

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/panics"
)

// settleTime is how long an attempt lasts before each look at whether the error before it is cured.
const settleTime = 5 * time.Second

// watchForCure clears a reader's error once the attempt that begins now has got further, or has nothing to deliver.
// Lasting a while is not enough, since a step may take any time to fail.
func (w *worker) watchForCure(ctx context.Context, t *Table) (stop func()) {
	failed := w.current()
	if !w.Reads || failed.Err == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		// After a panic the error simply stays.
		_ = panics.Contain(func() { w.awaitCure(ctx, t, failed.Cursor) })
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

func (w *worker) awaitCure(ctx context.Context, t *Table, failedAt change.Cursor) {
	before, _, unknown := t.set.options.Store.Get(ctx, w.Key)
	for {
		select {
		case <-time.After(settleTime):
		case <-ctx.Done():
			return
		}
		record, _, err := t.set.options.Store.Get(ctx, w.Key)
		if err != nil {
			continue
		}
		if unknown != nil {
			before, unknown = record, nil
		}
		at := cmp.Or(w.current().Cursor, record.Cursor)
		further := record.Cursor != before.Cursor || at.To.Same(failedAt.To) && at.Delivered > failedAt.Delivered && !failedAt.IsZero()
		if further || w.owesNothing(ctx, t, at) {
			w.update(func(status *DutyStatus) { status.Err = nil })
			return
		}
	}
}

func (w *worker) owesNothing(ctx context.Context, t *Table, at change.Cursor) bool {
	if at.IsZero() {
		return false
	}
	lag, err := t.Feed.Lag(ctx, cmp.Or(w.Branch, t.Source().Settings.Branch), at)
	return err == nil && lag.Commits == 0
}
