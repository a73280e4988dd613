package datafile

import (
	"context"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/hamba/avro/v2/ocf"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile/stored"
	"github.com/feedd/feedd/testkit/cases"
)

// sparkFile returns a file whose pages have checksums.
func sparkFile(t testing.TB) (*fixture, *change.Schema) {
	books := cases.Load(t, "books")
	paths, err := filepath.Glob(filepath.Join(books.Dir, "data", "*.parquet"))
	require.NoError(t, err)
	content, err := os.ReadFile(paths[0])
	require.NoError(t, err)
	return newFixture(table.Parquet, content), books.Table(t).Schema()
}

func footerOffset(content []byte) int {
	return len(content) - 8 - int(binary.LittleEndian.Uint32(content[len(content)-8:]))
}

func TestChangedPageBytesNeverChangeARow(t *testing.T) {
	f, wanted := sparkFile(t)
	want, refused := f.read(t, wanted), 0
	for i := range footerOffset(f.content) {
		f.content[i] ^= 0x10
		if rows, err := f.tryRead(t, Scan{Schema: wanted}); err == nil {
			require.Equal(t, want, rows, "byte %d", i)
		} else {
			require.ErrorContains(t, err, fixturePath)
			require.NotContains(t, err.Error(), "stopped the decoder")
			refused++
		}
		f.content[i] ^= 0x10
	}
	require.Greater(t, refused, 100)
}

func TestTruncatedFilesAreRefused(t *testing.T) {
	f, wanted := sparkFile(t)
	for whole := f.content; len(f.content) > 0; {
		f.content = whole[:max(0, len(f.content)-13)]
		_, err := f.tryRead(t, Scan{Schema: wanted})
		requireRefusal(t, err, change.Damaged, "damaged")
	}
	f, _ = writeAvro(t, 20, 1, ocf.Deflate)
	f.entry.Rows, f.entry.Size = 20, f.Size()
	for len(f.content) > 0 {
		f.content = f.content[:len(f.content)-1]
		_, err := f.tryOpen(t)
		requireRefusal(t, err, change.Damaged, "damaged")
	}
}

func TestEncryptedParquetIsRefusedByName(t *testing.T) {
	wanted := schemaOf(t, field(1, "a", "int"))
	for _, with := range [][]parquet.EncryptOption{nil, {parquet.WithPlaintextFooter()}} {
		encryption := parquet.NewFileEncryptionProperties("0123456789abcdef", with...)
		_, err := writeParquet(t, batchOf(t, wanted, `[{"a": 1}]`), parquet.WithEncryptionProperties(encryption)).tryOpen(t)
		requireRefusal(t, err, change.Unsupported, "encrypted")
	}
}

func TestDeepSchemasAreRefused(t *testing.T) {
	node := intNode(-1, "n", must)
	for range 300 {
		node = groupNode(-1, "g", must, plainType, node)
	}
	_, err := writeStripes(t, node, stripe{values: []int32{1}}).tryOpen(t)
	requireRefusal(t, err, change.Unsupported, "nested past the limit")
}

func TestHugeRowsAreRefusedBeforeTheyAreBuilt(t *testing.T) {
	element := schema.NewFixedLenByteArrayNode("e", may, 1<<20, 2)
	nulls := stripe{defs: slices.Repeat([]int16{1}, 1000), reps: slices.Repeat([]int16{1}, 1000)}
	nulls.reps[0] = 0
	f := writeStripes(t, groupNode(1, "c", must, schema.NewListLogicalType(), groupNode(-1, "list", many, plainType, element)), nulls)
	_, err := f.tryRead(t, Scan{Schema: schemaOf(t, field(1, "c", listOf(2, "fixed[1048576]")))})
	requireRefusal(t, err, change.Unsupported, "limit of 256 MiB")
}

