package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/internal/pump"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/retry"
)

// checkEvery is how soon a quiet reader notices a change of its journal that nobody announced.
const checkEvery = 2 * time.Minute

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

// errAgain ends an attempt whose journal has changed, so that the next one starts at once.
var errAgain = errors.New("the journal has changed")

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
	if r.status = status; r.job.Observe != nil {
		r.job.Observe(status)
	}
}

// attempt starts from what is durable alone.
func (r *runner) attempt(ctx context.Context) error {
	edited := r.job.Edits.Next()
	j, err := journal.Load(ctx, r.job.Store, r.key)
	if err != nil {
		return Advise(err, r.key, r.job.Flags)
	}
	j.Attach(r.job.Feed)
	ctx, abort := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer abort(nil)
	s := &Session{Job: r.job, Journal: j, Abort: abort, runner: r}
	watching.Go(func() { s.watch(ctx, edited) })
	err = s.run(ctx)
	// A destination that closes may end the context too, with no cause.
	if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(cause, context.Canceled) {
		return cause
	}
	return err
}

// watch ends the attempt once an operator, or another server, has changed the journal.
func (s *Session) watch(ctx context.Context, edited <-chan struct{}) {
	for {
		select {
		case <-edited:
			edited = s.Edits.Next()
		case <-time.After(checkEvery):
		case <-ctx.Done():
			return
		}
		// A store that is out of reach shows at the next save.
		if err := s.Check(ctx); errors.Is(err, journal.ErrChanged) {
			s.Abort(errAgain)
		}
	}
}

func (s *Session) run(ctx context.Context) (err error) {
	if r := s.runner; s.Exists() {
		r.latest = change.Cursor{}
	} else if r.latest.IsZero() && s.Options.From == feed.Latest() {
		if r.latest, err = s.resolve(ctx, feed.Latest()); err != nil {
			return err
		}
	}
	to, err := s.runner.open(ctx, s)
	if err != nil {
		return Advise(err, s.Key, s.Flags)
	}
	defer to.Close()
	if err := s.start(ctx); err != nil {
		return err
	}
	if err = s.repeat(ctx, to); err == nil {
		if err := s.move(ctx); err != nil {
			return err
		}
		err = s.follow(ctx, to)
	}
	// A move waits for the steps that are owed, so it is no way out of a fault in one.
	if cannotGoOn(err) && len(s.owed) > 0 || change.IsLost(err) && len(s.Pending()) > 0 {
		return s.abandon(ctx, to, err)
	}
	return Advise(err, s.Key, s.Flags)
}

// start gives a position to a reader that is new or was reset.
func (s *Session) start(ctx context.Context) (err error) {
	switch {
	case s.Reset:
		s.Position, err = s.resolve(ctx, feed.AtReset())
		s.Steps, s.Reset, s.Move = nil, false, ""
	case s.Position.IsZero() && !s.runner.latest.IsZero():
		s.Position = s.runner.latest
	case s.Position.IsZero():
		s.Position, err = s.resolve(ctx, s.Options.From.Or(feed.Current()))
	case !s.Copied && s.Branch == s.Options.Branch:
		return nil
	}
	if err != nil {
		return err
	}
	s.Copied, s.Branch = false, s.Options.Branch
	return s.Save(ctx)
}

// repeat delivers the steps that the destination may have part of, each as it began.
func (s *Session) repeat(ctx context.Context, to Destination) error {
	if s.owed == nil {
		s.Repeat(s.Pending(), s.Position)
	}
	for i, step := range s.owed {
		options, from := s.Options, step.Start
		options.Repeat = &step.CommitInfo
		if step.Recipe != nil {
			options.View = step.Recipe.View
		}
		if i == 0 {
			from = s.resume
		}
		if err := s.deliver(ctx, to, options.Finishing(from)); err != nil {
			return err
		}
	}
	s.owed = nil
	return nil
}

// abandon deals with a step that the destination has part of, and that the table or the settings can no longer give.
func (s *Session) abandon(ctx context.Context, to Destination, lost error) error {
	if stream, tells := to.(Unread); !change.IsLost(lost) || !s.Options.ResetOnLostHistory && (!tells || !stream.Unread(ctx)) {
		return fmt.Errorf("%w; part of that step is out already, so start over with %s", lost, s.Command("reset"))
	}
	s.Logger.Warn("a step cannot be finished, so the feed starts over", "cause", lost)
	s.Reset = true
	return cmp.Or(s.Save(ctx), errAgain)
}

// move carries out the journal's move, if it has one.
func (s *Session) move(ctx context.Context) error {
	if s.Move == "" {
		return nil
	}
	target, err := feed.ParsePosition(s.Move, time.Now())
	if target == feed.Current() {
		target = feed.AtReset()
	}
	var cursor change.Cursor
	if err == nil {
		cursor, err = s.resolve(ctx, target)
	}
	if err != nil {
		return fmt.Errorf("cannot move to %.100s (%w): move somewhere else, as with %s", s.Move, err, s.Command("move", "--to", "current"))
	}
	s.Logger.Info("moved the position", "to", s.Move)
	s.Position, s.Move = cursor, ""
	return s.Save(ctx)
}

// resolve returns the cursor that a position stands for now.
func (s *Session) resolve(ctx context.Context, position feed.Position) (change.Cursor, error) {
	options := s.Options
	options.From, options.ResetOnLostHistory, options.Announce = position, false, false
	reader, err := s.Feed.Open(ctx, options)
	if err != nil {
		return change.Cursor{}, err
	}
	defer reader.Close()
	if s.Stream != "" {
		err = RefuseInside(reader.Position())
	}
	return reader.Position(), err
}

// RefuseInside returns an error for a cursor at which a stream cannot start.
func RefuseInside(at change.Cursor) error {
	if at.Done || at.Delivered == 0 {
		return nil
	}
	return change.Errorf(change.InvalidArgument, "a stream takes whole steps, and the cursor is inside one: use a commit event's cursor, or a snapshot ID")
}

// follow delivers new steps.
func (s *Session) follow(ctx context.Context, to Destination) error {
	for {
		options := s.Options
		if options.From = feed.AtCursor(s.Position); s.resets {
			options.From, s.resets = feed.AtReset(), false
		}
		if err := s.deliver(ctx, to, options); !errors.Is(err, errReset) {
			return err
		}
	}
}

func (s *Session) deliver(ctx context.Context, to Destination, options feed.Options) error {
	reader, err := s.Feed.Open(ctx, options)
	if err != nil {
		return err
	}
	defer reader.Close()
	if due := to.Due(); !due.IsZero() && !due.After(time.Now()) {
		if err := to.Flush(ctx); err != nil {
			return err
		}
	}
	if reader.Idle() {
		s.Moved(s.Position)
		// A reader that starts at the head has confirmed no step, with which the digest would have been saved.
		if reader.NoteHead(ctx); len(s.Digests) < len(s.Feed.Digests(s.Position)) {
			if err := s.Save(ctx); err != nil {
				return err
			}
		}
	}
	readErr, err := pump.Run(ctx, reader.Events, to)
	// Whole steps that came before a fault are still good.
	if err == nil && !to.Due().IsZero() && ctx.Err() == nil {
		err = to.Flush(ctx)
	}
	if err != nil {
		return err
	}
	return cmp.Or(ctx.Err(), readErr)
}
