package share

import (
	"cmp"
	"context"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/internal/panics"
)

// An append of up to eagerFileBytes is read before any reader asks, as far as eagerBytes.
const eagerFileBytes, eagerBytes = 256 << 10, 1 << 20

// execution is one working out of a diff, read by any number of iterators. It goes at the pace of the
// fastest, and keeps a window of the batches behind that one.
type execution struct {
	diffs         *Diffs
	key           Key
	view          uint64
	cancel        context.CancelFunc
	exited        chan struct{}
	expiry, stall *time.Timer
	changed       chan struct{} // closed and replaced at each change

	planned, demanded, finished, stopped bool

	pairedBy change.Key
	estimate differ.Estimate
	counts   change.Counts
	err      error

	// peekers counts the iterators that wait to know how many rows there are.
	peekers int

	iterators []*Iterator
	window    []*piece
	bytes     int64
	// The window holds the rows from start to end, and the fastest iterator has those before front.
	start, front, end int64
}

func (e *execution) notify() {
	close(e.changed)
	e.changed = make(chan struct{})
}

// await is called with the lock held, and holds it again when it returns.
func (e *execution) await(ctx context.Context, ready func() bool) error {
	for !ready() {
		changed := e.changed
		e.diffs.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		e.diffs.mu.Lock()
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// isShared reports whether the view has several readers, so that rows are worth keeping after one has had them.
func (e *execution) isShared() bool { return e.diffs.views[e.view] > 1 }

func (e *execution) produce(ctx context.Context, s *plan.Step, beside []int) {
	defer close(e.exited)
	counts, err := e.diff(ctx, s, beside)
	// Another view's columns may be damaged, or the spill file full. Neither may stop these readers.
	if err != nil && beside != nil && ctx.Err() == nil {
		counts, err = e.diff(ctx, s, nil)
	}
	e.diffs.mu.Lock()
	defer e.diffs.mu.Unlock()
	e.counts, e.err, e.finished = counts, err, true
	e.notify()
}

func (e *execution) diff(ctx context.Context, s *plan.Step, beside []int) (counts change.Counts, err error) {
	defer panics.Recover(&err)
	totals, began := e.diffs, time.Now()
	request := s.Request(e.end) // only this goroutine moves the end
	request.Beside = beside
	diff, err := e.diffs.engine.Diff(ctx, request)
	if err != nil {
		return counts, err
	}
	defer diff.Close()
	totals.waited.Add(int64(time.Since(began)))
	eager := s.To != nil && s.To.Operation == "append" && diff.Estimate().Bytes <= eagerFileBytes
	if err := e.announce(ctx, diff, eager); err != nil {
		return counts, err
	}
	totals.count.Add(1)
	began = time.Now()
	err = diff.Each(ctx, func(batch change.Batch) error {
		totals.waited.Add(int64(time.Since(began)))
		defer func() { began = time.Now() }()
		return e.offer(ctx, keep(e.diffs.engine, batch), eager)
	})
	totals.waited.Add(int64(time.Since(began)))
	return diff.Counts(), cmp.Or(err, ctx.Err())
}

// announce publishes the plan, and waits until the rows are wanted.
func (e *execution) announce(ctx context.Context, diff *differ.Diff, eager bool) error {
	key, estimate := diff.Key(), diff.Estimate()
	e.diffs.mu.Lock()
	defer e.diffs.mu.Unlock()
	e.pairedBy, e.estimate, e.planned = key, estimate, true
	e.notify()
	return e.await(ctx, func() bool { return e.demanded || eager && !e.diffs.engine.Crowded() })
}

// offer adds a piece to the window, and waits until the next one is wanted.
func (e *execution) offer(ctx context.Context, p *piece, eager bool) error {
	e.diffs.mu.Lock()
	defer e.diffs.mu.Unlock()
	if e.stopped {
		p.close()
		return context.Canceled
	}
	e.add(p)
	e.notify()
	return e.await(ctx, func() bool {
		return e.front == e.end || eager && e.hasRoom(eagerBytes) || e.peekers > 0 && e.hasRoom(windowBytes)
	})
}
