package watcher

import (
	"math/rand/v2"
	"time"

	"github.com/feedd/feedd/internal/retry"
)

// A table whose interval is not set is polled every second, or after a sixtieth of the time for which it has been idle, up to longestIdlePoll.
const (
	defaultPoll     = time.Second
	idleShare       = 60
	longestIdlePoll = 30 * time.Second
	longestBackoff  = 15 * time.Second
)

// interval returns the time between two polls that work. The caller holds the lock.
func (w *Watch) interval() time.Duration {
	if w.every > 0 {
		return w.every
	}
	return min(max(time.Since(w.activeAt)/idleShare, defaultPoll), longestIdlePoll)
}

func (w *Watch) lockedInterval() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.interval()
}

// newBackoff returns the pauses after failed polls, for an interval that may be zero.
func newBackoff(every time.Duration) *retry.Backoff {
	if every == 0 {
		every = defaultPoll
	}
	return retry.Policy{First: min(every, time.Second), Longest: max(every, longestBackoff)}.Start()
}

// pause returns the wait after a poll that ended in err.
func pause(interval time.Duration, backoff *retry.Backoff, err error) time.Duration {
	if err != nil {
		wait, _ := backoff.Next(err)
		return wait
	}
	backoff.Reset()
	// Within a tenth either way, so that tables and replicas that started together drift apart.
	return interval + rand.N(interval/5+1) - interval/10
}

// aligned lengthens a wait by at most a twentieth of the interval, so that many tables' polls
// fall together. Waking the process costs more than a poll of an unchanged table does.
func aligned(wait, interval time.Duration) time.Duration {
	tick := max(interval/20, 1)
	return wait + (tick-time.Duration(time.Now().Add(wait).UnixNano())%tick)%tick
}
