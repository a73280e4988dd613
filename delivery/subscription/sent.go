package subscription

import (
	"context"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/feed"
)

// maxTurns bounds the record of a reader that never acknowledges. A run of commits is one turn, however long.
const maxTurns = 128

// turn is where a run of commits, or one step of another kind, ends. A reader may have applied what it was sent,
// so the next one must get that again even if a rollback has since undone it, and then the rollback too.
type turn struct {
	Step uint64 `json:"step"`
	// Kind is zero in the turn that stands for those beyond maxTurns.
	Kind     change.StepKind `json:"kind,omitempty"`
	Snapshot int64           `json:"snapshot_id,string"`
	Locator  string          `json:"locator,omitempty"`
	// Empty marks a step to a table without a snapshot.
	Empty bool `json:"empty,omitempty"`
}

func (t turn) end() change.SnapshotRef {
	return change.SnapshotRef{ID: t.Snapshot, Locator: t.Locator, Valid: !t.Empty}
}

func waypoints(turns []turn) (via []feed.Waypoint) {
	for _, t := range turns {
		if t.Kind == 0 {
			via = append(via, feed.Waypoint{})
		} else {
			via = append(via, feed.Waypoint{Snapshot: t.end(), Kind: t.Kind})
		}
	}
	return via
}

// ViaOf returns the way that the next reader of a subscription's record must repeat.
func ViaOf(record checkpoint.Record) []feed.Waypoint {
	e, err := decode(record)
	if err != nil {
		return nil // a damaged record is reported where it is used
	}
	return waypoints(slices.Concat(e.Sent, e.Owed))
}

// unbegun reports whether a cursor is before the first event of its step, as that of a new subscription is.
func unbegun(cursor change.Cursor) bool { return !cursor.Done && cursor.Delivered == 0 }

// splitAt divides the turns into those that a reader at the cursor of a step has reached or is bound to, and the others.
func splitAt(turns []turn, step uint64, cursor change.Cursor) (upTo, after []turn) {
	at := slices.IndexFunc(turns, func(t turn) bool { return t.Step > step || t.Step == step && unbegun(cursor) })
	if at < 0 {
		return turns, nil
	}
	return turns[:at], turns[at:]
}

// owe notes that a reader starts at the cursor of a step, and returns the way that it must repeat.
func (e *entry) owe(step uint64, cursor change.Cursor) []feed.Waypoint {
	had, lacks := splitAt(e.Sent, step, cursor)
	owed := slices.Concat(lacks, e.Owed)
	e.Sent, e.Owed = had, nil
	for _, t := range owed {
		e.Owed = extend(e.Owed, t)
	}
	return waypoints(e.Owed)
}

// Sending records a step before the reader is sent any of it. Call it for every event, before [Reader.Receipt].
func (r *Reader) Sending(ctx context.Context, start change.Cursor) error {
	step := r.step
	if r.sent.Done || start != startOf(r.sent) {
		step++
	} else if !unbegun(r.sent) {
		return nil
	}
	_, err := r.registry.update(ctx, r.key, func(e *entry) (bool, error) {
		if e.Lease.Reader != r.id {
			return false, superseded(r.key)
		}
		// An expiry, a skip or a reset may have put another step in the place of the pinned one.
		if unbegun(r.Cursor) && r.Cursor == e.record.Cursor && len(e.Sent) == 0 {
			e.record.Cursor, e.Step = start, step
		}
		e.repay(start)
		e.Sent = extend(e.Sent, turn{Step: step, Kind: start.Kind, Snapshot: start.To.ID, Locator: start.To.Locator, Empty: !start.To.Valid})
		return true, nil
	})
	return err
}

// repay strikes off the turn that a step reaches.
func (e *entry) repay(step change.Cursor) {
	// An acknowledgement that comes late can put the reader at a turn without a step to it.
	if len(e.Owed) > 0 && step.From.Valid && e.Owed[0].Kind != change.StepReset && e.Owed[0].end().Same(step.From) {
		e.Owed = e.Owed[1:]
	}
	reached := len(e.Owed) > 0 && e.Owed[0].end().Same(step.To)
	switch {
	case step.Kind == change.StepReset && (!reached || e.Owed[0].Kind != change.StepReset):
		e.Owed = nil // the truncate undoes them all
	case reached:
		e.Owed = e.Owed[1:]
	}
}

// extend adds a turn. Past the limit it leaves a gap in place of the oldest, which only an acknowledgement closes.
func extend(turns []turn, next turn) []turn {
	if last := len(turns) - 1; last >= 0 && turns[last].Kind == change.StepCommit && next.Kind == change.StepCommit {
		turns = turns[:last]
	}
	if turns = append(turns, next); len(turns) > maxTurns+1 {
		turns = turns[1:]
		turns[0] = turn{Step: turns[0].Step}
	}
	return turns
}
