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

func TestPathBoundsThatWritersMisstatePruneNoDeletes(t *testing.T) {
	bounds := func(lower, upper string) table.Stats { return table.Stats{Lower: []byte(lower), Upper: []byte(upper)} }
	assert.False(t, mayName(bounds("t/b", "t/d"), "t/a.parquet"))
	assert.False(t, mayName(bounds("t/b", "t/d"), "t/e.parquet"))
	assert.True(t, mayName(bounds("t/b", "t/d"), "t/d.parquet"))
	assert.True(t, mayName(bounds("t/d", "t/b"), "t/c.parquet"))
	assert.True(t, mayName(table.Stats{}, "t/c.parquet"))
}

func TestAnImpossibleSequenceNumberPrunesNoDeleteManifest(t *testing.T) {
	assert.False(t, mayReach(&table.Manifest{Sequence: 4, MinSequence: 2}, 5))
	assert.True(t, mayReach(&table.Manifest{Sequence: 5, MinSequence: 2}, 5))
	assert.True(t, mayReach(&table.Manifest{}, 5))
	assert.True(t, mayReach(&table.Manifest{Sequence: 1, MinSequence: 2}, 5))
}
