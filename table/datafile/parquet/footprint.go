package parquet

import (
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
