package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
)

// Open reaches a destination, and settles the session's journal with what it holds. It leaves the position
// zero to start from the job's options. If the journal asks for a reset, it drops what would stand in the way.
type Open func(context.Context, *Session) (Destination, error)

// Destination takes events from one goroutine. After an error, other than that of [Session.AskReset], it is only closed.
type Destination interface {
	// Write keeps no batch once it returns. A reset may begin before the last step has ended.
	Write(context.Context, change.Event) error
	// Due is when to call Flush, or zero for never.
	Due() time.Time
	// Flush delivers the whole steps that were held back, and does whatever else no event prompts.
	Flush(context.Context) error
	Close()
}

// Unread is a destination that can tell that nobody has taken anything from it. It may then start afresh unasked.
type Unread interface {
	Unread(context.Context) bool
}

// Session is one attempt of a job, as its destination sees it. It is for one goroutine at a time.
type Session struct {
	Job
	*journal.Journal
	// Abort ends the attempt's context, and the attempt with the error if there is one. Any goroutine may call it.
	Abort context.CancelCauseFunc

	runner *runner
	// repeats are the steps to deliver first, and resume is the place in the first of them.
	repeats []journal.Step
	resume  change.Cursor
	resets  bool
}

// Repeat has the steps delivered first, from a place in the first one. Without it, those are the pending steps, from the position.
func (s *Session) Repeat(steps []journal.Step, from change.Cursor) { s.repeats, s.resume = steps, from }

// Promise notes that the destination is about to get a step's events from a place on, so that the step comes again whatever happens to the table.
func (s *Session) Promise(ctx context.Context, step *change.Step, from change.Cursor) error {
	s.Position, s.Steps = from, []journal.Step{{Start: step.Start, CommitInfo: feed.CommitInfoOf(step)}}
	return s.Save(ctx)
}

// Confirm notes that the destination has all events up to a place for good, and none after it.
func (s *Session) Confirm(ctx context.Context, at change.Cursor) error {
	s.Position, s.Steps = at, nil
	if err := s.Save(ctx); err != nil {
		return err
	}
	s.Moved(at)
	return nil
}

// Moved tells of progress that is not saved, or not yet.
func (s *Session) Moved(at change.Cursor) { s.runner.working(at) }

// Retry repeats one request of the destination as the runner would repeat the attempt, which spares reading the step again.
func (s *Session) Retry(ctx context.Context, request func() error) error {
	for {
		err := request()
		if err == nil {
			return nil
		}
		if err = s.runner.waitOut(ctx, err); err != nil {
			return err
		}
	}
}

var errReset = errors.New("the destination has asked for a reset")

// AskReset has a reset take the place of the next new step. Write returns its error, at that step's first event.
// The reset has yet to pass the brake, and stays out of the journal until it has, so undoing its cause withdraws it.
func (s *Session) AskReset(cause string) error {
	s.Logger.Info("starting over with truncate and the table's rows", "cause", cause)
	s.resets = true
	return errReset
}

// RefuseCopy is for a destination that would be harmed by a journal that is older than what it has had.
func (s *Session) RefuseCopy() error { return RefuseCopy(s.Journal, s.Flags) }

// Command returns the "feedd checkpoint" command that does something to this reader, ready to be pasted.
func (s *Session) Command(verb string, more ...string) string {
	return Command(verb, s.Key, s.Flags, more...)
}
