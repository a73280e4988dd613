package natsfeed

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/wire/failure"
	"github.com/feedd/feedd/internal/wire/subject"
)

// Start asks for a stream of the reader's own. It has From, Branch, Key, Columns, ExcludeColumns, Ops, Filter, Upsert, CatchUp
// and ResetOnLostHistory as a [client.Request] does, and the Format, "jsonl" or "arrow", and BatchRows of the messages.
type Start = subject.Start

const startTimeout = 30 * time.Second

// startOwn asks for a stream that goes on from the reader's position, in the place of any that it had.
func (s *Stream) startOwn(ctx context.Context) error {
	request := *s.request.Start
	at := s.at.Cursor
	if !at.IsZero() {
		request.From = subject.Position(at.String())
	}
	if s.own != "" {
		if _, err := s.ask(ctx, Start{Delete: s.own}); err != nil {
			return err
		}
	}
	started, err := s.ask(ctx, request)
	// From inside a step, a stream can only start over with a reset. The server knows whether it may.
	if change.ReasonOf(err) == change.InvalidArgument && !at.IsZero() && !at.Done {
		return s.gap()
	} else if err != nil {
		return err
	}
	// "latest" keeps its meaning if this stream is lost before its first event.
	request.From = subject.Position(started.Cursor.String())
	s.request.Start, s.request.Prefix, s.own = &request, started.Prefix, started.Prefix
	s.at.Stream, s.at.Sequence, s.before = started.Stream, 0, 0
	return nil
}

func (s *Stream) ask(ctx context.Context, request Start) (subject.Started, error) {
	var answer struct {
		subject.Started
		failure.Failure
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	to := subject.Table(subject.StartPrefix(s.shared), s.request.Table)
	text, _ := json.Marshal(request)
	reply, err := s.js.Conn().RequestWithContext(ctx, to, text)
	if errors.Is(err, nats.ErrNoResponders) {
		return answer.Started, change.Errorf(change.Unavailable, "nothing answers on %s: check that feedd runs, and with a NATS server of your own set nats.start.enabled", to)
	}
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	if err != nil {
		return answer.Started, s.unavailable(err)
	}
	s.reached = true
	return answer.Started, answer.Err()
}