func TestScansStopWhenAsked(t *testing.T) {
	wanted := everyType(t)
	f := writeParquet(t, randomBatch(wanted, 30, 7))
	f.remote = true
	reader, batches := f.open(t), 0
	for range reader.Read(t.Context(), Scan{Schema: wanted, BatchRows: 1}) {
		batches++
		break
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, err := range reader.Read(ctx, Scan{Schema: wanted, BatchRows: 1}) {
		if batches++; batches == 3 {
			require.ErrorIs(t, err, context.Canceled)
		}
		cancel()
	}
	require.Equal(t, 3, batches)
}

// fuzzFile reads all that a file says it has. The format's reader is called directly, since Reader would hide a panic.
func fuzzFile(t *testing.T, f *fixture) {
	file, err := openFormat(t.Context(), f.entry.Format, f)
	if err != nil || file.Rows() > stored.MaxRows {
		return
	}
	file.Segments()
	for _, top := range file.Fields() {
		column, err := wholeColumn(top)
		if err != nil {
			continue
		}
		if summarized, ok := file.(stored.Summarized); ok && !top.Type.IsNested() && len(column.Children) == 0 {
			_, _ = summarized.PageStatistics(t.Context(), top, stored.Range{Rows: file.Rows()})
		}
		for _, from := range []int64{0, 11} {
			fuzzColumn(t, file, column, stored.Selection{From: from, To: min(file.Rows(), 100)})
		}
	}
}

func fuzzColumn(t *testing.T, file stored.File, column stored.Column, rows stored.Selection) {
	left := rows.Count()
	if left == 0 {
		return
	}
	allocator := newCheckedAllocator()
	defer allocator.AssertSize(t, 0)
	for batch, err := range file.Read(t.Context(), stored.Request{Columns: []stored.Column{column}, Rows: rows, BatchRows: 16, Allocator: allocator}) {
		if err != nil {
			return
		}
		require.Equal(t, batch.Rows, batch.Columns[0].Len())
		left -= int64(batch.Rows)
	}
	require.Zero(t, left)
}

func parquetSeeds(t testing.TB) []*fixture {
	spark, _ := sparkFile(t)
	seeds, layouts, all := []*fixture{spark}, parquetLayouts(), everyType(t).Fields
	for i, name := range slices.Sorted(maps.Keys(layouts)) {
		for _, fields := range [][]change.Field{{all[0], all[1], all[7]}, {all[13], all[15]}, {all[18]}, {all[20]}} {
			seeds = append(seeds, writeParquet(t, randomBatch(&change.Schema{Fields: fields}, 30, uint64(i)), append(layouts[name],
				parquet.WithDataPageVersion(parquet.DataPageVersion(i%2)), parquet.WithPageIndexEnabled(i%3 == 0),
				parquet.WithStats(false), parquet.WithDataPageSize(1), parquet.WithBatchSize(10))...))
		}
	}
	return seeds
}

func avroSeeds(t testing.TB) []*fixture {
	plain, _ := writeAvro(t, 20, 1, ocf.Null)
	deflated, _ := writeAvro(t, 20, 1, ocf.Deflate)
	return []*fixture{plain, deflated, rawAvro(`{"type": "array", "items": ["null", "bytes"]}`, 1, []byte{3, 8, 0, 2, 2, 'x', 0})}
}

func TestRandomDamageNeverPanics(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	for _, seed := range append(parquetSeeds(t), avroSeeds(t)...) {
		for round := range 200 {
			f := newFixture(seed.entry.Format, slices.Clone(seed.content))
			for range 1 + random.IntN(3) {
				at := random.IntN(len(f.content))
				f.content[at] = []byte{0, 0xff, f.content[at] + 2, f.content[at] ^ 1<<random.IntN(8)}[random.IntN(4)]
			}
			f.remote = round%4 == 0
			fuzzFile(t, f)
		}
	}
}

func FuzzParquet(f *testing.F) {
	for i, seed := range parquetSeeds(f) {
		f.Add(seed.content, i%3 == 0)
	}
	f.Fuzz(func(t *testing.T, content []byte, remote bool) {
		file := newFixture(table.Parquet, content)
		file.remote = remote
		fuzzFile(t, file)
	})
}

func FuzzAvro(f *testing.F) {
	for _, seed := range avroSeeds(f) {
		f.Add(seed.content)
	}
	f.Fuzz(func(t *testing.T, content []byte) { fuzzFile(t, newFixture(table.Avro, content)) })
}
