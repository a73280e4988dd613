package delivery

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/panics"
)

// pump writes a reader's events to a destination, and flushes it whenever that is due. The next event is read while the last is written.
func (s *Session) pump(ctx context.Context, read func(context.Context) iter.Seq2[change.Event, error], to Destination) error {
	reading, stop := context.WithCancel(ctx)
	events := make(chan change.Event)
	var readErr error
	go func() {
		defer close(events)
		defer panics.Recover(&readErr)
		for event, err := range read(reading) {
			if readErr = cmp.Or(err, reading.Err()); readErr != nil {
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
	for {
		due := to.Due()
		if timer.Stop(); !due.IsZero() {
			timer.Reset(time.Until(due))
		}
		var err error
		select {
		case <-timer.C:
			err = to.Flush(ctx)
		case event, more := <-events:
			if !more {
				// Whole steps that came before a fault are still good.
				if !due.IsZero() && ctx.Err() == nil {
					err = to.Flush(ctx)
				}
				return cmp.Or(ctx.Err(), err, readErr)
			}
			s.writing = event.Step
			err = to.Write(ctx, event)
			event.Batch.Release()
		}
		if err != nil {
			return err
		}
	}
}
