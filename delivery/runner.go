package delivery

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/retry"
)

// Job is what any durable reader of a table is given.
type Job struct {
	Feed *feed.Feed
	// Options say what to read. Their From counts only while the reader has no position.
	Options feed.Options
	Store   checkpoint.Store
	// Flags are those with which "feedd checkpoint" finds the store, for advice.
	Flags []string
	// Edits, Logger and Observe may be nil. Observe is told of each change of status, and must not block.
	Edits   *journal.Edits
	Logger  *slog.Logger
	Observe func(Status)
}

// Status is where a job is.
type Status struct {
	// Cursor is the place that the destination has reached.
	Cursor change.Cursor
	// Working says that the job has got further, or has had nothing to deliver, since it began or last met a fault.
	Working bool
	// Retrying is the error that the job is waiting out, if any.
	Retrying error
}

type runner struct {
	job     Job
	key     checkpoint.Key
	open    Open
	backoff *retry.Backoff
	status  Status
	// latest is what a start at "latest" meant, until that is saved.
	latest change.Cursor
}

// Run delivers until the options' end, when it returns nil, or until ctx ends, or until a fault that
// no retry can cure. Any number of processes may run the same job on one store, at the cost of retries.
func Run(ctx context.Context, job Job, key checkpoint.Key, pauses retry.Policy, open Open) error {
	job.Options.Reader = cmp.Or(job.Options.Reader, Label(key))
	job.Logger = cmp.Or(job.Logger, slog.New(slog.DiscardHandler))
	job.Options.Logger = cmp.Or(job.Options.Logger, job.Logger)
	job.Logger = job.Logger.With("table", key.Table, "reader", job.Options.Reader)
	r := &runner{job: job, key: key, open: open, backoff: pauses.Start()}
	for {
		err := r.attempt(ctx)
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if errors.Is(err, errAgain) {
			continue
		}
		if err = r.waitOut(ctx, err); err != nil {
			return err
		}
	}
}

// Label names a durable reader in logs, status and metrics: "nats", or "sink archive".
func Label(key checkpoint.Key) string {
	if key.Name == "" {
		return key.Kind
	}
	return key.Kind + " " + key.Name
}

// waitOut returns nil once it is time to try again after a fault.
func (r *runner) waitOut(ctx context.Context, fault error) error {
	if change.ReasonOf(fault) != change.Unavailable || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), fault)
	}
	pause, again := r.backoff.Next(fault)
	if !again && !r.job.Options.Follow {
		return fault
	}
	// An outage would otherwise fill the log, once for each table.
	if faults := r.backoff.Faults(); faults&(faults-1) == 0 {
		r.job.Logger.Warn("trying again", "attempt", faults, "in", pause.Round(time.Millisecond), "error", fault)
	}
	r.report(Status{Cursor: r.status.Cursor, Retrying: fault})
	return retry.Sleep(ctx, pause)
}

func (r *runner) working(at change.Cursor) {
	if r.backoff.Faults() > 0 {
		r.job.Logger.Info("working again")
	}
	r.backoff.Reset()
	r.report(Status{Cursor: at, Working: true})
}

func (r *runner) report(status Status) {
	r.status = status
	if r.job.Observe != nil {
		r.job.Observe(status)
	}
}
