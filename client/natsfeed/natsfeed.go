// Package natsfeed reads a table's feed from NATS JetStream, as the events that package client reads over gRPC.
//
// The loop sees each change once and in order, through reconnections. Fragments are joined,
// and so are the two halves of an update that changed its route. Where retention has removed
// messages that the reader lacks, it fetches those changes over gRPC, or else fails: it never skips.
//
//	stream := natsfeed.Subscribe(js, natsfeed.Request{Table: "db.flights", After: saved})
//	for step, err := range client.Steps[Flight](stream.Events(ctx)) {
//		...
//		saved = stream.Position(step.Cursor)
//	}
//
// With [Request.Start], the reader gets a stream of its own, from any position and through any view.
//
// A worker that sets [Request.Route] gets only its share of a table that is published with routing.
//
// The table must be published as jsonl or arrow. Only truncate, schema and commit events
// have their step's key and operation, and rows in Arrow do not have its time either.
package natsfeed

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/internal/wire/subject"
)

var reattach = retry.Policy{First: 50 * time.Millisecond, Longest: 2 * time.Second}

// Request says what a [Stream] reads.
type Request struct {
	Table string
	// Prefix starts the table's subjects. By default it is "feedd".
	Prefix string
	// Route chooses a share of the table's rows. The zero value takes them all.
	Route Route
	// After is where an earlier stream got to. The zero value starts at the beginning.
	After Position
	// Start, if it is set, reads a stream of the reader's own instead of the table's. Its From counts only without After.
	// If that stream is lost, the reader asks for another from the end of its last step, so it needs no Refill.
	Start *Start
	// Refill is a client of a feedd that serves the table. Without one, a gap fails with [change.LostHistory].
	Refill *client.Client
	// Logger hears of retries and refills. It may be nil.
	Logger *slog.Logger
}

// Position is a reader's place in a stream. Store it, as JSON, with what was made of the changes before it.
type Position struct {
	// Stream names the stream's incarnation, and Sequence its last message that has been dealt with whole.
	Stream   string        `json:"stream"`
	Sequence uint64        `json:"sequence"`
	Cursor   change.Cursor `json:"cursor"`
	// Schema is needed to read the next rows, and its own message may be gone by then.
	Schema *change.Schema `json:"schema,omitempty"`
	// Own is the prefix of the reader's own stream, if it has one.
	Own string `json:"own,omitempty"`
	// Route stands for the request's route, since a position is good for no other.
	Route string `json:"route,omitempty"`
	// Routing says by which fields a worker's rows were routed to it.
	Routing string `json:"routing,omitempty"`
}

// Stream is one pass over a table's messages. It is for one goroutine.
type Stream struct {
	js      jetstream.JetStream
	request Request
	share   share
	// shared is the request's prefix, whose place own takes once the reader has a stream of its own.
	shared, own string
	// at is the place after the event that was last yielded, and before is the sequence before its messages.
	at     Position
	before uint64
	// reached says that the stream has been found once, so that the request is known to be right.
	reached bool
	used    bool
	backoff *retry.Backoff
}

// errStopped unwinds the stream when the loop breaks.
var errStopped = errors.New("the loop has ended")

// Subscribe returns the stream for a request. Nothing is sent until [Stream.Events] is ranged over.
func Subscribe(js jetstream.JetStream, request Request) *Stream {
	request.Prefix = cmp.Or(request.Prefix, subject.DefaultPrefix)
	if request.Logger == nil {
		request.Logger = slog.New(slog.DiscardHandler)
	}
	s := &Stream{js: js, request: request, shared: request.Prefix, at: request.After, before: request.After.Sequence, backoff: reattach.Start()}
	if request.Start != nil && request.After.Own != "" {
		s.own, s.request.Prefix = request.After.Own, request.After.Own
	}
	return s
}

// Position returns the place after a change of the event that was last yielded, given that change's cursor.
func (s *Stream) Position(cursor change.Cursor) Position {
	at := s.at
	at.Route, at.Own = s.share.String(), s.own
	if cursor != at.Cursor {
		at.Sequence, at.Cursor = s.before, cursor
	}
	return at
}

// Events yields the feed until ctx ends or an error comes that no retry can cure. An error is
// the last thing yielded. A batch is released when the loop body returns. It can be ranged over once.
func (s *Stream) Events(ctx context.Context) iter.Seq2[change.Event, error] {
	return func(yield func(change.Event, error) bool) {
		err := s.prepare()
		for err == nil {
			err = s.waitOut(ctx, s.attach(ctx, func(e change.Event) bool { return yield(e, nil) }))
		}
		if !errors.Is(err, errStopped) {
			yield(change.Event{}, err)
		}
	}
}

func (s *Stream) prepare() (err error) {
	// A loop over changes or steps may have left part of an event unused, which a second would skip.
	if s.used {
		return change.Errorf(change.InvalidArgument, "the stream has been read before: subscribe again, from a position")
	}
	s.used = true
	if s.share, err = s.request.Route.share(); err != nil {
		return err
	}
	if after := s.request.After; !after.Cursor.IsZero() && after.Route != s.share.String() {
		return change.Errorf(change.BadCursor, "the position in table %s was made on another route: use that route, or start again without a position", s.request.Table)
	}
	if s.request.Start != nil && !s.share.isWhole() || s.request.Start == nil && s.request.After.Own != "" {
		return change.Errorf(change.InvalidArgument, "a stream of the reader's own has no routes, and its position needs the request's Start: set Start, and give it a filter")
	}
	return subject.CheckPrefix(s.request.Prefix)
}

// waitOut returns nil when it is time to attach again.
func (s *Stream) waitOut(ctx context.Context, err error) error {
	if err == nil || errors.Is(err, errStopped) {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if change.ReasonOf(err) != change.Unavailable || !s.reached || s.js.Conn().IsClosed() {
		return err
	}
	s.request.Logger.WarnContext(ctx, "trying again", "table", s.request.Table, "error", err)
	return s.wait(ctx)
}

func (s *Stream) wait(ctx context.Context) error {
	if pause, _ := s.backoff.Next(nil); retry.Sleep(ctx, pause) != nil {
		return context.Cause(ctx)
	}
	return nil
}

// attach reads the table's stream as it is now, until something calls for a new look at it.
func (s *Stream) attach(ctx context.Context, yield func(change.Event) bool) error {
	if s.request.Start != nil && s.own == "" {
		return s.startOwn(ctx)
	}
	name, err := subject.FindStream(ctx, s.js, s.request.Prefix, s.request.Table)
	if change.ReasonOf(err) == change.NotFound && s.own != "" {
		return s.startOwn(ctx)
	} else if change.ReasonOf(err) == change.NotFound && s.reached {
		return &change.Error{Reason: change.Unavailable, Err: err} // between two incarnations
	} else if err != nil {
		return err
	}
	stream, err := s.js.Stream(ctx, name)
	if err != nil {
		return s.unavailable(err)
	}
	s.reached = true
	if err = s.consume(ctx, stream, yield); errors.Is(err, errGap) && s.own != "" {
		return s.startOwn(ctx)
	} else if errors.Is(err, errGap) && s.request.Refill != nil {
		s.request.Logger.WarnContext(ctx, "refilling over gRPC", "table", s.request.Table, "cause", err)
		return s.refill(ctx, stream, yield)
	}
	return err
}

func (s *Stream) unavailable(err error) error {
	return change.Errorf(change.Unavailable, "cannot read the NATS stream of table %s: %w", s.request.Table, err)
}
