package window

import (
	"slices"
	"time"
)

// graceShare is the part of a table's horizon that counts as "just before" expiry.
const graceShare = 20

// Patience says how long a consumer may keep the publisher waiting. The zero value is for ever.
type Patience struct {
	// MaxWait is how long it may do so without any progress.
	MaxWait time.Duration
	// Expiry is when a snapshot that the publisher needs may expire, and Horizon how long the table keeps snapshots.
	Expiry  time.Time
	Horizon time.Duration
}

// deadline returns when a consumer is given up, or zero. One that makes progress is given up only for the sake of others.
func (p Patience) deadline(c *consumer, othersWait bool) (deadline time.Time) {
	if c.held.IsZero() {
		return deadline
	}
	stalled := latest(c.held, c.progressed)
	if grace := p.Horizon / graceShare; !p.Expiry.IsZero() && othersWait {
		deadline = latest(p.Expiry.Add(-grace), c.held.Add(grace))
	} else if !p.Expiry.IsZero() {
		deadline = latest(p.Expiry.Add(-grace), stalled.Add(grace))
	}
	if sooner := stalled.Add(p.MaxWait); p.MaxWait > 0 && (deadline.IsZero() || sooner.Before(deadline)) {
		return sooner
	}
	return deadline
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
