package protect

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
)

// Lapses returns when expiry may drop the deployment's tag of a snapshot, or zero if there is none. The record is the table's of the kind [Kind].
func Lapses(record checkpoint.Record, version *table.Table, snapshot *table.Snapshot) time.Time {
	prefix := prefixOf(record)
	tag := version.Refs()[tagOf(prefix, snapshot.Ref.ID)]
	if prefix == "" || !tag.Tag || tag.SnapshotID != snapshot.Ref.ID {
		return time.Time{}
	}
	return snapshot.Time.Add(tag.MaxAge)
}

// missing returns the tags to set. A position that has already expired is its reader's error, and no one else's.
func (g *Guard) missing(ctx context.Context, version *table.Table, term time.Duration, wanted []change.SnapshotRef, positions []Position) (map[string]watcher.Tag, error) {
	add := map[string]watcher.Tag{}
	ensure := func(ref change.SnapshotRef, renew bool) error {
		snapshot, err := version.History().Snapshot(ctx, ref)
		if err != nil {
			return err
		}
		if snapshot == nil {
			return change.Errorf(change.LostHistory, "snapshot %s has expired", ref)
		}
		// Expiry measures a tag's age from its snapshot's time.
		age := max(0, time.Since(snapshot.Time))
		if tag, tagged := version.Refs()[tagOf(g.prefix, ref.ID)]; !tagged || renew && tag.MaxAge-age < term/2 {
			add[tagOf(g.prefix, ref.ID)] = watcher.Tag{Snapshot: ref.ID, MaxAge: age + term}
		}
		return nil
	}
	for _, ref := range wanted {
		if err := ensure(ref, true); err != nil {
			return nil, err
		}
	}
	for _, position := range positions {
		// A reader at the head of a quiet table is not late, however old that snapshot gets.
		head := version.Refs()[cmp.Or(position.Branch, table.MainBranch)].SnapshotID
		for _, ref := range Ends(position.Cursor) {
			if position.Cursor.Table != version.UUID() {
				continue
			}
			if err := ensure(ref, ref.ID == head); change.ReasonOf(err) == change.Unavailable {
				return nil, err
			}
		}
	}
	return add, nil
}

// passed returns the tags that no reader needs any more. In doubt it returns none.
func (g *Guard) passed(ctx context.Context, version *table.Table, wanted []change.SnapshotRef, positions []Position) []string {
	needed := slices.Clone(wanted)
	for _, claim := range g.claims {
		needed = append(needed, Ends(claim)...)
	}
	branches := []string{table.MainBranch}
	for _, position := range positions {
		if position.Cursor.IsZero() {
			return nil
		}
		ahead, err := g.feed.Ahead(ctx, position.Branch, position.Cursor, maxAhead)
		pending, pendingErr := g.feed.Needs(ctx, position.Cursor, position.Pending)
		if change.ReasonOf(err) == change.Unavailable || change.ReasonOf(pendingErr) == change.Unavailable {
			return nil
		}
		pending = pending[:min(len(pending), maxUnacknowledged)]
		needed, branches = slices.Concat(needed, Ends(position.Cursor), ahead, pending), append(branches, position.Branch)
		for _, step := range position.Unsynced {
			needed = append(needed, Ends(step)...)
		}
	}
	keep := map[int64]bool{}
	for _, ref := range needed {
		keep[ref.ID] = true
	}
	slices.Sort(branches)
	return g.releasable(version, keep, ancestors(ctx, version, slices.Compact(branches)))
}

func (g *Guard) releasable(version *table.Table, keep, onBranch map[int64]bool) (remove []string) {
	undone := map[int64]time.Time{}
	for name, tag := range version.Refs() {
		if !tag.Tag || !strings.HasPrefix(name, g.prefix) || keep[tag.SnapshotID] {
			continue
		}
		if !onBranch[tag.SnapshotID] {
			undone[tag.SnapshotID] = cmp.Or(g.undone[tag.SnapshotID], time.Now())
			if time.Since(undone[tag.SnapshotID]) < undoneGrace {
				continue
			}
		}
		remove = append(remove, name)
	}
	g.undone = undone
	slices.Sort(remove)
	return remove
}

func ancestors(ctx context.Context, version *table.Table, branches []string) map[int64]bool {
	found := map[int64]bool{}
	for _, branch := range branches {
		head, ok := version.Refs()[branch]
		if !ok {
			continue
		}
		snapshot, _ := version.History().Snapshot(ctx, change.SnapshotRef{ID: head.SnapshotID, Valid: true})
		for snapshot != nil && !found[snapshot.Ref.ID] {
			found[snapshot.Ref.ID] = true
			snapshot, _ = version.History().Parent(ctx, snapshot)
		}
	}
	return found
}
