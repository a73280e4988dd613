package differ

import (
	"context"
	"iter"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/match"
	"github.com/feedd/feedd/differ/internal/rows"
	"github.com/feedd/feedd/table/datafile"
)

// candidates are the rows of one file that are live in only one of the snapshots, and pass the filter.
type candidates struct {
	file   *files.File
	layout *files.Layout
	rows   *roaring.Bitmap
	// scattered rows are the few that equality deletes picked, as the next commit's will from the same file.
	scattered bool
	// blanked, if set, is read in place of the compared columns.
	blanked *change.Schema
	// held, if set, has the rows in the compared columns, from the number firstHeld on.
	held      *rows.Store
	firstHeld int64
}

func (c *candidates) isScattered() bool { return c.scattered }

// read yields rows, which all lie in the part.
func (c *candidates) read(ctx context.Context, columns files.Columns, part datafile.Part, rows *roaring.Bitmap) iter.Seq2[arrow.RecordBatch, error] {
	if c.held != nil {
		return c.held.Scan(columns.Schema.Arrow(), c.firstHeld, int64(c.count()))
	}
	if c.scattered {
		return c.file.Pick(ctx, columns, c.layout, rows)
	}
	return c.file.Read(ctx, columns.Schema, part, rows)
}

// parts yields the parts that have any of the rows, each with its share of them.
// Rows that are held, or scattered and cached in the given columns, make one part.
func (c *candidates) parts(columns files.Columns) iter.Seq2[datafile.Part, *roaring.Bitmap] {
	return func(yield func(datafile.Part, *roaring.Bitmap) bool) {
		if c.held != nil || c.scattered && !c.rows.IsEmpty() && c.file.IsHot(columns, c.layout, c.rows) {
			yield(datafile.Part{}, c.rows)
			return
		}
		for _, part := range c.layout.Parts {
			if c.rows.IntersectsWithInterval(uint64(part.First), uint64(part.End())) && !yield(part, files.Within(c.rows, part)) {
				return
			}
		}
	}
}

func (c *candidates) count() uint32 { return uint32(c.rows.GetCardinality()) }

// position returns where in the file the candidate of a number is.
func (c *candidates) position(number uint32) uint32 {
	position, _ := c.rows.Select(number) // it fails only past the last
	return position
}

// span returns the range of the file that holds so many candidates, at least one, from the first on.
func (c *candidates) span(first, count uint32) datafile.Part {
	from := int64(c.position(first))
	return datafile.Part{First: from, Rows: int64(c.position(first+count-1)) + 1 - from}
}

// slice returns so many candidates, from the first on.
func (c *candidates) slice(first, count uint32) *candidates {
	subset := *c
	if count == 0 {
		subset.rows = roaring.New()
	} else if count < c.count() {
		subset.rows = files.Within(c.rows, c.span(first, count))
	}
	return &subset
}

// narrowed returns the candidates of the given numbers.
func (c *candidates) narrowed(chosen match.Bits) *candidates {
	subset := *c
	if chosen.Count() == int64(c.count()) {
		return &subset
	}
	subset.rows = roaring.New()
	var chunk [1024]uint32
	positions, first := c.rows.ManyIterator(), uint32(0)
	for n := positions.NextMany(chunk[:]); n > 0; n = positions.NextMany(chunk[:]) {
		kept := chunk[:0]
		for number := range chosen.Between(first, first+uint32(n)) {
			kept = append(kept, chunk[number-first])
		}
		subset.rows.AddMany(kept)
		first += uint32(n)
	}
	return &subset
}
