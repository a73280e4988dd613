package files

import (
	"context"
	"errors"
	"iter"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/differ/internal/cache"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/rows"
	"github.com/feedd/feedd/differ/internal/spool"
	"github.com/feedd/feedd/table/datafile"
)

const (
	// pageRows is about how many rows must be decompressed to reach one.
	pageRows = 20_000
	// expansion guesses how much larger rows are decoded than in their file.
	expansion = 4
	// pickRows bounds a batch of cached rows.
	pickRows = 8192
)

// pickCost is how many rows have been decompressed for picks from a segment that is not cached.
type pickCost struct {
	cache.Heap
	rows int64
}

func (pickCost) Memory() int64 { return 0 }

// Pick is [File.Read] for scattered rows. Once picks have
// cost as much as reading all of a segment, it is kept decoded, and they become lookups.
func (f *File) Pick(ctx context.Context, columns Columns, layout *Layout, wanted *roaring.Bitmap) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		p := picker{file: f, columns: columns, wanted: wanted, left: int(wanted.GetCardinality()), yield: yield}
		positions := wanted.Iterator()
		var numbers []int64
		for _, segment := range layout.Segments {
			for numbers = numbers[:0]; positions.HasNext() && int64(positions.PeekNext()) < segment.End(); {
				numbers = append(numbers, int64(positions.Next())-segment.First)
			}
			if len(numbers) > 0 && !p.pick(ctx, segment, numbers) {
				return
			}
		}
		p.flush()
	}
}

// picker lets the rows of cached segments share batches. Its methods report whether to go on.
type picker struct {
	file     *File
	columns  Columns
	wanted   *roaring.Bitmap
	left     int
	gatherer *rows.Gatherer
	room     int
	yield    func(arrow.RecordBatch, error) bool
}

func (p *picker) pick(ctx context.Context, segment datafile.Range, numbers []int64) bool {
	if !p.file.worthCaching(p.columns, segment, int64(len(numbers))) {
		return p.read(ctx, segment)
	}
	store, release, err := p.file.decoded(ctx, p.columns, segment)
	if errors.Is(err, spool.ErrDisk) {
		return p.read(ctx, segment)
	}
	if err != nil {
		return p.fail(err)
	}
	defer release()
	for len(numbers) > 0 {
		if p.gatherer == nil {
			p.room = min(p.left, pickRows)
			p.gatherer = rows.NewGatherer(p.columns.Arrow(), p.room)
		}
		added, err := p.gatherer.Add(store, numbers[:min(len(numbers), p.room)])
		if err != nil {
			return p.fail(err)
		}
		if numbers, p.room, p.left = numbers[added:], p.room-added, p.left-added; len(numbers) > 0 && !p.flush() {
			return false
		}
	}
	return true
}

func (p *picker) read(ctx context.Context, segment datafile.Range) bool {
	if !p.flush() {
		return false
	}
	for batch, err := range p.file.Read(ctx, p.columns.Schema, segment, p.wanted) {
		if !p.yield(batch, err) || err != nil {
			return false
		}
	}
	return true
}

func (p *picker) flush() bool {
	if p.gatherer == nil {
		return true
	}
	batch := p.gatherer.Finish()
	defer batch.Release()
	p.gatherer = nil
	return p.yield(batch, nil)
}

func (p *picker) fail(err error) bool {
	p.yield(nil, err)
	return false
}

// IsCached reports whether every segment with any of the rows is cached, so that picking them is little work.
func (f *File) IsCached(columns Columns, layout *Layout, wanted *roaring.Bitmap) bool {
	positions := wanted.Iterator()
	for _, segment := range layout.Segments {
		positions.AdvanceIfNeeded(uint32(segment.First))
		if positions.HasNext() && int64(positions.PeekNext()) < segment.End() && !f.table.Cache.Has(f.id, rowsFacet(columns, segment)) {
			return false
		}
	}
	return wanted.GetCardinality() <= pickRows
}

func rowsFacet(columns Columns, segment datafile.Range) cache.Facet {
	return cache.Facet{Kind: "rows", Columns: columns.Digest, Number: int(segment.First)}
}

func (f *File) worthCaching(columns Columns, segment datafile.Range, picks int64) bool {
	c, facet := f.table.Cache, rowsFacet(columns, segment)
	if c.Has(f.id, facet) {
		return true
	}
	facet.Kind = "pick cost"
	paid, _ := c.Get(f.id, facet).(pickCost)
	paid.rows += picks * pageRows
	if paid.rows >= segment.Rows && c.HasRoomFor(f.decodedBytes(segment), segment.Rows) {
		return true
	}
	c.Put(f.id, facet, paid)
	return false
}

func (f *File) decodedBytes(segment datafile.Range) int64 {
	return int64(float64(f.Entry.Size) * expansion * float64(segment.Rows) / float64(max(f.Entry.Rows, segment.Rows, 1)))
}

// WarmRows decodes a segment ahead of [File.Pick], and reports whether the cache had room for it. The caller reserves the memory.
func (f *File) WarmRows(ctx context.Context, columns Columns, segment datafile.Range) bool {
	if c := f.table.Cache; !c.Has(f.id, rowsFacet(columns, segment)) && !c.HasRoomFor(f.decodedBytes(segment), segment.Rows) {
		return false
	}
	_, release, err := f.decoded(ctx, columns, segment)
	if err == nil {
		release()
	}
	return err == nil
}

func (f *File) decoded(ctx context.Context, columns Columns, segment datafile.Range) (*rows.Store, func(), error) {
	build := func() (*rows.Store, error) {
		store := rows.NewStore(f.table.Cache.Space(f.decodedBytes(segment)))
		if err := f.decodeInto(ctx, columns, segment, store); err != nil {
			store.Close()
			return nil, err
		}
		return store, nil
	}
	return cache.LoadDurable(ctx, f.table.Cache, f.id, rowsFacet(columns, segment), build, rows.OpenStore)
}

func (f *File) decodeInto(ctx context.Context, columns Columns, segment datafile.Range, store *rows.Store) error {
	var total fingerprint.Sum
	for batch, err := range column.ScanOf(f.Read(ctx, columns.Schema, segment, nil)) {
		if err == nil {
			err = store.Encode(batch.Columns, batch.Len)
		}
		if err != nil {
			return err
		}
		if f.table.Following {
			total = total.Plus(f.table.Hasher.Total(batch))
		}
	}
	if f.table.Following {
		f.AddToTotal(columns, RowsOf(segment), total)
	}
	return store.Seal()
}
