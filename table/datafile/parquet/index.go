package parquet

import (
	"context"
	"slices"
	"sort"

	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table/datafile/stored"
)

// The index only saves time, so those that would take more memory than this at once are left unread.
const maxIndexBytes = 16 << 20

// pageLocation is a data page with its header, and its rows counted from the start of the row group.
type pageLocation struct {
	span
	rows stored.Range
}

// pages returns the chunk's index, or nil if it has none or that has not been loaded.
func (c *chunk) pages() []pageLocation {
	if index := c.index.Load(); index != nil {
		return *index
	}
	return nil
}

// prepareToSkip gives some chunks the indexes that they can have.
func (f *file) prepareToSkip(ctx context.Context, groups []*rowGroup, columns []*node) error {
	if err := f.loadIndexes(ctx, groups, columns); err != nil || !f.source.Remote() {
		return err
	}
	for _, group := range groups {
		if err := f.makeIndexes(ctx, group, columns); err != nil {
			return err
		}
	}
	return nil
}

// makeIndexes walks the large chunks that have no index. Otherwise each segment of a row group would download all of them.
func (f *file) makeIndexes(ctx context.Context, group *rowGroup, columns []*node) error {
	group.indexing.Lock()
	defer group.indexing.Unlock()
	columns = slices.DeleteFunc(slices.Clone(columns), func(column *node) bool {
		c := group.chunks[column.column]
		return column.rep > 0 || c.pages() != nil || c.span.size <= blockBytes
	})
	source, release := f.reader(ctx, func() []*block { return wholeChunks([]*rowGroup{group}, columns) }, 1)
	defer release()
	for _, column := range columns {
		p, err := newPager(source, group, column)
		if err == nil {
			err = p.makeIndex(ctx)
		}
		if p.release(); err != nil {
			return err
		}
	}
	return nil
}

func (p *pager) makeIndex(ctx context.Context) error {
	var index []pageLocation
	for p.entriesLeft > 0 {
		h, err := p.next(ctx, p.rows.End())
		if err != nil {
			return err
		}
		index = append(index, pageLocation{span{h.offset, h.body.end() - h.offset}, p.rows})
	}
	p.chunk.index.Store(&index)
	return nil
}

// loadIndexes reads the offset indexes that some chunks have, in one round trip at most.
func (f *file) loadIndexes(ctx context.Context, groups []*rowGroup, columns []*node) error {
	var parsers []func()
	var outsideTail []storage.Range
	var total int64
	for group, c := range chunksOf(groups, columns) {
		if c.index.Load() != nil || c.indexSpan.size == 0 || !c.indexSpan.within(f.source.Size()) {
			continue
		}
		if total += c.indexSpan.size; total > maxIndexBytes {
			break
		}
		r := storage.Range{Offset: c.indexSpan.offset}
		if r.Offset >= f.tailOffset {
			r.Into = f.tail[r.Offset-f.tailOffset:][:c.indexSpan.size]
		} else {
			r.Into = make([]byte, c.indexSpan.size)
			outsideTail = append(outsideTail, r)
		}
		parsers = append(parsers, func() {
			index := parseIndex(r.Into, c.span, group.Rows)
			c.index.CompareAndSwap(nil, &index)
		})
	}
	if len(outsideTail) > 0 {
		if err := f.source.ReadRanges(ctx, outsideTail); err != nil {
			return err
		}
	}
	for _, parse := range parsers {
		parse()
	}
	return nil
}

// parseIndex returns nil for an index that does not fit its chunk. The pages are then found by their headers.
func parseIndex(data []byte, chunk span, rows int64) (pages []pageLocation) {
	t := newThrift(data)
	for id := range t.fields() {
		if id != 1 {
			continue
		}
		for range t.items() {
			page := parseLocation(t)
			page.rows.Rows = rows - page.rows.First
			fits := page.rows.First == 0 && page.offset >= chunk.offset
			if len(pages) > 0 {
				last := &pages[len(pages)-1]
				last.rows.Rows = page.rows.First - last.rows.First
				fits = page.rows.First > last.rows.First && page.offset == last.end()
			}
			if !fits || page.rows.Rows <= 0 || page.size <= 0 || !page.within(chunk.end()) {
				return nil
			}
			pages = append(pages, page)
		}
	}
	if t.failed || len(pages) == 0 || pages[len(pages)-1].end() != chunk.end() {
		return nil
	}
	return pages
}

func parseLocation(t *thrift) (page pageLocation) {
	for id := range t.fields() {
		switch id {
		case 1:
			page.offset = t.int64()
		case 2:
			page.size = int64(t.int())
		case 3:
			page.rows.First = t.int64()
		}
	}
	return page
}

// pageOf returns the place in an index of the page that holds a row.
func pageOf(index []pageLocation, row int64) int {
	return sort.Search(len(index), func(i int) bool { return index[i].rows.End() > row })
}
