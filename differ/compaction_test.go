package differ

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestACompactionThatChangesRowsIsDiffed(t *testing.T) {
	abc := rowsOf(row(1, "a"), row(2, "b"), row(3, "c"), row(3, "c"))
	for want, fresh := range map[string][]tw.Row{
		"":                rowsOf(row(3, "c"), row(2, "b"), row(3, "c"), row(1, "a")),
		"2,b>2,x":         rowsOf(row(1, "a"), row(2, "x"), row(3, "c"), row(3, "c")),
		"1,a>1,b 2,b>2,a": rowsOf(row(1, "b"), row(2, "a"), row(3, "c"), row(3, "c")),
		"-3,c +1,a":       rowsOf(row(1, "a"), row(1, "a"), row(2, "b"), row(3, "c")),
		"-3,c":            abc[:3],
	} {
		w := tw.New(t, tw.Options{Columns: keyed, Seed: 1})
		from, to := w.Append(abc...), w.Commit(append(rewrite(fresh...), tw.Summary("operation", "replace"))...)
		in := openTable(t, w.Dir(), nil)
		for _, following := range []bool{false, true} {
			e, backfill, request := newEngine(t, Options{Following: following}), between(t, in, 0, from), between(t, in, from, to)
			mustDiff(t, e, backfill, nil)
			for range 2 {
				require.Equal(t, want, mustDiff(t, e, request, plain).String())
			}
		}
	}
}

func TestACompactionIsCheckedWithoutSpilling(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id long key, n long", RowGroupRows: 3000, Seed: 1})
	from := w.Commit(appendPairs(w, counting(20_000), 3)...)
	to := w.Commit(append([]tw.Op{tw.Truncate(), tw.Summary("operation", "replace")}, appendPairs(w, counting(20_000), 2)...)...)
	e := newEngine(t, Options{Memory: 1, SpillBytes: 1})
	require.Empty(t, mustDiff(t, e, between(t, openTable(t, w.Dir(), nil), from, to), plain).changes)
}

func TestAFollowerReadsOnlyTheNewFilesOfACompactionAndIndexesThem(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: keyed, Seed: 1})
	w.Append(numbered(0, 100, "a")...)
	w.Append(numbered(100, 200, "a")...)
	w.Commit(tw.Upsert(row(5, "b"), row(150, "b")))
	w.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 7)))
	w.Commit(tw.Upsert(row(5, "c")))
	compacted := w.Commit(tw.Compact())
	var fresh []string
	for _, file := range w.Files(tw.Data) {
		fresh = append(fresh, file.Path)
	}
	last := w.Commit(tw.DeleteKeys(nil, row(500, ""), row(-1, "")))
	spy, e := newSpy(), newEngine(t, Options{Following: true})
	in, at := openTable(t, w.Dir(), spy), int64(0)
	for _, id := range w.Snapshots() {
		got := mustDiff(t, e, between(t, in, at, id), plain)
		at = id
		switch opened := spy.take(".parquet"); id {
		case compacted:
			require.Empty(t, got.changes)
			require.Len(t, opened, len(fresh))
		case last:
			require.Len(t, opened, 1)
			require.False(t, slices.Contains(fresh, opened[0]), "only the delete file is read")
		}
	}
}
