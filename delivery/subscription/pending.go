package subscription

import (
	"context"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/journal"
)

// A reader may have applied what it was sent, so the next one must get that again even if a rollback has since
// undone it, and then the rollback too. The journal's steps record it, a run of commits as one. A step's Number is
// one more than its receipts have, and 0 if it was sent only under an earlier secret.

// maxPending bounds the journal of a reader that never acknowledges.
const maxPending = 128

// unbegun reports whether a cursor is before the first event of its step, as that of a new subscription is.
func unbegun(cursor change.Cursor) bool { return !cursor.Done && cursor.Delivered == 0 }

// splitAt divides steps into those that a reader at the cursor of a step has reached or is bound to, and the others.
func splitAt(steps []journal.Step, number uint64, cursor change.Cursor) (reached, after []journal.Step) {
	if !unbegun(cursor) {
		number++
	}
	at := slices.IndexFunc(steps, func(s journal.Step) bool { return s.Number == 0 || s.Number > number })
	if at < 0 {
		return steps, nil
	}
	return steps[:at], steps[at:]
}

// Sending records a step before the reader is sent any of it. It comes before [Reader.Receipt].
func (r *Reader) Sending(ctx context.Context, start change.Cursor) error {
	number := r.numberOf(start)
	if number == r.step && !unbegun(r.sent) {
		return nil
	}
	return r.edit(ctx, func(e *entry) {
		// An expiry, a skip or a reset may have put another step in the place of the pinned one.
		// A reader may have resumed at such a step, of which it was told but sent nothing.
		if unbegun(r.Cursor) && unbegun(e.Position) && (len(e.Steps) == 0 || r.Cursor == e.Position && e.Steps[0].Number == 0) {
			e.Position, e.Sequence = start, number
		}
		e.Steps = record(e.Steps, start, number)
	})
}

// record adds a step that is being sent, or finds it among those that are being repeated.
func record(steps []journal.Step, start change.Cursor, number uint64) []journal.Step {
	next := journal.Step{Number: number + 1, Start: change.Cursor{
		Kind: start.Kind, To: start.To, CommitMillis: start.CommitMillis, View: start.View, Withheld: start.Withheld,
	}}
	sent, owed := splitAt(steps, number, start)
	// An acknowledgement that comes late can put the reader at the end of a step that is owed.
	if len(owed) > 0 && start.From.Valid && owed[0].Start.Kind != change.StepReset && owed[0].Start.To.Same(start.From) {
		owed[0].Number = max(number, 1)
		sent, owed = steps[:len(sent)+1], owed[1:]
	}
	if len(owed) > 0 {
		reaches := owed[0].Start.To.Same(next.Start.To)
		// The ID may have been given to another snapshot.
		if was := owed[0].Start.CommitMillis; next.Start.Kind == change.StepReset && was != 0 && was != start.CommitMillis {
			reaches = false
		}
		// A reset that is not a repeat undoes all that is owed.
		if next.Start.Kind != change.StepReset || reaches && owed[0].Start.Kind == change.StepReset {
			if reaches {
				owed[0].Number = next.Number
			}
			return steps
		}
	}
	if last := len(sent) - 1; last >= 0 && areOneRun(sent[last].Start, next.Start) {
		sent = sent[:last]
	}
	// Past the limit a gap takes the place of the oldest, which only an acknowledgement closes.
	if sent = append(sent, next); len(sent) > maxPending+1 {
		sent = sent[1:]
		sent[0].Start = change.Cursor{}
	}
	return sent
}

// areOneRun reports whether the later of two steps can stand for both. What one without a view withheld is not on record.
func areOneRun(earlier, later change.Cursor) bool {
	return earlier.Kind == change.StepCommit && later.Kind == change.StepCommit && earlier.View != 0 && earlier.Withheld == later.Withheld
}
