package table

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/avrofile"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// cutList leaves the first blocks of the head's manifest list, and returns the error of reading it then.
func cutList(t *testing.T, w *tw.Writer, blocks int) error {
	head, _, err := written(t, w)
	require.NoError(t, err)
	whole, err := os.ReadFile(head.ManifestList())
	require.NoError(t, err)
	header, err := avrofile.ParseHeader(whole)
	require.NoError(t, err)
	rest := whole[header.Size:]
	for range blocks {
		_, rest, err = header.NextBlock(rest)
		require.NoError(t, err)
	}
	require.NotEmpty(t, rest)
	require.NoError(t, os.WriteFile(head.ManifestList(), whole[:len(whole)-len(rest)], 0o600))
	_, _, err = written(t, w)
	assert.Equal(t, change.Damaged, change.ReasonOf(err))
	return err
}

func TestAListThatIsCutBetweenBlocksIsDamaged(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id int"})
	w.Append(tw.Row{"id": 1})
	w.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 1)))
	assert.ErrorContains(t, cutList(t, w, 0), "it is empty")

	w = tw.New(t, tw.Options{Columns: "id int", PartitionBy: []string{"id"}})
	w.Append(tw.Row{"id": 1}, tw.Row{"id": 2})
	w.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("id", 1)))
	assert.ErrorContains(t, cutList(t, w, 0), "with 0 of its snapshot's 1 files")

	// Long paths fill a block with few commits.
	w = tw.NewIn(t, filepath.Join(t.TempDir(), strings.Repeat(strings.Repeat("x", 99)+"/", 7)), tw.Options{Columns: "id int"})
	w.Transaction(func() {
		for id := range 25 {
			w.Append(tw.Row{"id": id})
		}
	})
	w.KeepLast(1) // so that no parent bears the totals out
	assert.ErrorContains(t, cutList(t, w, 1), "of its snapshot's 25 files")
}

func TestWrongTotalsAloneAreNoDamage(t *testing.T) {
	for _, summary := range [][]tw.Op{
		{tw.Summary("total-data-files", "7")},
		{tw.Summary("total-data-files", "1"), tw.Summary("deleted-data-files", "0")},
	} {
		w := tw.New(t, tw.Options{Columns: "id int"})
		w.Append(tw.Row{"id": 1})
		head := w.Commit(append(summary, tw.Truncate())...)
		table, err := Open(t.Context(), w.Dir(), Options{})
		require.NoError(t, err)
		assert.NoError(t, NewManifests(1<<20).checkListIsWhole(t.Context(), table.byID[head], nil))
	}
}

func TestAManifestWithoutCountsIsCutIfItIsShortAndEndsAbruptly(t *testing.T) {
	content := avroOf(bareEntries(""), []any{1, 0, 0, "f", 1})
	header, err := avrofile.ParseHeader(content)
	require.NoError(t, err)
	listed := unstatedManifest()
	listed.Length = int64(len(content)) + 1
	_, err = new(recordReader).decodeManifest(content, listed, Spec{})
	require.NoError(t, err)
	_, err = new(recordReader).decodeManifest(content[:header.Size], listed, Spec{})
	require.ErrorContains(t, err, "cut short")
}
