// Package pump passes a reader's events to whatever takes them, and reads the next while the last is written.
package pump

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/panics"
)

// Target takes events from one goroutine, and may block for any time. Until it returns, two batches are held for it.
type Target interface {
	// Write keeps no batch once it returns.
	Write(context.Context, change.Event) error
	// Due is when to call Flush, or zero for never.
	Due() time.Time
	Flush(context.Context) error
}

// Run goes on until the events end, perhaps in readErr, or the target fails. Nothing reads once it returns.
func Run(ctx context.Context, read func(context.Context) iter.Seq2[change.Event, error], to Target) (readErr, err error) {
	reading, stop := context.WithCancel(ctx)
	events := make(chan change.Event)
	var ended error
	go func() {
		defer close(events)
		defer panics.Recover(&ended)
		for event, err := range read(reading) {
			if ended = cmp.Or(err, reading.Err()); ended != nil {
				return
			}
			event.Batch.Retain()
			events <- event
		}
	}()
	defer func() {
		stop()
		for unwanted := range events {
			unwanted.Batch.Release()
		}
	}()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for err == nil {
		due := to.Due()
		if timer.Stop(); !due.IsZero() {
			timer.Reset(time.Until(due))
		}
		select {
		case <-timer.C:
			err = to.Flush(ctx)
		case event, more := <-events:
			if !more {
				return ended, nil
			}
			err = to.Write(ctx, event)
			event.Batch.Release()
		}
	}
	return nil, err
}
