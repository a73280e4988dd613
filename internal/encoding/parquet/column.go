package parquet

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/feedd/feedd/change"
)

// column collects the pages of one leaf in one row group. They are version 1 pages of plain values, which every reader has.
type column struct {
	physical       format.Type
	path           []string
	maxRep, maxDef byte

	// The open page has a level of each kind for each entry, and in data the values that are not null.
	reps, defs, data []byte

	// chunk holds the finished pages, and the rest describes them.
	chunk                      []byte
	pages                      []format.PageLocation
	rows, entries, nulls, size int64
	least, most                int64
}

// scratch is the memory in which pages are put together.
type scratch struct{ levels, plain, packed []byte }

// addLevels adds n entries, at least one. Each starts a row if the repetition level is 0.
func (c *column) addLevels(repetition, definition byte, n int) {
	if c.defs = repeatLast(append(c.defs, definition), 1, n); c.maxRep > 0 {
		c.reps = repeatLast(append(c.reps, repetition), 1, n)
	}
}

// addCopies adds n rows that have the same value, in its plain encoding.
func (c *column) addCopies(value []byte, n int) {
	c.addLevels(0, c.maxDef, n)
	c.data = repeatLast(append(c.data, value...), len(value), n)
}

// repeatLast makes n copies of the last size bytes, those included.
func repeatLast(data []byte, size, n int) []byte {
	start := len(data) - size
	for end := start + n*size; len(data) < end; {
		data = append(data, data[start:min(len(data), start+end-len(data))]...)
	}
	return data
}

func (c *column) openBytes() int { return len(c.reps) + len(c.defs) + len(c.data) }

func count(levels []byte, level byte) int64 { return int64(bytes.Count(levels, []byte{level})) }

// endPage compresses the open page, if it holds anything.
func (c *column) endPage(s *scratch) (err error) {
	entries := int64(len(c.defs))
	if entries == 0 {
		return nil
	}
	if err := s.assemble(c); err != nil {
		return err
	}
	if s.packed, err = compress(s.packed, s.plain); err != nil {
		return err
	}
	if max(len(s.plain), len(s.packed), len(c.defs)) > math.MaxInt32 {
		return change.Errorf(change.Unsupported, "a page of Parquet holds at most 2 GiB: leave the large columns out, or choose another format")
	}
	nulls := entries - count(c.defs, c.maxDef)
	header, err := thrift.Marshal(new(thrift.CompactProtocol), &format.PageHeader{
		Type: format.DataPage, UncompressedPageSize: int32(len(s.plain)), CompressedPageSize: int32(len(s.packed)), CRC: int32(crc32.ChecksumIEEE(s.packed)),
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues: int32(entries), Encoding: format.Plain, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
			Statistics: format.Statistics{NullCount: nulls},
		}),
	})
	if err != nil {
		return err
	}
	c.pages = append(c.pages, format.PageLocation{Offset: int64(len(c.chunk)), CompressedPageSize: int32(len(header) + len(s.packed)), FirstRowIndex: c.rows})
	c.chunk = append(append(c.chunk, header...), s.packed...)
	c.widenBounds()
	if c.maxRep > 0 {
		c.rows += count(c.reps, 0)
	} else {
		c.rows += entries
	}
	c.entries, c.nulls, c.size = c.entries+entries, c.nulls+nulls, c.size+int64(len(header)+len(s.plain))
	c.reps, c.defs, c.data = c.reps[:0], c.defs[:0], c.data[:0]
	return nil
}

// assemble sets plain to the content of a column's open page.
func (s *scratch) assemble(c *column) (err error) {
	s.plain = s.plain[:0]
	for i, highest := range [...]byte{c.maxRep, c.maxDef} {
		if highest == 0 {
			continue
		}
		encoding := rle.Encoding{BitWidth: bits.Len8(highest)}
		if s.levels, err = encoding.EncodeLevels(s.levels, [...][]byte{c.reps, c.defs}[i]); err != nil {
			return err
		}
		s.plain = append(binary.LittleEndian.AppendUint32(s.plain, uint32(len(s.levels))), s.levels...)
	}
	if c.physical != format.Boolean {
		s.plain = append(s.plain, c.data...)
		return nil
	}
	for eight := range slices.Chunk(c.data, 8) {
		var packed byte
		for i, bit := range eight {
			packed |= bit << i
		}
		s.plain = append(s.plain, packed)
	}
	return nil
}

// widenBounds keeps minima and maxima only for whole numbers. Those of floats are
// spoilt by NaN, and those of byte arrays would copy values of any size into the footer.
func (c *column) widenBounds() {
	if c.entries == c.nulls {
		c.least, c.most = math.MaxInt64, math.MinInt64
	}
	switch c.physical {
	case format.Int32:
		c.least, c.most = bounds(arrow.GetData[int32](c.data), c.least, c.most)
	case format.Int64:
		c.least, c.most = bounds(arrow.GetData[int64](c.data), c.least, c.most)
	default:
	}
}

func bounds[T int32 | int64](numbers []T, least, most int64) (_, _ int64) {
	for _, n := range numbers {
		least, most = min(least, int64(n)), max(most, int64(n))
	}
	return least, most
}

// endChunk describes the finished pages as they lie from a file's offset on, and forgets them.
func (c *column) endChunk(offset int64) (format.ColumnChunk, format.OffsetIndex) {
	statistics := format.Statistics{NullCount: c.nulls}
	if width := map[format.Type]int{format.Int32: 4, format.Int64: 8}[c.physical]; width > 0 && c.entries > c.nulls {
		statistics.MinValue = binary.LittleEndian.AppendUint64(nil, uint64(c.least))[:width]
		statistics.MaxValue = binary.LittleEndian.AppendUint64(nil, uint64(c.most))[:width]
	}
	chunk := format.ColumnChunk{MetaData: format.ColumnMetaData{
		Type: c.physical, Encoding: []format.Encoding{format.Plain, format.RLE}, PathInSchema: c.path, Codec: format.Zstd, NumValues: c.entries,
		TotalUncompressedSize: c.size, TotalCompressedSize: int64(len(c.chunk)), DataPageOffset: offset, Statistics: statistics,
	}}
	index := format.OffsetIndex{PageLocations: c.pages}
	for i := range c.pages {
		c.pages[i].Offset += offset
	}
	c.chunk, c.pages, c.rows, c.entries, c.nulls, c.size = c.chunk[:0], nil, 0, 0, 0, 0
	return chunk, index
}
