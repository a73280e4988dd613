package files

import (
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/cache"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/keyindex"
	"github.com/feedd/feedd/differ/internal/plan"
	"github.com/feedd/feedd/differ/internal/project"
	"github.com/feedd/feedd/differ/internal/spool"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile"
)

// keyColumns is how to read the key of some equality deletes, from them and from data files alike.
type keyColumns struct {
	asListed []int
	schema   *change.Schema
	paths    [][]int
	digest   [16]byte
}

// keyOf finds columns that were since dropped too, and takes each in its widest type.
func (t *Table) keyOf(deletes *table.File) (*keyColumns, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range t.keys {
		if slices.Equal(key.asListed, deletes.EqualityIDs) {
			return key, nil
		}
	}
	ids := slices.Compact(slices.Sorted(slices.Values(deletes.EqualityIDs)))
	key := &keyColumns{asListed: deletes.EqualityIDs}
	var ok bool
	if key.schema, ok = project.Widest(t.nearestSchemas(), ids); ok {
		key.paths, ok = project.Paths(key.schema, ids)
	}
	if !ok {
		return nil, change.Errorf(change.Unsupported,
			"equality delete file %q matches on fields %v, which are in no schema of the table, or in a list or a map: compact the table, and start after that",
			t.table.Resolve(deletes.Path), ids)
	}
	key.digest = project.Digest(key.schema)
	t.keys = append(t.keys, key)
	return key, nil
}

// nearestSchemas returns the step's schema, those before it from the newest back, and then the later ones.
// After REPLACE TABLE a field can have had any type, and the nearest is the one that the step's files have.
func (t *Table) nearestSchemas() []*change.Schema {
	var earlier, later []*change.Schema
	for _, schema := range t.table.Schemas() {
		if schema.ID <= t.schema.ID {
			earlier = append(earlier, schema)
		} else {
			later = append(later, schema)
		}
	}
	slices.Reverse(earlier)
	return slices.Concat([]*change.Schema{t.schema}, earlier, later)
}

