package simulation

import (
	"context"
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

func openSubscription(w *world, r *reader) {
	named := &guarantees.Subscription{Seen: r.seen, Idle: &w.withholdsAcks}
	s := newSubscriber(w, r, func(ctx context.Context, s *subscriber) error {
		return named.Read(ctx, w.client.Subscribe(client.Request{Table: w.table, Subscription: "named", CatchUp: new(w.seed%5 == 0)}), s.take)
	})
	r.owes = named.Owes
	r.cure = func(cause stop) { w.cureSubscription(r, w.table, "named", cause, s) }
}

// cureSubscription runs the command that the error names, or else seeks.
func (w *world) cureSubscription(r *reader, table, name string, cause stop, stopped ...*subscriber) {
	if w.random.IntN(2) == 0 {
		w.runAdvice(cause)
	} else if !w.seek(r, table, name) {
		r.causes[cause.Reason] = true // a fault has met the cure, which is tried again
		return
	}
	for _, s := range stopped {
		s.err = nil
	}
}

func (w *world) seek(r *reader, table, name string) bool {
	w.start()
	ctx, cancel := context.WithTimeout(w.process.Load().ctx, w.patience)
	defer cancel()
	_, err := w.client.Service().SeekSubscription(ctx, &feeddv1.SeekSubscriptionRequest{
		Table: table, Name: name, Position: &feeddv1.Position{Kind: &feeddv1.Position_Text{Text: "current"}},
	})
	if err != nil && ctx.Err() == nil && change.ReasonOf(err) != change.Unavailable {
		w.fail(r.name, "it cannot be sought: %v", err)
	}
	return err == nil
}
