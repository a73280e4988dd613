// Package parquet decodes Parquet files straight into Arrow buffers.
//
// A scan holds one page and one dictionary of each column at a time, whatever the size of the row group. It passes over
// pages without a selected row, by the offset index if there is one, and checks the CRC of each page that it decodes.
//
// A pager finds a column's pages, a leaf decodes their levels and values, and assemble builds nested arrays from those.
package parquet

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table/datafile/stored"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 8

	maxFooterBytes = 128 << 20
	maxElements    = 1 << 18

	// The first read takes this much of the file's end, in the hope of the footer and the page index.
	localTailBytes  = 32 << 10
	remoteTailBytes = 128 << 10

	// The common writers end a page every 20,000 rows, so segments that are a multiple of that share no page.
	usualPageRows = 20_000
	segmentRows   = 5 * usualPageRows
	segmentBytes  = 16 << 20
)

type file struct {
	source storage.File
	// tail is the end of the file, from tailOffset on.
	tail       []byte
	tailOffset int64

	fields []*stored.Field
	leaves []*node
	groups []*rowGroup
	rows   int64
}

// Open reads a file's footer.
func Open(ctx context.Context, source storage.File) (stored.File, error) {
	f := &file{source: source}
	data, err := f.readFooter(ctx)
	if err != nil {
		return nil, err
	}
	parsed, err := parseFooter(data)
	if err != nil {
		return nil, err
	}
	if f.fields, f.leaves, err = buildSchema(parsed.schema); err != nil {
		return nil, err
	}
	for i, leaf := range f.leaves {
		leaf.unknownOrder = i < len(parsed.unknownOrders) && parsed.unknownOrders[i]
	}
	return f, f.setGroups(parsed)
}

// setGroups numbers the rows, and checks that every chunk has room in the file.
func (f *file) setGroups(parsed *footer) error {
	f.groups = parsed.groups
	size, undercounted := f.source.Size(), parsed.undercountsChunks()
	unclaimed := size
	for _, group := range f.groups {
		if group.Rows < 0 || group.Rows > math.MaxInt64-f.rows || len(group.chunks) != len(f.leaves) {
			return stored.Damaged("a row group does not match its schema")
		}
		group.First, f.rows = f.rows, f.rows+group.Rows
		for _, c := range group.chunks {
			if unclaimed -= c.span.size; unclaimed < 0 || !c.span.within(size) {
				return stored.Damaged("a column lies outside the file")
			}
			if undercounted { // it is the count of entries that ends a chunk, so spare bytes do no harm
				c.span.size = min(c.span.size+headerGuess, size-c.span.offset)
			}
		}
	}
	if f.rows != parsed.rows && parsed.rows != 0 { // early writers left the total at 0
		return stored.Damaged("its row groups hold %d rows and its footer states %d", f.rows, parsed.rows)
	}
	return nil
}

func (f *file) readFooter(ctx context.Context) ([]byte, error) {
	size, tailBytes := f.source.Size(), int64(localTailBytes)
	if size < int64(len(magic)+trailerBytes) {
		return nil, stored.Damaged("it has only %d bytes", size)
	}
	if f.source.Remote() {
		tailBytes = remoteTailBytes
	}
	f.tailOffset = max(0, size-tailBytes)
	f.tail = make([]byte, size-f.tailOffset)
	if err := f.source.ReadAt(ctx, f.tail, f.tailOffset); err != nil {
		return nil, err
	}
	return f.footerBytes(ctx)
}

// footerBytes returns the footer that the tail points to.
func (f *file) footerBytes(ctx context.Context) ([]byte, error) {
	size := f.source.Size()
	trailer := f.tail[len(f.tail)-trailerBytes:]
	length := int64(binary.LittleEndian.Uint32(trailer))
	switch ending := string(trailer[4:]); {
	case ending == encryptedMagic:
		return nil, stored.Encrypted()
	case ending != magic:
		return nil, stored.Damaged("it is cut short, or is not Parquet")
	case length > size-trailerBytes:
		return nil, stored.Damaged("its footer states more bytes than the file has")
	case length > maxFooterBytes:
		return nil, stored.Unsupported("its footer is past the limit of %d MiB; rewrite it with fewer row groups", maxFooterBytes>>20)
	}
	offset := size - trailerBytes - length
	if offset >= f.tailOffset {
		return f.tail[offset-f.tailOffset:][:length], nil
	}
	data := make([]byte, length)
	return data, f.ReadAt(ctx, data, offset)
}

// ReadAt reads a range within the file. It takes from storage only what the tail does not hold.
func (f *file) ReadAt(ctx context.Context, p []byte, offset int64) error {
	before := min(max(f.tailOffset-offset, 0), int64(len(p)))
	if before < int64(len(p)) {
		copy(p[before:], f.tail[offset+before-f.tailOffset:])
	}
	if before == 0 {
		return nil
	}
	return f.source.ReadAt(ctx, p[:before], offset)
}

func (f *file) Rows() int64 { return f.rows }

func (f *file) Fields() []*stored.Field { return f.fields }

// Segments cuts up large row groups, and joins small ones.
func (f *file) Segments() (segments []stored.Range) {
	// room is how many more bytes the last segment may take.
	var room int64
	for _, group := range f.groups {
		size := group.plainBytes()
		if last := len(segments) - 1; size < room && segments[last].Rows+group.Rows <= segmentRows {
			segments[last].Rows, room = segments[last].Rows+group.Rows, room-size
			continue
		}
		rows := f.segmentRows(group)
		for first := group.First; first < group.End(); first += rows {
			if left := group.End() - first; left < rows+rows/4 {
				rows = left
			}
			segments = append(segments, stored.Range{First: first, Rows: rows})
		}
		room = segmentBytes - size
	}
	return segments
}

func (g *rowGroup) plainBytes() (size int64) {
	for _, c := range g.chunks {
		size += c.boundedPlainBytes()
	}
	return size
}

// segmentRows keeps a segment at least a page long, since a page that two segments share is decompressed by both.
func (f *file) segmentRows(group *rowGroup) int64 {
	fewest := int64(usualPageRows)
	for i, c := range group.chunks {
		// Without an index, a repeated column is decompressed from its start for every segment.
		if f.leaves[i].rep > 0 && c.indexSpan.size == 0 {
			fewest = max(usualPageRows, group.Rows/4)
		}
	}
	rows := max(fewest, min(segmentRows, segmentBytes/max(1, group.plainBytes()/group.Rows)))
	return rows - rows%usualPageRows
}
