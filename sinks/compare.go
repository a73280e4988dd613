package sinks

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/sinks/internal/keyed"
)

type (
	// Comparison says what to do with the rows in which a copy differs.
	Comparison = keyed.Handling
	// Difference is a row in which a copy differs from its table.
	Difference = keyed.Difference
	// Result is what a comparison has found.
	Result = keyed.Result
	// Checked is the outcome of a copy's last check, as status shows it.
	Checked = keyed.Checked
)

// Compare compares a copy with its table at the copy's own snapshot, whether or not the sink runs. The job needs no store.
func Compare(ctx context.Context, job Job, what Comparison) (Result, error) {
	if !job.Config.sinkType().isCopy {
		return Result{}, invalid("sink %q keeps changes, and only a copy can be compared with its table: name a sql, kafka, opensearch or valkey sink", job.Config.Name)
	}
	destination, err := job.prepare()
	if err != nil {
		return Result{}, err
	}
	defer job.release()
	return job.compare(ctx, destination.(copier), what)
}

// compare starts again if the sink or the network gets in its way.
func (j Job) compare(ctx context.Context, destination copier, what Comparison) (_ Result, err error) {
	defer panics.Recover(&err)
	c := &keyed.Comparison{Feed: j.Feed, Options: j.Options, Key: j.key(), Handling: what}
	err = retry.Request.While(ctx, retry.Unavailable, func() error {
		c.Result = Result{}
		return destination.Compare(ctx, c)
	})
	return c.Result, err
}

// Command returns the "feedd sink" command for one copy, but for its config file.
func Command(verb string, sink checkpoint.Key) string {
	return delivery.ShellText([]string{"feedd", "sink", verb, sink.Name, "--table", sink.Table, "--config", "FILE"})
}

// NoteCheck keeps the result of a check for status.
func NoteCheck(ctx context.Context, store checkpoint.Store, sink checkpoint.Key, result Result) error {
	return Checked{At: time.Now().UTC(), Snapshot: result.Snapshot.String(), Differing: result.Differing()}.Save(ctx, store, sink)
}

// LastCheck finds a reader's last check among its table's records. It is zero if there has been none.
func LastCheck(records []checkpoint.Record, reader checkpoint.Key) Checked {
	at := slices.IndexFunc(records, func(record checkpoint.Record) bool { return record.Key == keyed.CheckedKey(reader) })
	if at < 0 || reader.Kind != journal.Sink {
		return Checked{}
	}
	return keyed.CheckedOf(records[at])
}

// keepChecking goes by the time of the last check, so that no restart puts the next one off.
func (j Job) keepChecking(ctx context.Context, destination copier) {
	every := time.Duration(j.Config.CheckEvery)
	logger := cmp.Or(j.Logger, slog.New(slog.DiscardHandler)).With("table", j.Feed.Name(), "reader", j.Options.Reader)
	for pause := min(every, time.Minute); retry.Sleep(ctx, pause) == nil; {
		record, _, err := j.Store.Get(ctx, keyed.CheckedKey(j.key()))
		last := keyed.CheckedOf(record)
		if err != nil || time.Since(last.At) < every {
			continue
		}
		result, err := j.compare(ctx, destination, Comparison{})
		switch {
		case ctx.Err() != nil || change.ReasonOf(err) == change.NotFound:
			continue
		case err != nil:
			logger.Warn("the copy could not be compared with the table", "error", err)
			last.At, last.Error = time.Now().UTC(), err.Error()
			err = last.Save(ctx, j.Store, j.key())
		default:
			if result.Differing() > 0 {
				logger.Warn("the copy differs from the table", "missing", result.Missing, "changed", result.Changed, "extra", result.Extra)
			}
			err = NoteCheck(ctx, j.Store, j.key(), result)
		}
		if err != nil && ctx.Err() == nil {
			logger.Warn("the result of a check could not be kept", "error", err)
		}
	}
}
