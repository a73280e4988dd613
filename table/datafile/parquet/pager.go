package parquet

import (
	"context"
	"hash/crc32"

	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/codec"
	"github.com/feedd/feedd/table/datafile/stored"
)

const (
	// A header states no length of its own. Only statistics of long values make it longer than the first guess.
	headerGuess    = 256
	maxHeaderBytes = 16 << 20
	// Small pages are read several at a time.
	minReadBytes = 4 << 10
	// A larger compressed page is given up once it is decompressed, so that the next column reuses its memory.
	keptBytes = 32 << 10
)

type readerAt interface {
	ReadAt(ctx context.Context, p []byte, offset int64) error
}

// pager walks the data pages of one chunk, forwards only.
type pager struct {
	source readerAt
	column *node
	chunk  *chunk
	codec  *codec.Codec
	// index is nil if the pages must be found by their headers.
	index []pageLocation

	// offset is that of the next page, and entriesLeft counts the entries from there on unless there is an index.
	offset, entriesLeft int64
	// rows holds the rows of the last page found. They are unknown, and empty, in a repeated column without an index.
	rows stored.Range

	// held is the file's bytes from heldOffset on, and plain the last page that was decompressed.
	held, plain []byte
	heldOffset  int64
}

func newPager(source readerAt, group *rowGroup, column *node) (pager, error) {
	c := group.chunks[column.column]
	p := pager{source: source, column: column, chunk: c, index: c.pages(), offset: c.span.offset, entriesLeft: c.entries}
	if c.entries < group.Rows || column.rep == 0 && c.entries != group.Rows {
		return p, stored.Damaged("a column has %d values in a row group of %d rows", c.entries, group.Rows)
	}
	var err error
	p.codec, err = codecOf(c.codec)
	return p, err
}

func (p *pager) release() {
	buffer.Put(p.held)
	buffer.Put(p.plain)
	p.held, p.plain = nil, nil
}

// knowsRows reports whether each page is known to hold whole rows, and which.
func (p *pager) knowsRows() bool { return p.column.rep == 0 || p.index != nil }

// next finds the page that holds a row, which is past the last page found. Unless it knows rows, it finds the next page.
func (p *pager) next(ctx context.Context, row int64) (pageHeader, error) {
	if p.index != nil {
		return p.nextInIndex(ctx, row)
	}
	for p.entriesLeft > 0 {
		h, err := p.header(ctx, p.offset)
		if err != nil {
			return h, err
		}
		if p.offset = h.body.end(); !h.isData() || h.entries == 0 {
			continue
		}
		if p.entriesLeft -= int64(h.entries); p.entriesLeft < 0 {
			break
		}
		if !p.knowsRows() {
			return h, nil
		}
		if p.rows = (stored.Range{First: p.rows.End(), Rows: int64(h.entries)}); row < p.rows.End() {
			return h, nil
		}
	}
	return pageHeader{}, errRowCount()
}

func (p *pager) nextInIndex(ctx context.Context, row int64) (pageHeader, error) {
	i := pageOf(p.index, row)
	if i == len(p.index) {
		return pageHeader{}, errRowCount()
	}
	page := p.index[i]
	h, err := p.header(ctx, page.offset)
	entries := int64(h.entries)
	if err == nil && (!h.isData() || h.body.end() != page.end() || entries < page.rows.Rows || p.column.rep == 0 && entries != page.rows.Rows) {
		err = stored.Damaged("a page is not what the page index says")
	}
	p.rows = page.rows
	return h, err
}

func errRowCount() error {
	return stored.Damaged("a column's pages do not hold the rows that their row group states")
}

func (p *pager) header(ctx context.Context, offset int64) (pageHeader, error) {
	left := p.chunk.span.end() - offset
	for size := int64(headerGuess); ; size *= 16 {
		data, err := p.bytes(ctx, span{offset, min(size, left)})
		if err != nil {
			return pageHeader{}, err
		}
		t := newThrift(data)
		h := parsePageHeader(t)
		h.offset, h.body.offset = offset, offset+int64(t.at)
		switch {
		case t.short && size < min(left, maxHeaderBytes):
		case t.failed || !h.body.within(p.chunk.span.end()):
			return h, stored.Damaged("the page header at offset %d cannot be parsed", offset)
		case h.body.size > stored.MaxBlockBytes:
			return h, stored.Unsupported("a page is past the limit of %d MiB; rewrite the file with smaller pages", stored.MaxBlockBytes>>20)
		default:
			return h, nil
		}
	}
}

// bytes returns a part of the chunk, with [codec.Slack] after it. It is good until the next call.
func (p *pager) bytes(ctx context.Context, s span) ([]byte, error) {
	if s.offset < p.heldOffset || s.end() > p.heldOffset+int64(len(p.held)) {
		size := int(min(max(s.size+headerGuess, minReadBytes), p.chunk.span.end()-s.offset))
		p.held, p.heldOffset = buffer.Resize(p.held, size+codec.Slack)[:size], s.offset
		if err := p.source.ReadAt(ctx, p.held, s.offset); err != nil {
			p.held = p.held[:0]
			return nil, err
		}
	}
	return p.held[s.offset-p.heldOffset:][:s.size], nil
}

// body returns a page's bytes as they are stored, once they have passed their checksum.
func (p *pager) body(ctx context.Context, h *pageHeader) ([]byte, error) {
	data, err := p.bytes(ctx, h.body)
	if err == nil && h.hasCRC && crc32.ChecksumIEEE(data) != h.crc {
		err = stored.Damaged("the page at offset %d fails its checksum", h.offset)
	}
	return data, err
}

// content returns a page's bytes, decompressed and with [codec.Slack] after them. They are good until the pager is next used.
// Only a version 2 page has its levels apart.
func (p *pager) content(ctx context.Context, h *pageHeader) (levels, data []byte, err error) {
	if data, err = p.body(ctx, h); err != nil {
		return nil, nil, err
	}
	levels, data = data[:h.repBytes+h.defBytes], data[h.repBytes+h.defBytes:]
	if p.codec == nil || h.uncompressed {
		return levels, data, nil
	}
	p.plain, err = p.codec.Decompress(p.plain, data, h.plainBytes-len(levels))
	if h.kind != dataPageV2 && len(p.held) > keptBytes {
		buffer.Put(p.held)
		p.held, levels = nil, nil
	}
	return levels, p.plain, err
}

// dictionaryHeader reads the header of the chunk's first page, which must be its dictionary.
func (p *pager) dictionaryHeader(ctx context.Context) (pageHeader, error) {
	h, err := p.header(ctx, p.chunk.span.offset)
	if err == nil && (h.kind != dictionaryPage || h.encoding != encodingPlain && h.encoding != encodingPlainDictionary) {
		err = stored.Damaged("a column lacks the dictionary that its pages use")
	}
	return h, err
}
