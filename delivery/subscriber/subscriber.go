package subscriber

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/internal/pump"
	"github.com/feedd/feedd/feed"
)

// HeartbeatInterval is the time between a stream's heartbeats.
const HeartbeatInterval = 5 * time.Second

// stallTime is how long an event waits for a subscriber before its replay slot is given up.
const stallTime = 3 * time.Second

// Transport carries a stream to one subscriber. Its methods are called from one goroutine, and block while the subscriber is slow.
type Transport interface {
	// Send keeps no batch once it returns.
	Send(change.Event) error
	// Heartbeat gets what [Subscriber.Resolved] returns.
	Heartbeat(resolved time.Time) error
}

// Subscriber is one admitted reader of a feed.
type Subscriber struct {
	feed     *feed.Feed
	reader   *feed.Reader
	withheld []string
	// tableGate may be nil. permitted is the request's Check.
	tableGate feed.Gate
	permitted func() error
	slots     slots
	leave     func()

	mu sync.Mutex
	// steps counts those that have been sent whole.
	steps    int64
	resolved time.Time
}

func (s *Subscriber) open(ctx context.Context, a *Admission, f *feed.Feed, request Request) error {
	options, err := a.Options(f, request)
	if err != nil {
		return err
	}
	s.feed, s.withheld, s.permitted = f, options.Withhold, request.Check
	if s.permitted == nil {
		s.permitted = func() error { return nil }
	}
	s.tableGate, options.Gate = options.Gate, s.gate
	s.reader, err = f.Open(ctx, options)
	return err
}

// Resolved returns when the last poll began whose head has been sent whole, or zero. Any goroutine may call it.
func (s *Subscriber) Resolved() time.Time { return s.resolve(0) }

func (s *Subscriber) resolve(sent int64) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.steps += sent
	// The reader may be a step ahead of the transport.
	if resolved := s.reader.Resolved(); resolved.Steps <= s.steps {
		s.resolved = resolved.Time
	}
	return s.resolved
}

// Start returns the cursor that the request's start stands for, and the snapshot that its end does. Call it before [Subscriber.Run].
func (s *Subscriber) Start() (from change.Cursor, end change.SnapshotRef) {
	return s.reader.Position(), s.reader.End()
}

// Close gives up the subscriber's place. It must not be called while Run is running.
func (s *Subscriber) Close() {
	s.reader.Close()
	s.leave()
}

// Run sends the feed and heartbeats. It returns nil only once the request's end has been sent.
func (s *Subscriber) Run(ctx context.Context, to Transport) error {
	readErr, err := pump.Run(ctx, s.events, &sending{s, to, time.Now().Add(HeartbeatInterval)})
	if final, ok := errors.AsType[finalError](readErr); ok {
		return final.cause
	}
	return cmp.Or(err, readErr)
}

// sending is a transport as a [pump.Target].
type sending struct {
	*Subscriber
	to        Transport
	heartbeat time.Time
}

func (s *sending) Write(_ context.Context, e change.Event) error {
	// A token that is revoked during a long step gets no more of it.
	if err := s.permitted(); err != nil {
		return err
	}
	err := s.to.Send(e)
	if err == nil && e.Op == change.OpCommit {
		s.resolve(1)
	}
	return err
}

func (s *sending) Due() time.Time { return s.heartbeat }

func (s *sending) Flush(context.Context) error {
	s.heartbeat = time.Now().Add(HeartbeatInterval)
	// A table that cannot be read must not keep the slots from the others.
	if s.reader.Status().Retrying != nil {
		s.slots.release()
	}
	if err := s.check(); err != nil {
		return err
	}
	return s.to.Heartbeat(s.Resolved())
}

func (s *Subscriber) events(ctx context.Context) iter.Seq2[change.Event, error] {
	return releasing(s.reader.Events(ctx), s.slots.server.release, s.slots.release)
}

func (s *Subscriber) gate(ctx context.Context, plan feed.Plan) (feed.Decision, error) {
	if s.tableGate != nil {
		// A table that is paused must not keep the slots from the others.
		paused := time.AfterFunc(stallTime, s.slots.release)
		decision, err := s.tableGate(ctx, plan)
		paused.Stop()
		if err != nil || decision != feed.Proceed && !plan.Begun {
			return decision, err
		}
	}
	if err := s.slots.take(ctx, plan); err != nil {
		return feed.Proceed, err
	}
	if err := s.check(); err != nil {
		// The feed would retry an error that says Unavailable, and only a new call can cure this one.
		return feed.Proceed, finalError{err}
	}
	return feed.Proceed, nil
}

// finalError hides an error's reason from the feed.
type finalError struct{ cause error }

func (e finalError) Error() string { return e.cause.Error() }

func (s *Subscriber) check() error {
	if !slices.Equal(s.feed.Defaults().Withhold, s.withheld) {
		return change.Errorf(change.Unavailable, "the columns that table %s withholds have changed: subscribe again", s.feed.Name())
	}
	return s.permitted()
}
