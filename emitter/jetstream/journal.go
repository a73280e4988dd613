package jetstream

import (
	"errors"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/emitter/jetstream/internal/window"
)

// A publisher's journal promises sequences to steps: each gets those after its Number, up to the next one's.
// The journal's Sequence is where the last finished step ends, and only the last step may be unfinished.

const (
	// maxSteps keeps a journal well within its size limit, however fast a table commits.
	maxSteps = 2000
	// unrouted differs from every routing, since workers miss the steps that have none.
	unrouted = "none"
)

// state is the publisher's own part of its journal.
type state struct {
	// Until Created is set, the journal's stream may not exist, and Replaces may.
	Created  time.Time `json:"created,omitzero"`
	Replaces string    `json:"replaces,omitempty"`
	// Routing is that of the last step, which the rows that consumers hold have followed. It is empty if any may follow.
	Routing string `json:"routing,omitempty"`
	// Foreign is the sequence of a message that feedd did not publish. It outlasts the message.
	Foreign uint64        `json:"foreign,omitempty"`
	Losses  window.Losses `json:"losses,omitzero"`
	// Covered has the filters of all consumers that have taken part of the last step, if it does not fit. One that is deleted holds up no other.
	Covered []string `json:"covered,omitempty"`
}

// Check returns an error if a publisher's journal makes no sense.
func Check(j *journal.Journal) error { return bind(j, new(state)) }

func bind(j *journal.Journal, own *state) error {
	if err := j.Bind(own); err != nil {
		return err
	}
	end := j.Sequence
	for i, step := range slices.Backward(j.Steps) {
		follows := step.Until != 0 && step.Number < end || step.Until == 0 && step.Number == end && i == len(j.Steps)-1
		if !follows || step.Start.IsZero() || step.Recipe == nil {
			return j.Damaged(errors.New("its steps do not follow each other"))
		}
		end = step.Number
	}
	if j.Exists() && j.Stream == "" && !j.Reset {
		return j.Damaged(errors.New("it names no stream"))
	}
	return nil
}

// promised returns the step that has the sequences after base, or nil, and its last sequence, or 0 while it is unfinished.
func (s *session) promised(base uint64) (step *journal.Step, end uint64) {
	end = s.Sequence
	for i := len(s.Steps) - 1; i >= 0; i-- {
		if step = &s.Steps[i]; step.Number != base {
			end = step.Number
		} else if step.Until == 0 {
			return step, 0
		} else {
			return step, end
		}
	}
	return nil, 0
}

// reaches reports whether the step after base has a message after a sequence, or may have.
func (s *session) reaches(base, sequence uint64) bool {
	_, end := s.promised(base)
	return end == 0 || sequence < end
}

// promise gives the sequences after the journal's to a step.
func (s *session) promise(step journal.Step, routing string) {
	if s.Routing = routing; routing == "" {
		s.Routing = unrouted
	}
	if step.Start.Kind == change.StepReset {
		s.Losses.Beginning = s.Sequence + 1
	}
	step.Number, s.Covered = s.Sequence, nil
	s.Steps, s.Position = append(s.Steps, step), step.Start
}

// finish notes that the stream holds all of the step after base, up to its last message.
func (s *session) finish(base uint64, end change.Cursor) {
	step, _ := s.promised(base)
	if step.Until == 0 {
		s.Sequence, s.Position = s.last, end
	}
	step.Until, s.unsaved = time.Now().Add(s.job.Config.unsynced()).Unix(), time.Now()
}

// trim forgets the steps that the server had synced by a time at which it still had them. The last one stays.
func (s *session) trim(intact time.Time) {
	for len(s.Steps) > maxSteps || len(s.Steps) > 1 && s.Steps[0].Until < intact.Unix() {
		s.Steps = s.Steps[1:]
	}
}
