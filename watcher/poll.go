package watcher

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/table"
)

// minFaults is how many polls in a row must fail in the same way, however long they take.
const minFaults = 3

// faultStreak is a run of polls of a known table that failed in the same way.
type faultStreak struct {
	reason change.Reason
	since  time.Time
	polls  int
	// missing says whether the table was dropped or renamed, once that has been looked into.
	missing error
}

// confirms counts a fault, and reports whether it has now lasted long enough to be reported.
func (s *faultStreak) confirms(fault error, grace time.Duration) bool {
	if reason := change.ReasonOf(fault); s.polls == 0 || s.reason != reason {
		*s = faultStreak{reason: reason, since: time.Now()}
	}
	s.polls++
	return s.polls >= minFaults && time.Since(s.since) >= grace
}

func (w *Watch) run(ctx context.Context) {
	defer close(w.done)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for backoff := newBackoff(w.every); ; {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case <-w.nudges:
		}
		err := w.poll(ctx)
		wait := pause(w.lockedInterval(), backoff, err)
		if err == nil && w.listing != nil {
			timer.Stop()
		} else {
			timer.Reset(aligned(wait, cmp.Or(w.every, defaultPoll)))
		}
	}
}

func (w *Watch) poll(ctx context.Context) error {
	w.mu.Lock()
	w.started++
	known, newest, before := w.latest, cmp.Or(w.latest, w.floor), w.status.Err
	select {
	case <-w.nudges: // this poll answers it
	default:
	}
	w.mu.Unlock()

	began := time.Now()
	found, err := w.watcher.load(ctx, w.catalog, w.name, known)
	if newest != nil {
		err = w.checkAnswer(ctx, newest, found, err)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	w.watcher.logChange(before, err, "table", w.name.String())

	w.mu.Lock()
	defer w.mu.Unlock()
	w.finished++
	w.retrying = err != nil
	w.record(began, found, err)
	return err
}

func (w *Watcher) load(ctx context.Context, catalog Catalog, name Name, known *table.Table) (*table.Table, error) {
	return request(ctx, w, func(ctx context.Context) (*table.Table, error) { return catalog.Load(ctx, name, known) })
}

// logChange logs when polls start to fail, fail in another way, or work again.
func (w *Watcher) logChange(before, now error, subject ...any) {
	switch {
	case now != nil && (before == nil || change.ReasonOf(before) != change.ReasonOf(now)):
		w.options.Logger.Warn("poll failed", append(subject, "error", now)...)
	case now == nil && before != nil:
		w.options.Logger.Info("polls work again", subject...)
	}
}

// checkAnswer examines an answer about a table that has been seen before, and returns nil to accept it.
func (w *Watch) checkAnswer(ctx context.Context, known, found *table.Table, err error) error {
	grace := w.watcher.options.Grace
	switch {
	case retry.Unavailable(err) || errors.Is(err, ErrRestricted):
		return err
	case err != nil && !w.streak.confirms(err, grace):
		return unconfirmedError(err)
	case errors.Is(err, ErrNoTable):
		if w.streak.missing == nil {
			w.streak.missing = w.explainMissing(ctx, known)
		}
		return w.streak.missing
	case err != nil:
		return err
	case found != known && older(found, known):
		if stale := staleError(w.name, found); !w.streak.confirms(stale, grace) || !w.wentBack(ctx, known, found) {
			return stale
		}
	}
	w.streak = faultStreak{}
	return nil
}

// wentBack reports whether an older version can be the truth. An older table can take over a name, as when two are swapped.
func (w *Watch) wentBack(ctx context.Context, known, found *table.Table) bool {
	rewinder, ok := w.catalog.(Rewinder)
	if swapped := found.UUID() != known.UUID(); swapped || !ok {
		return swapped
	}
	rewinds, _ := request(ctx, w.watcher, func(ctx context.Context) (bool, error) { return rewinder.Rewinds(ctx, known), nil })
	return rewinds
}

// older reports whether a came before b. Writers' clocks skew, so they decide only when nothing else can.
func older(a, b *table.Table) bool {
	switch {
	case a.UUID() != b.UUID():
		return a.UpdatedAt().Before(b.UpdatedAt())
	case slices.Contains(a.MetadataLog(), b.MetadataLocation()):
		return false
	case slices.Contains(b.MetadataLog(), a.MetadataLocation()):
		return true
	case a.LastSequenceNumber() > b.LastSequenceNumber():
		return false
	case a.LastSequenceNumber() < b.LastSequenceNumber():
		// A later time here is a commit on top of an old version that was registered again.
		return !a.UpdatedAt().After(b.UpdatedAt())
	default:
		return a.UpdatedAt().Before(b.UpdatedAt())
	}
}
