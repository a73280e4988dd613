package jetstream

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/emitter/jetstream/internal/frame"
	"github.com/feedd/feedd/emitter/jetstream/internal/window"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/internal/retry"
)

const (
	// linger is how long a finished step waits for the next one to save it.
	linger = 200 * time.Millisecond
	// A quiet stream is looked at often while the server may lose its tail, and less often after.
	unsyncedLook, idleLook = 5 * time.Second, 15 * time.Second
)

// session is the [delivery.Destination]. It publishes for as long as it is sure of both the journal and the stream's end.
type session struct {
	*delivery.Session
	*publisher
	state
	// stream is nil until the stream exists, and last is the sequence at which it ends.
	stream natsjs.Stream
	last   uint64
	window window.Size
	// polls paces the looks at a full stream.
	polls *retry.Backoff

	// backlog is the steps that the stream lacks some of, and step the one that is being framed.
	backlog []*step
	step    *step
	recipe  boundRecipe

	// One batch is in flight while the next is framed. Until its outcome is taken from sent, it has the session to itself.
	sent chan error
	// unsaved is when a step was finished, if the journal has not been saved since.
	unsaved, nextLook, nextFlush time.Time

	watching sync.WaitGroup
}

// step is a step on its way into the stream.
type step struct {
	start  change.Cursor
	recipe *journal.Recipe
	commit feed.CommitInfo
	place  frame.Place
	framer *frame.Framer
	// at is the place after the last event that was framed.
	at change.Cursor
}

func (p *publisher) open(ctx context.Context, attempt *delivery.Session) (_ delivery.Destination, err error) {
	s := &session{Session: attempt, publisher: p, polls: polling.Start()}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if err := cmp.Or(s.watchConnection(ctx), bind(s.Journal, &s.state)); err != nil {
		return nil, err
	}
	if p.job.Embedded {
		if err := s.RefuseCopy(); err != nil {
			return nil, err
		}
	}
	if s.Stream == "" || s.Reset {
		if err := s.chooseStream(ctx); err != nil {
			return nil, err
		}
	}
	s.status.Stream, s.status.Waiting, s.status.Unread, s.nextLook = s.Stream, "", false, time.Now()
	// A new stream is created once the journal says where it starts.
	if s.Created.IsZero() {
		return s, nil
	}
	if err := s.attach(ctx); err != nil {
		return nil, err
	}
	if err := s.recover(ctx); err != nil {
		return nil, err
	}
	s.noticeNewSettings()
	return s, nil
}

// watchConnection ends the session as soon as the connection is lost, since the server may come back with less.
func (s *session) watchConnection(ctx context.Context) error {
	conn := s.job.JS.Conn()
	lost := conn.StatusChanged(nats.RECONNECTING, nats.DISCONNECTED, nats.CLOSED)
	s.watching.Go(func() {
		defer conn.RemoveStatusListener(lost)
		select {
		case <-lost:
			s.Abort(errDisconnected)
		case <-ctx.Done():
		}
	})
	switch {
	case conn.IsClosed():
		return nats.ErrConnectionClosed
	case !conn.IsConnected():
		return errDisconnected
	default:
		return nil
	}
}

// Write implements [delivery.Destination].
func (s *session) Write(ctx context.Context, e change.Event) (err error) {
	if s.step == nil {
		if s.step, err = s.begin(ctx, e.Step); err != nil {
			return err
		}
	} else if e.Step.Start != s.step.start || e.Index != s.step.at.Delivered {
		return change.Errorf(change.Unavailable, "the feed gave up the step to snapshot %s part of the way", s.step.start.To)
	}
	st := s.step
	if err := st.framer.Add(e); err != nil {
		return err
	}
	if st.at = e.Cursor(); !st.at.Done {
		return nil
	}
	s.step = nil
	switch last := st.framer.Sequence(); {
	case last < st.place.Present:
		return s.nothingToGoOn()
	case last == st.place.Present:
		return s.publish(ctx, st, nil)
	default:
		return nil
	}
}

// begin takes the next step of the backlog, or else admits a new one.
func (s *session) begin(ctx context.Context, described *change.Step) (*step, error) {
	if err := s.await(); err != nil {
		return nil, err
	}
	st, isNew := &step{start: described.Start, place: frame.Place{Base: s.last, After: s.last, Present: s.last}}, len(s.backlog) == 0
	if !isNew {
		if st, s.backlog = s.backlog[0], s.backlog[1:]; st.start != described.Start {
			return nil, change.Errorf(change.LostHistory, "the table can no longer give the step to snapshot %s as it began", st.start.To)
		}
	} else if err := s.bindRecipe(ctx, described.Start.Table); err != nil {
		return nil, err
	}
	st.recipe, st.commit = cmp.Or(st.recipe, s.recipe.stored), feed.CommitInfoOf(described)
	made, err := s.layoutOf(st.recipe)
	if err != nil {
		return nil, err
	}
	st.framer, err = frame.New(made.Layout, described, st.place, func(chunk *frame.Chunk) error { return s.hand(ctx, st, chunk) })
	if err == nil && isNew {
		err = s.admit(ctx, described, st.framer.Routing())
	}
	if err != nil {
		return nil, err
	}
	if slots := s.job.Slots; slots != nil {
		st.framer.TakeSlot = func() (func(), bool) { return slots.take(ctx) }
	}
	return st, nil
}

