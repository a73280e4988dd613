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

// execution is one working out of a diff, read by any number of taps. It goes at the pace of the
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

	// peekers counts the taps that wait to know how many rows there are.
	peekers int

	taps   []*Tap
	window []*piece
	bytes  int64
	// The window holds the rows from start to end, and the fastest tap has those before front.
	start, front, end int64
}

func (r *execution) notify() {
	close(r.changed)
	r.changed = make(chan struct{})
}

// await is called with the lock held, and holds it again when it returns.
func (r *execution) await(ctx context.Context, ready func() bool) error {
	for !ready() {
		changed := r.changed
		r.diffs.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		r.diffs.mu.Lock()
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// isShared reports whether the view has several readers, so that rows are worth keeping after one has had them.
func (r *execution) isShared() bool { return r.diffs.views[r.view] > 1 }

func (r *execution) produce(ctx context.Context, s *plan.Step, beside []int) {
	defer close(r.exited)
	counts, err := r.diff(ctx, s, beside)
	// Another view's columns may be damaged, or the spill file full. Neither may stop these readers.
	if err != nil && beside != nil && ctx.Err() == nil {
		counts, err = r.diff(ctx, s, nil)
	}
	r.diffs.mu.Lock()
	defer r.diffs.mu.Unlock()
	r.counts, r.err, r.finished = counts, err, true
	r.notify()
}

func (r *execution) diff(ctx context.Context, s *plan.Step, beside []int) (counts change.Counts, err error) {
	defer panics.Recover(&err)
	totals, began := r.diffs, time.Now()
	request := s.Request(r.end) // only this goroutine moves the end
	request.Beside = beside
	diff, err := r.diffs.engine.Diff(ctx, request)
	if err != nil {
		return counts, err
	}
	defer diff.Close()
	totals.waited.Add(int64(time.Since(began)))
	eager := s.To != nil && s.To.Operation == "append" && diff.Estimate().Bytes <= eagerFileBytes
	if err := r.announce(ctx, diff, eager); err != nil {
		return counts, err
	}
	totals.count.Add(1)
	began = time.Now()
	err = diff.Each(ctx, func(batch change.Batch) error {
		totals.waited.Add(int64(time.Since(began)))
		defer func() { began = time.Now() }()
		return r.offer(ctx, keep(r.diffs.engine, batch), eager)
	})
	totals.waited.Add(int64(time.Since(began)))
	return diff.Counts(), cmp.Or(err, ctx.Err())
}

// announce publishes the plan, and waits until the rows are wanted.
func (r *execution) announce(ctx context.Context, diff *differ.Diff, eager bool) error {
	key, estimate := diff.Key(), diff.Estimate()
	r.diffs.mu.Lock()
	defer r.diffs.mu.Unlock()
	r.pairedBy, r.estimate, r.planned = key, estimate, true
	r.notify()
	return r.await(ctx, func() bool { return r.demanded || eager && !r.diffs.engine.Crowded() })
}

// offer adds a piece to the window, and waits until the next one is wanted.
func (r *execution) offer(ctx context.Context, p *piece, eager bool) error {
	r.diffs.mu.Lock()
	defer r.diffs.mu.Unlock()
	if r.stopped {
		p.close()
		return context.Canceled
	}
	r.add(p)
	r.notify()
	return r.await(ctx, func() bool {
		return r.front == r.end || eager && r.hasRoom(eagerBytes) || r.peekers > 0 && r.hasRoom(windowBytes)
	})
}
