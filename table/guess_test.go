package table

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestAGuessedVersionKnowsTheSnapshotsOfFailedCommits(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	w := tw.New(t, tw.Options{Columns: "id int"})
	base := w.Append(tw.Row{"id": 1})
	require.NoError(t, os.Link(w.MetadataFile(), filepath.Join(dir, "00002-real.metadata.json")))
	require.NoError(t, os.Link(w.MetadataFile(), filepath.Join(dir, "00003-real.metadata.json")))
	first, second := w.Append(tw.Row{"id": 2}), w.Append(tw.Row{"id": 3})
	require.NoError(t, os.Link(w.MetadataFile(), filepath.Join(dir, "00002-failed.metadata.json")))

	opened, err := Open(ctx, dir, Options{})
	require.NoError(t, err)
	require.Equal(t, base, opened.Refs()[MainBranch].SnapshotID)
	history, ref := opened.History(), change.SnapshotRef{ID: second, Valid: true}
	failed, err := history.Snapshot(ctx, ref)
	require.NoError(t, err)
	snapshot := failed
	for _, want := range []int64{first, base} {
		snapshot, err = history.Parent(ctx, snapshot)
		require.NoError(t, err)
		require.Equal(t, want, snapshot.Ref.ID)
	}

	require.NoError(t, os.Remove(failed.ManifestList()))
	snapshot, err = history.Snapshot(ctx, ref)
	require.NoError(t, err)
	require.Nil(t, snapshot, "its writer has cleaned up, so it is lost history")
}