// hand starts to publish a chunk, once the one before it is stored.
func (s *session) hand(ctx context.Context, st *step, chunk *frame.Chunk) error {
	if err := s.await(); err != nil {
		chunk.Release()
		return err
	}
	sent := make(chan error, 1)
	s.sent, s.nextFlush = sent, time.Now().Add(linger)
	if s.nextLook.Before(s.nextFlush) {
		s.nextFlush = s.nextLook
	}
	go func() {
		var err error
		defer func() { sent <- err }()
		defer panics.Recover(&err)
		defer chunk.Release()
		err = s.publish(ctx, st, chunk)
	}()
	return nil
}

// await returns the outcome of the batch in flight, if there is one.
func (s *session) await() error {
	sent := s.sent
	if s.sent = nil; sent == nil {
		return nil
	}
	return <-sent
}

// publish sends a chunk of a step, after promising the step if it is new. No chunk ends a step that the stream had in full.
func (s *session) publish(ctx context.Context, st *step, chunk *frame.Chunk) error {
	last, at := s.last, change.Cursor{}
	if chunk != nil {
		last, at = chunk.Last(), chunk.Cursor()
	} else {
		at = st.at
	}
	if promised, end := s.promised(st.place.Base); promised == nil {
		s.promise(journal.Step{Start: st.start, Recipe: st.recipe, CommitInfo: st.commit}, st.framer.Routing())
		if err := s.save(ctx); err != nil {
			return err
		}
	} else if end != 0 && (last > end || at.Done != (last == end)) {
		return s.damaged("had %d messages for snapshot %s, and the table's files now give another number", end-st.place.Base, st.start.To)
	}
	if s.job.Embedded && s.job.Slots != nil && chunk != nil && chunk.HasSlot() {
		if err := s.job.Slots.fill(ctx, &s.block, chunk.Bytes()); err != nil {
			return err
		}
	}
	// Only an acknowledgement proves that the stream still had the earlier steps when it was asked.
	asked := time.Now()
	for s.last < last {
		from := int(s.last + 1 - chunk.First)
		to, err := s.makeRoom(ctx, st, chunk, from)
		if err == nil {
			err = s.send(ctx, chunk, from, to)
		}
		if err != nil {
			return err
		}
		s.last += uint64(to - from)
		s.status.Messages += int64(to - from)
	}
	if at.Done {
		s.finish(st.place.Base, at)
		s.status.Waiting, s.status.Unread = "", false
	}
	if at.Done && last == s.Sequence {
		s.trim(asked)
	}
	s.status.Sequence = s.last
	s.Moved(at)
	return nil
}

func (s *session) save(ctx context.Context) error {
	s.unsaved = time.Time{}
	return s.Save(ctx)
}

// Due implements [delivery.Destination].
func (s *session) Due() time.Time {
	switch {
	case s.sent != nil:
		return s.nextFlush
	case !s.unsaved.IsZero():
		return s.unsaved.Add(linger)
	default:
		return s.nextLook
	}
}

// Flush saves a finished step, which spares the next session framing it again. When that is due, it also looks at the stream.
func (s *session) Flush(ctx context.Context) (err error) {
	if err = s.await(); err == nil && s.stream == nil {
		err = s.create(ctx)
	}
	if err == nil && !s.unsaved.IsZero() {
		err = s.save(ctx)
	}
	if err != nil || time.Now().Before(s.nextLook) {
		return err
	}
	wait := idleLook
	if len(s.Pending())+len(s.Unsynced(time.Now())) > 0 {
		wait = unsyncedLook
	}
	wait = min(wait, max(time.Second, s.window.MaxAge/4))
	s.nextLook = time.Now().Add(wait + rand.N(wait/4))
	return s.ageOut(ctx)
}

// Close implements [delivery.Destination].
func (s *session) Close() {
	s.Abort(nil)
	if s.watching.Wait(); s.step != nil {
		s.step.framer.Close()
	}
	if _ = s.await(); s.unsaved.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if err := s.save(ctx); err != nil {
		s.Logger.Debug("the checkpoint stays behind the stream", "error", err)
	}
}
