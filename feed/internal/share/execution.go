package share

import (
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/internal/panics"
)

const (
	// windowBytes is how far a reader may fall behind the fastest before it needs a diff of its own.
	windowBytes = 32 << 20
	// An append of up to eagerFileBytes is read before any reader asks, as far as eagerBytes.
	eagerFileBytes, eagerBytes = 256 << 10, 1 << 20
)

// execution is one working out of a diff, read by any number of taps. It goes at the pace of the
// fastest, and keeps a window of the batches behind that one, as memory allows.
type execution struct {
	diffs   *Diffs
	key     Key
	cancel  context.CancelFunc
	exited  chan struct{}
	expiry  *time.Timer
	changed chan struct{} // closed and replaced at each change

	planned, demanded, finished, stopped bool

	pairedBy change.Key
	estimate differ.Estimate
	counts   change.Counts
	err      error

	// peekers counts the taps that wait to know how many rows there are.
	peekers int

	taps   []*Tap
	window []piece
	bytes  int64
	// The window holds the rows from start to end, and the fastest tap has those before front.
	start, front, end int64
}

type piece struct {
	batch change.Batch
	bytes int64
	// repay is nil if the engine could not spare the bytes.
	repay func()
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

func (r *execution) produce(ctx context.Context, s *plan.Step, skip int64) {
	defer close(r.exited)
	counts, err := r.diff(ctx, s, skip)
	r.diffs.mu.Lock()
	defer r.diffs.mu.Unlock()
	r.counts, r.err, r.finished = counts, err, true
	r.notify()
}

func (r *execution) diff(ctx context.Context, s *plan.Step, skip int64) (counts change.Counts, err error) {
	defer panics.Recover(&err)
	totals, began := r.diffs, time.Now()
	diff, err := r.diffs.engine.Diff(ctx, s.Request(skip))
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
	for batch, err := range diff.Batches(ctx) {
		totals.waited.Add(int64(time.Since(began)))
		if err == nil {
			err = r.offer(ctx, batch, eager)
		}
		if err != nil {
			return counts, err
		}
		began = time.Now()
	}
	totals.waited.Add(int64(time.Since(began)))
	return diff.Counts(), ctx.Err()
}

// announce publishes the plan, and waits until the rows are wanted.
func (r *execution) announce(ctx context.Context, diff *differ.Diff, eager bool) error {
	key, estimate := diff.Key(), diff.Estimate()
	r.diffs.mu.Lock()
	defer r.diffs.mu.Unlock()
	r.pairedBy, r.estimate, r.planned = key, estimate, true
	r.notify()
	return r.await(ctx, func() bool { return eager || r.demanded })
}

// offer adds a batch to the window, and waits until the next one is wanted.
func (r *execution) offer(ctx context.Context, batch change.Batch, eager bool) error {
	r.diffs.mu.Lock()
	defer r.diffs.mu.Unlock()
	if r.stopped {
		return context.Canceled
	}
	if batch.Len() == 0 {
		return nil
	}
	batch.Retain()
	added := piece{batch: batch, bytes: int64(batch.Len()) + recordBytes(batch.Before) + recordBytes(batch.After)}
	if r.diffs.shared || r.peekers > 0 {
		if repay, ok := r.diffs.engine.Hold(added.bytes); ok {
			added.repay = repay
		}
	}
	r.window, r.bytes, r.end = append(r.window, added), r.bytes+added.bytes, r.end+int64(batch.Len())
	r.notify()
	return r.await(ctx, func() bool { return r.front == r.end || eager && r.bytes < eagerBytes || r.peekers > 0 && r.hasRoom() })
}

func (r *execution) hasRoom() bool {
	return r.bytes < eagerBytes || r.bytes < windowBytes && r.window[len(r.window)-1].repay != nil
}

// trim drops what the fastest tap has had and the window cannot keep, and lets go of the taps that needed it.
func (r *execution) trim() {
	count, row, bytes := 0, r.start, r.bytes
	for i, p := range r.window {
		if row += int64(p.batch.Len()); row > r.front {
			break
		}
		// A little is kept whatever the budget says, or a busy engine would be sent one diff for each reader.
		if !r.diffs.shared || bytes > windowBytes || p.repay == nil && bytes > eagerBytes {
			count = i + 1
		}
		bytes -= p.bytes
	}
	r.drop(count)
	r.taps = slices.DeleteFunc(r.taps, func(t *Tap) bool { return t.row < r.start })
}

func (r *execution) drop(count int) {
	for _, p := range r.window[:count] {
		r.start, r.bytes = r.start+int64(p.batch.Len()), r.bytes-p.bytes
		p.batch.Release()
		if p.repay != nil {
			p.repay()
		}
	}
	r.window = slices.Delete(r.window, 0, count)
}

func recordBytes(record arrow.RecordBatch) (bytes int64) {
	if record == nil {
		return 0
	}
	for _, column := range record.Columns() {
		bytes += int64(column.Data().SizeInBytes())
	}
	return bytes
}
