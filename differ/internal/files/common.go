package files

import (
	"context"
	"errors"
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
	// commonShare is the part of the spill file that [CommonParts] may fill.
	commonShare = 16
	// leastCommonBytes is what a part counts as at the least, which bounds their number and so their memory.
	leastCommonBytes = 512 << 10
	// commonTime is how long the parts outlast the last use of any.
	commonTime = time.Minute
)

// CommonParts keeps decoded parts in the spill file, for diffs of one step that differ in their filter or columns.
type CommonParts struct {
	parts  *cache.Cache
	disk   *spool.Disk
	expiry *time.Timer
}

// NewCommonParts returns an empty set. The caller closes it, and then the disk.
func NewCommonParts(disk *spool.Disk) *CommonParts {
	c := &CommonParts{parts: cache.New(disk.Limit()/commonShare, disk), disk: disk}
	c.expiry = time.AfterFunc(commonTime, c.drop)
	c.expiry.Stop()
	return c
}

func (c *CommonParts) drop() {
	c.parts.SetLimit(0)
	c.parts.SetLimit(c.disk.Limit() / commonShare)
}

// Close drops the parts.
func (c *CommonParts) Close() {
	c.expiry.Stop()
	c.drop()
}

// Common is what all diffs of a step may want of a file: its rows before any filter, in the columns of them all.
type Common struct {
	Columns Columns
	Layout  *Layout
	Rows    *roaring.Bitmap
}

type commonPart struct {
	*spool.Blob
	batches []records.Place
}

// Memory implements [cache.Value], for a cache whose limit is on disk.
func (p *commonPart) Memory() int64 { return max(p.Size(), leastCommonBytes) }

// ReadCommon is [File.Read] of some of the common rows, from parts that are decoded once for all diffs. It takes the memory of a scan
// in the common columns, and cuts its batches where that does.
func (f *File) ReadCommon(ctx context.Context, common *Common, schema *change.Schema, within datafile.Part, rows *roaring.Bitmap) iter.Seq2[arrow.RecordBatch, error] {
	indexes, ok := project.Indexes(common.Columns.Schema, schema)
	if !ok || len(indexes) == 0 {
		return f.Read(ctx, schema, within, rows)
	}
	return func(yield func(arrow.RecordBatch, error) bool) {
		rows := Within(rows, within)
		for _, part := range common.Layout.Parts {
			if !rows.IntersectsWithInterval(uint64(part.First), uint64(part.End())) {
				continue
			}
			err := f.readCommonPart(ctx, common, part, selection{schema.Arrow(), indexes, rows}, yield)
			if err == nil {
				continue
			}
			if !errors.Is(err, errStopped) {
				yield(nil, err)
			}
			return
		}
	}
}

var errStopped = errors.New("the caller wants no more batches")

// selection is one diff's columns, by their indexes among the common ones, and its rows.
type selection struct {
	schema  *arrow.Schema
	indexes []int
	rows    *roaring.Bitmap
}

func (f *File) readCommonPart(ctx context.Context, common *Common, part datafile.Part, wanted selection, yield func(arrow.RecordBatch, error) bool) error {
	all := Within(common.Rows, part)
	decoded, release, err := f.commonPart(ctx, common.Columns, part, all)
	if err != nil {
		return err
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
			return err
		}
		batch, err := records.Read(decoded.Blob, place, wanted.schema, wanted.indexes)
		if err != nil {
			return err
		}
		if int(count) < place.Rows {
			batch = wanted.of(batch, positions)
		}
		more := yield(batch, nil)
		if batch.Release(); !more {
			return errStopped
		}
	}
	return nil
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

func (f *File) commonPart(ctx context.Context, columns Columns, part datafile.Part, rows *roaring.Bitmap) (*commonPart, func(), error) {
	common := f.table.Common
	defer common.expiry.Reset(commonTime)
	spelled, err := rows.ToBytes()
	if err != nil {
		return nil, nil, err
	}
	facet := cache.Facet{Kind: "common", Columns: xxh3.Hash128(append(spelled, columns.Digest[:]...)).Bytes()}
	return cache.Load(ctx, common.parts, f.id, facet, func() (_ *commonPart, err error) {
		decoded := &commonPart{Blob: spool.Space{Disk: common.disk}.NewBlob()}
		defer func() {
			if err != nil {
				decoded.Close()
			}
		}()
		for batch, err := range f.Read(ctx, columns.Schema, part, rows) {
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
