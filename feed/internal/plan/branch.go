package plan

import (
	"cmp"
	"context"
	"fmt"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/digest"
	"github.com/feedd/feedd/table"
)

// Branch is one branch of one version of a table.
type Branch struct {
	Version *table.Table
	Name    string
	Digests *digest.Set
}

// RefName returns the branch's name as the table's refs have it.
func (b Branch) RefName() string { return cmp.Or(b.Name, table.MainBranch) }

// HeadLog returns the moves of the branch's head, oldest first. The metadata records only those of the main branch.
func (b Branch) HeadLog() []table.HeadMove {
	if b.RefName() != table.MainBranch {
		return nil
	}
	return b.Version.HeadLog()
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
		snapshot, err = b.Digests.Restore(ctx, b.Version, ref)
	}
	if snapshot == nil && err == nil {
		return nil, b.Lost(ctx, fmt.Sprintf("snapshot %s has expired, or was never in this table", ref))
	}
	return snapshot, err
}

// EndOf returns the snapshot at which a cursor's step ends. It is lost history if another has taken its ID.
func (b Branch) EndOf(ctx context.Context, step change.Cursor) (*table.Snapshot, error) {
	return b.identify(ctx, step, step.To, step.From)
}

// identify finds one end of a step. A writer may give the ID of a snapshot that it has rolled back to a new one,
// so the snapshot must also fit the cursor's commit time, which is that of the later end. A locator says more than that.
func (b Branch) identify(ctx context.Context, step change.Cursor, end, otherEnd change.SnapshotRef) (*table.Snapshot, error) {
	found, err := b.Snapshot(ctx, end)
	if found == nil || step.CommitMillis == 0 || end.Locator != "" || millisOf(found) == step.CommitMillis {
		return found, err
	}
	reused := millisOf(found) > step.CommitMillis
	// A time that is too early shows only if this end is known to have been the later one.
	if !reused && end.Same(step.To) {
		other, err := b.Version.History().Snapshot(ctx, otherEnd)
		if err != nil {
			return nil, err
		}
		isCursors := func(d digest.Digest) bool { return d.Names(step.Table, end) && d.Millis == step.CommitMillis }
		reused = other != nil && step.Kind == change.StepCommit && millisOf(other) < step.CommitMillis || len(b.Digests.Find(isCursors)) > 0
	}
	if reused {
		return nil, b.Lost(ctx, fmt.Sprintf("snapshot %s was rolled back, and its ID has been given to another", end))
	}
	return found, nil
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
