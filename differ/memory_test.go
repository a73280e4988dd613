package differ

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table/datafile"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// Columns of nulls make tiny files and large batches.
func TestThreadsDoNotTakeAWideTablePastTheBudget(t *testing.T) {
	const columns, files, budget = 64, 12, 32 << 20
	var names []string
	for i := range columns {
		names = append(names, fmt.Sprintf("c%d long", i))
	}
	w := tw.New(t, tw.Options{Columns: strings.Join(names, ", "), Seed: 1})
	builder := array.NewRecordBuilder(memory.DefaultAllocator, w.Schema().Arrow())
	for _, field := range builder.Fields() {
		field.AppendNulls(datafile.BatchRows)
	}
	nulls := builder.NewRecordBatch()
	var appends []tw.Op
	for range files {
		appends = append(appends, tw.AppendBatch(nulls))
	}
	head := w.Commit(appends...)
	request := between(t, openTable(t, w.Dir(), nil), 0, head)

	synctest.Test(t, func(t *testing.T) {
		e := newEngine(t, Options{Memory: budget, Threads: 16})
		d, err := e.Diff(t.Context(), request)
		require.NoError(t, err)
		defer d.Close()
		rows := 0
		for batch, err := range d.Batches(t.Context()) {
			require.NoError(t, err)
			synctest.Wait() // for the tasks to get as far ahead as they may
			require.Less(t, e.shared.Allocator.(*memory.CheckedAllocator).CurrentAlloc(), budget/2)
			rows += batch.Len()
		}
		require.Equal(t, files*datafile.BatchRows, rows)
	})
}

func TestAStalledDiffGivesBackItsMemoryAndGoesOnWhereItWas(t *testing.T) {
	fresh := counting(40_000)
	for i := range fresh {
		fresh[i].n = -1
	}
	fresh[1].id = fresh[0].id
	update := rewritten(t, counting(len(fresh)), fresh)
	backfill := update
	backfill.From = nil
	for _, request := range []Request{update, backfill} {
		synctest.Test(t, func(t *testing.T) {
			e := treatAsLarge(newEngine(t, Options{}))
			want := mustDiff(t, e, request, spellPair)
			d, err := e.Diff(t.Context(), request)
			require.NoError(t, err)
			var got []string
			require.NoError(t, d.Each(t.Context(), func(batch change.Batch) error {
				for row := 0; batch.After != nil && row < batch.Len(); row++ {
					got = append(got, spellPair(batch.After, row))
				}
				batch.Release()
				time.Sleep(time.Minute)
				held := []int64{e.shared.Work.Used(), e.shared.Spill.Memory.Used(), int64(e.shared.Allocator.(*memory.CheckedAllocator).CurrentAlloc())}
				require.Equal(t, []int64{0, 0, 0}, held)
				return nil
			}))
			afters := slices.DeleteFunc(want.changes, func(c rowChange) bool { return c.op == change.OpDelete })
			require.True(t, slices.EqualFunc(afters, got, func(c rowChange, after string) bool { return c.after == after }))
			require.Equal(t, want.counts, d.Counts())
		})
	}
}

func TestAStalledRewriteIsNotWorkedOutAgain(t *testing.T) {
	fresh := counting(40_000)
	for i := 0; i < len(fresh); i += 4 {
		fresh[i].n = -1
	}
	w := tw.New(t, tw.Options{Columns: "id long key, n long", Seed: 1})
	from, to := w.Commit(appendPairs(w, counting(len(fresh)), 1)...), w.Commit(append([]tw.Op{tw.Truncate()}, appendPairs(w, fresh, 1)...)...)
	spy := newSpy()
	request := between(t, openTable(t, w.Dir(), spy), from, to)
	synctest.Test(t, func(t *testing.T) {
		d, err := newEngine(t, Options{}).Diff(t.Context(), request)
		require.NoError(t, err)
		batches := 0
		for _, err := range d.Batches(t.Context()) {
			require.NoError(t, err)
			if opened := spy.take(".parquet"); batches > 0 {
				require.Empty(t, opened)
			}
			time.Sleep(time.Minute)
			batches++
		}
		require.Greater(t, batches, 1)
	})
}

func TestADiffWaitsForItsMemory(t *testing.T) {
	request := rewritten(t, counting(100), counting(50))
	synctest.Test(t, func(t *testing.T) {
		e := newEngine(t, Options{Memory: 1})
		lease, err := e.shared.Work.Reserve(t.Context(), 1<<30)
		require.NoError(t, err)
		began := time.Now()
		time.AfterFunc(time.Hour, lease.Release)
		require.EqualValues(t, 50, mustDiff(t, e, request, nil).counts.Deletes)
		require.Equal(t, time.Hour, time.Since(began))
	})
}

func TestHoldLendsAQuarterOfTheBudget(t *testing.T) {
	e := newEngine(t, Options{Memory: 16 << 20})
	release, ok := e.Hold(4 << 20)
	_, more := e.Hold(1)
	require.Equal(t, []bool{true, false, true}, []bool{ok, more, e.Crowded()})
	release()
	release()
	require.Zero(t, e.held.Used())
}

func TestTheSharesShrinkByWhatLiesOutside(t *testing.T) {
	e := newEngine(t, Options{Memory: 16 << 20})
	kept := e.shared.Spill.Memory
	require.True(t, kept.TryReserve(2<<20))
	kept.Release(2 << 20)
	e.SetOutside(8 << 20)
	require.False(t, kept.TryReserve(1<<20))
}
