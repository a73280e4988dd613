// Package webhook delivers a feed as signed HTTP requests, one at a time and in order.
//
// A batch is some of one step's events. Its number and its bounds go into the
// journal before it is sent, so a batch that is sent again, even by another
// process with other limits, has the same key and the same events.
//
// A key is a hash of the batch's bounds and the key before it, so two batches share
// one only if all that led to them is the same too. The number would not do, since
// an older checkpoint repeats numbers, nor the bounds, since a rollback repeats those.
// Each batch names the key before it, so a receiver can tell one that does not follow what it has.
package webhook

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/encoding/values"
)

// state is the sink's own part of its journal, whose Sequence counts the batches before its position.
type state struct {
	// LastKey is that of the last accepted batch. It starts random, so a sink that starts over uses no key again.
	LastKey string `json:"last_key"`
	// End is set once the receiver may have the next batch.
	End change.Cursor `json:"end,omitzero"`
}

func (s state) key(start, end change.Cursor) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s", s.LastKey, start, end))
	return hex.EncodeToString(sum[:16])
}

type sink struct {
	*client
	encoder encoding.Messages
	session *delivery.Session
	state   state

	// The batch that is being filled has the events from start to end, each after a comma.
	events     []byte
	rows       int
	start, end change.Cursor
	// resets says that the batch starts with a truncate.
	resets  bool
	scratch []byte
}

// Open finds out where the sink is. It sends nothing.
func (o Options) Open(_ context.Context, session *delivery.Session) (_ delivery.Destination, err error) {
	s := &sink{client: newClient(o), session: session}
	if s.encoder, err = encoding.NewMessages(s.options.Format); err != nil {
		return nil, err
	}
	if err := cmp.Or(session.Bind(&s.state), session.RefuseCopy()); err != nil {
		return nil, err
	}
	if session.Reset {
		s.abandon()
	}
	if s.state.LastKey == "" || session.Reset {
		s.state.LastKey = rand.Text()
	}
	return s, nil
}

// abandon gives up a batch in doubt, which can never be made again. Its number is spent.
func (s *sink) abandon() {
	if !s.state.End.IsZero() {
		s.state.End = change.Cursor{}
		s.session.Sequence++
	}
}

// Write adds the event to the batch, and sends each batch that is full or ends its step.
func (s *sink) Write(ctx context.Context, e change.Event) (err error) {
	if e.Step.Start != s.end.Start() {
		// A reset can cut a step short. Its truncate makes up for whatever was held of that.
		s.events, s.rows, s.start = s.events[:0], 0, change.Cursor{}
	}
	for row := range e.Len() {
		switch s.scratch = append(s.scratch[:0], ','); {
		case e.IsRows():
			s.scratch, err = s.encoder.AppendRow(s.scratch, e, row)
		case e.Op == change.OpTruncate || s.options.Format != encoding.Debezium:
			s.scratch, err = s.encoder.Append(s.scratch, e)
		default:
			s.scratch = s.scratch[:0] // it has no envelope
		}
		if err != nil {
			return err
		}
		if err := s.add(ctx, e, row); err != nil {
			return err
		}
	}
	return nil
}

// add takes the event that is in scratch.
func (s *sink) add(ctx context.Context, e change.Event, row int) error {
	full := s.rows >= s.options.BatchRows || s.rows > 0 && len(s.events)+len(s.scratch) > s.options.BatchBytes
	if e.IsRows() && full && s.state.End.IsZero() {
		if err := s.send(ctx, e.Step); err != nil {
			return err
		}
	}
	if s.start.IsZero() {
		s.start = e.Step.Start
		s.start.Delivered = e.Index + int64(row)
		if s.resets = e.Op == change.OpTruncate; s.start != s.session.Position {
			s.abandon()
		}
	}
	s.events, s.end = append(s.events, s.scratch...), e.CursorAfter(row)
	if e.IsRows() {
		s.rows++
	}
	if s.end.Done || s.end == s.state.End {
		return s.send(ctx, e.Step)
	}
	return nil
}

func (s *sink) send(ctx context.Context, step *change.Step) error {
	start, end, events := s.start, s.end, s.events
	s.events, s.rows, s.start = s.events[:0], 0, change.Cursor{}
	if len(events) == 0 {
		s.state.End = change.Cursor{}
		return s.session.Confirm(ctx, end)
	}
	s.state.End = end
	if err := s.session.Promise(ctx, step, start); err != nil {
		return err
	}
	previous := "null"
	if s.session.Sequence > 0 {
		previous = `"` + s.state.LastKey + `"`
	}
	// The body is not reused, since the transport may still be reading it after an early answer.
	body := fmt.Appendf(make([]byte, 0, len(events)+384), `{"table":%s,"sequence":%d,"cursor":"%s","ends_step":%t,"previous_key":%s,"resets":%t,"events":[`,
		values.AppendString(nil, step.Table), s.session.Sequence+1, end, end.Done, previous, s.resets)
	body = append(append(body, events[1:]...), "]}"...)
	key := s.state.key(start, end)
	switch err := s.session.Retry(ctx, func() error { return s.post(ctx, key, body) }); {
	case errors.Is(err, errOutOfStep):
		return fmt.Errorf("%w: stop any other feedd that sends there, and then start over with %s", err, s.session.Command("reset"))
	case change.ReasonOf(err) == change.Unsupported:
		// The receiver will never take a batch of this size, so the next run may cut it anew.
		s.state.End, s.session.Steps = change.Cursor{}, nil
		return cmp.Or(s.session.Save(ctx), err)
	case err != nil:
		return err
	}
	s.state = state{LastKey: key}
	s.session.Sequence++
	return s.session.Confirm(ctx, end)
}

// Due is never, since no batch outlasts its step.
func (s *sink) Due() time.Time { return time.Time{} }

func (s *sink) Flush(context.Context) error { return nil }

func (s *sink) Close() { s.http.Close() }
