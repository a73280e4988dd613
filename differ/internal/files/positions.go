package files

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/cache"
	"github.com/feedd/feedd/internal/format/puffin"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile"
)

// positionsByPath is the content of a position delete file or a deletion vector.
type positionsByPath struct {
	cache.Heap
	paths map[string]*roaring.Bitmap
}

func (p *positionsByPath) Memory() (size int64) {
	for path, positions := range p.paths {
		size += 200 + int64(len(path)) + int64(positions.GetSizeInBytes())
	}
	return size
}

// DeletedByPosition returns the rows of a data file that the given position deletes name.
// They may lie past its end.
func (f *File) DeletedByPosition(ctx context.Context, deletes []*table.File) (*roaring.Bitmap, error) {
	t, data := f.table, f.Entry
	if at := slices.IndexFunc(deletes, (*table.File).IsVector); at >= 0 {
		vector := deletes[at]
		if slices.ContainsFunc(deletes, func(d *table.File) bool { return d.IsVector() && (d.Path != vector.Path || d.Offset != vector.Offset) }) {
			return nil, change.Errorf(change.Damaged,
				"data file %q has more than one deletion vector in one snapshot: repair the table, and start from a later snapshot", data.Path)
		}
		deletes = deletes[at : at+1]
	}
	err := t.prefetch(ctx, deletes, func(ctx context.Context, file *File) (func(), error) {
		_, release, err := file.positions(ctx)
		return release, err
	})
	if err != nil {
		return nil, err
	}
	dead := roaring.New()
	for _, entry := range deletes {
		content, release, err := t.File(entry).positions(ctx)
		if err != nil {
			return nil, err
		}
		if positions := content.paths[data.Path]; positions != nil {
			dead.Or(positions)
		}
		release()
	}
	return dead, nil
}

func (f *File) positions(ctx context.Context) (*positionsByPath, func(), error) {
	return cache.Load(ctx, f.table.Cache, f.id, cache.Facet{Kind: "positions"}, func() (*positionsByPath, error) {
		if f.Entry.IsVector() {
			return f.table.readVector(ctx, f.Entry)
		}
		return f.readPositions(ctx)
	})
}

func (t *Table) readVector(ctx context.Context, entry *table.File) (*positionsByPath, error) {
	file, err := t.table.Store().Open(ctx, entry.Path, entry.Size)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const copies = 3 // as stored, as read and as kept
	lease, err := t.Work.Reserve(ctx, copies*min(max(entry.Length, 0), file.Size()))
	if err != nil {
		return nil, err
	}
	defer lease.Release()
	wide, err := puffin.ReadVector(ctx, file, entry.Offset, entry.Length)
	if err != nil {
		return nil, fmt.Errorf("cannot read a deletion vector in %q: %w", t.table.Resolve(entry.Path), err)
	}
	positions, iterator := roaring.New(), wide.ManyIterator()
	var chunk [512]uint64
	for n := iterator.NextMany(chunk[:]); n > 0 && chunk[0] <= math.MaxUint32; n = iterator.NextMany(chunk[:]) {
		for _, position := range chunk[:n] {
			if position <= math.MaxUint32 {
				positions.Add(uint32(position))
			}
		}
	}
	positions.RunOptimize()
	return &positionsByPath{paths: map[string]*roaring.Bitmap{entry.ReferencedFile: positions}}, nil
}

func (f *File) readPositions(ctx context.Context) (*positionsByPath, error) {
	content := &positionsByPath{paths: map[string]*roaring.Bitmap{}}
	schema := &change.Schema{Fields: []change.Field{datafile.FilePath, datafile.Pos}}
	for batch, err := range f.Scan(ctx, schema, nil) {
		if err != nil {
			return nil, err
		}
		paths := batch.Column(0).(*array.String)
		var current *roaring.Bitmap
		for row, position := range batch.Column(1).(*array.Int64).Int64Values() {
			if path := paths.Value(row); row == 0 || path != paths.Value(row-1) {
				if current = content.paths[path]; current == nil {
					current = roaring.New()
					content.paths[strings.Clone(path)] = current
				}
			}
			if position >= 0 && position <= math.MaxUint32 {
				current.Add(uint32(position))
			}
		}
	}
	return content, nil
}
