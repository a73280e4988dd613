package rows

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	budgets "github.com/feedd/feedd/differ/internal/budget"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/spool"
)

var everyShape = arrow.NewSchema([]arrow.Field{
	{Name: "id", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
	{Name: "on", Type: arrow.FixedWidthTypes.Boolean, Nullable: true},
	{Name: "text", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "nothing", Type: arrow.Null, Nullable: true},
	{Name: "point", Type: arrow.StructOf(arrow.Field{Name: "x", Type: arrow.PrimitiveTypes.Int32, Nullable: true}), Nullable: true},
	{Name: "index", Type: arrow.MapOf(arrow.BinaryTypes.String, arrow.ListOf(arrow.PrimitiveTypes.Float32)), Nullable: true},
}, nil)

// sample has a last row of nulls.
func sample(t *testing.T, rows, textBytes int) arrow.RecordBatch {
	var objects []string
	for i := range rows {
		objects = append(objects, fmt.Sprintf(`{"id": %d, "on": %s, "text": %q, "point": %s, "index": %s}`, i,
			[]string{"true", "false", "null"}[i%3], strings.Repeat("x", textBytes+i%200), []string{"null", "{}", `{"x": -1}`, `{"x": 2}`}[i%4],
			[]string{"null", "[]", `[{"key": "", "value": null}]`, `[{"key": "a", "value": []}]`, `[{"key": "b", "value": [1.5, null]}]`}[i%5]))
	}
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, everyShape, strings.NewReader("["+strings.Join(append(objects, "{}"), ",")+"]"))
	require.NoError(t, err)
	return batch
}

func storeOf(t *testing.T, batch arrow.RecordBatch, budget int64) *Store {
	disk := spool.NewDisk(t.TempDir(), 1<<30)
	store := NewStore(spool.Space{Memory: budgets.New(budget), Disk: disk})
	t.Cleanup(func() {
		store.Close()
		require.NoError(t, disk.Close())
	})
	// The first rows go in as a block, and the others from a slice of the batch.
	var block Block
	half := batch.NumRows() / 2
	block.EncodeAll(column.Of(batch), int(half))
	require.NoError(t, store.AddAll(&block))
	require.NoError(t, store.Encode(column.Of(batch.NewSlice(half, batch.NumRows())), int(batch.NumRows()-half)))
	return store
}

func TestGatherReturnsRowsInTheOrderAsked(t *testing.T) {
	const rows = 2000
	batch, random := sample(t, rows, 0), rand.New(rand.NewPCG(1, 1))
	for _, budget := range []int64{0, 100 << 10, 64 << 20} {
		store := storeOf(t, batch, budget)
		for _, count := range []int{1, 20, rows} {
			numbers := []int64{None}
			for _, number := range random.Perm(rows)[:count] {
				numbers = append(numbers, int64(number))
			}
			got, err := store.Gather(everyShape, numbers)
			require.NoError(t, err)
			require.EqualValues(t, len(numbers), got.NumRows())
			for i, number := range numbers {
				if number == None {
					number = rows
				}
				require.True(t, array.RecordEqual(batch.NewSlice(number, number+1), got.NewSlice(int64(i), int64(i+1))), "row %d", number)
			}
		}
	}
}

func TestWideRowsEndABatch(t *testing.T) {
	got, err := storeOf(t, sample(t, 4, gatherBytes/2), 0).Gather(everyShape, []int64{3, 2, 1, 0})
	require.NoError(t, err)
	require.Equal(t, []int64{3, 2}, got.Column(0).(*array.Int64).Int64Values())
}

func TestFlatColumnsAreWrittenAsRowByRow(t *testing.T) {
	batch := sample(t, 3*tileRows, 0)
	for _, rows := range [][2]int64{{0, batch.NumRows()}, {5, 2*tileRows + 9}, {0, 2}} {
		flat := column.Of(batch.NewSlice(rows[0], rows[1]))[:4]
		flat = append(flat, column.Of(batch.NewSlice(rows[0], rows[1]))[4].Children[0])
		var all, each Block
		all.EncodeAll(flat, flat[0].Len)
		for row := range flat[0].Len {
			each.encode(flat, row)
		}
		require.Equal(t, each, all)
	}
	for _, width := range []int{3, 4, 8, 16} {
		columns := []column.View{{Shape: column.Fixed, Width: width, Len: 2, Values: []byte(strings.Repeat("0123456", 5))}}
		var all, each Block
		all.EncodeAll(columns, 2)
		each.encode(columns, 0)
		each.encode(columns, 1)
		require.Equal(t, each, all)
	}
}
