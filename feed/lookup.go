package feed

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/plan"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/table"
)

// branch finds what users name in one branch of one version of a table.
type branch struct{ plan.Branch }

func (f *Feed) branch(version *table.Table, name string) branch {
	return branch{plan.Branch{Version: version, Name: name, Digests: f.digests}}
}

// query asks about a branch of the newest known version.
func query[T any](ctx context.Context, f *Feed, branchName string, ask func(branch) (T, error)) (none T, _ error) {
	version, err := f.source.Current(ctx)
	if err != nil {
		return none, f.explain(err)
	}
	answer, err := ask(f.branch(version, branchName))
	if err != nil {
		return none, f.explain(err)
	}
	return answer, nil
}

// find returns the snapshot at a position, or nil for one before the first commit.
func (b branch) find(ctx context.Context, position Position) (*table.Snapshot, error) {
	var tagged *table.Snapshot
	if position.tag != "" {
		var err error
		if tagged, err = b.Version.History().Tag(ctx, position.tag); err != nil {
			return nil, err
		}
	}
	switch position.kind {
	case atEarliest:
		return b.Oldest(ctx)
	case atCursor:
		if err := b.checkCaughtUp(ctx, position.cursor, false); err != nil {
			return nil, err
		}
		if position.cursor.Table != b.Version.UUID() {
			return nil, errReplaced(position.cursor.Table, b.Version)
		}
		return b.EndOf(ctx, position.cursor)
	case atSnapshot:
		snapshot, err := b.Snapshot(ctx, change.SnapshotRef{ID: position.snapshot, Locator: position.locator, Valid: true})
		if change.ReasonOf(err) == change.LostHistory {
			return b.taggedOrStaged(position.tag, tagged, err)
		}
		return snapshot, err
	case atTag:
		return b.taggedOrStaged(position.tag, tagged, b.errNoTag(position))
	case atTime:
		if tagged != nil {
			return nil, change.Errorf(change.InvalidArgument, `%q is both a tag and a time: write "tag:%s" or "time:%[2]s"`, position.tag, position.tag)
		}
		return b.at(ctx, position.time)
	default:
		return b.Head(ctx)
	}
}

// taggedOrStaged returns the tagged snapshot if there is one, else the one that was staged under the name, else missing.
func (b branch) taggedOrStaged(name string, tagged *table.Snapshot, missing error) (*table.Snapshot, error) {
	if tagged != nil {
		return tagged, nil
	}
	if staged, err := b.staged(strings.TrimPrefix(name, "wap:")); staged != nil || err != nil {
		return staged, err
	}
	return nil, missing
}

func (b branch) at(ctx context.Context, moment time.Time) (*table.Snapshot, error) {
	snapshot, err := b.Version.History().At(ctx, b.Name, moment)
	if change.ReasonOf(err) == change.LostHistory {
		return nil, b.Lost(ctx, "the snapshot that was current at "+moment.UTC().Format(time.RFC3339)+" has expired")
	}
	return snapshot, err
}

func (b branch) errNoTag(position Position) error {
	if position.notATime != nil {
		return position.notATime
	}
	known := append(slices.Sorted(maps.Keys(b.Version.Refs())), "earliest", "current", "latest")
	return change.Errorf(change.NotFound, "%q is not a snapshot ID, a time, a cursor or one of the table's tags%s", position.tag, names.Suggestion(position.tag, known))
}

func errReplaced(was [16]byte, now *table.Table) error {
	return change.Errorf(change.TableReplaced,
		"the position is in a table with UUID %s, but this one has %s, so it is another table or was dropped and created again: rebuild the copy from \"current\"",
		uuid.UUID(was), uuid.UUID(now.UUID()))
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
