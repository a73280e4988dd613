package differ

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table/datafile"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// resolved returns the comparison of a step that is treated as large, and its candidates. The caller ends it.
func resolved(t *testing.T, e *Engine, request Request) (c *comparison, removed, added []*candidates, end func()) {
	d, err := treatAsLarge(e).Diff(t.Context(), request)
	require.NoError(t, err)
	end = d.begin()
	removed, added, err = d.resolveAll(t.Context(), d.plan.Entries, nil)
	require.NoError(t, err)
	return d.newComparison(removed, added), removed, added, end
}

// copiesOf returns how many old files a step finds copied in new ones.
func copiesOf(t *testing.T, e *Engine, request Request) int {
	c, removed, added, end := resolved(t, e, request)
	defer end()
	copies, err := c.findCopies(t.Context(), removed, added)
	require.NoError(t, err)
	return len(copies)
}

// paths has an engine for each way that a step can take.
type paths struct{ small, large, spilling *Engine }

func newPaths(t *testing.T) paths {
	return paths{newEngine(t, Options{}), treatAsLarge(newEngine(t, Options{Threads: 3})), treatAsLarge(newEngine(t, Options{Threads: 1, Memory: 1}))}
}

// agree requires the same changes from every path, and returns how many files the large ones aligned.
func (p paths) agree(t *testing.T, request Request, spell func(arrow.RecordBatch, int) string, name string) int {
	want, large, spilled := mustDiff(t, p.small, request, spell), mustDiff(t, p.large, request, spell), mustDiff(t, p.spilling, request, spell)
	beside := request
	beside.Beside = request.Fields()
	for _, got := range []outcome{large, spilled, mustDiff(t, p.large, beside, spell)} {
		require.Equal(t, want.changes, got.changes, name)
		require.Equal(t, want.counts, got.counts, name)
	}
	require.Equal(t, large.digest, spilled.digest, name)
	return copiesOf(t, p.large, request)
}

// regrouped returns a rewrite of some files as others.
func regrouped(t *testing.T, options tw.Options, old, fresh [][]pair) Request {
	w := tw.New(t, options)
	commit := func(ops []tw.Op, files [][]pair) int64 {
		for _, rows := range files {
			ops = append(ops, appendPairs(w, rows, 1)...)
		}
		return w.Commit(ops...)
	}
	from, to := commit(nil, old), commit([]tw.Op{tw.Truncate()}, fresh)
	return between(t, openTable(t, w.Dir(), nil), from, to)
}

func TestCopiesAreFoundWhereRowsKeptTheirPlaces(t *testing.T) {
	rows := counting(300)
	a, b, c := rows[:100], rows[100:200], rows[200:]
	edited := func(rows []pair, every int) []pair {
		rows = slices.Clone(rows)
		for i := 0; i < len(rows); i += every {
			rows[i].n = -1
		}
		return rows
	}
	for name, test := range map[string]struct {
		fresh [][]pair
		found int
	}{
		"file for file":           {[][]pair{edited(a, 10), b, edited(c, 50)}, 3},
		"joined in another order": {[][]pair{slices.Concat(c, edited(a, 10), b, []pair{{-1, 0}})}, 3},
		"a file twice":            {[][]pair{a, slices.Concat(a, b)}, 2},
		"a row has gone":          {[][]pair{slices.Concat(a, b[:50], b[51:], c)}, 1},
		"one file changes wholly": {[][]pair{slices.Concat(a, edited(b, 1), c)}, 3},
	} {
		request := regrouped(t, tw.Options{Columns: "id long key, n long"}, [][]pair{a, b, c}, test.fresh)
		require.Equal(t, test.found, copiesOf(t, newEngine(t, Options{}), request), name)
		want := mustDiff(t, newEngine(t, Options{}), request, spellPair)
		require.Equal(t, want.changes, mustDiff(t, treatAsLarge(newEngine(t, Options{})), request, spellPair).changes, name)
	}
}

func TestShortSegmentsHaveNoCopyInVeryLongOnes(t *testing.T) {
	rows := [][]pair{counting(10)}
	d, removed, added, end := resolved(t, newEngine(t, Options{}), regrouped(t, tw.Options{Columns: "id long key, n long"}, rows, rows))
	defer end()
	for segmentRows, want := range map[[2]int64]int{{17_000, 120_000}: 1, {17_000, 250_000}: 0, {250_000, 250_000}: 1} {
		for i, c := range []*candidates{removed[0], added[0]} {
			c.layout = &files.Layout{Rows: c.layout.Rows, Segments: []datafile.Range{{Rows: segmentRows[i]}}}
		}
		copies, err := d.findCopies(t.Context(), removed, added)
		require.NoError(t, err)
		require.Len(t, copies, want, segmentRows)
	}
}

