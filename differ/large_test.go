package differ

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/change"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// pair is a row of the table "id long key, n long".
type pair struct{ id, n int64 }

func appendPairs(w *tw.Writer, rows []pair, files int) (ops []tw.Op) {
	for chunk := range slices.Chunk(rows, (len(rows)+files-1)/files) {
		builder := array.NewRecordBuilder(memory.DefaultAllocator, w.Schema().Arrow())
		for _, row := range chunk {
			builder.Field(0).(*array.Int64Builder).Append(row.id)
			builder.Field(1).(*array.Int64Builder).Append(row.n)
		}
		ops = append(ops, tw.AppendBatch(builder.NewRecordBatch()))
	}
	return ops
}

func spellPair(batch arrow.RecordBatch, row int) string {
	return strconv.FormatInt(batch.Column(0).(*array.Int64).Value(row), 10) + "," + strconv.FormatInt(batch.Column(1).(*array.Int64).Value(row), 10)
}

// rewritten returns a rewrite of 3 files of several segments as 2.
func rewritten(t *testing.T, old, fresh []pair) Request {
	w := tw.New(t, tw.Options{Columns: "id long key, n long", RowGroupRows: 3000, Seed: 1})
	from := w.Commit(appendPairs(w, old, 3)...)
	to := w.Commit(append([]tw.Op{tw.Truncate()}, appendPairs(w, fresh, 2)...)...)
	return between(t, openTable(t, w.Dir(), nil), from, to)
}

func counting(count int) []pair {
	rows := make([]pair, count)
	for i := range rows {
		rows[i] = pair{int64(i), int64(i % 7)}
	}
	return rows
}

// A small step sorts all its rows and stores them. A large one must give the same by its short cuts, and by spilling.
func TestLargeRewrites(t *testing.T) {
	const count = 20_000
	random := rand.New(rand.NewPCG(1, 2))
	edit := func(every int) func([]pair) []pair {
		return func(rows []pair) []pair {
			for i := 0; i < len(rows); i += every {
				rows[i].n = -1
			}
			return rows
		}
	}
	tests := map[string]struct {
		change func([]pair) []pair
		want   change.Counts
	}{
		"few rows change":   {edit(100), change.Counts{Updates: count / 100}},
		"every row changes": {edit(1), change.Counts{Updates: count}},
		"runs go and come": {func(rows []pair) []pair {
			return slices.Concat(rows[12000:], []pair{{-1, 0}, {-2, 0}}, rows[:5000], rows[5003:11000])
		}, change.Counts{Inserts: 2, Deletes: 1003}},
		"rows repeat": {func(rows []pair) []pair {
			return slices.Concat(rows[9000:9100], rows[:15000], rows[300:400], rows[15000:])
		},
			change.Counts{Inserts: 200}},
		"rows are shuffled": {func(rows []pair) []pair {
			random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
			return edit(2)(rows)
		}, change.Counts{Updates: count / 2}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			request := rewritten(t, counting(count), test.change(counting(count)))
			want := mustDiff(t, newEngine(t, Options{}), request, spellPair)
			got := mustDiff(t, treatAsLarge(newEngine(t, Options{Threads: 4})), request, spellPair)
			if want.counts != test.want || got.counts != test.want || !slices.Equal(got.changes, want.changes) {
				t.Fatalf("%+v as a small step and %+v as a large one, want %+v and the same rows", want.counts, got.counts, test.want)
			}
			if spilled := mustDiff(t, treatAsLarge(newEngine(t, Options{Threads: 1, Memory: 256 << 10})), request, nil); spilled.digest != got.digest {
				t.Error("spilling changes the bytes")
			}
			if unsaved := mustDiff(t, treatAsLarge(newEngine(t, Options{SpillBytes: 1})), request, nil); unsaved.digest != got.digest {
				t.Error("reading the files again changes the bytes")
			}
		})
	}
}

func TestScatteredUpsertsFromColdWarmAndFullCaches(t *testing.T) {
	w := tw.New(t, tw.Options{Columns: "id long key, n long", RowGroupRows: 3000, Seed: 1})
	w.Commit(appendPairs(w, counting(20_000), 2)...)
	for commit := range 3 {
		var rows []tw.Row
		for id := commit; id < 20_000; id += 500 * (3 - commit) {
			rows = append(rows, tw.Row{"id": id, "n": -1})
		}
		w.Commit(tw.Upsert(rows...))
	}
	in, ids := openTable(t, w.Dir(), nil), w.Snapshots()
	warm, full := newEngine(t, Options{}), newEngine(t, Options{Memory: 200 << 10, CacheBytes: 256 << 10})
	for i := range ids[1:] {
		request := between(t, in, ids[i], ids[i+1])
		want := mustDiff(t, newEngine(t, Options{Memory: 1, CacheBytes: 1}), request, spellPair)
		for _, c := range want.changes {
			id, _ := strconv.Atoi(strings.TrimSuffix(c.after, ",-1"))
			if c.before != fmt.Sprint(id, ",", id%7) {
				t.Fatalf("%v", c)
			}
		}
		for _, e := range []*Engine{warm, full} {
			if got := mustDiff(t, e, request, nil); got.digest != want.digest || got.counts.Updates == 0 {
				t.Errorf("commit %d: %+v, or other bytes than without a cache", i, got.counts)
			}
		}
	}
}

func TestStalledConsumersStarveNobody(t *testing.T) {
	fresh := counting(10_000)
	for i := range fresh {
		fresh[i].n = -1
	}
	update := rewritten(t, counting(len(fresh)), fresh)
	backfill := update
	backfill.From = nil
	e := treatAsLarge(newEngine(t, Options{Memory: 1 << 20, Threads: 2}))
	for _, request := range []Request{update, backfill, update, backfill} {
		d, err := e.Diff(t.Context(), request)
		if err != nil {
			t.Fatal(err)
		}
		next, stop := iter.Pull2(d.Batches(t.Context()))
		defer stop()
		if _, err, _ := next(); err != nil {
			t.Fatal(err)
		}
	}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if got, err := tryDiff(t, e, update, nil); err != nil || got.counts.Updates != int64(len(fresh)) {
				t.Errorf("%+v, %v", got.counts, err)
			}
		})
	}
	group.Wait()
}

func TestCancellationIsAnErrorAndFreesAll(t *testing.T) {
	request := rewritten(t, counting(30_000), counting(10))
	for _, e := range []*Engine{newEngine(t, Options{}), treatAsLarge(newEngine(t, Options{}))} {
		ctx, cancel := context.WithCancel(t.Context())
		d, err := e.Diff(ctx, request)
		if err != nil {
			t.Fatal(err)
		}
		for _, err = range d.Batches(ctx) {
			cancel()
		}
		if cancel(); !errors.Is(err, context.Canceled) {
			t.Errorf("the step ended with %v", err)
		}
	}
}
