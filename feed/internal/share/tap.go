package share

import (
	"context"
	"errors"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
)

// ErrOvertaken tells a slow reader that the rows it needs have left the window.
var ErrOvertaken = errors.New("the shared diff has moved on")

// Tap is one reader's place in an execution.
type Tap struct {
	execution *execution
	row       int64
}

// Row returns how many of the step's rows the tap is past.
func (t *Tap) Row() int64 { return t.row }

// Plan waits for what the manifests say of the step.
func (t *Tap) Plan(ctx context.Context) (change.Key, differ.Estimate, error) {
	r := t.execution
	r.diffs.mu.Lock()
	defer r.diffs.mu.Unlock()
	err := r.await(ctx, func() bool { return r.planned || r.finished })
	if err == nil && !r.planned {
		err = r.err
	}
	return r.pairedBy, r.estimate, err
}

// Peek lets the execution go ahead of its taps while the window has room, and returns the rows so far and whether those are all.
func (t *Tap) Peek(ctx context.Context, limit int64) (rows int64, whole bool, err error) {
	r := t.execution
	r.diffs.mu.Lock()
	defer r.diffs.mu.Unlock()
	r.demanded = true
	r.peekers++
	r.notify()
	err = r.await(ctx, func() bool { return r.finished || r.end > limit || !r.hasRoom(windowBytes) })
	r.peekers--
	if r.finished && r.err == nil {
		return r.counts.Rows(), true, err
	}
	return r.end, false, err
}

// Next returns the next batch, which the caller releases, or an empty one after the last.
func (t *Tap) Next(ctx context.Context) (change.Batch, error) {
	r := t.execution
	r.diffs.mu.Lock()
	defer r.diffs.mu.Unlock()
	if !r.demanded {
		r.demanded = true
		r.notify()
	}
	// A tap may have joined at the window's end, ahead of one that has stalled.
	r.reach(t.row)
	if err := r.await(ctx, func() bool { return t.row < r.end || r.finished }); err != nil {
		return change.Batch{}, err
	}
	if t.row < r.start || r.stopped {
		return change.Batch{}, ErrOvertaken
	}
	if t.row == r.end {
		return change.Batch{}, r.err
	}
	batch, err := r.read(t.row)
	if errors.Is(err, differ.ErrClosed) {
		err = ErrOvertaken
	}
	if err != nil {
		return change.Batch{}, err
	}
	if t.row < r.start {
		// The window moved on meanwhile, and this tap no longer keeps the execution alive.
		batch.Release()
		return change.Batch{}, ErrOvertaken
	}
	t.row += int64(batch.Len())
	r.reach(t.row)
	return batch, nil
}

// reach lets the execution go on, if a tap at the row is the fastest.
func (r *execution) reach(row int64) {
	if row > r.front {
		r.front = row
		r.trim()
		r.notify()
	}
}

// Counts returns the whole step's, once Next has returned the empty batch.
func (t *Tap) Counts() change.Counts {
	t.execution.diffs.mu.Lock()
	defer t.execution.diffs.mu.Unlock()
	return t.execution.counts
}

// Close waits for the execution to end, if no other tap needs it.
func (t *Tap) Close() {
	r := t.execution
	r.diffs.mu.Lock()
	at := slices.Index(r.taps, t)
	if at >= 0 {
		r.taps = slices.Delete(r.taps, at, at+1)
	}
	stopped := at >= 0 && len(r.taps) == 0 && r.diffs.abandon(r)
	r.diffs.mu.Unlock()
	if stopped {
		<-r.exited
	}
}
