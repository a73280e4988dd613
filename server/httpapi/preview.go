package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding"
)

const (
	mostRows = 1000
	// A preview keeps at most previewBytes of rows, and reads a step to its end only if its files are within countedBytes.
	previewBytes, countedBytes = 4 << 20, 64 << 20
)

// preview is the start of one step.
type preview struct {
	// Step is absent if none was read.
	Step *timelineStep `json:"step,omitempty"`
	// Cursor is the place after the whole step, or else where the range starts. Snapshot is the one that it is at.
	Cursor   change.Cursor     `json:"cursor"`
	Snapshot string            `json:"snapshot_id,omitempty"`
	Schema   *change.Schema    `json:"schema,omitempty"`
	Rows     []json.RawMessage `json:"rows"`
	// Counts is absent for a step that is too large to count in passing. It has at most MostRows.
	Counts   *change.Counts `json:"counts,omitempty"`
	MostRows int64          `json:"at_most_rows"`

	messages     encoding.Messages
	limit, bytes int
	large        bool
}

var (
	errEnough   = errors.New("the preview is complete")
	errNextStep = errors.New("another step is planned")
)

// preview passes by the brake: a look at a held step is how one decides on it.
func (s *Server) preview(w http.ResponseWriter, r *http.Request) (err error) {
	p := &preview{Rows: []json.RawMessage{}, limit: 100}
	request := subscriber.Request{Label: "preview " + r.RemoteAddr, Unlisted: true, Gate: p.plan}
	known := subscription(&request)
	known["limit"] = count(&p.limit, mostRows)
	if err := known.read(r.URL.RawQuery); err != nil {
		return err
	}
	if p.messages, err = encoding.NewMessages(encoding.JSONL); err != nil {
		return err
	}
	request.To = request.To.Or(feed.Latest())
	reader, err := s.admit(r, request)
	if err != nil {
		return err
	}
	defer reader.Close()
	p.Cursor, _ = reader.Start()
	switch err := reader.Run(r.Context(), p); {
	case errors.Is(err, errNextStep):
		// A step that was sent ends the run, so this one was planned again after a fault.
		return change.Errorf(change.Unavailable, "the step's files cannot be read just now: try again")
	case err != nil && !errors.Is(err, errEnough):
		return err
	}
	p.Snapshot = p.Cursor.To.String()
	return reply(w, p)
}

// plan runs on the reader's goroutine, before the first event. It lets no second step begin.
func (p *preview) plan(_ context.Context, plan feed.Plan) (feed.Decision, error) {
	if plan.Begun && p.Schema != nil {
		return feed.Proceed, nil
	}
	if p.Schema != nil {
		return feed.Proceed, errNextStep
	}
	p.Schema, p.MostRows, p.large = plan.Schema, plan.Estimate.Rows, plan.Estimate.Bytes > countedBytes
	if p.large && p.limit == 0 {
		return feed.Proceed, errEnough
	}
	return feed.Proceed, nil
}

// Send implements [subscriber.Transport].
func (p *preview) Send(e change.Event) error {
	if p.Step == nil {
		p.Step = &timelineStep{Kind: e.Step.Kind(), From: e.Step.From().String(), To: e.Step.To().String(), Time: e.Step.CommittedAt.UTC(), Operation: e.Step.Operation}
		p.Cursor = e.Cursor()
		p.Cursor.Done = true
	}
	if e.Op == change.OpCommit {
		p.Counts = &e.Counts
		return errEnough
	}
	for row := range e.Batch.Len() {
		if full := len(p.Rows) == p.limit || p.bytes > previewBytes; full && p.large {
			return errEnough
		} else if full {
			break
		}
		line, err := p.messages.AppendRow(nil, e, row)
		if err != nil {
			return err
		}
		p.Rows, p.bytes = append(p.Rows, line), p.bytes+len(line)
	}
	return nil
}

// Heartbeat implements [subscriber.Transport].
func (*preview) Heartbeat(time.Time) error { return nil }
