package feed

import (
	"context"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/table"
)

// Comparing returns the options for the one step between the snapshots that From and To name, however they are related.
// With mergeBase, it starts at their newest common ancestor, so that it has only what the line of To has done.
func (f *Feed) Comparing(ctx context.Context, options Options, mergeBase bool) (Options, error) {
	if err := options.checkPart(); err != nil {
		return options, f.named(err)
	}
	version, err := f.source.Current(ctx)
	if err != nil {
		return options, f.named(err)
	}
	on := f.branch(version, options.Branch)
	from, err := on.find(ctx, options.From)
	if err == nil && mergeBase {
		from, err = on.mergeBase(ctx, from, options.To)
	}
	if err != nil {
		return options, f.named(err)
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

// staged returns the commit that was staged under a wap.id, or nil.
func (b branch) staged(id string) (*table.Snapshot, error) {
	var found *table.Snapshot
	var all []string
	for _, snapshot := range b.Version.Snapshots() {
		if id != "" && snapshot.Summary()[table.WAPID] == id {
			found, all = snapshot, append(all, snapshot.Ref.String())
		}
	}
	if len(all) > 1 {
		return nil, change.Errorf(change.InvalidArgument, "%d commits have the wap.id %q: give one's snapshot ID, of %.200s", len(all), id, strings.Join(all, ", "))
	}
	return found, nil
}
