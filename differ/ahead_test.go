package differ

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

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
