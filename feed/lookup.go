package feed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/table"
)

// branch is one branch of one version of a table.
type branch struct {
	version *table.Table
	name    string
}

func (b branch) head(ctx context.Context) (*table.Snapshot, error) {
	return b.version.History().Head(ctx, b.name)
}

func (b branch) oldest(ctx context.Context) (*table.Snapshot, error) {
	head, err := b.head(ctx)
	if err != nil {
		return nil, err
	}
	return oldest(ctx, b.version.History(), head)
}

// snapshot returns nil for no snapshot, and lost history for one that the table does not have.
func (b branch) snapshot(ctx context.Context, ref change.SnapshotRef) (*table.Snapshot, error) {
	if !ref.Valid {
		return nil, nil
	}
	snapshot, err := b.version.History().Snapshot(ctx, ref)
	if snapshot == nil && err == nil {
		return nil, b.lost(ctx, fmt.Sprintf("snapshot %s has expired, or was never in this table", ref))
	}
	return snapshot, err
}

// lost completes the cause of lost history with the way out.
func (b branch) lost(ctx context.Context, cause string) error {
	first, err := b.oldest(ctx)
	if err != nil {
		return err
	}
	usable := "the table has no snapshot now"
	if first != nil {
		usable = "the oldest usable snapshot is " + first.Ref.String()
	}
	return &change.Error{Reason: change.LostHistory, Oldest: refOf(first), Err: fmt.Errorf(
		"%s: %s; rebuild the copy from \"current\", or choose \"reset\" for lost history to have the feed do so", cause, usable)}
}

// find returns the snapshot at a position, or nil for one before the first commit.
func (b branch) find(ctx context.Context, position Position) (*table.Snapshot, error) {
	var tagged *table.Snapshot
	if position.tag != "" {
		var err error
		if tagged, err = b.version.History().Tag(ctx, position.tag); err != nil {
			return nil, err
		}
	}
	switch position.kind {
	case atEarliest:
		return b.oldest(ctx)
	case atCursor:
		if err := b.checkCaughtUp(ctx, position.cursor, false); err != nil {
			return nil, err
		}
		if position.cursor.Table != b.version.UUID() {
			return nil, errReplaced(position.cursor.Table, b.version)
		}
		return b.snapshot(ctx, position.cursor.To)
	case atSnapshot:
		snapshot, err := b.snapshot(ctx, change.SnapshotRef{ID: position.snapshot, Valid: true})
		if tagged != nil && change.ReasonOf(err) == change.LostHistory {
			return tagged, nil
		}
		return snapshot, err
	case atTag:
		if tagged == nil {
			return nil, b.errNoTag(position)
		}
		return tagged, nil
	case atTime:
		if tagged != nil {
			return nil, change.Errorf(change.InvalidArgument, `%q is both a tag and a time: write "tag:%s" or "time:%[2]s"`, position.tag, position.tag)
		}
		return b.at(ctx, position.time)
	default:
		return b.head(ctx)
	}
}

func (b branch) at(ctx context.Context, moment time.Time) (*table.Snapshot, error) {
	snapshot, err := b.version.History().At(ctx, b.name, moment)
	if change.ReasonOf(err) == change.LostHistory {
		return nil, b.lost(ctx, "the snapshot that was current at "+moment.UTC().Format(time.RFC3339)+" has expired")
	}
	return snapshot, err
}

func (b branch) errNoTag(position Position) error {
	if position.notATime != nil {
		return position.notATime
	}
	known := append(slices.Sorted(maps.Keys(b.version.Refs())), "earliest", "current", "latest")
	return change.Errorf(change.NotFound, "%q is not a snapshot ID, a time, a cursor or one of the table's tags%s", position.tag, names.Suggestion(position.tag, known))
}

func errReplaced(was [16]byte, now *table.Table) error {
	return change.Errorf(change.TableReplaced,
		"the position is in a table with UUID %s, but this one has %s, so it is another table or was dropped and created again: rebuild the copy from \"current\"",
		uuidText(was), uuidText(now.UUID()))
}

func uuidText(id [16]byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// isLost reports whether only a reset can cure the error.
func isLost(err error) bool {
	typed, ok := errors.AsType[*change.Error](err)
	return ok && (typed.Reason == change.LostHistory || typed.Reason == change.TableReplaced)
}
