package orc_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table/datafile/orc"
	"github.com/feedd/feedd/table/datafile/orc/orctest"
	"github.com/feedd/feedd/table/datafile/stored"
)

// inMemory is a file that counts its round trips and bytes.
type inMemory struct {
	content      []byte
	remote       bool
	trips, bytes int
}

func (m *inMemory) Size() int64  { return int64(len(m.content)) }
func (m *inMemory) Remote() bool { return m.remote }
func (m *inMemory) Close() error { return nil }

func (m *inMemory) ReadAt(ctx context.Context, p []byte, offset int64) error {
	return m.ReadRanges(ctx, []storage.Range{{Offset: offset, Into: p}})
}

func (m *inMemory) ReadRanges(_ context.Context, ranges []storage.Range) error {
	m.trips++
	for _, r := range ranges {
		m.bytes += len(r.Into)
		if _, err := io.ReadFull(io.NewSectionReader(bytes.NewReader(m.content), r.Offset, m.Size()), r.Into); err != nil {
			return stored.Damaged("out of range")
		}
	}
	return nil
}

func load(t testing.TB, name string) []byte {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return content
}

// batchSizes reads up to limit rows from a position on, and checks that no memory is left allocated.
func batchSizes(t *testing.T, source storage.File, from, limit int64) (sizes []int, err error) {
	file, err := orc.Open(t.Context(), source)
	if err != nil {
		return nil, err
	}
	allocator := memory.NewCheckedAllocator(memory.NewGoAllocator())
	defer allocator.AssertSize(t, 0)
	rows := stored.Selection{From: from, To: from + limit}.Within(stored.Range{Rows: file.Rows()})
	for batch, err := range file.Read(t.Context(), stored.Request{
		Columns: orctest.Everything(file.Fields()), Rows: rows, BatchRows: 8192, Allocator: allocator,
	}) {
		if err != nil {
			return nil, err
		}
		for _, column := range batch.Columns {
			require.Equal(t, batch.Rows, column.Len())
		}
		sizes = append(sizes, batch.Rows)
	}
	return sizes, nil
}

func TestFields(t *testing.T) {
	file, err := orc.Open(t.Context(), &inMemory{content: load(t, "small.orc")})
	require.NoError(t, err)
	var types []string
	for _, field := range file.Fields() {
		types = append(types, field.Name+" "+field.Type.String())
	}
	assert.Equal(t, []string{"id int", "code string", "note string", "price decimal(18, 4)", "at timestamp", "flags list<>", "either "}, types)
	assert.Equal(t, 7, file.Fields()[0].ID)
	assert.Equal(t, stored.NoID, file.Fields()[1].ID)
}

func TestColumnsShareRoundTrips(t *testing.T) {
	source := &inMemory{content: load(t, "snappy.orc"), remote: true}
	_, err := batchSizes(t, source, 0, 2100)
	require.NoError(t, err)
	assert.Equal(t, 4, source.trips, "the tail, the footer, the stripe's footer and the data")
}

func TestTheIndexSkipsGroups(t *testing.T) {
	source := &inMemory{content: load(t, "snappy.orc")}
	_, err := batchSizes(t, source, 0, 2100)
	require.NoError(t, err)
	whole := source.bytes
	_, err = batchSizes(t, source, 2050, 1)
	require.NoError(t, err)
	assert.Less(t, source.bytes-whole, whole-len(source.content)/2)
}

// proto encodes pairs of a field's number and its value, an int or bytes.
func proto(fields ...any) (message []byte) {
	for pair := range slices.Chunk(fields, 2) {
		number := protowire.Number(pair[0].(int))
		if content, ok := pair[1].([]byte); ok {
			message = protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), content)
		} else {
			message = protowire.AppendVarint(protowire.AppendTag(message, number, protowire.VarintType), uint64(pair[1].(int)))
		}
	}
	return message
}

// repeatedWord is a file of 130 strings that are all a dictionary's one word, which states the given length.
func repeatedWord(word []byte, length uint64, moreFooter ...any) *inMemory {
	codes, lengths := []byte{127, 0, 0}, binary.AppendUvarint([]byte{0xff}, length)
	data := slices.Concat(codes, lengths, word)
	trailer := proto(1, proto(1, 1, 2, 1, 3, len(codes)), 1, proto(1, 2, 2, 1, 3, len(lengths)), 1, proto(1, 3, 2, 1, 3, len(word)),
		2, proto(1, 0), 2, proto(1, 1, 2, 1))
	footer := proto(append([]any{
		3, proto(1, 3, 3, len(data), 4, len(trailer), 5, 130), 4, proto(1, 12, 2, 1, 3, []byte("word")), 4, proto(1, 7), 6, 130,
	}, moreFooter...)...)
	postscript := proto(1, len(footer), 8000, []byte("ORC"))
	return &inMemory{content: slices.Concat([]byte("ORC"), data, trailer, footer, postscript, []byte{byte(len(postscript))})}
}

func TestWideRowsMakeShortBatches(t *testing.T) {
	sizes, err := batchSizes(t, repeatedWord(make([]byte, 1<<20), 1<<20), 0, 40)
	require.NoError(t, err)
	assert.Equal(t, []int{15, 15, 10}, sizes)
	sizes, err = batchSizes(t, repeatedWord(make([]byte, stored.BatchBytes), stored.BatchBytes), 5, 2)
	require.NoError(t, err)
	assert.Equal(t, []int{1, 1}, sizes)
}

func TestRefusals(t *testing.T) {
	for wanted, source := range map[string]*inMemory{
		"does not end as an ORC file": {content: []byte("PAR1 and so on PAR1")},
		"ends before its values do":   repeatedWord([]byte("x"), 400<<20),
		"past the limit of 512 MiB":   repeatedWord([]byte("x"), 1<<40),
		"a length is negative":        repeatedWord([]byte("x"), 1<<63),
		"it is encrypted":             repeatedWord([]byte("x"), 1, 10, []byte{}),
		"its footer states 131":       repeatedWord([]byte("x"), 1, 6, 131),
		"its stripes overlap":         repeatedWord([]byte("x"), 1, 3, proto(1, 3, 4, 1, 5, 1)),
		"its types are malformed":     repeatedWord([]byte("x"), 1, 4, proto(1, 12, 2, 0, 3, []byte("loop"))),
	} {
		_, err := batchSizes(t, source, 0, 130)
		assert.ErrorContains(t, err, wanted)
	}
}

func readDamaged(t *testing.T, content []byte) {
	for _, from := range []int64{0, 1005} {
		if _, err := batchSizes(t, &inMemory{content: content, remote: from > 0}, from, 50); err != nil {
			require.Contains(t, []change.Reason{change.Damaged, change.Unsupported}, change.ReasonOf(err), err)
		}
	}
}

func TestNoDamagedBytePanics(t *testing.T) {
	for name, step := range map[string]int{"small.orc": 1, "lzo.orc": 17, "snappy.orc": 29} {
		content := load(t, name)
		for i := 0; i < len(content); i += step {
			for _, flip := range []byte{0x01, 0xc4} {
				content[i] ^= flip
				readDamaged(t, content)
				content[i] ^= flip
			}
			readDamaged(t, content[:i])
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range []string{"small", "zlib", "lzo", "zstd"} {
		f.Add(load(f, name+".orc"))
	}
	f.Add(repeatedWord([]byte("word"), 4).content)
	f.Fuzz(readDamaged)
}
