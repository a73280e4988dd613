package status

import (
	"context"
	"fmt"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/protect"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/sinks"
)

const (
	// A reader that is less far behind than this is only busy.
	behindAfter = time.Minute
	// A task that has no checkpoint after startWithin is warned of.
	startWithin = time.Minute
	// A step that is younger than this shows no progress.
	longStep = time.Second
)

func (r *Reader) addActivity(open feed.ReaderStatus) {
	r.Active, r.Rows, r.Progress = true, open.Rows, ProgressOf(open.Step)
	if open.Retrying != nil {
		r.State, r.Error = Retrying, problemOf(open.Retrying)
	}
}

// ProgressOf returns nil between steps, and for one that has only just begun.
func ProgressOf(step feed.StepProgress) *Progress {
	if step.Began.IsZero() || time.Since(step.Began) < longStep {
		return nil
	}
	progress := &Progress{Step: step.Start.Kind.String(), Rows: step.Resumed + step.Rows, OfRows: step.Estimate.Rows}
	if left, known := step.Remaining(time.Now()); known {
		progress.LeftSeconds = new(left.Seconds())
	}
	return progress
}

// measure gives a reader its lag and the time that its position has left. Pending are the steps that it must be able to repeat.
func (s *tableFacts) measure(ctx context.Context, reader *Reader, branch string, position change.Cursor, pending []change.Cursor) {
	if reader.Snapshot = position.To.String(); s.version == nil || position.IsZero() {
		return
	}
	lag, err := s.Feed.Lag(ctx, branch, position)
	if err != nil {
		// Another replica may have moved the reader to a commit that this one has yet to see, and an open reader reports its own faults.
		if !reader.Active {
			s.Watch().Nudge()
			reader.fail(err)
		}
		return
	}
	reader.LagCommits, reader.LagSeconds = lag.Commits, lag.Behind.Seconds()
	if lag.Behind > behindAfter {
		reader.State = worse(reader.State, Behind)
	}
	owed, err := s.Feed.Needs(ctx, position, pending)
	if err != nil {
		if s.Watch().Nudge(); reader.Active {
			reader.warn(err.Error())
		} else {
			reader.fail(err)
		}
		return
	}
	s.measureExpiry(ctx, reader, branch, lag, append(protect.Ends(position), owed...))
}

func (r *Reader) addCheck(last sinks.Checked, sink checkpoint.Key) {
	if r.CheckedAt, r.DifferingRows = last.At, last.Differing; last.Differing > 0 {
		r.warn(fmt.Sprintf("rows in which the copy differs from the table: %d; %s shows them, and %s mends them",
			last.Differing, sinks.Command("check", sink), sinks.Command("repair", sink)))
	} else if last.Error != "" {
		r.warn("the copy could not be compared with the table: " + last.Error)
	}
}

func (r *Reader) fail(err error) { r.State, r.Error = stateOf(err), problemOf(err) }

func (r *Reader) warn(message string) {
	if r.State = worse(r.State, AtRisk); r.Error == nil {
		r.Error = &Problem{Message: message}
	}
}

func within(left time.Duration) string {
	if left < time.Second {
		return "at any moment"
	}
	return "in " + left.Round(time.Second).String()
}
