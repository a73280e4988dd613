package feed

import (
	"context"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/table"
)

// Move is one step that a reader would have taken, had it always been at the head.
type Move struct {
	Kind      change.StepKind
	From, To  change.SnapshotRef
	Time      time.Time
	Operation string
	// Undone says that a rollback has taken To off the branch.
	Undone bool
}

// Timeline returns up to limit of a branch's latest moves, newest first. Only the main branch records its rollbacks.
func (f *Feed) Timeline(ctx context.Context, branchName string, limit int) ([]Move, error) {
	return query(ctx, f, branchName, func(on branch) ([]Move, error) { return on.timeline(ctx, limit) })
}

func (b branch) timeline(ctx context.Context, limit int) (moves []Move, err error) {
	at, err := b.Head(ctx)
	if at == nil {
		return nil, err
	}
	log := b.HeadLog()
	if len(log) == 0 || log[len(log)-1].SnapshotID != at.Ref.ID {
		log = nil
	}
	// Going back in time, kept is the newest ancestor of the head that has not been passed.
	for kept := at; at != nil && len(moves) < limit; {
		var path []plan.Transition
		var moved time.Time
		if path, moved, log, err = b.pathTo(ctx, at, log); err != nil {
			return nil, err
		}
		for _, one := range slices.Backward(path) {
			move := Move{Kind: one.Kind, From: plan.RefOf(one.From), To: one.To.Ref, Time: moved, Operation: one.To.Operation}
			if at = one.From; one.Kind != change.StepRollback {
				if move.Undone = !plan.RefOf(kept).Same(move.To); !move.Undone {
					kept = one.From
				}
			}
			moves = append(moves, move)
		}
	}
	return moves[:min(len(moves), limit)], nil
}

// pathTo says how and when the branch came to a snapshot: by the log, whose last entry that is, or else from its parent.
func (b branch) pathTo(ctx context.Context, at *table.Snapshot, log []table.HeadMove) (path []plan.Transition, moved time.Time, earlier []table.HeadMove, err error) {
	history := b.Version.History()
	for moved = at.Time; len(log) > 0 && log[len(log)-1].SnapshotID == at.Ref.ID; log = log[:len(log)-1] {
		moved = log[len(log)-1].Time
	}
	if len(log) > 0 {
		before, err := history.Snapshot(ctx, change.SnapshotRef{ID: log[len(log)-1].SnapshotID, Valid: true})
		if err != nil {
			return nil, moved, nil, err
		}
		if before != nil {
			path, err = plan.Path(ctx, history, before, at)
			return path, moved, log, err
		}
	}
	parent, err := history.Parent(ctx, at)
	if parent == nil {
		return plan.Direct(nil, at), at.Time, nil, err
	}
	return []plan.Transition{{Kind: change.StepCommit, From: parent, To: at}}, at.Time, nil, err
}
