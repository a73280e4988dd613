package subscriber

import (
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
)

// A step that reads no more than this is over too soon to be worth one of the server's slots.
const smallStepBytes = 1 << 20

// isReplay is false for what a subscriber at the head gets, which never waits.
func isReplay(plan feed.Plan) bool {
	wholeTable := plan.Start.Kind == change.StepBackfill || plan.Start.Kind == change.StepReset
	atHead := plan.Live || plan.Last && plan.Start.Kind == change.StepCommit
	return plan.Estimate.Bytes > smallStepBytes && (wholeTable || !atHead)
}

// pool has a limited number of slots, which it gives out in the order of asking. Those with one key count as one.
type pool struct {
	limit int
	mu    sync.Mutex
	held  map[any]int
	queue []waiter
}

type waiter struct {
	key      any
	admitted chan struct{}
}

func newPool(limit int) *pool { return &pool{limit: limit, held: map[any]int{}} }

func (p *pool) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.held)
}

// edit changes the pool, and then admits whoever can be.
func (p *pool) edit(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	p.queue = slices.DeleteFunc(p.queue, func(w waiter) bool {
		admits := p.held[w.key] > 0 || len(p.held) < p.limit
		if admits {
			p.held[w.key]++
			close(w.admitted)
		}
		return admits
	})
}

func (p *pool) giveBack(key any) {
	if p.held[key]--; p.held[key] == 0 {
		delete(p.held, key)
	}
}

// slot is one subscriber's claim on a pool. Any goroutine may release it. The zero value never waits.
type slot struct {
	of   *pool
	key  any
	held atomic.Bool
}

func (s *slot) take(ctx context.Context) error {
	if s.of == nil || s.held.Load() {
		return nil
	}
	own := waiter{s.key, make(chan struct{})}
	s.of.edit(func() { s.of.queue = append(s.of.queue, own) })
	select {
	case <-own.admitted:
		s.held.Store(true)
		return nil
	case <-ctx.Done():
	}
	s.of.edit(func() {
		if at := slices.Index(s.of.queue, own); at >= 0 {
			s.of.queue = slices.Delete(s.of.queue, at, at+1)
		} else {
			s.of.giveBack(s.key)
		}
	})
	return ctx.Err()
}

func (s *slot) release() {
	if s.held.Swap(false) {
		s.of.edit(func() { s.of.giveBack(s.key) })
	}
}

// slots are all that one subscriber may hold. A stall gives up the server's, and those of a group last to the end of the step.
type slots struct{ server, groupReplay, groupSmall slot }

// take waits for the slots that a step needs.
func (s *slots) take(ctx context.Context, plan feed.Plan) error {
	if plan.Estimate.Bytes <= smallStepBytes {
		return s.groupSmall.take(ctx)
	}
	if !isReplay(plan) {
		return nil
	}
	if err := s.groupReplay.take(ctx); err != nil {
		return err
	}
	return s.server.take(ctx)
}

func (s *slots) release() {
	s.server.release()
	s.groupReplay.release()
	s.groupSmall.release()
}

// releasing calls atStall when an event is not taken in time, and atEnd after each step and after the last event.
// The gate takes the slots again.
func releasing(events iter.Seq2[change.Event, error], atStall, atEnd func()) iter.Seq2[change.Event, error] {
	return func(yield func(change.Event, error) bool) {
		defer atEnd()
		for e, err := range events {
			if e.Op == change.OpCommit {
				atEnd()
			}
			stall := time.AfterFunc(stallTime, atStall)
			more := yield(e, err)
			if stall.Stop(); !more {
				return
			}
		}
	}
}
