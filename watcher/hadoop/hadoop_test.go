package hadoop

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/testkit/tablewriter"
	"github.com/feedd/feedd/watcher"
)

var orders = watcher.Name{Namespace: []string{"sales"}, Table: "orders"}

func TestATableIsFollowedThroughItsLife(t *testing.T) {
	ctx, warehouse := t.Context(), t.TempDir()
	options := tablewriter.Options{Columns: "id long", KeepVersions: 2}
	writer, catalog := tablewriter.NewIn(t, filepath.Join(warehouse, "sales", "orders"), options), Open(warehouse, table.Options{})
	known, err := catalog.Load(ctx, orders, nil)
	require.NoError(t, err)
	poll := func() *table.Table {
		t.Helper()
		known, err = catalog.Load(ctx, orders, known)
		require.NoError(t, err)
		return known
	}
	first := known
	require.Same(t, first, poll())

	// The version after the known one is deleted before the next poll.
	for id := range 5 {
		writer.Append(tablewriter.Row{"id": id})
	}
	require.Equal(t, writer.Head(), poll().Refs()["main"].SnapshotID)
	writer.Recreate(options)
	require.NotEqual(t, first.UUID(), poll().UUID())
	writer.Drop()
	_, err = catalog.Load(ctx, orders, known)
	require.ErrorIs(t, err, watcher.ErrNoTable)

	require.NoError(t, os.RemoveAll(warehouse))
	_, err = catalog.Load(ctx, orders, known)
	require.Equal(t, change.Unavailable, change.ReasonOf(err), "an unmounted warehouse is no drop")
}

func TestAFollowerGetsPastAMissingVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, writer := t.Context(), tablewriter.New(t, tablewriter.Options{Columns: "id long"})
		location := At(writer.Dir(), table.Options{})
		known, err := location.Load(ctx, orders, nil)
		require.NoError(t, err)
		_, err = location.Load(ctx, orders, known)
		require.NoError(t, err)
		writer.Append(tablewriter.Row{"id": 1})
		require.NoError(t, os.Remove(writer.MetadataFile()))
		writer.Append(tablewriter.Row{"id": 2})

		polled, err := location.Load(ctx, orders, known)
		require.NoError(t, err)
		require.Same(t, known, polled, "the hint is not read at every poll")
		time.Sleep(table.Recheck)
		polled, err = location.Load(ctx, orders, known)
		require.NoError(t, err)
		require.Equal(t, writer.MetadataFile(), polled.MetadataLocation())
	})
}

func TestAFollowerGetsPastAGapThatTheHintHides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, writer := t.Context(), tablewriter.New(t, tablewriter.Options{Columns: "id long"})
		location := At(writer.Dir(), table.Options{})
		known, err := location.Load(ctx, orders, nil)
		require.NoError(t, err)
		for id := range 4 {
			writer.Append(tablewriter.Row{"id": id})
			require.NoError(t, os.Remove(writer.MetadataFile()))
		}
		writer.Append(tablewriter.Row{"id": 5})
		require.NoError(t, os.WriteFile(filepath.Join(writer.Dir(), "metadata", "version-hint.text"), []byte("1"), 0o600))
		time.Sleep(table.Recheck)
		for _, from := range []*table.Table{known, nil} {
			polled, err := location.Load(ctx, orders, from)
			require.NoError(t, err)
			require.Equal(t, writer.MetadataFile(), polled.MetadataLocation())
		}
	})
}

func TestFoldersAreTablesOrNamespaces(t *testing.T) {
	ctx, warehouse := t.Context(), t.TempDir()
	tablewriter.NewIn(t, filepath.Join(warehouse, "sales", "orders"), tablewriter.Options{Columns: "id long"})
	for _, folder := range []string{"eu", "day=1", ".trash"} {
		require.NoError(t, os.Mkdir(filepath.Join(warehouse, "sales", folder), 0o755))
	}
	catalog := Open(warehouse, table.Options{})
	tables, err := catalog.Tables(ctx, orders.Namespace)
	require.NoError(t, err)
	children, err := catalog.Namespaces(ctx, orders.Namespace)
	require.NoError(t, err)
	require.Equal(t, "[sales.orders] [[sales eu]]", fmt.Sprint(tables, children))

	_, err = catalog.Load(ctx, watcher.Name{Namespace: []string{".."}, Table: "x"}, nil)
	require.Equal(t, change.InvalidArgument, change.ReasonOf(err))
	_, err = Open(filepath.Join(warehouse, "typo"), table.Options{}).Tables(ctx, nil)
	require.ErrorContains(t, err, "does not exist")
}

func TestATagIsTheNextVersion(t *testing.T) {
	ctx, writer := t.Context(), tablewriter.New(t, tablewriter.Options{Columns: "id long"})
	first := writer.Append(tablewriter.Row{"id": 1})
	location := At(writer.Dir(), table.Options{})
	known, err := location.Load(ctx, orders, nil)
	require.NoError(t, err)
	tag := map[string]watcher.Tag{"keep": {Snapshot: first, MaxAge: time.Hour}}
	require.NoError(t, location.SetTags(ctx, orders, known.UUID(), tag, nil))
	tagged, err := location.Load(ctx, orders, known)
	require.NoError(t, err)
	require.Equal(t, table.Ref{SnapshotID: first, Tag: true, MaxAge: time.Hour}, tagged.Refs()["keep"])
	require.Contains(t, tagged.MetadataLog(), known.MetadataLocation())

	require.NoError(t, location.SetTags(ctx, orders, known.UUID(), tag, nil))
	again, err := location.Load(ctx, orders, tagged)
	require.NoError(t, err)
	require.Same(t, tagged, again, "nothing to change is no commit")
	require.Error(t, location.SetTags(ctx, orders, known.UUID(), map[string]watcher.Tag{"main": {Snapshot: first}}, nil))
	err = At(writer.MetadataFile(), table.Options{}).SetTags(ctx, orders, known.UUID(), tag, nil)
	require.Equal(t, change.Unsupported, change.ReasonOf(err))
}
