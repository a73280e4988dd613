package datafile

import (
	"bytes"
	"fmt"
	"iter"
	"runtime"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile/stored"
)

type options = []parquet.WriterProperty

// writeParquet uses arrow-go's writer, which shares no code with the reader.
func writeParquet(t testing.TB, batch arrow.RecordBatch, with ...parquet.WriterProperty) *fixture {
	t.Helper()
	var out bytes.Buffer
	writer, err := pqarrow.NewFileWriter(batch.Schema(), &out, parquet.NewWriterProperties(with...), pqarrow.DefaultWriterProps())
	require.NoError(t, err)
	require.NoError(t, writer.Write(batch))
	require.NoError(t, writer.Close())
	return newFixture(table.Parquet, out.Bytes())
}

func encodeAs(encoding parquet.Encoding, columns ...string) options {
	with := options{parquet.WithDictionaryDefault(false)}
	for _, column := range columns {
		with = append(with, parquet.WithEncodingFor(column, encoding))
	}
	return with
}

func parquetLayouts() map[string]options {
	numbers := []string{"c1", "c2", "c8", "c10", "grid.list.element.list.element"}
	texts := []string{"c13", "c16", "tags.list.element"}
	return map[string]options{
		"plain":               encodeAs(parquet.Encodings.Plain),
		"dictionary":          {parquet.WithStoreDecimalAsInteger(true)},
		"dictionary fallback": {parquet.WithDictionaryPageSizeLimit(600)},
		"delta":               append(encodeAs(parquet.Encodings.DeltaBinaryPacked, numbers...), encodeAs(parquet.Encodings.DeltaByteArray, texts...)...),
		"delta length":        append(encodeAs(parquet.Encodings.RLE, "c0"), encodeAs(parquet.Encodings.DeltaLengthByteArray, texts...)...),
		"stream split":        encodeAs(parquet.Encodings.ByteStreamSplit, "c1", "c2", "c3", "c4", "c15"),
	}
}

func TestParquetEncodingsPagesAndIndexes(t *testing.T) {
	schema := everyType(t)
	batch := randomBatch(schema, 700, 1)
	want := rowsOf(t, batch)
	for name, layout := range parquetLayouts() {
		for variant := range 4 {
			version, indexed := parquet.DataPageVersion(variant%2), variant >= 2
			t.Run(fmt.Sprintf("%s, v%d, index %t", name, version+1, indexed), func(t *testing.T) {
				f := writeParquet(t, batch, append(options{
					parquet.WithDataPageVersion(version), parquet.WithPageIndexEnabled(indexed),
					parquet.WithDataPageSize(200), parquet.WithBatchSize(37), parquet.WithMaxRowGroupLength(400),
				}, layout...)...)
				f.remote = variant%3 == 0
				requireSelections(t, f, schema, want)
			})
		}
	}
}

func TestParquetCodecs(t *testing.T) {
	schema := everyType(t)
	batch := randomBatch(schema, 60, 2)
	codecs := compress.Codecs
	for _, codec := range []compress.Compression{codecs.Snappy, codecs.Gzip, codecs.Zstd, codecs.Brotli, codecs.Lz4Raw} {
		for _, version := range []parquet.DataPageVersion{parquet.DataPageV1, parquet.DataPageV2} {
			f := writeParquet(t, batch, parquet.WithCompression(codec), parquet.WithCompressionLevel(1), parquet.WithDataPageVersion(version))
			requireRows(t, rowsOf(t, batch), f.read(t, schema))
		}
	}
}

func TestParquetPagesLongerThanTheDecodersWindows(t *testing.T) {
	schema := schemaOf(t, field(1, "n", "int"), field(2, "l", listOf(3, "boolean")))
	batch := randomBatch(schema, 45_000, 3)
	f := writeParquet(t, batch, parquet.WithPageIndexEnabled(true))
	requireSelections(t, f, schema, rowsOf(t, batch))
}

