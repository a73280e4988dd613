package differ

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// overwriteInPages commits rows as the table's only file, which another writer makes again with a column index. It returns the file's path.
func overwriteInPages(t *testing.T, w *tw.Writer, rows []tw.Row) (snapshot int64, path string) {
	t.Helper()
	snapshot = w.Commit(tw.Truncate(), tw.Append(rows...))
	batch, err := tw.Batch(w.Schema(), rows)
	require.NoError(t, err)
	var content bytes.Buffer
	layout := parquet.NewWriterProperties(parquet.WithPageIndexEnabled(true), parquet.WithDictionaryDefault(false),
		parquet.WithBatchSize(50), parquet.WithDataPageSize(256), parquet.WithMaxRowGroupLength(1000))
	writer, err := pqarrow.NewFileWriter(batch.Schema(), &content, layout, pqarrow.DefaultWriterProps())
	require.NoError(t, err)
	path = w.LocalPath(w.Files(tw.Data)[0].Path)
	require.NoError(t, errors.Join(writer.Write(batch), writer.Close(), os.WriteFile(path, content.Bytes(), 0o600)))
	return snapshot, path
}

// Some of the pages have nulls, or nothing else.
func TestRangesGoByTheBoundsOfPages(t *testing.T) {
	const count = 4000
	w := tw.New(t, tw.Options{Columns: "id long, n long", Seed: 1})
	version := func(changed int) int64 {
		rows := make([]tw.Row, count)
		for i := range rows {
			if rows[i] = (tw.Row{"id": i / 3, "n": 0}); i/200 == 7 || i == 100 {
				rows[i]["id"] = nil
			} else if i%changed == 0 {
				rows[i]["n"] = changed
			}
		}
		snapshot, _ := overwriteInPages(t, w, rows)
		return snapshot
	}
	from, to := version(7), version(11)
	request, e := between(t, openTable(t, w.Dir(), nil), from, to), newEngine(t, Options{})
	require.NotZero(t, slices.Min(addsUp(t, []*Engine{e}, request, plain, 3, 16)))

	request.Part = Part{Index: 1, Count: 4}
	d, err := e.Diff(t.Context(), request)
	require.NoError(t, err)
	defer d.begin()()
	r, err := d.findRanges(t.Context())
	require.NoError(t, err)
	c, err := newCandidates(t.Context(), d.fileOf(d.plan.Entries[0]), d.view.compared)
	require.NoError(t, err)
	spans, err := r.finerSpans(t.Context(), c, r.own)
	require.NoError(t, err)
	var held, read int64
	for _, span := range spans {
		if r.own.Holds(span) {
			held += span.Rows
		} else if r.own.Touches(span) {
			read += span.Rows
		}
	}
	require.Greater(t, held, int64(count/8))
	require.Less(t, read, int64(count/5), "few rows need reading")
}

// The value lies within its row group's bounds. The parts that read its page find it to be another's, and that one passes over the page.
func TestAValueOutsideItsPagesBoundsIsNotLost(t *testing.T) {
	const count, parts, base = 2000, 64, 1 << 40
	w := tw.New(t, tw.Options{Columns: "id long key, n long", Seed: 1})
	rows := make([]tw.Row, count)
	for i := range rows {
		rows[i] = tw.Row{"id": base + 2*i, "n": 0}
	}
	from, _ := overwriteInPages(t, w, rows)
	to, path := overwriteInPages(t, w, rows)
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	stored := func(id uint64) []byte { return binary.LittleEndian.AppendUint64(nil, base+id) }
	require.Equal(t, 1, bytes.Count(content, stored(250)))
	require.NoError(t, os.WriteFile(path, bytes.Replace(content, stored(250), stored(1501), 1), 0o600))

	request, e := between(t, openTable(t, w.Dir(), nil), from, to), newEngine(t, Options{})
	require.Len(t, mustDiff(t, e, request, plain).changes, 2)
	var failures error
	for index := range parts {
		request.Part = Part{Index: index, Count: parts}
		_, err := tryDiff(t, e, request, nil)
		failures = errors.Join(failures, err)
	}
	require.ErrorContains(t, failures, "outside the bounds")
	require.Equal(t, change.Damaged, change.ReasonOf(failures))
}

// Rows repeat, lack or share IDs, and move to any value of the column that the ranges go by.
func TestRangesPairAnyRowIDsAsTheStepDoes(t *testing.T) {
	const count, seeds = 120, 12
	engines := []*Engine{newEngine(t, Options{Following: true}), treatAsLarge(newEngine(t, Options{Threads: 1, CacheBytes: 1}))}
	var updates int64
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 6))
		kind := []string{"long", "string"}[seed%2]
		valueNear := func(n int) any {
			switch draw := random.IntN(60); {
			case draw == 0:
				return nil
			case kind == "string" && draw == 1:
				return []string{"", "\x00", "\U0010ffff"}[random.IntN(3)]
			case kind == "string":
				return fmt.Sprintf("%08d%d", n/3, n%2)
			case draw == 1 && seed%4 == 0:
				return []int64{math.MinInt64, math.MaxInt64}[random.IntN(2)]
			}
			return n/3 - count/6
		}
		w := tw.New(t, tw.Options{Columns: "v " + kind + ", n int", Version: 2 + int(min(seed%3, 1)), RowGroupRows: 5 + random.IntN(10), Seed: 1})
		var snapshots []int64
		w.Transaction(func() {
			for file := range 3 {
				rows := make([]tw.Row, count/3)
				for i := range rows {
					rows[i] = tw.Row{"v": valueNear(file*len(rows) + i), "n": 0}
				}
				snapshots = []int64{w.Append(rows...)}
			}
			if seed%3 == 0 {
				w.Upgrade(3)
			}
			for range 3 {
				mode := []tw.Mode{tw.CopyOnWrite, tw.MergeOnRead}[random.IntN(2)]
				update := tw.UpdateFunc(mode, func(tw.Row) bool { return random.IntN(4) == 0 }, func(row tw.Row) {
					if row["n"] = random.IntN(2); random.IntN(12) == 0 {
						row["v"] = valueNear(random.IntN(count))
					}
				})
				near := random.IntN(count)
				reused, fresh := tw.Row{"v": valueNear(near), "n": 0, "_row_id": int64(random.IntN(count))}, tw.Row{"v": valueNear(near), "n": 0}
				snapshots = append(snapshots, w.Commit(update, tw.Append(reused, fresh)))
			}
		})
		in := openTable(t, w.Dir(), nil)
		for range 2 {
			order := random.Perm(len(snapshots))
			request := between(t, in, snapshots[order[0]], snapshots[order[1]])
			if random.IntN(4) == 0 {
				request.Filter = bindFilter(t, request.Schema, "v IS NOT NULL")
			}
			updates += mustDiff(t, engines[0], request, nil).counts.Updates
			addsUp(t, engines, request, plain, 2, 7)

			request.Part = Part{Index: random.IntN(3), Count: 3}
			require.Equal(t, mustDiff(t, engines[0], request, plain).changes, mustDiff(t, engines[1], request, plain).changes, "seed %d", seed)
		}
	}
	require.Greater(t, updates, int64(5*seeds))
}
