package datafile

import (
	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table/datafile/stored"
)

// Footprint is an estimate of the memory that a scan takes.
type Footprint stored.Footprint

// Scan returns the bytes for decoding so many rows: the open pages, the batch that is being built, and the one before it.
func (f Footprint) Scan(rows int64) int64 {
	return f.Pages + 2*min(f.Row*min(rows, BatchRows), max(stored.BatchBytes, f.Row))
}

// Footprint estimates the memory of a scan in a schema, from the footer alone.
func (r *Reader) Footprint(schema *change.Schema) Footprint {
	const valueBytes, expansion, streamBytes, leastStreams = 8, 4, 256 << 10, 16
	var leaves int64
	for column := range schema.Columns() {
		if !column.Type.IsNested() {
			leaves++
		}
	}
	plain := expansion * r.storage.Size()
	found := stored.Footprint{Pages: min(plain, max(leaves, leastStreams)*streamBytes), Row: plain / max(r.Rows(), 1)}
	if paged, ok := r.file.(stored.Paged); ok {
		_ = r.guard(func() error { // a scan reports what is wrong with the file
			_, columns, err := r.plan(schema)
			found = paged.Footprint(columns)
			return err
		})
	}
	return Footprint{Pages: found.Pages, Row: min(max(found.Row, valueBytes*leaves), 1<<30)}
}
