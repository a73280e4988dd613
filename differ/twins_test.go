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

// resolved returns the candidates of a step that is treated as large, with their files closed.
func resolved(t *testing.T, request Request) (d *Diff, removed, added []*candidates) {
	d, err := treatAsLarge(newEngine(t, Options{})).Diff(t.Context(), request)
	require.NoError(t, err)
	var open openFiles
	defer open.leave()
	removed, added, err = d.resolveAll(t.Context(), &open)
	require.NoError(t, err)
	return d, removed, added
}

// twinsOf returns how many twins a step has, and how many of them are still alike once they are read.
func twinsOf(t *testing.T, request Request) (found, alike int) {
	d, removed, added := resolved(t, request)
	twins, err := d.findTwins(t.Context(), removed, added)
	require.NoError(t, err)
	s := d.newSieve(twins)
	defer s.close()
	require.NoError(t, s.sift(t.Context()))
	return len(twins), len(s.twins)
}

// paths has an engine for each way that a step can take.
type paths struct{ small, large, spilling *Engine }

func newPaths(t *testing.T) paths {
	return paths{newEngine(t, Options{}), treatAsLarge(newEngine(t, Options{Threads: 3})), treatAsLarge(newEngine(t, Options{Threads: 1, Memory: 1}))}
}

// agree requires the same changes from every path, and returns how many twins the large ones sifted.
func (p paths) agree(t *testing.T, request Request, spell func(arrow.RecordBatch, int) string, name string) (sifted int) {
	want, large, spilled := mustDiff(t, p.small, request, spell), mustDiff(t, p.large, request, spell), mustDiff(t, p.spilling, request, spell)
	for _, got := range []outcome{large, spilled} {
		require.Equal(t, want.changes, got.changes, name)
		require.Equal(t, want.counts, got.counts, name)
	}
	require.Equal(t, large.digest, spilled.digest, name)
	_, sifted = twinsOf(t, request)
	return sifted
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

func TestTwinsAreFoundWhereRowsKeptTheirPlaces(t *testing.T) {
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
		fresh        [][]pair
		found, alike int
	}{
		"file for file":           {[][]pair{edited(a, 10), b, edited(c, 50)}, 3, 3},
		"joined in another order": {[][]pair{slices.Concat(c, edited(a, 10), b, []pair{{-1, 0}})}, 3, 3},
		"a file twice":            {[][]pair{a, slices.Concat(a, b)}, 2, 2},
		"a row has gone":          {[][]pair{slices.Concat(a, b[:50], b[51:], c)}, 1, 1},
		"one file changes wholly": {[][]pair{slices.Concat(a, edited(b, 1), c)}, 3, 2},
	} {
		request := regrouped(t, tw.Options{Columns: "id long key, n long"}, [][]pair{a, b, c}, test.fresh)
		found, alike := twinsOf(t, request)
		require.Equal(t, [2]int{test.found, test.alike}, [2]int{found, alike}, name)
		want := mustDiff(t, newEngine(t, Options{}), request, spellPair)
		require.Equal(t, want.changes, mustDiff(t, treatAsLarge(newEngine(t, Options{})), request, spellPair).changes, name)
	}
}

func TestShortPartsHaveNoTwinInVeryLongOnes(t *testing.T) {
	rows := [][]pair{counting(10)}
	d, removed, added := resolved(t, regrouped(t, tw.Options{Columns: "id long key, n long"}, rows, rows))
	for partRows, want := range map[[2]int64]int{{17_000, 120_000}: 1, {17_000, 250_000}: 0, {250_000, 250_000}: 1} {
		for i, c := range []*candidates{removed[0], added[0]} {
			c.layout = &files.Layout{Rows: c.layout.Rows, Parts: []datafile.Part{{Rows: partRows[i]}}}
		}
		twins, err := d.findTwins(t.Context(), removed, added)
		require.NoError(t, err)
		require.Len(t, twins, want, partRows)
	}
}

// A small step has no twins. Among rows that repeat, the same must survive with them, in the same order.
func TestTwinsChangeNothingAmongRepeatedRows(t *testing.T) {
	paths, sifted := newPaths(t), 0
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
		sifted += paths.agree(t, request, spellPair, fmt.Sprint("seed ", seed))
	}
	require.Greater(t, sifted, 40, "too few of the tables have twins")
}

func TestALargeStepReadsNothingBeforeItsTurn(t *testing.T) {
	rows := [][]pair{counting(300)}
	request := regrouped(t, tw.Options{Columns: "id long key, n long"}, rows, rows)
	d, removed, added := resolved(t, request)
	require.NoError(t, os.Remove(storage.LocalPath(request.To.Table.Resolve(added[0].file.Entry.Path))))

	for d.engine.large.TryAcquire(1) {
		defer d.engine.large.Release(1)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := d.matchAll(ctx, removed, added)
	require.ErrorIs(t, err, context.DeadlineExceeded, "a read would have missed the file")
}

func TestOnlyTheRowsThatDifferAreMatched(t *testing.T) {
	fresh := counting(300)
	fresh[7].n, fresh[200].n = -1, -1
	request := regrouped(t, tw.Options{Columns: "id long key, n long"}, [][]pair{counting(300)}, [][]pair{fresh})
	d, removed, added := resolved(t, request)
	c, err := d.matchAll(t.Context(), removed, added)
	require.NoError(t, err)
	defer c.close()
	require.Equal(t, [2]uint32{2, 2}, [2]uint32{c.removed.Groups[0].Rows, c.added.Groups[0].Rows})
}
