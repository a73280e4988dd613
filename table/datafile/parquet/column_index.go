package parquet

import (
	"context"

	"github.com/feedd/feedd/table/datafile/stored"
)

// PageStatistics implements [stored.Summarized], by the column index.
func (f *file) PageStatistics(ctx context.Context, field *stored.Field, rows stored.Range) (found []stored.PageStatistics, _ error) {
	leaf := field.Handle.(shape).leaf
	for _, group := range f.groups {
		c := group.chunks[leaf.column]
		if at := c.columnIndexSpan; !overlap(group.Range, rows) || at.size == 0 || at.size > maxIndexBytes || !at.within(f.source.Size()) {
			continue
		}
		if err := f.loadIndexes(ctx, []*rowGroup{group}, []*node{leaf}); err != nil {
			return nil, err
		}
		data := make([]byte, c.columnIndexSpan.size)
		if err := f.ReadAt(ctx, data, c.columnIndexSpan.offset); err != nil {
			return nil, err
		}
		pages := c.pages()
		for i, stats := range parseColumnIndex(data, len(pages)) {
			stats.Lower, stats.Upper, stats.Values = leaf.singleValue(stats.Lower), leaf.singleValue(stats.Upper), pages[i].rows.Rows
			found = append(found, stored.PageStatistics{First: group.First + pages[i].rows.First, Statistics: stats})
		}
	}
	return found, nil
}

// parseColumnIndex returns nil unless the index describes so many pages. Nothing is known of a page that it marks as all null:
// writers give those any bounds, and have marked pages with values.
func parseColumnIndex(data []byte, pages int) []stored.Statistics {
	const nullPages, minValues, maxValues, nullCounts = 1, 2, 3, 5
	found, marked, t := make([]stored.Statistics, pages), make([]bool, pages), newThrift(data)
	for i := range found {
		found[i].Nulls = -1
	}
	for id := range t.fields() {
		if id != nullPages && id != minValues && id != maxValues && id != nullCounts {
			continue
		}
		count := 0
		for range t.items() {
			switch {
			case count == pages:
				return nil
			case id == nullPages:
				marked[count] = t.int64() == wireTrue
			case id == minValues:
				found[count].Lower = t.binary()
			case id == maxValues:
				found[count].Upper = t.binary()
			default:
				found[count].Nulls = t.int64()
			}
			count++
		}
		if count < pages {
			return nil
		}
	}
	if t.failed {
		return nil
	}
	for i := range found {
		if marked[i] {
			found[i] = stored.Statistics{Nulls: -1}
		}
	}
	return found
}