// Matching returns the rows of a data file whose keys are in one of the delete files.
func (f *File) Matching(ctx context.Context, deletes []plan.Equality) (*roaring.Bitmap, error) {
	if err := f.prefetchKeys(ctx, deletes); err != nil {
		return nil, err
	}
	found := roaring.New()
	own := map[*keyColumns]*keyindex.Index{}
	for _, entry := range deletes {
		if !plan.MayShareKeys(f.table.schema, f.Entry, entry.File) {
			continue
		}
		key, err := f.table.keyOf(entry.File)
		if err != nil {
			return nil, err
		}
		if own[key] == nil {
			index, release, err := f.index(ctx, key)
			if err != nil {
				return nil, err
			}
			defer release()
			own[key] = index
		}
		deleted, release, err := f.table.File(entry.File).index(ctx, key)
		if err != nil {
			return nil, err
		}
		err = own[key].Match(ctx, deleted, found)
		if release(); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// isInteger reports whether the key is one top-level int or long.
func (k *keyColumns) isInteger() bool {
	kind := k.schema.Fields[0].Type.Kind
	return len(k.paths) == 1 && (kind == change.Int || kind == change.Long)
}

// deletedKey returns the last word of a delete file's [keyindex.Record].
func (k *keyColumns) deletedKey(batch arrow.RecordBatch, row int) uint64 {
	if !k.isInteger() || batch.Column(0).IsNull(row) {
		return keyindex.Anywhere
	}
	if narrow, ok := batch.Column(0).(*array.Int32); ok {
		return uint64(narrow.Value(row))
	}
	return uint64(batch.Column(0).(*array.Int64).Value(row))
}

// WarmIndex builds the index that deletes like the given ones will need, and reports whether the cache had room for it.
func (f *File) WarmIndex(ctx context.Context, like *table.File) (room bool, err error) {
	key, err := f.table.keyOf(like)
	if err != nil {
		return false, err
	}
	if c, rows := f.table.Cache, max(f.Entry.Rows, 0); !c.Has(f.id, key.facet()) && !c.HasRoomFor(rows*keyindex.RecordBytes, rows) {
		return false, nil
	}
	_, release, err := f.index(ctx, key)
	if err == nil {
		release()
	}
	return true, err
}

func (k *keyColumns) facet() cache.Facet { return cache.Facet{Kind: "keys", Columns: k.digest} }

// index returns the file's key index: from the cache, or else one that lasts until release.
func (f *File) index(ctx context.Context, key *keyColumns) (index *keyindex.Index, release func(), err error) {
	shared := f.table.Shared
	index, release, err = cache.Load(ctx, shared.Cache, f.id, key.facet(), func() (*keyindex.Index, error) {
		return f.buildIndex(ctx, key, shared.Cache.Space)
	})
	if !errors.Is(err, spool.ErrDisk) {
		return index, release, err
	}
	if index, err = f.buildIndex(ctx, key, func(int64) spool.Space { return shared.Spill }); err != nil {
		return nil, nil, err
	}
	return index, index.Close, nil
}

func (f *File) buildIndex(ctx context.Context, key *keyColumns, space func(bytes int64) spool.Space) (*keyindex.Index, error) {
	shared := f.table.Shared
	sorter := spool.NewSorter[keyindex.Record](shared.Spill)
	defer sorter.Close()
	sorter.Expect(f.Entry.Rows)
	var sums []fingerprint.Sum
	keys := keyindex.Empty()
	for batch, err := range f.Read(ctx, key.schema, datafile.Part{}, nil) {
		if err != nil {
			return nil, err
		}
		sums = slices.Grow(sums[:0], int(batch.NumRows()))[:batch.NumRows()]
		shared.Hasher.Keys(sums, column.Of(batch), key.paths)
		position := uint64(sorter.Len())
		for i, sum := range sums {
			last := key.deletedKey(batch, i)
			if keys.Add(last); f.Entry.Content == table.Data {
				last = position + uint64(i)
			}
			sorter.Add(keyindex.NewRecord(sum, last))
		}
		if err := sorter.Err(); err != nil {
			return nil, err
		}
	}
	filter := shared.Cache.HasRoom(fingerprint.BloomSize(int(sorter.Len())))
	index, err := keyindex.Build(ctx, sorter, space(sorter.Len()*keyindex.RecordBytes), filter)
	if err == nil {
		index.Keys = keys
	}
	return index, err
}

// keptVersions allows for readers that are a few commits apart.
const keptVersions = 3

// deadVersions is a data file's dead rows under some lists of equality deletes, the latest first.
type deadVersions struct {
	cache.Heap
	versions []deadVersion
}

type deadVersion struct {
	// The list had count files, whose IDs add up to total.
	count int
	total uint64
	dead  *roaring.Bitmap
}

func (d *deadVersions) Memory() (size int64) {
	for _, version := range d.versions {
		size += 200 + int64(version.dead.GetSizeInBytes())
	}
	return size
}

func totalOf(deletes []plan.Equality) (total uint64) {
	for _, entry := range deletes {
		total += entry.ID
	}
	return total
}

func (f *File) versions() []deadVersion {
	if known, ok := f.table.Cache.Get(f.id, cache.Facet{Kind: "dead"}).(*deadVersions); ok {
		return known.versions
	}
	return nil
}

// DeletedByEquality is [File.Matching] for all the deletes of a snapshot, of which it looks
// only at those that came after a list that it remembers. The result must not be changed.
func (f *File) DeletedByEquality(ctx context.Context, deletes []plan.Equality) (*roaring.Bitmap, error) {
	best := deadVersion{dead: roaring.New()}
	if len(deletes) == 0 {
		return best.dead, nil
	}
	for _, version := range f.versions() {
		if version.count > best.count && version.count <= len(deletes) && version.total == totalOf(deletes[:version.count]) {
			best = version
		}
	}
	if best.count == len(deletes) {
		return best.dead, nil
	}
	dead, err := f.Matching(ctx, deletes[best.count:])
	if err != nil {
		return nil, err
	}
	dead.Or(best.dead)
	f.RememberDeleted(deletes, dead)
	return dead, nil
}

// RememberDeleted keeps the result of [File.DeletedByEquality], which must not change afterwards.
func (f *File) RememberDeleted(deletes []plan.Equality, dead *roaring.Bitmap) {
	older := f.versions()
	versions := append([]deadVersion{{len(deletes), totalOf(deletes), dead}}, older[:min(len(older), keptVersions-1)]...)
	f.table.Cache.Put(f.id, cache.Facet{Kind: "dead"}, &deadVersions{versions: versions})
}
