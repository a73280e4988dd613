package parquet

import (
	"context"
	"fmt"

	"github.com/feedd/feedd/table/datafile/stored"
)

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
