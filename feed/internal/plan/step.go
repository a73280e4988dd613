package plan

import (
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed/internal/view"
)

// Step is a transition with its schema: all that decides its events.
type Step struct {
	Transition
	Start change.Cursor
	Shape *view.Shape
	// Continues says that To lies within a transaction. The metadata forgets that, so a journal keeps it for a step that must not change.
	Continues bool
	// Repeats says that the reader may have some of the step. Pending is what its journal has once the step has begun.
	Repeats bool
	Pending []change.Cursor
}

// End returns the cursor of a reader that has the whole step, but for its count of events.
func (s *Step) End() change.Cursor {
	end := s.Start
	end.Done = true
	return end
}

// Preamble returns the events that come before the rows.
func (s *Step) Preamble() []change.Op {
	var ops []change.Op
	if s.Kind == change.StepReset && s.Shape.Truncates() {
		ops = append(ops, change.OpTruncate)
	}
	if s.Start.Announces {
		ops = append(ops, change.OpSchema)
	}
	return ops
}

// Request asks the differ for the step's rows after the first skip.
func (s *Step) Request(skip int64) differ.Request {
	request := s.Shape.Request(s.Start, s.From, s.To)
	request.Skip = skip
	return request
}

// Describe returns the step as its events carry it.
func (s *Step) Describe(name string, key change.Key) *change.Step {
	described := &change.Step{Table: name, Start: s.Start, Schema: s.Shape.Delivered, Key: key, Continues: s.Continues, CommittedAt: time.Unix(0, 0).UTC()}
	switch {
	case s.To != nil:
		described.CommittedAt, described.Operation = s.To.Time, s.To.Operation
	case s.From != nil:
		described.CommittedAt = s.From.Time
	}
	return described
}
