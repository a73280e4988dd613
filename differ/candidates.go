package differ

import (
	"context"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/files"
	"github.com/feedd/feedd/differ/internal/match"
	"github.com/feedd/feedd/table/datafile"
)

// Rows that are at most one in sparseShare of their extent cost about as much to read again as the whole of it.
const sparseShare = 4

// candidates are rows of one file that are live in only one of the snapshots, and pass the filter.
// They are numbered from 0, in the order of their positions.
type candidates struct {
	file   *files.File
	layout *files.Layout
	// The rows lie in extent, which is at first the whole file. The bitmap is replaced, and never changed.
	extent datafile.Range
	rows   *roaring.Bitmap
	// scattered rows are the few that equality deletes picked, as the next commit's will from the same file.
	// Cached says that the cache has them all decoded.
	scattered, cached bool
	// blanked, if set, is read in place of the compared columns.
	blanked *change.Schema
	// saved, if set, has the rows in the compared columns.
	saved *saved
	// views, if set, is what other diffs read of the file too.
	views *files.Views
}

// newCandidates returns all rows of a file.
func newCandidates(ctx context.Context, file *files.File, columns files.Columns) (*candidates, error) {
	layout, err := file.Layout(ctx, columns)
	if err != nil {
		return nil, err
	}
	whole := datafile.Range{Rows: layout.Rows}
	return &candidates{file: file, layout: layout, extent: whole, rows: files.RowsOf(whole)}, nil
}

func (c *candidates) count() int64 { return int64(c.rows.GetCardinality()) }

func countOf(list []*candidates) (rows int64) {
	for _, c := range list {
		rows += c.count()
	}
	return rows
}

func (c *candidates) isScattered() bool { return c.scattered }

func (c *candidates) isSparse(rows int64) bool { return rows <= c.extent.Rows/sparseShare }

// with returns other rows of the same extent.
func (c *candidates) with(rows *roaring.Bitmap) *candidates {
	other := *c
	other.rows = rows
	return &other
}

// scan yields the rows from wherever that is cheapest, so the bounds of its batches vary.
func (c *candidates) scan(ctx context.Context, columns files.Columns) column.Scan {
	switch {
	case c.saved != nil:
		return c.saved.scan(c.rows)
	case c.scattered:
		return column.ScanOf(c.file.Pick(ctx, columns, c.layout, c.rows))
	case c.blanked != nil:
		return c.read(ctx, c.blanked)
	}
	return c.read(ctx, columns.Schema)
}

func (c *candidates) read(ctx context.Context, schema *change.Schema) column.Scan {
	return column.ScanOf(c.batches(ctx, schema))
}

// batches yields the rows as their file has them, cut alike each time.
func (c *candidates) batches(ctx context.Context, schema *change.Schema) iter.Seq2[arrow.RecordBatch, error] {
	if c.views != nil {
		return c.file.ReadForViews(ctx, c.views, schema, c.extent, c.rows)
	}
	return c.file.Read(ctx, schema, c.extent, c.rows)
}

// segments returns the candidates of each segment that has any. Those that are cached in the given columns stay together.
func segments(columns files.Columns, list ...*candidates) (found []*candidates) {
	for _, c := range list {
		if c.scattered && c.file.IsCached(columns, c.layout, c.rows) {
			all := *c
			all.cached, found = true, append(found, &all)
			continue
		}
		for _, segment := range c.layout.Segments {
			if c.rows.IntersectsWithInterval(uint64(segment.First), uint64(segment.End())) {
				found = append(found, c.in(segment))
			}
		}
	}
	return slices.DeleteFunc(found, (*candidates).isEmpty)
}

// in returns the candidates that lie in an extent.
func (c *candidates) in(extent datafile.Range) *candidates {
	subset := c.with(files.Within(c.rows, extent))
	subset.extent = extent
	return subset
}

func (c *candidates) isEmpty() bool { return c == nil || c.rows.IsEmpty() }

// position returns where in the file the candidate of a number is.
func (c *candidates) position(number int64) uint32 {
	position, _ := c.rows.Select(uint32(number)) // it fails only past the last
	return position
}

// slice returns so many candidates from the first on, in an extent that holds no more than them.
func (c *candidates) slice(first, count int64) *candidates {
	if count == 0 {
		return c.with(roaring.New())
	}
	from := int64(c.position(first))
	return c.in(datafile.Range{First: from, Rows: int64(c.position(first+count-1)) + 1 - from})
}

// positions returns where the candidates of the given numbers are.
func (c *candidates) positions(chosen match.Bits) *roaring.Bitmap {
	if chosen.Count() == c.count() {
		return c.rows
	}
	var chunk [1024]uint32
	subset, all, first := roaring.New(), c.rows.ManyIterator(), uint32(0)
	for n := all.NextMany(chunk[:]); n > 0; n = all.NextMany(chunk[:]) {
		kept := chunk[:0]
		for number := range chosen.Between(first, first+uint32(n)) {
			kept = append(kept, chunk[number-first])
		}
		subset.AddMany(kept)
		first += uint32(n)
	}
	return subset
}

// numbers undoes [candidates.positions].
func (c *candidates) numbers(positions *roaring.Bitmap) match.Bits {
	found, all, number := match.NewBits(uint32(c.count())), c.rows.Iterator(), uint32(0)
	for wanted := positions.Iterator(); wanted.HasNext(); number++ {
		if all.Next() == wanted.PeekNext() {
			found.Add(number)
			wanted.Next()
		}
	}
	return found
}
