package encoding_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding"
)

// inserts is a batch of the rows that fill adds to the columns.
func inserts(t *testing.T, fields string, fill func(columns []array.Builder)) change.Event {
	schema := schemaOf(t, fields)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema.Arrow())
	fill(builder.Fields())
	rows := builder.NewRecordBatch()
	return change.Event{
		Step:  stepOf(t, change.StepCommit, 2, schema, "")[0].Step,
		Batch: change.Batch{Ops: slices.Repeat([]change.Op{change.OpInsert}, int(rows.NumRows())), After: rows},
	}
}

const largeRows = 9001

// large has random bytes of a given size in each row, and lists with nulls.
func large(t *testing.T, size int) change.Event {
	fields := idField + `,{"id":2,"name":"blob","type":"binary"},{"id":3,"name":"l","type":{"type":"list","element-id":4,"element":"long","element-required":false}}`
	return inserts(t, fields, func(columns []array.Builder) {
		random, blob, lists := rand.NewChaCha8([32]byte{}), make([]byte, size), columns[2].(*array.ListBuilder)
		for id := range largeRows {
			_, _ = random.Read(blob)
			columns[0].(*array.Int32Builder).Append(int32(id - 5))
			columns[1].(*array.BinaryBuilder).Append(blob)
			lists.Append(id%7 > 0)
			for i := range id % 7 {
				lists.ValueBuilder().(*array.Int64Builder).AppendValues([]int64{int64(id)}, []bool{i != 2})
			}
		}
	})
}

func inBatchesOf(e change.Event, rows int) (events []change.Event) {
	for from := 0; from < e.Len(); from += rows {
		events = append(events, e.Slice(from, min(from+rows, e.Len())))
	}
	return events
}

func TestOutputDependsOnNeitherCoresNorBatches(t *testing.T) {
	e := large(t, 300)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, format := range append([]encoding.Format{encoding.JSONL, encoding.Debezium}, fileFormats...) {
		runtime.GOMAXPROCS(1)
		want := written(t, format, encoding.Options{}, inBatchesOf(e, 100)...)
		runtime.GOMAXPROCS(3)
		for _, rows := range []int{1500, largeRows} {
			assert.True(t, bytes.Equal(want, written(t, format, encoding.Options{}, inBatchesOf(e, rows)...)), "%s in batches of %d", format, rows)
		}
		if format.OnlyRows() {
			assert.Equal(t, largeRows, rowsIn(t, format, bytes.NewReader(want)), format)
		}
	}
}

func TestALargeBatchIsWrittenAsItsMessage(t *testing.T) {
	e := large(t, 10)
	assert.True(t, bytes.Equal(message(t, encoding.JSONL, e), written(t, encoding.JSONL, encoding.Options{}, e)))
	whole := message(t, encoding.Protobuf, e)
	assert.True(t, bytes.Equal(append(binary.AppendUvarint(nil, uint64(len(whole))), whole...), written(t, encoding.Protobuf, encoding.Options{}, e)))
}

func TestParquetPagesAndGroupsAreReadBack(t *testing.T) {
	e := large(t, 2100)
	data := written(t, encoding.Parquet, encoding.Options{}, inBatchesOf(e, 3000)...)
	type image struct {
		ID   int32    `parquet:"id,optional"`
		Blob []byte   `parquet:"blob,optional"`
		List []*int64 `parquet:"l,optional,list"`
	}
	rows, err := parquet.Read[struct {
		After *image `parquet:"after"`
	}](bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	require.Len(t, rows, largeRows)
	for i, row := range rows {
		require.EqualValues(t, i-5, row.After.ID)
		require.True(t, bytes.Equal(e.Batch.After.Column(1).(*array.Binary).Value(i), row.After.Blob))
		require.Len(t, row.After.List, i%7)
	}

	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	require.Len(t, file.RowGroups(), 2)
	const idColumn, blobColumn = 5, 6
	for i, want := range [][2]int32{{-5, 8186}, {8187, largeRows - 6}} {
		least, most, _ := file.RowGroups()[i].ColumnChunks()[idColumn].(*parquet.FileColumnChunk).Bounds()
		assert.Equal(t, want, [2]int32{least.Int32(), most.Int32()})
	}
	// Seeking goes by the page index.
	pages := file.RowGroups()[0].ColumnChunks()[blobColumn].Pages()
	defer pages.Close()
	require.NoError(t, pages.SeekToRow(5000))
	page, err := pages.ReadPage()
	require.NoError(t, err)
	var first [1]parquet.Value
	_, _ = page.Values().ReadValues(first[:])
	assert.Equal(t, rows[5000].After.Blob, first[0].ByteArray())
}

func TestHalvesOfACharacterAreRepairedApart(t *testing.T) {
	e := inserts(t, `{"id":1,"name":"s","type":"string"}`, func(columns []array.Builder) {
		columns[0].(*array.StringBuilder).AppendValues([]string{"a\xc3", "", "\xa9b"}, nil)
	})
	want := texts(t, "s", "a\ufffd", "", "\ufffdb")[1]
	for _, format := range fileFormats {
		assert.Equal(t, written(t, format, encoding.Options{}, want), written(t, format, encoding.Options{}, e), format)
	}
}

func TestTextEndsBeforeTheRowThatFails(t *testing.T) {
	const damaged = 2345
	e := inserts(t, `{"id":1,"name":"v","type":"variant"}`, func(columns []array.Builder) {
		variants := columns[0].(*array.StructBuilder)
		for row := range 4000 {
			variants.Append(true)
			variants.FieldBuilder(0).(*array.BinaryBuilder).Append([]byte{1, 0, 0})
			one := []byte{12, 1} // an 8-bit integer
			if row >= damaged {
				one = one[:1]
			}
			variants.FieldBuilder(1).(*array.BinaryBuilder).Append(one)
		}
	})
	var out strings.Builder
	writer, err := encoding.NewWriter(encoding.JSONL, &out, encoding.Options{})
	require.NoError(t, err)
	require.ErrorContains(t, writer.Write(e), `column "v"`)
	assert.True(t, string(message(t, encoding.JSONL, e.Slice(0, damaged))) == out.String())
}
