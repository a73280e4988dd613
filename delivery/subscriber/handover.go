package subscriber

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/feedd/feedd/change"
)

// handover passes a feed's events to the goroutine that sends them, which releases their batches.
type handover struct {
	events chan<- change.Event
	// patience doubles with each stall within a step, so a subscriber that is merely slow restarts its diff only a few times.
	patience time.Duration
	// release gives up the subscriber's turn to replay.
	release func()
}

// run needs a sequence that, ranged over again, goes on after the last event.
func (h *handover) run(ctx context.Context, feed iter.Seq2[change.Event, error]) error {
	for {
		waiting, stalled, err := h.untilStall(ctx, feed)
		if refused, ok := errors.AsType[refusal](err); ok {
			return refused.cause
		}
		if !stalled {
			return err
		}
		select {
		case h.events <- waiting:
		case <-ctx.Done():
			waiting.Batch.Release()
			return ctx.Err()
		}
	}
}

// untilStall leaves the feed, which frees its diff, if the sender does not take an event in time.
func (h *handover) untilStall(ctx context.Context, feed iter.Seq2[change.Event, error]) (waiting change.Event, stalled bool, err error) {
	defer h.release()
	timer := time.NewTimer(h.patience)
	defer timer.Stop()
	for e, err := range feed {
		if err != nil {
			return waiting, false, err
		}
		if e.Op == change.OpCommit {
			h.release()
			h.patience = firstPatience
		}
		e.Batch.Retain()
		timer.Reset(h.patience)
		select {
		case h.events <- e:
		case <-ctx.Done():
			return e, true, nil
		case <-timer.C:
			h.patience *= 2
			return e, true, nil
		}
	}
	return waiting, false, nil
}
