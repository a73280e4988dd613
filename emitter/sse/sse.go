// Package sse writes a subscriber's feed as server-sent events, each with its cursor as its ID.
package sse

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/wire/failure"
)

const (
	// chunkBytes is how much of a batch is encoded before it is written.
	chunkBytes = 64 << 10
	// lastWriteTime is how long a subscriber gets to take the last event once the server stops.
	lastWriteTime = time.Second
	// endID is the ID of the end event. It is no cursor, since "to" may stand for a later snapshot by the next request.
	endID           = "end"
	eventStreamType = "text/event-stream"
	retryField      = "retry: 1000\n"
)

// Serve answers a request with its feed, from its Last-Event-ID if it has one. It returns an error only if it has written nothing.
func Serve(w http.ResponseWriter, r *http.Request, request subscriber.Request, format encoding.Format, admit func(subscriber.Request) (*subscriber.Subscriber, error)) error {
	resumed := r.Header.Get("Last-Event-ID")
	if resumed == endID {
		return stopBrowser(w)
	}
	var last change.Cursor
	if err := last.UnmarshalText([]byte(resumed)); err != nil {
		return err
	}
	if resumed != "" {
		request.From = feed.AtCursor(last)
	}
	messages, err := encoding.NewMessages(format)
	if err != nil {
		return err
	}
	reader, err := admit(request)
	if change.ReasonOf(err) == change.Unavailable && acceptsEvents(r) {
		return askBrowserToRetry(w, last, err)
	} else if err != nil {
		return err
	}
	defer reader.Close()
	from, end := reader.Start()
	if resumed != "" && from.Done && end.Valid && from.To.Same(end) {
		return stopBrowser(w)
	}
	stream := &eventStream{out: w, control: http.NewResponseController(w), messages: messages, at: from}
	stream.run(r.Context(), reader)
	return nil
}

func acceptsEvents(r *http.Request) bool {
	return strings.Contains(strings.ToLower(strings.Join(r.Header.Values("Accept"), ",")), eventStreamType)
}

// stopBrowser gives the answer after which an EventSource does not reconnect.
func stopBrowser(w http.ResponseWriter) error {
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// askBrowserToRetry has an EventSource try again, which it never does after a status other than 200.
func askBrowserToRetry(w http.ResponseWriter, last change.Cursor, cause error) error {
	w.Header().Set("Content-Type", eventStreamType)
	answer := []byte(retryField)
	if !last.IsZero() {
		// By the standard, a stream's first event clears the last ID unless it has one.
		answer = fmt.Appendf(answer, "id: %s\n", last)
	}
	_, _ = w.Write(appendFailure(answer, cause))
	return nil
}

func appendFailure(to []byte, cause error) []byte {
	text, _ := json.Marshal(failure.Of(cause))
	return fmt.Appendf(to, "event: failure\ndata: %s\n\n", text)
}

type eventStream struct {
	out      http.ResponseWriter
	control  *http.ResponseController
	messages encoding.Messages
	pending  []byte
	// at is the place after the last event.
	at change.Cursor
}

func (s *eventStream) run(ctx context.Context, reader *subscriber.Subscriber) {
	s.out.Header().Set("Content-Type", eventStreamType)
	s.out.Header().Set("X-Accel-Buffering", "no")
	// A write to a stalled subscriber would otherwise outlast the server.
	defer context.AfterFunc(ctx, func() { _ = s.control.SetWriteDeadline(time.Now().Add(lastWriteTime)) })()
	// The start has an ID too, so that "latest" keeps its meaning across a reconnect.
	s.pending = fmt.Appendf(s.pending, retryField+"event: start\ndata: {}\nid: %s\n\n", s.at)
	err := s.flush()
	if err == nil {
		err = reader.Run(ctx, s)
	}
	switch s.pending = s.pending[:0]; {
	case err == nil:
		s.pending = append(s.pending, "event: end\ndata: {}\nid: "+endID+"\n\n"...)
	case ctx.Err() == nil:
		s.pending = appendFailure(s.pending, err)
	}
	_ = s.flush()
}

// Send implements [subscriber.Transport].
func (s *eventStream) Send(e change.Event) error {
	stamper := e.Step.Start.Stamper()
	s.at = e.Cursor()
	for row := range e.Len() {
		if err := s.add(e, row, stamper); err != nil {
			return err
		}
		if len(s.pending) >= chunkBytes {
			if err := s.flush(); err != nil {
				return err
			}
		}
	}
	return s.flush()
}

// add relies on JSON having no line break of its own. An event that the format leaves out still moves the ID.
func (s *eventStream) add(e change.Event, row int, stamper change.Stamper) (err error) {
	const field = "data: "
	start := len(s.pending)
	if s.pending = append(s.pending, field...); e.IsRows() {
		s.pending, err = s.messages.AppendRow(s.pending, e, row)
	} else {
		s.pending, err = s.messages.Append(s.pending, e)
	}
	if err != nil {
		return err
	}
	if s.pending = append(s.pending, '\n'); len(s.pending) == start+len(field)+1 {
		s.pending = s.pending[:start]
	}
	s.pending = append(stamper.Append(append(s.pending, "id: "...), e.Index+int64(row)+1, e.Op == change.OpCommit), "\n\n"...)
	return nil
}

// Heartbeat implements [subscriber.Transport].
func (s *eventStream) Heartbeat(resolved time.Time) error {
	text, _ := json.Marshal(struct {
		Resolved time.Time `json:"resolved_at,omitzero"`
	}{resolved.UTC()})
	s.pending = fmt.Appendf(s.pending, ": alive\n\nevent: heartbeat\ndata: %s\nid: %s\n\n", text, s.at)
	return s.flush()
}

func (s *eventStream) flush() error {
	_, err := s.out.Write(s.pending)
	if s.pending = s.pending[:0]; err != nil {
		return err
	}
	return s.control.Flush()
}
