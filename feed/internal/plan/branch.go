package plan

import (
	"context"
	"errors"
	"fmt"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// Branch is one branch of one version of a table.
type Branch struct {
	Version *table.Table
	Name    string
}

// Head returns nil for a branch without a commit.
func (b Branch) Head(ctx context.Context) (*table.Snapshot, error) {
	return b.Version.History().Head(ctx, b.Name)
}

// Oldest returns the snapshot at which parent links from the head end.
func (b Branch) Oldest(ctx context.Context) (*table.Snapshot, error) {
	head, err := b.Head(ctx)
	if err != nil {
		return nil, err
	}
	return Oldest(ctx, b.Version.History(), head)
}

// Snapshot returns nil for no snapshot, and lost history for one that the table does not have.
func (b Branch) Snapshot(ctx context.Context, ref change.SnapshotRef) (*table.Snapshot, error) {
	if !ref.Valid {
		return nil, nil
	}
	snapshot, err := b.Version.History().Snapshot(ctx, ref)
	if snapshot == nil && err == nil {
		return nil, b.Lost(ctx, fmt.Sprintf("snapshot %s has expired, or was never in this table", ref))
	}
	return snapshot, err
}

// Lost completes the cause of lost history with the way out.
func (b Branch) Lost(ctx context.Context, cause string) error {
	first, err := b.Oldest(ctx)
	if err != nil {
		return err
	}
	usable := "the table has no snapshot now"
	if first != nil {
		usable = "the oldest usable snapshot is " + first.Ref.String()
	}
	return &change.Error{Reason: change.LostHistory, Oldest: RefOf(first), Err: fmt.Errorf(
		"%s: %s; rebuild the copy from \"current\", or choose \"reset\" for lost history to have the feed do so", cause, usable)}
}

// IsLost reports whether only a reset can cure the error.
func IsLost(err error) bool {
	typed, ok := errors.AsType[*change.Error](err)
	return ok && (typed.Reason == change.LostHistory || typed.Reason == change.TableReplaced)
}

// forksIDs reports whether the table's schema and field IDs go back with a branch, and are then given out again.
func (b Branch) forksIDs() bool {
	_, kept := b.Version.History().(table.CatalogHistory)
	return kept
}
