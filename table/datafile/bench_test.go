package datafile

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	parquetgo "github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

const orderRows = 200_000

// orders is a zstd file of ten mixed columns, with dictionaries for the three whose values repeat.
func orders(b *testing.B) (*fixture, *change.Schema) {
	schema := schemaOf(b, field(1, "id", "long"), field(2, "customer", "long"), field(3, "quantity", "int"), field(4, "amount", "decimal(12,2)"),
		field(5, "score", "double"), field(6, "status", "string"), field(7, "city", "string"), field(8, "token", "string"), field(9, "note", "string"),
		field(10, "placed", "timestamptz"))
	builder, random := array.NewRecordBuilder(memory.DefaultAllocator, schema.Arrow()), rand.New(rand.NewPCG(1, 2))
	for id := range int64(orderRows) {
		builder.Field(0).(*array.Int64Builder).Append(id)
		builder.Field(1).(*array.Int64Builder).Append(random.Int64N(500_000))
		builder.Field(2).(*array.Int32Builder).Append(random.Int32N(20))
		builder.Field(3).(*array.Decimal128Builder).Append(decimal128.FromI64(random.Int64N(100_000)))
		builder.Field(4).(*array.Float64Builder).Append(random.Float64())
		builder.Field(5).(*array.StringBuilder).Append([]string{"new", "paid", "packed", "sent", "returned"}[random.IntN(5)])
		builder.Field(6).(*array.StringBuilder).Append(fmt.Sprint("city-", random.IntN(2000)))
		builder.Field(7).(*array.StringBuilder).Append(fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()))
		builder.Field(8).(*array.StringBuilder).AppendValues([]string{fmt.Sprint("leave at door ", id%977)}, []bool{id%5 == 0})
		builder.Field(9).(*array.TimestampBuilder).Append(arrow.Timestamp(1.77e15 + id*1_000_003))
	}
	return writeParquet(b, builder.NewRecordBatch(), parquet.WithCompression(compress.Codecs.Zstd), parquet.WithStoreDecimalAsInteger(true),
		parquet.WithDictionaryDefault(false), parquet.WithDictionaryFor("quantity", true), parquet.WithDictionaryFor("status", true), parquet.WithDictionaryFor("city", true)), schema
}

// BenchmarkParquetDecoders is the reason for a decoder of our own. Each contestant returns the rows that it read.
func BenchmarkParquetDecoders(b *testing.B) {
	f, schema := orders(b)
	run := func(name string, read func(b *testing.B) int64) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.EqualValues(b, orderRows, read(b))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*orderRows), "ns/row")
		})
	}
	run("own", func(b *testing.B) (rows int64) {
		reader := f.open(b)
		defer reader.Close()
		for batch, err := range reader.Read(b.Context(), Scan{Schema: schema}) {
			require.NoError(b, err)
			rows += batch.NumRows()
		}
		return rows
	})
	// Its pages leave dictionaries unexpanded and nulls unplaced, so this is less work than making Arrow arrays.
	run("parquet-go pages", func(b *testing.B) (cells int64) {
		opened, err := parquetgo.OpenFile(bytes.NewReader(f.content), f.Size())
		require.NoError(b, err)
		for _, chunk := range parquetgo.MultiRowGroup(opened.RowGroups()...).ColumnChunks() {
			pages := chunk.Pages()
			page, err := pages.ReadPage()
			for ; err == nil; page, err = pages.ReadPage() {
				cells += page.NumRows()
				parquetgo.Release(page)
			}
			require.ErrorIs(b, err, io.EOF)
			require.NoError(b, pages.Close())
		}
		return cells / int64(len(schema.Fields))
	})
	run("pqarrow", func(b *testing.B) (rows int64) {
		opened, err := file.NewParquetReader(bytes.NewReader(f.content))
		require.NoError(b, err)
		reader, err := pqarrow.NewFileReader(opened, pqarrow.ArrowReadProperties{BatchSize: BatchRows}, memory.DefaultAllocator)
		require.NoError(b, err)
		batches, err := reader.GetRecordReader(b.Context(), nil, nil)
		require.NoError(b, err)
		defer batches.Release()
		for batches.Next() {
			rows += batches.RecordBatch().NumRows()
		}
		return rows
	})
}