func TestWideRowsMakeShortBatches(t *testing.T) {
	schema := schemaOf(t, field(1, "n", "long"), field(2, "text", "string"), field(3, "texts", listOf(4, "string")), field(5, "short", "string"))
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema.Arrow())
	const rows, size = 300, 200 << 10
	for row := range rows {
		builder.Field(0).(*array.Int64Builder).Append(int64(row))
		// One column is wide in the first rows and the other in the last, so that each has rows left over in its turn.
		builder.Field(1).(*array.StringBuilder).Append(strings.Repeat("ab"[row%2:][:1], size*(1-2*row/rows)))
		list := builder.Field(2).(*array.ListBuilder)
		list.Append(row%7 != 0)
		for i := 0; i < row%3 && row%7 != 0; i++ {
			list.ValueBuilder().(*array.StringBuilder).Append(strings.Repeat("c", size*(2*row/rows)))
		}
		builder.Field(3).(*array.StringBuilder).AppendValues([]string{fmt.Sprint(row)}, []bool{row%5 != 0})
	}
	want, done := builder.NewRecordBatch(), int64(0)
	for batch, err := range writeParquet(t, want).open(t).Read(t.Context(), Scan{Schema: schema}) {
		require.NoError(t, err)
		require.True(t, array.RecordEqual(want.NewSlice(done, done+batch.NumRows()), batch), "from row %d", done)
		require.Less(t, batch.Column(1).Data().SizeInBytes()+batch.Column(2).Data().SizeInBytes(), uint64(2*stored.BatchBytes))
		done += batch.NumRows()
	}
	require.EqualValues(t, rows, done)
}

func TestAScanHoldsEachDictionaryOnce(t *testing.T) {
	const rows, size = 4000, 4 << 10
	schema := schemaOf(t, field(1, "text", "string"))
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema.Arrow())
	for row := range rows {
		builder.Field(0).(*array.StringBuilder).Append(fmt.Sprintf("%0*d", size, row))
	}
	reader := writeParquet(t, builder.NewRecordBatch(), parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryPageSizeLimit(2*rows*size)).open(t)
	alive := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := alive()
	next, stop := iter.Pull2(reader.Read(t.Context(), Scan{Schema: schema, BatchRows: 1}))
	defer stop()
	_, err, _ := next()
	require.NoError(t, err)
	require.InEpsilon(t, rows*size, alive()-before, 0.5)
}

// largeFile has 30 MB in one row group.
func largeFile(t testing.TB, with ...parquet.WriterProperty) (*fixture, *change.Schema) {
	schema := schemaOf(t, field(1, "a", "long"), field(2, "b", "fixed[92]"))
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema.Arrow())
	for row := range int64(300_000) {
		builder.Field(0).(*array.Int64Builder).Append(row)
		builder.Field(1).AppendEmptyValue()
	}
	with = append(with, parquet.WithDictionaryDefault(false), parquet.WithStats(false), parquet.WithDataPageSize(128<<10))
	return writeParquet(t, builder.NewRecordBatch(), with...), schema
}

// firstColumn reads a scan, and returns its first column of longs.
func firstColumn(t testing.TB, reader *Reader, scan Scan) (numbers []int64) {
	for batch, err := range reader.Read(t.Context(), scan) {
		require.NoError(t, err)
		numbers = append(numbers, batch.Column(0).(*array.Int64).Int64Values()...)
	}
	return numbers
}

func TestSparseRowsReadOnlyTheirPages(t *testing.T) {
	f, schema := largeFile(t, parquet.WithPageIndexEnabled(true))
	for _, f.remote = range []bool{false, true} {
		reader := f.open(t)
		f.bytesRead.Store(0)
		f.roundTrips.Store(0)
		require.Equal(t, []int64{5, 150_000, 299_999}, firstColumn(t, reader, Scan{Schema: schema, Rows: roaring.BitmapOf(5, 150_000, 299_999)}))
		require.Less(t, f.bytesRead.Load(), f.Size()/20)
	}
	require.EqualValues(t, 1, f.roundTrips.Load())
}

func TestRemoteFilesTakeFewRoundTrips(t *testing.T) {
	for _, c := range []struct {
		layout    parquet.WriterProperty
		downloads float64
	}{{parquet.WithPageIndexEnabled(true), 1}, {parquet.WithMaxRowGroupLength(2000), 1}, {parquet.WithPageIndexEnabled(false), 2}} {
		f, schema := largeFile(t, c.layout)
		f.remote = true
		reader, next := f.open(t), int64(0)
		require.Len(t, reader.Segments(), 3)
		for _, part := range reader.Segments() {
			for _, n := range firstColumn(t, reader, Scan{Schema: schema, From: part.First, To: part.End()}) {
				if next++; n != next-1 {
					t.Fatalf("row %d holds %d", next-1, n)
				}
			}
		}
		require.Equal(t, reader.Rows(), next)
		require.Less(t, float64(f.bytesRead.Load()), 1.05*c.downloads*float64(f.Size()))
		require.Less(t, float64(f.roundTrips.Load()), 8*c.downloads)
	}
}
