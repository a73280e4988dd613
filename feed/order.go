package feed

import (
	"context"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/table"
)

// checkOrder refuses a range that was typed the wrong way round, since it would show a rollback that the table never made.
func (r *Reader) checkOrder(ctx context.Context) error {
	from, to := r.options.From, r.options.To
	switch {
	case r.options.Net || !r.planner.Named:
		return nil
	case from.kind == atTime && to.kind == atTime && !from.time.After(to.time):
		return nil
	case from.kind == atCursor && to.kind == atCursor:
		// One reader joins another this way, and may be ahead of it.
		return nil
	}
	start, err := r.planner.Snapshot(ctx, r.journal.At.To)
	if change.IsLost(err) {
		return nil // Planning knows whether that matters.
	} else if err != nil {
		return err
	}
	if backwards, err := endsBefore(ctx, r.planner, start); err != nil || !backwards {
		return err
	}
	return change.Errorf(change.InvalidArgument, "the end of the range comes before its start, snapshot %s: swap them, or ask for a net step to go backwards", start.Ref)
}

// endsBefore reports whether the target is earlier than a snapshot, and than where a rollback has taken the branch from it.
func endsBefore(ctx context.Context, p plan.Planner, start *table.Snapshot) (bool, error) {
	end, err := p.Target(ctx)
	if err != nil {
		return false, err
	}
	history := p.Version.History()
	if later, err := table.Later(ctx, history, start, end); err != nil || later == end {
		return false, err
	}
	head, err := p.Head(ctx)
	if err != nil {
		return false, err
	}
	fork, _, err := plan.Undone(ctx, history, start, head)
	if err == nil && fork == nil {
		// Across a REPLACE TABLE or an expiry, a reader joins the branch at its oldest snapshot.
		fork, err = plan.Oldest(ctx, history, head)
	}
	if err != nil || fork == nil {
		return true, err
	}
	later, err := table.Later(ctx, history, fork, end)
	return later != end, err
}
