package feed

import (
	"context"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/table"
)

// Comparing returns the options for the one step between the snapshots that From and To name, however they are related.
// With mergeBase, it starts at their newest common ancestor, so that it has only what the line of To has done.
func (f *Feed) Comparing(ctx context.Context, options Options, mergeBase bool) (Options, error) {
	if err := options.checkPart(); err != nil {
		return options, f.explain(err)
	}
	from, err := query(ctx, f, options.Branch, func(on branch) (*table.Snapshot, error) {
		from, err := on.find(ctx, options.From)
		if err != nil || !mergeBase {
			return from, err
		}
		return on.mergeBase(ctx, from, options.To)
	})
	if err != nil {
		return options, err
	}
	options.Net, options.Follow, options.CatchUp, options.From = true, false, false, Earliest()
	if from != nil {
		options.From = Position{kind: atSnapshot, snapshot: from.Ref.ID, locator: from.Ref.Locator}
	}
	return options, nil
}

// mergeBase returns nil for two lines that both began in the empty table.
func (b branch) mergeBase(ctx context.Context, from *table.Snapshot, end Position) (*table.Snapshot, error) {
	to, err := b.find(ctx, end)
	if err != nil || from == nil || to == nil {
		return nil, err
	}
	history := b.Version.History()
	if base, _, err := plan.Undone(ctx, history, from, to); base != nil || err != nil {
		return base, err
	}
	for _, head := range []*table.Snapshot{from, to} {
		oldest, err := plan.Oldest(ctx, history, head)
		if err != nil {
			return nil, err
		}
		if oldest.Parent.Valid {
			return nil, change.Errorf(change.LostHistory,
				"the merge base of snapshots %s and %s cannot be found, since %s has expired: compare the two directly", from.Ref, to.Ref, oldest.Parent)
		}
	}
	return nil, nil
}
