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

// Iterator is one reader's place in an execution.
type Iterator struct {
	execution *execution
	row       int64
}

// Row returns how many of the step's rows the iterator is past.
func (it *Iterator) Row() int64 { return it.row }

// Plan waits for what the manifests say of the step.
func (it *Iterator) Plan(ctx context.Context) (change.Key, differ.Estimate, error) {
	e := it.execution
	e.diffs.mu.Lock()
	defer e.diffs.mu.Unlock()
	err := e.await(ctx, func() bool { return e.planned || e.finished })
	if err == nil && !e.planned {
		err = e.err
	}
	return e.pairedBy, e.estimate, err
}

// Peek lets the execution go ahead of its iterators while the window has room, and returns the rows so far and whether those are all.
func (it *Iterator) Peek(ctx context.Context, limit int64) (rows int64, whole bool, err error) {
	e := it.execution
	e.diffs.mu.Lock()
	defer e.diffs.mu.Unlock()
	e.demanded = true
	e.peekers++
	e.notify()
	err = e.await(ctx, func() bool { return e.finished || e.end > limit || !e.hasRoom(windowBytes) })
	e.peekers--
	if e.finished && e.err == nil {
		return e.counts.Rows(), true, err
	}
	return e.end, false, err
}

// Next returns the next batch, which the caller releases, or an empty one after the last.
func (it *Iterator) Next(ctx context.Context) (change.Batch, error) {
	e := it.execution
	e.diffs.mu.Lock()
	defer e.diffs.mu.Unlock()
	if !e.demanded {
		e.demanded = true
		e.notify()
	}
	// An iterator may have joined at the window's end, ahead of one that has stalled.
	e.reach(it.row)
	if err := e.await(ctx, func() bool { return it.row < e.end || e.finished }); err != nil {
		return change.Batch{}, err
	}
	if it.row < e.start || e.stopped {
		return change.Batch{}, ErrOvertaken
	}
	if it.row == e.end {
		return change.Batch{}, e.err
	}
	batch, err := e.read(it.row)
	if errors.Is(err, differ.ErrClosed) {
		err = ErrOvertaken
	}
	if err != nil {
		return change.Batch{}, err
	}
	if it.row < e.start {
		// The window moved on meanwhile, and this iterator no longer keeps the execution alive.
		batch.Release()
		return change.Batch{}, ErrOvertaken
	}
	it.row += int64(batch.Len())
	e.reach(it.row)
	return batch, nil
}

// reach lets the execution go on, if an iterator at the row is the fastest.
func (e *execution) reach(row int64) {
	if row > e.front {
		e.front = row
		e.trim()
		e.notify()
	}
}

// Counts returns the whole step's, once Next has returned the empty batch.
func (it *Iterator) Counts() change.Counts {
	it.execution.diffs.mu.Lock()
	defer it.execution.diffs.mu.Unlock()
	return it.execution.counts
}

// Close waits for the execution to end, if no other iterator needs it.
func (it *Iterator) Close() {
	e := it.execution
	e.diffs.mu.Lock()
	at := slices.Index(e.iterators, it)
	if at >= 0 {
		e.iterators = slices.Delete(e.iterators, at, at+1)
	}
	stopped := at >= 0 && len(e.iterators) == 0 && e.diffs.abandon(e)
	e.diffs.mu.Unlock()
	if stopped {
		<-e.exited
	}
}
