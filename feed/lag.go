package feed

import (
	"context"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/plan"
)

// Lag is how far a cursor is behind the head of a branch.
type Lag struct {
	// Commits counts the steps still to take, an unfinished one included.
	Commits int
	// Behind is the age of the oldest commit among them.
	Behind time.Duration
}

// Lag measures a cursor against the newest known version. Its error is [change.LostHistory] if the cursor has expired.
func (f *Feed) Lag(ctx context.Context, branchName string, cursor change.Cursor) (Lag, error) {
	return query(ctx, f, branchName, func(on branch) (Lag, error) {
		path, err := on.remaining(ctx, cursor)
		if err != nil || len(path) == 0 {
			return Lag{}, err
		}
		return Lag{Commits: len(path), Behind: max(0, time.Since(on.dueSince(path)))}, nil
	})
}

// dueSince returns when the first of the transitions became due. A rollback has no snapshot of its own to tell,
// and the metadata's time will not do, since every commit renews it.
func (b branch) dueSince(path []plan.Transition) time.Time {
	first := path[0]
	if first.To != nil && first.Kind != change.StepRollback {
		return first.To.Time
	}
	if log := b.HeadLog(); first.From != nil && len(log) > 0 {
		for i, move := range slices.Backward(log[:len(log)-1]) {
			if move.SnapshotID == first.From.Ref.ID {
				return log[i+1].Time
			}
		}
	}
	switch {
	case len(path) > 1 && path[1].To != nil:
		return path[1].To.Time
	case first.From != nil:
		return first.From.Time // the earliest that it can have been
	default:
		return b.Version.UpdatedAt()
	}
}

func (b branch) remaining(ctx context.Context, cursor change.Cursor) ([]plan.Transition, error) {
	at, err := b.find(ctx, AtCursor(cursor))
	if err != nil {
		return nil, err
	}
	head, err := b.Head(ctx)
	if err != nil {
		return nil, err
	}
	path, err := plan.Path(ctx, b.Version.History(), at, head)
	if err != nil || cursor.Done {
		return path, err
	}
	from, err := b.Snapshot(ctx, cursor.From)
	return append([]plan.Transition{{Kind: cursor.Kind, From: from, To: at}}, path...), err
}

// Ahead returns the snapshots that a reader at the cursor will need, nearest first and at most limit of them.
func (f *Feed) Ahead(ctx context.Context, branchName string, cursor change.Cursor, limit int) ([]change.SnapshotRef, error) {
	return query(ctx, f, branchName, func(on branch) ([]change.SnapshotRef, error) {
		path, err := on.remaining(ctx, cursor)
		return plan.Ends(path[:min(len(path), limit)]), err
	})
}

// Needs returns the snapshots that a reader at the cursor needs for its pending steps, in order.
// Its error is [change.LostHistory] if one has expired.
func (f *Feed) Needs(ctx context.Context, cursor change.Cursor, pending []change.Cursor) ([]change.SnapshotRef, error) {
	return query(ctx, f, "", func(on branch) ([]change.SnapshotRef, error) { return on.Needs(ctx, cursor, pending) })
}
