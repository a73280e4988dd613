// Package retry is the one backoff: how long to wait after a fault that a retry may cure, and when to give up.
package retry

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/feedd/feedd/change"
)

// Policy makes pauses that double from First to Longest, each give or take a quarter.
type Policy struct {
	First, Longest time.Duration
	// Attempts and Within, if set, give up after so many faults in a row, or once the next attempt would start that long after the first fault.
	Attempts int
	Within   time.Duration
}

// Backoff counts the faults in a row of one loop. It is for one goroutine.
type Backoff struct {
	policy Policy
	pauses backoff.ExponentialBackOff
	faults int
	since  time.Time
}

// Start returns a backoff that has met no fault.
func (p Policy) Start() *Backoff {
	return &Backoff{policy: p, pauses: backoff.ExponentialBackOff{InitialInterval: p.First, MaxInterval: p.Longest, Multiplier: 2, RandomizationFactor: 0.25}}
}

// Next counts a fault, and returns the pause before the next attempt, which is at least what [After] asked for.
// It returns false once the policy gives up.
func (b *Backoff) Next(fault error) (pause time.Duration, again bool) {
	if b.faults++; b.faults == 1 {
		b.since = time.Now()
	}
	pause = max(b.pauses.NextBackOff(), Asked(fault))
	spent := b.policy.Attempts > 0 && b.faults >= b.policy.Attempts
	late := b.policy.Within > 0 && time.Since(b.since)+pause > b.policy.Within
	return pause, !spent && !late
}

// Faults returns the number of faults since the last [Backoff.Reset].
func (b *Backoff) Faults() int { return b.faults }

// Reset records a success.
func (b *Backoff) Reset() {
	b.faults = 0
	b.pauses.Reset()
}

// While repeats an attempt for as long as it ends in a curable fault and the policy allows.
// A failure after ctx has ended is ctx's error.
func (p Policy) While(ctx context.Context, curable func(fault error) bool, attempt func() error) error {
	for b := p.Start(); ; {
		err := attempt()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil || !curable(err) {
			return err
		}
		pause, again := b.Next(err)
		if !again {
			return err
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// Unavailable reports whether a fault is [change.Unavailable], which is what most callers of [Policy.While] can wait out.
func Unavailable(fault error) bool { return change.ReasonOf(fault) == change.Unavailable }

// Sleep waits, or returns the context's error if that ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type askedPause struct {
	error
	pause time.Duration
}

func (a askedPause) Unwrap() error { return a.error }

// After marks a fault whose source has said how long to wait.
func After(fault error, pause time.Duration) error { return askedPause{fault, pause} }

// Asked returns the pause that [After] put on a fault, or zero.
func Asked(fault error) time.Duration {
	asked, _ := errors.AsType[askedPause](fault)
	return asked.pause
}
