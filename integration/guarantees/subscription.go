package guarantees

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
)

// Subscription is the readers of a named subscription, one after another. They apply all
// that they are sent, acknowledged or not, so they stay exact only if the rest comes again as it was.
type Subscription struct {
	Seen *Recorder
	// Idle, if set and true, has them acknowledge nothing.
	Idle *atomic.Bool
	// acknowledged counts the events that the server has confirmed, and offered those that it may have.
	acknowledged atomic.Int64
	offered      int
}

// Owes reports whether some events may come again.
func (s *Subscription) Owes() bool { return int(s.acknowledged.Load()) < len(s.events()) }

func (s *Subscription) events() []Event {
	h, _ := s.Seen.Seen()
	return h.Events
}

// Read is one reader. Take records an event, or part of it, and says whether to read on.
// The reader acknowledges the end of each step, and the place where it leaves.
func (s *Subscription) Read(ctx context.Context, stream *client.Stream, take func(*Recorder, change.Event) bool) error {
	first := true
	for e, err := range stream.Events(ctx) {
		if err != nil {
			return err
		}
		e.Rewound, first = e.Rewound || first, false
		if more, err := s.Take(ctx, stream, e, take); !more || err != nil {
			return err
		}
	}
	return nil
}

// Take is [Subscription.Read] for one event. A reader's first must be marked as rewound.
func (s *Subscription) Take(ctx context.Context, stream *client.Stream, e change.Event, take func(*Recorder, change.Event) bool) (more bool, _ error) {
	if e.Rewound {
		s.rewind(e)
	}
	more = take(s.Seen, e)
	if last, count := s.Seen.Last(); (last.Cursor.Done || !more) && (s.Idle == nil || !s.Idle.Load()) && s.isDistinct(last, count) {
		s.offered = count
		if err := stream.Acknowledge(ctx, last.Cursor); err != nil {
			return false, err
		}
		s.acknowledged.Store(int64(count))
	}
	return more, nil
}

// rewind tells from a new reader's first event whether an acknowledgement that got no answer has counted.
func (s *Subscription) rewind(first change.Event) {
	at := int(s.acknowledged.Load())
	if s.offered > at && first.Op != change.OpTruncate && first.CursorAfter(0) != s.events()[at].Cursor {
		at = s.offered
	}
	s.offered = at
	s.acknowledged.Store(int64(at))
	s.Seen.Rewind(at)
}

// isDistinct reports whether no other place since the last acknowledgement looks like the one after the event, as it can around a rollback.
func (s *Subscription) isDistinct(last Event, count int) bool {
	since := s.events()[s.acknowledged.Load():count]
	earlierSteps := since[:max(0, len(since)-int(last.Cursor.Delivered))]
	return len(since) > 0 && !since[0].Cursor.From.Same(last.Cursor.To) &&
		!slices.ContainsFunc(earlierSteps, func(e Event) bool { return e.Cursor.To.Same(last.Cursor.To) })
}
