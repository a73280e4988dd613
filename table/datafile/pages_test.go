package datafile

import (
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/stretchr/testify/require"
)

func TestColumnsAreTheSameOnlyWhereTheirValuesAre(t *testing.T) {
	const rows = 900
	schema := everyType(t)
	batch, other := randomBatch(schema, rows, 1), randomBatch(schema, rows, 2)
	columns := slices.Clone(batch.Columns())
	for i := 0; i < len(columns); i += 2 {
		columns[i] = other.Column(i)
	}
	mixed := array.NewRecordBatch(batch.Schema(), columns, rows)
	equal := func(column arrow.Array, first int64, otherColumn arrow.Array, otherFirst, count int64) bool {
		return array.NewSlice(column, first, first+count).String() == array.NewSlice(otherColumn, otherFirst, otherFirst+count).String()
	}
	for name, layout := range parquetLayouts() {
		layout = slices.Concat(layout, options{parquet.WithDataPageSize(1200), parquet.WithBatchSize(50), parquet.WithMaxRowGroupLength(600)})
		old, fresh := writeParquet(t, batch, layout...).open(t), writeParquet(t, mixed, layout...).open(t)
		for _, parts := range [][2]Range{{{Rows: rows}, {Rows: rows}}, {{First: 590, Rows: 30}, {First: 590, Rows: 30}}, {{Rows: 30}, {First: 1, Rows: 30}}} {
			same, err := old.SameColumns(t.Context(), schema, parts[0], fresh, parts[1])
			require.NoError(t, err)
			for i := range same {
				if same[i] {
					require.True(t, equal(batch.Column(i), parts[0].First, columns[i], parts[1].First, parts[0].Rows), "%s, column %d", name, i)
				} else if i%2 == 1 && columns[i].DataType().ID() != arrow.NULL {
					require.NotEqual(t, parts[0], parts[1], "%s, column %d", name, i)
				}
			}
		}
	}
}

func TestTheFootprintCoversALargePage(t *testing.T) {
	const rows = 900
	schema := everyType(t)
	batch := randomBatch(schema, rows, 1)
	large := writeParquet(t, batch, parquet.WithDictionaryDefault(false)).open(t)
	small := writeParquet(t, batch, parquet.WithDictionaryDefault(false), parquet.WithDataPageSize(200), parquet.WithBatchSize(10)).open(t)
	require.Greater(t, large.Footprint(schema).Pages, large.storage.Size()/2)
	require.Less(t, small.Footprint(schema).Pages, large.Footprint(schema).Pages)
}
