package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/table"
)

// pauses gives up only for a reader with an end. One that follows tries for ever.
var pauses = retry.Policy{First: 100 * time.Millisecond, Longest: 15 * time.Second, Attempts: 6}

// recoverFrom returns nil if the reader should try again after the error.
func (r *Reader) recoverFrom(ctx context.Context, err error) error {
	if stopped := cmp.Or(context.Cause(r.feed.open), ctx.Err()); stopped != nil {
		return stopped
	}
	r.feed.totals.faults.Add(1)
	pause, again := r.backoff.Next(err)
	if change.IsLost(err) || errors.Is(err, fs.ErrNotExist) {
		if err = r.checkHistory(ctx, err, again); err == nil {
			return nil
		}
	}
	if change.ReasonOf(err) != change.Unavailable || r.planner.Bounded && !again {
		return err
	}
	r.options.Logger.Warn("trying again", "table", r.feed.name, "reader", r.options.Reader, "in", pause.Round(time.Millisecond), "error", r.options.Redact(err))
	r.update(func(status *ReaderStatus) { status.Retrying = r.options.Redact(err) })
	return retry.Sleep(ctx, pause)
}

// checkHistory asks the catalog about a snapshot or a file that is missing: it may have just expired, or be newer than what is known.
func (r *Reader) checkHistory(ctx context.Context, missing error, again bool) error {
	version, err := r.feed.source.Refresh(ctx)
	if err != nil {
		return err
	}
	forgot := errors.Is(missing, fs.ErrNotExist) && forgetFiles(version)
	if version.UUID() != r.journal.At.Table {
		missing = errReplaced(r.journal.At.Table, version)
	} else if version != r.planner.Version || forgot {
		if err := r.adopt(ctx, version); err != nil {
			return err
		}
		r.dropPlan()
		// A file that is still missing in a newer version did not expire.
		if err := r.planAhead(ctx); err != nil {
			missing = err
		} else if change.IsLost(missing) || again {
			return nil
		}
	}
	if change.ReasonOf(missing) == change.Damaged && errors.Is(missing, fs.ErrNotExist) {
		return fmt.Errorf("%w: restore it, or give --relocate if it has moved", missing)
	}
	if !change.IsLost(missing) || !r.options.ResetOnLostHistory {
		return missing
	}
	r.options.Logger.Warn("resetting the feed", "table", r.feed.name, "reader", r.options.Reader, "cause", r.options.Redact(missing))
	return r.reset(ctx, version)
}

// forgetFiles has a catalog's history look at its files again, after one was found missing. It reports whether there is such a history.
func forgetFiles(version *table.Table) bool {
	history, kept := version.History().(table.CatalogHistory)
	if kept {
		history.Forget()
	}
	return kept
}

// fail ends a reader. A fault in the table's files concerns all its readers, so the feed's status keeps it.
func (r *Reader) fail(err error) error {
	err = r.explain(err)
	reason := change.ReasonOf(err)
	if len(r.steps) > 0 && (reason == change.Damaged || reason == change.Denied || reason == change.Unsupported && !r.options.Upsert) {
		r.feed.noteOutcome(r.steps[0].Start, Failure{Reader: r.options.Reader, Err: err, Time: time.Now()})
	}
	return err
}

// explain is the one exit of a feed's errors. It names the table, and redacts what that withholds.
func (f *Feed) explain(err error) error {
	if err = f.Defaults().Redact(err); errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("table %q: %w", f.name, err)
}

// explain also redacts what the reader alone withholds.
func (r *Reader) explain(err error) error { return r.feed.explain(r.options.Redact(err)) }