// A small step takes no short cuts. Among rows that repeat, the same must survive with them, in the same order.
func TestShortCutsChangeNothingAmongRepeatedRows(t *testing.T) {
	paths, aligned := newPaths(t), 0
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 2))
		values := 2 + random.Int64N(60)
		draw := func() pair { return pair{random.Int64N(values), random.Int64N(3)} }
		old, fresh := make([][]pair, 4), [][]pair{{draw()}, nil}
		for _, i := range random.Perm(len(old)) {
			old[i] = make([]pair, 1+random.IntN(60))
			every := 2 + random.IntN(20)
			for j := range old[i] {
				old[i][j] = draw()
				copied := old[i][j]
				if random.IntN(every) == 0 {
					copied = draw()
				}
				fresh[len(fresh)-1] = append(fresh[len(fresh)-1], copied)
			}
			if random.IntN(2) == 0 {
				fresh = append(fresh, nil)
			}
		}
		fresh[len(fresh)-1] = append(fresh[len(fresh)-1], draw())
		options := []tw.Options{{Columns: "id long key, n long"}, {Columns: "id long, n long"}}[seed%2]
		options.RowGroupRows = 7 + random.IntN(50)
		request := regrouped(t, options, old, fresh)
		if seed%5 == 0 {
			request.Filter = bindFilter(t, request.Schema, "id <> 1")
		}
		aligned += paths.agree(t, request, spellPair, fmt.Sprint("seed ", seed))
	}
	require.Greater(t, aligned, 40, "too few of the tables have aligned segments")
}

func TestALargeStepReadsNothingBeforeItsTurn(t *testing.T) {
	rows := [][]pair{counting(300)}
	request := regrouped(t, tw.Options{Columns: "id long key, n long"}, rows, rows)
	d, removed, added, end := resolved(t, newEngine(t, Options{}), request)
	defer end()
	d.idle()
	require.NoError(t, os.Remove(storage.LocalPath(request.To.Table.Resolve(added[0].file.Entry.Path))))

	for d.engine.large.TryAcquire(1) {
		defer d.engine.large.Release(1)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, d.decide(ctx, removed, added), context.DeadlineExceeded, "a read would have missed the file")
}

func TestFewRowsAreSortedAndNoneIsDecodedAgain(t *testing.T) {
	const count = 3000
	for name, most := range map[string]int64{"in order": 4, "shuffled": count / 20} {
		fresh := counting(count)
		if fresh[7].n, fresh[200].n = -1, -1; name == "shuffled" {
			slices.Reverse(fresh)
		}
		request := regrouped(t, tw.Options{Columns: "id long key, n long"}, [][]pair{counting(count)}, [][]pair{fresh})
		c, removed, added, end := resolved(t, newEngine(t, Options{}), request)
		defer end()
		require.NoError(t, c.align(t.Context(), removed, added))
		require.NoError(t, c.balance(t.Context()))
		require.LessOrEqual(t, c.rowsLeft(), most, name)

		c.idle()
		require.NoError(t, os.RemoveAll(storage.LocalPath(request.To.Table.Resolve(request.To.Table.Location()))))
		_, err := c.match(t.Context())
		require.NoError(t, err, name)
		require.NoError(t, c.choose(t.Context()))
		require.EqualValues(t, 2, c.counts.Updates, name)
	}
}

func TestColumnsThatAreStoredAlikeAreNotCompared(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "a string, id long key, n long, tags list<string>", Seed: 1})
	var rows []tw.Row
	for id := range 100 {
		rows = append(rows, tw.Row{"a": fmt.Sprint("a", id), "id": id, "n": 0, "tags": []any{"t", fmt.Sprint(id)}})
	}
	from, to := w.Append(rows...), w.Commit(tw.Update(tw.CopyOnWrite, tw.Where("id", 7), tw.Row{"n": 1}))
	request := between(t, openTable(t, w.Dir(), nil), from, to)
	c, removed, added, end := resolved(t, newEngine(t, Options{}), request)
	defer end()
	c.group(removed, added, []fileCopy{{old: removed[0], fresh: added[0]}})
	columns, err := c.sortColumns(t.Context(), c.aligned[0])
	require.NoError(t, err)
	require.Equal(t, alignedColumns{differing: []int{2}, identifying: []int{1}, rest: []int{0, 3}}, columns)
	require.Equal(t, 1, newPaths(t).agree(t, request, plain, "an update"))
}
