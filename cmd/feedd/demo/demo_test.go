package demo

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/table"
)

func TestTheStoryShowsEveryKindOfCommit(t *testing.T) {
	flights, err := Create(t.TempDir(), 1)
	require.NoError(t, err)
	var heads []int64
	for range flights.StoryLength() {
		commit, err := flights.Commit(t.Context())
		require.NoError(t, err)
		heads = append(heads, commit.SnapshotID)
	}
	assert.Equal(t, heads[5], heads[7], "the rollback")
	opened, err := table.Open(t.Context(), flights.Dir(), table.Options{})
	require.NoError(t, err)
	var operations []string
	for _, snapshot := range opened.Snapshots() {
		operations = append(operations, snapshot.Operation)
	}
	assert.Equal(t, []string{"append", "append", "overwrite", "delete", "replace", "overwrite", "overwrite", "overwrite"}, operations)
	assert.Len(t, opened.Schemas(), 2)
	assert.Len(t, opened.Schema().IdentifierFieldIDs, 1)
}

func TestItRunsOnInBoundedSpace(t *testing.T) {
	flights, err := Create(t.TempDir(), 2)
	require.NoError(t, err)
	const commits = keptSnapshots + 2*compactEvery
	for range commits {
		_, err := flights.Commit(t.Context())
		require.NoError(t, err)
	}
	lists, err := filepath.Glob(filepath.Join(flights.Dir(), "metadata", "snap-*"))
	require.NoError(t, err)
	assert.Len(t, lists, keptSnapshots)
	names := map[any]bool{}
	for _, row := range flights.writer.Rows() {
		names[row["flight"]] = true
	}
	assert.Len(t, flights.writer.Rows(), len(names), "each flight is there once")
	assert.Less(t, len(names), maxFlights+3)
}
