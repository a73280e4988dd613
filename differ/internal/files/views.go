package files

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/cache"
	"github.com/feedd/feedd/differ/internal/project"
	"github.com/feedd/feedd/differ/internal/records"
	"github.com/feedd/feedd/differ/internal/spool"
	"github.com/feedd/feedd/internal/encoding/rowcopy"
	"github.com/feedd/feedd/table/datafile"
)

const (
	// spilledShare is the share of the spill file that [SpilledSegments] may fill.
	spilledShare = 16
	// leastSpilledBytes is what a segment counts as at the least, which bounds their number and so their memory.
	leastSpilledBytes = 512 << 10
	// spilledTime is how long the segments outlast the last use of any.
	spilledTime = time.Minute
)

// SpilledSegments keeps decoded segments in the spill file, for diffs of one step that differ in their filter or columns.
type SpilledSegments struct {
	segments *cache.Cache
	disk     *spool.Disk
	expiry   *time.Timer
}

// NewSpilledSegments returns an empty set. The caller closes it, and then the disk.
func NewSpilledSegments(disk *spool.Disk) *SpilledSegments {
	c := &SpilledSegments{segments: cache.New(disk.Limit()/spilledShare, disk), disk: disk}
	c.expiry = time.AfterFunc(spilledTime, c.drop)
	c.expiry.Stop()
	return c
}

func (c *SpilledSegments) drop() {
	c.segments.SetLimit(0)
	c.segments.SetLimit(c.disk.Limit() / spilledShare)
}

// Close drops the segments.
func (c *SpilledSegments) Close() {
	c.expiry.Stop()
	c.drop()
}

// Views is what all diffs of a step may want of a file: its rows before any filter, in the columns of them all.
type Views struct {
	Columns Columns
	Layout  *Layout
	Rows    *roaring.Bitmap
}

type spilledSegment struct {
	*spool.Blob
	batches []records.Place
}

// Memory implements [cache.Value], for a cache whose limit is on disk.
func (p *spilledSegment) Memory() int64 { return max(p.Size(), leastSpilledBytes) }

// ReadForViews is [File.Read] of some of the views' rows, from segments that are decoded once for all diffs. It takes the memory of a scan
// in all their columns, and cuts its batches where that does.
func (f *File) ReadForViews(ctx context.Context, views *Views, schema *change.Schema, within datafile.Range, rows *roaring.Bitmap) iter.Seq2[arrow.RecordBatch, error] {
	indexes, ok := project.Indexes(views.Columns.Schema, schema)
	if !ok || len(indexes) == 0 {
		return f.Read(ctx, schema, within, rows)
	}
	return func(yield func(arrow.RecordBatch, error) bool) {
		rows := Within(rows, within)
		for _, segment := range views.Layout.Segments {
			if !rows.IntersectsWithInterval(uint64(segment.First), uint64(segment.End())) {
				continue
			}
			if more, err := f.readSpilled(ctx, views, segment, selection{schema.Arrow(), indexes, rows}, yield); !more {
				if err != nil {
					yield(nil, err)
				}
				return
			}
		}
	}
}

// selection is one diff's columns, by their indexes among those of all views, and its rows.
type selection struct {
	schema  *arrow.Schema
	indexes []int
	rows    *roaring.Bitmap
}

func (f *File) readSpilled(ctx context.Context, views *Views, segment datafile.Range, wanted selection, yield func(arrow.RecordBatch, error) bool) (more bool, _ error) {
	all := Within(views.Rows, segment)
	decoded, release, err := f.spilled(ctx, views.Columns, segment, all)
	if err != nil {
		return false, err
	}
	defer release()
	var positions []uint32
	next := all.ManyIterator()
	for _, place := range decoded.batches {
		positions = slices.Grow(positions[:0], place.Rows)[:place.Rows]
		next.NextMany(positions)
		count := wanted.rows.CardinalityInRange(uint64(positions[0]), uint64(positions[place.Rows-1])+1)
		if count == 0 {
			continue
		}
		if err := ctx.Err(); err != nil {
			return false, err
		}
		batch, err := records.Read(decoded.Blob, place, wanted.schema, wanted.indexes)
		if err != nil {
			return false, err
		}
		if int(count) < place.Rows {
			batch = wanted.of(batch, positions)
		}
		more := yield(batch, nil)
		if batch.Release(); !more {
			return false, nil
		}
	}
	return true, nil
}

// of releases a batch of the rows at some positions, and returns a copy of those that are selected.
func (s selection) of(batch arrow.RecordBatch, positions []uint32) arrow.RecordBatch {
	defer batch.Release()
	chosen, rows := rowcopy.NewBuilder(s.schema), s.rows.Iterator()
	rows.AdvanceIfNeeded(positions[0])
	for from := 0; from < len(positions); from++ {
		to := from
		for ; to < len(positions) && rows.HasNext() && rows.PeekNext() == positions[to]; to++ {
			rows.Next()
		}
		if to > from {
			chosen.Add(batch, from, to)
		}
		from = to
	}
	return chosen.Take()
}

func (f *File) spilled(ctx context.Context, columns Columns, segment datafile.Range, rows *roaring.Bitmap) (*spilledSegment, func(), error) {
	store := f.table.Spilled
	defer store.expiry.Reset(spilledTime)
	spelled, err := rows.ToBytes()
	if err != nil {
		return nil, nil, err
	}
	facet := cache.Facet{Kind: "views", Columns: xxh3.Hash128(append(spelled, columns.Digest[:]...)).Bytes()}
	return cache.Load(ctx, store.segments, f.id, facet, func() (_ *spilledSegment, err error) {
		decoded := &spilledSegment{Blob: spool.Space{Disk: store.disk}.NewBlob()}
		defer func() {
			if err != nil {
				decoded.Close()
			}
		}()
		for batch, err := range f.Read(ctx, columns.Schema, segment, rows) {
			if err != nil {
				return nil, err
			}
			place, err := records.Write(decoded.Blob, batch)
			if err != nil {
				return nil, err
			}
			decoded.batches = append(decoded.batches, place)
		}
		return decoded, decoded.Seal()
	})
}
