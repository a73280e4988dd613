package simulation

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/integration/guarantees"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

// subscriber reads over gRPC in a goroutine, one stream after another. The client itself takes a stream through restarts.
type subscriber struct {
	cancel context.CancelFunc
	done   chan struct{}
	// err is what ended the last stream. It may be read once done is closed.
	err error
	// left counts down the events until it hangs up. It is 0 to go on for ever.
	left atomic.Int64
}

// newSubscriber has the reader run read whenever it is behind and has no stream.
func newSubscriber(w *world, r *reader, read func(context.Context, *subscriber) error) *subscriber {
	s := &subscriber{cancel: func() {}, done: make(chan struct{})}
	close(s.done)
	r.stopped = func() *stop {
		// A subscription is in use until the server has noticed that its last reader is gone.
		if !s.ended() || s.err == nil || change.ReasonOf(s.err) == change.Conflict {
			return nil
		}
		return &stop{Reason: change.ReasonOf(s.err), Message: s.err.Error()}
	}
	r.look = func() {
		if !s.ended() || r.stopped() != nil {
			return
		}
		var ctx context.Context
		ctx, s.cancel = context.WithCancel(w.ctx)
		s.done = make(chan struct{})
		go func() {
			defer close(s.done)
			if s.err = read(ctx, s); ctx.Err() != nil {
				s.err = nil
			}
		}()
	}
	r.close = func() {
		s.cancel()
		<-s.done
	}
	r.hangUp = func(after int) {
		if s.left.Store(int64(after)); after == 0 {
			r.close()
		}
	}
	return s
}

func (s *subscriber) ended() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// take records an event, or as much of it as comes before the subscriber hangs up. It reports whether to read on.
func (s *subscriber) take(seen *guarantees.Recorder, e change.Event) bool {
	left := s.left.Load()
	if left > 0 && left < int64(e.Len()) {
		e = e.Slice(0, int(left))
		defer e.Batch.Release()
	}
	seen.AddEvent(e)
	return left == 0 || !s.left.CompareAndSwap(left, left-int64(e.Len())) || left > int64(e.Len())
}

// openCursor is a subscriber that keeps its own position.
func openCursor(w *world, r *reader) {
	s := newSubscriber(w, r, func(ctx context.Context, s *subscriber) error {
		last, _ := r.seen.Last()
		for e, err := range w.client.Subscribe(client.Request{Table: w.table, From: last.Cursor.String()}).Events(ctx) {
			if err != nil || !s.take(r.seen, e) {
				return err
			}
		}
		return nil
	})
	r.ownCursor = true
	r.cure = func(stop) {
		w.startOver(r)
		s.err = nil
	}
}

// subscription applies all that it is sent, acknowledged or not, so it stays exact only if the rest comes again as it was.
type subscription struct {
	w    *world
	seen *guarantees.Recorder
	// acknowledged counts the events that the server has confirmed, and offered those that it may have.
	acknowledged atomic.Int64
	offered      int
}

func openSubscription(w *world, r *reader) {
	named := &subscription{w: w, seen: r.seen}
	s := newSubscriber(w, r, named.read)
	r.owes = func() bool { return int(named.acknowledged.Load()) < len(named.events()) }
	r.cure = func(stop) {
		w.start()
		ctx, cancel := context.WithTimeout(w.process.Load().ctx, w.patience)
		defer cancel()
		_, err := w.client.Service().SeekSubscription(ctx, &feeddv1.SeekSubscriptionRequest{
			Table: w.table, Name: "named", Position: &feeddv1.Position{Kind: &feeddv1.Position_Text{Text: "current"}},
		})
		if err != nil && ctx.Err() == nil && change.ReasonOf(err) != change.Unavailable {
			w.fail(r.name, "it cannot be sought: %v", err)
		}
		if err != nil {
			r.causes[change.ReasonOf(s.err)] = true // a fault has met the cure, which is tried again
			return
		}
		s.err = nil
	}
}

func (n *subscription) events() []guarantees.Event {
	h, _ := n.seen.Seen()
	return h.Events
}

func (n *subscription) read(ctx context.Context, s *subscriber) error {
	stream, first := n.w.client.Subscribe(client.Request{Table: n.w.table, Subscription: "named"}), true
	for e, err := range stream.Events(ctx) {
		if err != nil {
			return err
		}
		if first {
			n.rewind(e)
		}
		first = false
		more := s.take(n.seen, e)
		// It acknowledges the end of a step, and where it hangs up within one.
		if last, count := n.seen.Last(); (last.Cursor.Done || !more) && !n.w.withholdsAcks.Load() && n.isDistinct(last, count) {
			n.offered = count
			if err := stream.Acknowledge(ctx, last.Cursor); err != nil {
				return err
			}
			n.acknowledged.Store(int64(count))
		}
		if !more {
			break
		}
	}
	return nil
}

// rewind tells from a new reader's first event whether an acknowledgement that got no answer has counted.
func (n *subscription) rewind(first change.Event) {
	at := int(n.acknowledged.Load())
	if n.offered > at && first.Op != change.OpTruncate && first.CursorAfter(0) != n.events()[at].Cursor {
		at = n.offered
	}
	n.offered = at
	n.acknowledged.Store(int64(at))
	n.seen.Rewind(at)
}

// isDistinct reports whether no other place since the last acknowledgement looks like the one after the event, as it can around a rollback.
func (n *subscription) isDistinct(last guarantees.Event, count int) bool {
	since := n.events()[n.acknowledged.Load():count]
	return len(since) > 0 && !since[0].Cursor.From.Same(last.Cursor.To) && !slices.ContainsFunc(since[:max(0, len(since)-int(last.Cursor.Delivered))],
		func(e guarantees.Event) bool { return e.Cursor.To.Same(last.Cursor.To) })
}
