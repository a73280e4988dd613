package served

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/delivery/subscription"
)

func TestASubscriptionsPositionHasWhatItWasSent(t *testing.T) {
	store, err := file.Open(t.TempDir())
	require.NoError(t, err)
	defer func() { _ = store.Close() }()
	first, second := change.SnapshotRef{ID: 1, Valid: true}, change.SnapshotRef{ID: 2, Valid: true}
	registry := subscription.NewRegistry(store, 1, nil)
	_, err = registry.Create(t.Context(), "db.t", "s", subscription.Settings{}, change.Cursor{To: first, Done: true})
	require.NoError(t, err)
	table := &Table{Name: "db.t", set: &Set{options: Options{Store: store}}}

	// The second reader is sent nothing, so the step is only owed to it.
	for _, sends := range []bool{true, false} {
		reader, _, err := registry.Attach(t.Context(), subscription.Claim{Table: "db.t", Name: "s"})
		require.NoError(t, err)
		if sends {
			require.NoError(t, reader.Sending(t.Context(), change.Cursor{Kind: change.StepCommit, From: first, To: second}))
		}
		reader.Close()
		positions, err := table.positions(t.Context())
		require.NoError(t, err)
		require.Equal(t, []change.Cursor{{Kind: change.StepCommit, To: second}}, positions[0].Pending)
	}
}

func TestReadersThatOnlyAnotherReplicaHasKeepTheirPositions(t *testing.T) {
	store, err := file.Open(t.TempDir())
	require.NoError(t, err)
	defer func() { _ = store.Close() }()
	for id, kind := range []string{"nats", "replay", "sink"} {
		cursor := change.Cursor{Kind: change.StepCommit, To: change.SnapshotRef{ID: int64(id), Valid: true}, Done: true}
		_, err = store.Put(t.Context(), checkpoint.Record{Key: checkpoint.Key{Kind: kind, Table: "db.t"}, Cursor: cursor, State: []byte(`{"version":2}`)})
		require.NoError(t, err)
	}
	table := &Table{Name: "db.t", set: &Set{options: Options{Store: store}}}
	positions, err := table.positions(t.Context())
	require.NoError(t, err)
	require.Len(t, positions, 2)
	require.EqualValues(t, 2, positions[1].Cursor.To.ID)
	require.True(t, table.protectTarget().Guest)
}
