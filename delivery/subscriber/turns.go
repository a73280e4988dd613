package subscriber

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
)

// A step that reads no more than this is over too soon to be worth one of the server's turns.
const smallStepBytes = 1 << 20

// isReplay is false for what a subscriber at the head gets, which never waits.
func isReplay(plan feed.Plan) bool {
	wholeTable := plan.Start.Kind == change.StepBackfill || plan.Start.Kind == change.StepReset
	atHead := plan.Live || plan.Last && plan.Start.Kind == change.StepCommit
	return plan.Estimate.Bytes > smallStepBytes && (wholeTable || !atHead)
}

// turns lets a limited number in at once, in the order of their coming. Those with one key count as one.
type turns struct {
	limit int
	mu    sync.Mutex
	held  map[any]int
	queue []waiter
}

type waiter struct {
	key      any
	admitted chan struct{}
}

func newTurns(limit int) *turns { return &turns{limit: limit, held: map[any]int{}} }

func (t *turns) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.held)
}

// edit changes the turns, and then admits whoever can be.
func (t *turns) edit(apply func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	apply()
	t.queue = slices.DeleteFunc(t.queue, func(w waiter) bool {
		admits := t.held[w.key] > 0 || len(t.held) < t.limit
		if admits {
			t.held[w.key]++
			close(w.admitted)
		}
		return admits
	})
}

func (t *turns) giveBack(key any) {
	if t.held[key]--; t.held[key] == 0 {
		delete(t.held, key)
	}
}

// turn is one subscriber's claim on some turns. Any goroutine may release it. The zero value never waits.
type turn struct {
	of   *turns
	key  any
	held atomic.Bool
}

func (t *turn) take(ctx context.Context) error {
	if t.of == nil || t.held.Load() {
		return nil
	}
	own := waiter{t.key, make(chan struct{})}
	t.of.edit(func() { t.of.queue = append(t.of.queue, own) })
	select {
	case <-own.admitted:
		t.held.Store(true)
		return nil
	case <-ctx.Done():
	}
	t.of.edit(func() {
		if at := slices.Index(t.of.queue, own); at >= 0 {
			t.of.queue = slices.Delete(t.of.queue, at, at+1)
		} else {
			t.of.giveBack(t.key)
		}
	})
	return ctx.Err()
}

func (t *turn) release() {
	if t.held.Swap(false) {
		t.of.edit(func() { t.of.giveBack(t.key) })
	}
}
