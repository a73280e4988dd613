package natsfeed

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/internal/wire/subject"
)

// refill brings the reader to the snapshot of the stream's last commit event, and puts it after that message.
// Its steps need not be the ones that were lost, as around a rollback, but they end in the same rows.
func (s *Stream) refill(ctx context.Context, stream jetstream.Stream, yield func(change.Event) bool) error {
	target, err := s.lastCommit(ctx, stream)
	if err == nil && !target.Cursor.To.Valid {
		// The stream may stay without a commit for long, and the reader should not be stale meanwhile.
		err = s.fetch(ctx, s.at.Cursor, "current", s.at.Routing, yield)
	}
	for err == nil && !target.Cursor.To.Valid {
		if err = s.wait(ctx); err == nil {
			target, err = s.lastCommit(ctx, stream)
		}
	}
	if err != nil {
		return err
	}
	if !s.share.isWhole() && target.Routing == "" {
		return misrouted("the stream")
	}
	return s.reach(ctx, stream.CachedInfo().Config.Name, target, yield)
}

// reach takes the commits up to the target. Where they leave the reader in another schema or routing than the stream's, a reset follows.
func (s *Stream) reach(ctx context.Context, stream string, target subject.Label, yield func(change.Event) bool) error {
	arrive := func() bool {
		at, end := s.at.Cursor, target.Cursor
		// A rename may have withheld more since the target, which the stream's next step then announces.
		sameRows := at.View == end.View && at.SchemaID == end.SchemaID && at.Withheld.Covers(end.Withheld)
		if !at.Done || !at.To.Same(end.To) || !sameRows || !s.share.isWhole() && s.at.Routing != target.Routing {
			return false
		}
		s.at.Stream, s.at.Sequence = stream, target.Step+target.Index
		s.before = s.at.Sequence
		return true
	}
	start := s.at.Cursor
	if start.IsZero() {
		start = subject.StartOver(target.Cursor, change.StepBackfill)
	}
	for _, from := range []change.Cursor{start, subject.StartOver(target.Cursor, change.StepReset)} {
		err := s.fetch(ctx, from, target.Cursor.String(), target.Routing, func(e change.Event) bool {
			arrive() // so that the position which is stored with the last step is already past the gap
			return yield(e)
		})
		if err != nil && change.ReasonOf(err) != change.BadCursor {
			return err
		}
		if arrive() {
			return nil
		}
	}
	return change.Errorf(change.LostHistory,
		"table %s has another key, columns or filter over gRPC than on NATS, so the one cannot refill the other: refill from a server with the stream's settings", s.request.Table)
}

// lastCommit returns a zero label if the stream holds no commit event past the reader.
func (s *Stream) lastCommit(ctx context.Context, stream jetstream.Stream) (subject.Label, error) {
	message, err := stream.GetLastMsgForSubject(ctx, subject.Of(s.request.Prefix, s.request.Table, change.OpCommit))
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return subject.Label{}, nil
	case err != nil:
		return subject.Label{}, s.unavailable(err)
	case s.at.Stream == stream.CachedInfo().Config.Name && message.Sequence <= s.at.Sequence:
		return subject.Label{}, nil
	}
	return subject.ReadLabel(message.Header, message.Sequence)
}

// fetch leaves the position's sequence before the gap, so a reader that restarts meanwhile refills again, from its cursor.
func (s *Stream) fetch(ctx context.Context, from change.Cursor, to, routing string, yield func(change.Event) bool) error {
	s.before = s.at.Sequence
	rows, err := newRouteFilter(s.share, routing)
	for err == nil {
		if from, err = s.fetchAlike(ctx, from, to, rows, yield); from.IsZero() {
			break
		}
	}
	return err
}

// fetchAlike stops before a step that is routed in another way than the reader's rows, and returns the reset that takes its place.
func (s *Stream) fetchAlike(ctx context.Context, from change.Cursor, to string, rows *routeFilter, yield func(change.Event) bool) (reset change.Cursor, _ error) {
	for e, err := range s.request.Refill.Subscribe(client.Request{Table: s.request.Table, From: from.String(), To: to}).Events(ctx) {
		if err == nil {
			err = rows.bind(e.Step, s.at.Routing)
		}
		if err != nil {
			return reset, err
		}
		if holdsRows := e.Index > 0 || e.Step.Start.From.Valid; holdsRows && rows.header != s.at.Routing {
			return subject.StartOver(e.Step.Start, change.StepReset), nil
		}
		err = rows.keep(e, func(part change.Event) bool {
			s.at.Cursor, s.at.Schema, s.at.Routing = part.Cursor(), part.Step.Schema, rows.header
			return yield(part)
		})
		if err != nil {
			return reset, err
		}
	}
	return reset, nil
}
