package differ

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// A backfill merges the delete files, and a follower joins each with each data file. Both must agree, even on bounds that are wrong.
func TestManyEqualityDeletesGiveABackfillWhatAFollowerHas(t *testing.T) {
	for _, misstated := range []bool{false, true} {
		w, random := tw.New(t, tw.Options{Columns: keyed, Seed: 1}), rand.New(rand.NewPCG(1, 1))
		w.Transaction(func() {
			w.Commit(tw.Append(numbered(0, 3000, "first")...))
			for commit := range 150 {
				var rows []tw.Row
				for _, id := range random.Perm(60)[:20] {
					rows = append(rows, row(id, fmt.Sprint("c", commit)))
				}
				ops := []tw.Op{tw.Upsert(rows...)}
				if commit%50 == 49 {
					ops = []tw.Op{tw.DeleteKeys([]string{"name"}, row(0, fmt.Sprint("c", commit-1)))}
				} else if misstated && commit%7 == 0 {
					ops = append(ops, tw.UnderstateBounds())
				}
				w.Commit(ops...)
			}
		})
		in, follower, at := openTable(t, w.Dir(), nil), newEngine(t, Options{}), int64(0)
		copied := map[string]int{}
		for _, id := range w.Snapshots() {
			for _, c := range mustDiff(t, follower, between(t, in, at, id), plain).changes {
				copied[c.before]--
				copied[c.after]++
			}
			at = id
		}
		maps.DeleteFunc(copied, func(row string, count int) bool { return row == "" || count == 0 })
		for _, options := range []Options{{}, {Memory: 1, CacheBytes: 1}} {
			backfilled := map[string]int{}
			for _, c := range mustDiff(t, newEngine(t, options), between(t, in, 0, at), plain).changes {
				backfilled[c.after]++
			}
			require.Equal(t, copied, backfilled)
		}
	}
}

func TestTheCacheOutlastsARestartUnlessItIsDamaged(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id long key, n long", Seed: 1})
	base := w.Commit(appendPairs(w, counting(50_000), 1)...)
	large := w.Files(tw.Data)[0].Path
	upsert := func(first int) int64 {
		var rows []tw.Row
		for id := first; id < 50_000; id += 1000 {
			rows = append(rows, tw.Row{"id": id, "n": -1})
		}
		return w.Commit(tw.Upsert(rows...))
	}
	first, second := upsert(1), upsert(2)
	spy := newSpy()
	in := openTable(t, w.Dir(), spy)
	want := mustDiff(t, newEngine(t, Options{}), between(t, in, first, second), nil)
	overwrite := func(name string) func(dir string) {
		return func(dir string) {
			content, err := os.ReadFile(filepath.Join(dir, name))
			require.NoError(t, err)
			for i := 100; i < len(content); i += 100 {
				content[i]++
			}
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
	}
	for name, damage := range map[string]func(dir string){
		"none":    func(string) {},
		"pages":   overwrite("cache"),
		"catalog": overwrite("cache.catalog"),
		"cut":     func(dir string) { require.NoError(t, os.Truncate(filepath.Join(dir, "cache"), 1000)) },
	} {
		// So little memory that the entries go to disk.
		options := Options{Dir: t.TempDir(), KeepCache: true, Memory: 2 << 20}
		before, err := New(options)
		require.NoError(t, err)
		mustDiff(t, before, between(t, in, base, first), nil)
		require.NoError(t, before.Close())
		damage(options.Dir)

		after := newEngine(t, options)
		d, err := after.Diff(t.Context(), between(t, in, first, second))
		require.NoError(t, err)
		for _, entry := range d.plan.Entries {
			_, err := newCandidates(t.Context(), d.fileOf(entry), d.view.compared) // footers are not kept
			require.NoError(t, err)
		}
		d.to.Close()
		spy.take("")
		require.Equal(t, want.digest, mustDiff(t, after, between(t, in, first, second), nil).digest, name)
		decoded := slices.ContainsFunc(spy.take(".parquet"), func(path string) bool { return filepath.Base(path) == filepath.Base(large) })
		require.Equal(t, name != "none", decoded, name)
	}
}
