package parquet

import (
	"context"
	"fmt"

	"github.com/feedd/feedd/table/datafile/stored"
)

// Footprint implements [stored.Paged]. It goes by the most demanding row group.
func (f *file) Footprint(columns []stored.Column) (most stored.Footprint) {
	// scratchBytes is a column's windows of levels and indexes, and entryBytes a guess at a string in a dictionary.
	const scratchBytes, entryBytes = 32 << 10, 16
	leaves := leavesOf(nil, columns)
	for _, group := range f.groups {
		var open, largest, row int64
		for _, leaf := range leaves {
			c := group.chunks[leaf.column]
			dictionary, page := c.pageBytes()
			entries, slot := min(max(c.entries, 0), 1<<40), int64(slotBytes(leaf))
			if dictionary > 0 && leaf.physical == typeByteArray {
				slot += entryBytes
			}
			open, largest = open+dictionary+page+min(8*entries, scratchBytes), max(largest, dictionary, page)
			row += max(c.boundedPlainBytes()/group.Rows, entries/group.Rows*slot)
		}
		// A page is there twice while it is decompressed, and a dictionary while it is decoded.
		most = stored.Footprint{Pages: max(most.Pages, open+largest), Row: max(most.Row, row)}
	}
	return most
}

func (c *chunk) boundedPlainBytes() int64 { return min(max(c.plainBytes, 0), 1<<40) }

// pageBytes estimates the chunk's dictionary and its largest data page, once they are decompressed.
func (c *chunk) pageBytes() (dictionary, page int64) {
	const locationBytes = 12 // of a page in the offset index
	plain := c.boundedPlainBytes()
	dictionary = int64(float64(plain) * min(float64(c.dictionaryBytes)/float64(max(c.span.size, 1)), 1))
	pages := c.dataPages
	if pages <= 0 {
		pages = c.indexSpan.size / locationBytes
	}
	return dictionary, 3 * (plain - dictionary) / max(2*pages, 3)
}

// Pages implements [stored.Paged]. A chunk whose pages cannot be told apart counts as one.
func (f *file) Pages(ctx context.Context, columns []stored.Column, rows stored.Range) ([]stored.Pages, error) {
	var groups []*rowGroup
	for _, group := range f.groups {
		if overlap(group.Range, rows) {
			groups = append(groups, group)
		}
	}
	leaves := leavesOf(nil, columns)
	err := f.loadIndexes(ctx, groups, leaves)
	for i := 0; i < len(groups) && err == nil; i++ {
		err = f.makeIndexes(ctx, groups[i], leaves)
	}
	all := make([]stored.Pages, len(columns))
	for i := range columns {
		layout := describeColumn(nil, &columns[i])
		for group, c := range chunksOf(groups, leavesOf(nil, columns[i:i+1])) {
			layout = fmt.Append(layout, " codec ", c.codec)
			for _, page := range c.locate(group.Range, rows) {
				layout = fmt.Append(layout, page.rows, page.size)
				all[i].Extents = append(all[i].Extents, stored.Extent{Offset: page.offset, Size: page.size})
			}
		}
		all[i].Layout = string(layout)
	}
	return all, err
}

func overlap(a, b stored.Range) bool { return a.First < b.End() && b.First < a.End() }

// describeColumn appends all of the schema that the decoding of a column depends on.
func describeColumn(out []byte, column *stored.Column) []byte {
	s := column.Field.Handle.(shape)
	leaf := s.leaf
	out = fmt.Appendf(out, "(%q %s %d %d %d %v", column.Field.Name, column.Field.Type.Kind, s.slotDef, s.slotRep, s.def,
		[...]any{leaf.annotation, leaf.physical, leaf.length, leaf.precision, leaf.scale, leaf.def, leaf.rep})
	for i := range column.Children {
		out = describeColumn(out, &column.Children[i])
	}
	return append(out, ')')
}

// locate returns the dictionary and the pages that hold some rows, with their own rows counted from the first of those.
func (c *chunk) locate(group, rows stored.Range) []pageLocation {
	index, shift := c.pages(), group.First-rows.First
	if index == nil {
		return []pageLocation{{c.span, stored.Range{First: shift, Rows: group.Rows}}}
	}
	found := []pageLocation{{span: span{c.span.offset, index[0].offset - c.span.offset}}}
	for _, page := range index[pageOf(index, -shift):] {
		if page.rows.First += shift; page.rows.First >= rows.Rows {
			break
		}
		found = append(found, page)
	}
	return found
}
