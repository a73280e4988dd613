package watcher

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/table"
)

// Watch follows one table. It is safe for concurrent use.
//
// It goes on polling after any error, so a table that returns, or a
// permission that is granted, is picked up again.
type Watch struct {
	watcher *Watcher
	catalog Catalog
	name    Name
	every   time.Duration // zero if the interval follows the table's activity
	listing *listing      // nil if the table is polled on its own
	nudges  chan struct{}
	stop    context.CancelFunc
	done    chan struct{}
	streak  faultStreak // only the polling goroutine touches it

	mu                sync.Mutex
	latest            *table.Table
	floor             *table.Table // a predecessor's version, until there is a latest; its store is out of date
	status            Status
	restriction       error         // the catalog's, until a poll succeeds
	polledAt          time.Time     // when the last poll began that found latest
	activeAt          time.Time     // the start, or the last commit or nudge
	started, finished int64         // polls
	refreshing        int           // callers who wait for a poll to finish, whatever it finds
	retrying          bool          // its own last poll failed, so it polls on its own timer and ignores listings
	changed           chan struct{} // closed and replaced to wake those who wait
}

// Status says how the polls of a table are going.
type Status struct {
	LastPoll, LastSuccess time.Time
	// Err is what the last poll ended in.
	Err error
	// Polls and Failures count from the start.
	Polls, Failures int64
}

// Current returns the newest version seen. It waits for the first poll only, and
// fails if no poll has worked yet or if the last one ended in a lasting error.
func (w *Watch) Current(ctx context.Context) (*table.Table, error) {
	return w.await(ctx, func() (*table.Table, error) {
		if w.latest != nil && retry.Unavailable(w.status.Err) {
			return w.latest, nil
		}
		return w.outcome()
	})
}

// Next waits for a version other than after. It rides out faults that a retry may cure, and returns
// the others. If the name has passed to another table, that is [ErrReplaced] and Current has the new one.
func (w *Watch) Next(ctx context.Context, after *table.Table) (*table.Table, error) {
	return w.await(ctx, func() (*table.Table, error) {
		switch {
		case errors.Is(w.status.Err, ErrRestricted):
			return nil, w.status.Err
		case w.latest == nil || w.latest == after:
			if retry.Unavailable(w.status.Err) {
				return nil, nil
			}
			return nil, w.status.Err
		case after != nil && w.latest.UUID() != after.UUID():
			return nil, replacedError(w.name, after, w.latest)
		default:
			return w.latest, nil
		}
	})
}

// Refresh returns the outcome of a poll that starts after the call. Concurrent calls share one.
func (w *Watch) Refresh(ctx context.Context) (*table.Table, error) {
	w.mu.Lock()
	wanted := w.started + 1
	w.refreshing++
	w.wake()
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.refreshing--
	}()
	return w.await(ctx, func() (*table.Table, error) {
		if w.finished < wanted {
			return nil, nil
		}
		return w.outcome()
	})
}

// Nudge asks for a poll at once, and does not wait for it. Nudges during a poll cause one more.
// An idle table is polled as often as a busy one again.
func (w *Watch) Nudge() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.markActive()
	w.wake()
}

// markActive ends a table's idleness. The caller holds the lock.
func (w *Watch) markActive() {
	if w.listing != nil && w.every == 0 && w.interval() > defaultPoll {
		signal(w.listing.active)
	}
	w.activeAt = time.Now()
}

func (w *Watch) wake() { signal(w.nudges) }

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// Status reports on the polls so far.
func (w *Watch) Status() Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.status
}

// Polled returns the newest version seen, or nil, and when the last poll began that found it.
func (w *Watch) Polled() (*table.Table, time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.latest, w.polledAt
}

// Close stops the polls, and fails the calls that wait for one.
func (w *Watch) Close() {
	w.stop()
	<-w.done
	w.watcher.leave(w)
}

func (w *Watch) outcome() (*table.Table, error) {
	if w.status.Err != nil {
		return nil, w.status.Err
	}
	return w.latest, nil
}

// await calls answer under the lock, now and after each change, until it has a table or an error.
func (w *Watch) await(ctx context.Context, answer func() (*table.Table, error)) (*table.Table, error) {
	for {
		w.mu.Lock()
		found, err := answer()
		changed := w.changed
		w.mu.Unlock()
		if found != nil || err != nil {
			return found, err
		}
		select {
		case <-changed:
		case <-w.done:
			return nil, closedError(w.name)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (w *Watch) known() *table.Table {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.latest
}

// record stores a poll's outcome. The caller holds the lock.
func (w *Watch) record(began time.Time, found *table.Table, err error) {
	before := w.status.Err
	switch {
	case err == nil || errors.Is(err, ErrRestricted):
		w.restriction = err
	case w.restriction != nil:
		// No other fault may let readers go on with the last version.
		err = fmt.Errorf("%w (and the last poll failed: %s)", w.restriction, err.Error())
	}
	if err == nil && found != w.latest {
		w.markActive()
	}
	news := err != nil || before != nil || found != w.latest
	w.status.LastPoll, w.status.Err = time.Now(), err
	w.status.Polls++
	if err == nil && (found != w.latest || began.After(w.polledAt)) {
		w.polledAt = began
	}
	if err == nil {
		w.latest, w.floor, w.status.LastSuccess = found, nil, w.status.LastPoll
	} else {
		w.status.Failures++
	}
	if news || w.refreshing > 0 {
		close(w.changed)
		w.changed = make(chan struct{})
	}
}
