package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/table"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// mayShareTimes asks about a data file with the bounds of one time, and an equality delete of another.
func mayShareTimes(t *testing.T, stored, deleted string, format table.Format) bool {
	w := tw.New(t, tw.Options{Columns: "at timestamp key"})
	w.Commit(tw.Append(tw.Row{"at": stored}), tw.DeleteKeys(nil, tw.Row{"at": deleted}))
	version, err := table.Open(t.Context(), w.Dir(), table.Options{})
	require.NoError(t, err)
	p, err := Begin(t.Context(), table.NewManifests(1<<20), Input{To: version.Snapshots()[0], Schema: version.Schema()})
	require.NoError(t, err)
	data := *p.Entries[0].To
	data.Format = format
	return MayShareKeys(version.Schema(), &data, p.New.All[0])
}

func TestTimeBoundsThatWritersMisstatePruneNoDeletes(t *testing.T) {
	const rounded, exact, asMillis = "2026-03-04T00:00:00.001", "2026-03-04T00:00:00.001500", "1970-01-21T12:23:02.400001"
	assert.False(t, mayShareTimes(t, rounded, exact, table.Parquet))
	assert.True(t, mayShareTimes(t, rounded, exact, table.ORC))
	assert.True(t, mayShareTimes(t, asMillis, rounded, table.Parquet))
}
