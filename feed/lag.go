package feed

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/table"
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
	version, err := f.source.Current(ctx)
	if err != nil {
		return Lag{}, f.named(err)
	}
	hops, err := f.branch(version, branchName).remaining(ctx, cursor)
	if err != nil {
		return Lag{}, f.named(err)
	}
	lag := Lag{Commits: len(hops)}
	if len(hops) == 0 {
		return lag, nil
	}
	lag.Behind = max(0, time.Since(f.branch(version, branchName).owedSince(hops)))
	return lag, nil
}

// owedSince returns when the first of the hops became due. A rollback has no snapshot of its own to tell,
// and the metadata's time will not do, since every commit renews it.
func (b branch) owedSince(hops []plan.Hop) time.Time {
	first := hops[0]
	if first.To != nil && first.Kind != change.StepRollback {
		return first.To.Time
	}
	if log := b.Version.HeadLog(); first.From != nil && len(log) > 0 && cmp.Or(b.Name, table.MainBranch) == table.MainBranch {
		for i, move := range slices.Backward(log[:len(log)-1]) {
			if move.SnapshotID == first.From.Ref.ID {
				return log[i+1].Time
			}
		}
	}
	switch {
	case len(hops) > 1 && hops[1].To != nil:
		return hops[1].To.Time
	case first.From != nil:
		return first.From.Time // the earliest that it can have been
	default:
		return b.Version.UpdatedAt()
	}
}

func (b branch) remaining(ctx context.Context, cursor change.Cursor) ([]plan.Hop, error) {
	at, err := b.find(ctx, AtCursor(cursor))
	if err != nil {
		return nil, err
	}
	head, err := b.Head(ctx)
	if err != nil {
		return nil, err
	}
	hops, err := plan.Hops(ctx, b.Version.History(), at, head)
	if err != nil || cursor.Done {
		return hops, err
	}
	from, err := b.Snapshot(ctx, cursor.From)
	return append([]plan.Hop{{Kind: cursor.Kind, From: from, To: at}}, hops...), err
}

// Ahead returns the snapshots that a reader at the cursor will need, nearest first and at most limit of them.
func (f *Feed) Ahead(ctx context.Context, branchName string, cursor change.Cursor, limit int) ([]change.SnapshotRef, error) {
	version, err := f.source.Current(ctx)
	if err != nil {
		return nil, f.named(err)
	}
	hops, err := f.branch(version, branchName).remaining(ctx, cursor)
	if err != nil {
		return nil, f.named(err)
	}
	var ahead []change.SnapshotRef
	for _, next := range hops[:min(len(hops), limit)] {
		if next.To != nil {
			ahead = append(ahead, next.To.Ref)
		}
	}
	return ahead, nil
}

// Needs returns the snapshots that a reader at the cursor needs for its pending steps, in order.
// Its error is [change.LostHistory] if one has expired.
func (f *Feed) Needs(ctx context.Context, cursor change.Cursor, pending []change.Cursor) ([]change.SnapshotRef, error) {
	version, err := f.source.Current(ctx)
	if err != nil {
		return nil, f.named(err)
	}
	needed, err := f.branch(version, "").Needs(ctx, cursor, pending)
	if err != nil {
		return nil, f.named(err)
	}
	return needed, nil
}
