package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/internal/pump"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
)

// checkEvery is how soon a quiet reader notices a change of its journal that nobody announced.
const checkEvery = 2 * time.Minute

// errAgain ends an attempt whose journal has changed, so that the next one starts at once.
var errAgain = errors.New("the journal has changed")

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
	// A move waits for the steps that are repeated, so it is no way out of a fault in one.
	if cannotGoOn(err) && len(s.repeats) > 0 || change.IsLost(err) && len(s.Pending()) > 0 {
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
	if s.repeats == nil {
		s.Repeat(s.Pending(), s.Position)
	}
	for i, step := range s.repeats {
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
	s.repeats = nil
	return nil
}

// abandon deals with a step that the destination has part of, and that the table or the settings can no longer give.
func (s *Session) abandon(ctx context.Context, to Destination, lost error) error {
	stream, tells := to.(Unread)
	if mayReset := change.IsLost(lost) && (s.Options.ResetOnLostHistory || tells && stream.Unread(ctx)); !mayReset {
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
		return fmt.Errorf("cannot move to %.100s (%w): move somewhere else, or go on from where the reader was with %s",
			s.Move, err, s.Command("move", "--to", s.Position.String()))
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

// follow delivers new steps.
func (s *Session) follow(ctx context.Context, to Destination) error {
	for {
		options := s.Options
		options.From = feed.AtCursor(s.Position)
		if s.resets {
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
		reader.NoteHead(ctx)
		if len(s.Digests) < len(s.Feed.Digests(s.Position)) {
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
