package keyed

import (
	"context"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
)

// verifyEvery is how often a waiting sink looks at its copy.
const verifyEvery = 5 * time.Second

// Session is a copy's attempt.
type Session struct {
	*delivery.Session
	verified time.Time
	own      struct {
		// TakeOver outlasts the request for a reset, until that reset is done.
		TakeOver bool `json:"take_over,omitempty"`
	}
}

// NewSession refuses a move that would leave the copy with other rows than the table's.
func NewSession(session *delivery.Session) (*Session, error) {
	s := &Session{Session: session, verified: time.Now()}
	if s.Move != "" && s.Move != feed.Current().String() {
		return nil, change.Errorf(change.InvalidArgument, "a copy that is moved to %.100s would not be the table's: run %s", s.Move, s.Command("move", "--to", "current"))
	}
	err := s.Bind(&s.own)
	s.own.TakeOver = s.own.TakeOver || s.Reset
	return s, err
}

// Due returns when the sink is to look at its copy again. A quiet table would otherwise hide what has become of that.
func (s *Session) Due() time.Time { return s.verified.Add(verifyEvery) }

// Verified notes that the sink has looked.
func (s *Session) Verified() { s.verified = time.Now() }

// MayTakeOver reports whether an operator has asked for a reset, and so allows the sink to change data that it did not write.
func (s *Session) MayTakeOver() bool { return s.own.TakeOver }

// Occupied is the error for a destination that has data of its own. What says which, and setting names the destination.
func (s *Session) Occupied(what, setting string) error {
	return change.Errorf(change.Conflict,
		"%s: set %s to another name; or, if that data may be overwritten and deleted to match the table, run %s", what, setting, s.Command("reset"))
}

// Settle gives the journal the position that the copy holds, which is zero if it has none.
// A reset that is not done starts again at the head, since what stood in its way may have been corrected.
func (s *Session) Settle(ctx context.Context, at change.Cursor) error {
	if s.Reset = s.Reset || s.Move != "" || s.Position.Kind == change.StepReset && !s.Position.Done && !at.IsZero(); s.Reset {
		return nil
	}
	if s.Position == at && (at.Done || len(s.Steps) > 0) {
		return nil
	}
	if s.Position, s.Steps = at, nil; at.IsZero() {
		return nil
	}
	if !at.Done {
		s.Steps = []journal.Step{{Start: at.Start()}}
	}
	return s.Save(ctx)
}

// StartOver has the next attempt give up the step that has begun, and reset the copy.
func (s *Session) StartOver(ctx context.Context) error {
	s.Move = feed.Current().String()
	return s.Save(ctx)
}

// Done confirms a step. One that compared all rows has also mended whatever the last check found.
func (s *Session) Done(ctx context.Context, end change.Cursor, whole bool) error {
	if whole {
		if err := forgetCheck(ctx, s.Store, s.Key); err != nil {
			return err
		}
	}
	s.own.TakeOver = false
	return s.Confirm(ctx, end)
}
