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

// minDoubts is how many polls in a row must bring bad news, however long they take.
const minDoubts = 3

// doubt is a run of polls that brought the same kind of bad news about a known table.
type doubt struct {
	reason change.Reason
	since  time.Time
	polls  int
	// missing says whether the table was dropped or renamed, once that has been looked into.
	missing error
}

// believes counts a piece of bad news, and reports whether it has now lasted long enough.
func (d *doubt) believes(news error, grace time.Duration) bool {
	if reason := change.ReasonOf(news); d.polls == 0 || d.reason != reason {
		*d = doubt{reason: reason, since: time.Now()}
	}
	d.polls++
	return d.polls >= minDoubts && time.Since(d.since) >= grace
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
			timer.Reset(onBeat(wait, cmp.Or(w.every, defaultPoll)))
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
		err = w.judge(ctx, newest, found, err)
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

// judge weighs an answer about a table that has been seen before, and returns nil to accept it.
func (w *Watch) judge(ctx context.Context, known, found *table.Table, err error) error {
	grace := w.watcher.options.Grace
	switch {
	case retry.Unavailable(err) || errors.Is(err, ErrRestricted):
		return err
	case err != nil && !w.doubt.believes(err, grace):
		return doubtError(err)
	case errors.Is(err, ErrNoTable):
		if w.doubt.missing == nil {
			w.doubt.missing = w.explainMissing(ctx, known)
		}
		return w.doubt.missing
	case err != nil:
		return err
	case found != known && older(found, known):
		if stale := staleError(w.name, found); !w.doubt.believes(stale, grace) || !w.wentBack(ctx, known, found) {
			return stale
		}
	}
	w.doubt = doubt{}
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
