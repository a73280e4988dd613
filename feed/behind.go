package feed

import (
	"context"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// likelyLag is how long after a commit a version that lacks it is put down to lag, where a user could also have gone back on purpose.
const likelyLag = 30 * time.Second

// checkCaughtUp refuses a version from before the cursor was made, which would pass for lost history, a rollback or another table.
// A source's versions never go backwards, so only a cursor from another process can be ahead of them.
func (b branch) checkCaughtUp(ctx context.Context, cursor change.Cursor, resets bool) error {
	if cursor.CommitMillis == 0 {
		return nil
	}
	committed := time.UnixMilli(cursor.CommitMillis)
	recent, sameTable := time.Since(committed).Abs() < likelyLag, cursor.Table == b.Version.UUID()
	var behind bool
	switch {
	case !b.Version.UpdatedAt().Before(committed):
		behind = recent && sameTable && b.awaitsPublishing(cursor, committed)
	case !sameTable:
		// More often the cursor is simply another table's, and saying so does no harm unless the reader resets on it.
		behind = recent && resets
	case !b.records(cursor.To):
		// A catalog with a history of its own still finds a snapshot that its branch was reset from, until it collects the files.
		_, err := b.Snapshot(ctx, cursor.To)
		if err != nil && !change.IsLost(err) {
			return err
		}
		behind = recent || err != nil && !b.Version.HasCatalogHistory()
	case cursor.To.Valid && cursor.To.Locator == "":
		// The snapshot that has the cursor's ID here may be one whose ID has been given out again.
		behind = recent && !slices.ContainsFunc(b.Version.Snapshots(), func(s *table.Snapshot) bool { return s.Time.Equal(committed) })
	}
	if !behind {
		return nil
	}
	return change.Errorf(change.Unavailable,
		"the position is at a commit of %s, which %q does not show yet: wait for the catalog to catch up, or rebuild the copy from \"current\" if that version was put back on purpose",
		committed.UTC().Format(time.RFC3339Nano), b.Version.MetadataLocation())
}

// records reports whether the version's own metadata has the snapshot. It always has the empty table.
func (b branch) records(ref change.SnapshotRef) bool {
	return !ref.Valid || slices.ContainsFunc(b.Version.Snapshots(), func(s *table.Snapshot) bool { return s.Ref.Same(ref) })
}

// awaitsPublishing reports whether the main branch has stood still since before the cursor's commit, which is then only staged.
func (b branch) awaitsPublishing(cursor change.Cursor, committed time.Time) bool {
	log := b.HeadLog()
	if cursor.Kind != change.StepCommit || len(log) == 0 {
		return false
	}
	last := log[len(log)-1]
	return last.SnapshotID == b.Version.Refs()[table.MainBranch].SnapshotID && last.Time.Before(committed) &&
		!slices.ContainsFunc(log, func(move table.HeadMove) bool { return move.SnapshotID == cursor.To.ID })
}
