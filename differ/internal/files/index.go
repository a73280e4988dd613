package files

import (
	"context"
	"errors"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/cache"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/keyindex"
	"github.com/feedd/feedd/differ/internal/spool"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile"
)

type keySorter = spool.Sorter[keyindex.Record]

// index returns the file's key index: from the cache, or else one that lasts until release.
func (f *File) index(ctx context.Context, key *keyColumns) (index *keyindex.Index, release func(), err error) {
	t := f.table
	return t.loadIndex(ctx, f.id, key.facet(), func(space func(int64) spool.Space) (*keyindex.Index, error) {
		bytes := t.sortBytes(f.Entry.Rows)
		release, err := f.reserve(ctx, key.schema, bytes)
		if err != nil {
			return nil, err
		}
		defer release()
		sorter := spool.NewSorter[keyindex.Record](t.Spill, bytes)
		defer sorter.Close()
		sorter.Expect(f.Entry.Rows)
		if err := t.eachKey(f.Read(ctx, key.schema, datafile.Range{}, nil), key, func(sums []fingerprint.Sum) error { return addRows(sorter, sums) }); err != nil {
			return nil, err
		}
		return t.writeIndex(ctx, sorter, space, f.Entry.Content != table.Data)
	})
}

// sortBytes returns the memory in which to sort so many keys.
func (t *Table) sortBytes(keys int64) int64 {
	const fewest = 1 << 10 // the count may be misstated
	return min(spool.BufferBytes[keyindex.Record](max(plausibleRows(keys), fewest)), t.SortBytes)
}

// eachKey visits the sums of the keys of each batch, which is in the key's schema.
func (t *Table) eachKey(batches iter.Seq2[arrow.RecordBatch, error], key *keyColumns, visit func([]fingerprint.Sum) error) error {
	for batch, err := range column.ScanOf(batches) {
		if err != nil {
			return err
		}
		sums := fingerprint.Scratch(batch.Len)
		t.Hasher.Keys(*sums, batch.Columns, key.paths)
		err = visit(*sums)
		if fingerprint.Recycle(sums); err != nil {
			return err
		}
	}
	return nil
}

// addRows adds the keys of a file's next rows.
func addRows(sorter *keySorter, sums []fingerprint.Sum) error {
	first := uint32(sorter.Len())
	for i, sum := range sums {
		sorter.Add(keyindex.NewRecord(sum, first+uint32(i)))
	}
	return sorter.Err()
}

func (t *Table) writeIndex(ctx context.Context, sorter *keySorter, space func(int64) spool.Space, distinct bool) (index *keyindex.Index, err error) {
	blob := space(sorter.Len() * keyindex.RecordBytes).NewBlob()
	if err = keyindex.Write(ctx, sorter, blob, distinct); err == nil {
		index, err = t.openIndex(ctx, blob)
	}
	if err != nil {
		blob.Close()
	}
	return index, err
}

func (t *Table) openIndex(ctx context.Context, blob *spool.Blob) (*keyindex.Index, error) {
	return keyindex.Open(ctx, blob, t.Cache.HasRoom(fingerprint.BloomSize(int(blob.Size()/keyindex.RecordBytes))))
}

// loadIndex builds an index that is not cached: in the cache's space, or in the spill file if that is full.
func (t *Table) loadIndex(ctx context.Context, id cache.File, facet cache.Facet, build func(space func(int64) spool.Space) (*keyindex.Index, error),
) (index *keyindex.Index, release func(), err error) {
	index, release, err = cache.LoadDurable(ctx, t.Cache, id, facet,
		func() (*keyindex.Index, error) { return build(t.Cache.Space) },
		func(blob *spool.Blob) (*keyindex.Index, error) { return t.openIndex(ctx, blob) })
	if err == nil {
		return t.inMemory(index, id, facet), release, nil
	}
	if errors.Is(err, spool.ErrDisk) {
		index, err = build(func(int64) spool.Space { return t.Spill })
	}
	if err != nil {
		return nil, nil, err
	}
	return index, index.Close, nil
}

// indexRecords is a copy of an index that is on disk.
type indexRecords struct {
	cache.Heap
	records []keyindex.Record
}

func (r indexRecords) Memory() int64 { return keyindex.RecordBytes * int64(len(r.records)) }

// inMemory spares an index its reads while the cache has memory that nothing else needs.
func (t *Table) inMemory(index *keyindex.Index, id cache.File, facet cache.Facet) *keyindex.Index {
	if !index.OnDisk() {
		return index
	}
	facet.Kind += " in memory"
	if known, ok := t.Cache.Get(id, facet).(indexRecords); ok {
		return index.With(known.records)
	}
	if !t.Cache.HasSpareRoom(index.Size()) {
		return index
	}
	records, err := index.Records()
	if err != nil {
		return index // a lookup reports it
	}
	t.Cache.PutSpare(id, facet, indexRecords{records: records})
	return index.With(records)
}

func (f *File) hasRoomForIndex() bool {
	rows := plausibleRows(f.Entry.Rows)
	return f.table.Cache.HasRoomFor(rows*keyindex.RecordBytes, rows)
}

// WarmIndex builds the index that deletes like the given ones will need, and reports whether the cache had room for it.
func (f *File) WarmIndex(ctx context.Context, like *table.File) (room bool, err error) {
	key, err := f.table.keyOf(like)
	if err != nil || !f.table.Cache.Has(f.id, key.facet()) && !f.hasRoomForIndex() {
		return false, err
	}
	_, release, err := f.index(ctx, key)
	if err == nil {
		release()
	}
	return true, err
}

// Indexer does the work of [File.WarmIndex] for a caller that reads all of the file's rows anyway. It never waits for memory.
type Indexer struct {
	// Paths leads to the key's fields in the caller's schema, for [fingerprint.Hasher.Keys].
	Paths [][]int

	file   *File
	key    *keyColumns
	space  spool.Space
	rows   int64
	sorter *keySorter
}

// Indexer returns nil if the file has its index, or the schema lacks the key. The space must have a group.
func (f *File) Indexer(like *table.File, schema *change.Schema, rows int64, space spool.Space) *Indexer {
	key, err := f.table.keyOf(like)
	if err != nil || f.table.Cache.Has(f.id, key.facet()) {
		return nil
	}
	paths, ok := key.pathsIn(schema)
	if !ok {
		return nil
	}
	return &Indexer{Paths: paths, file: f, key: key, space: space, rows: rows}
}

// Add adds the keys of the next rows, and caches the index after the last. A failure only leaves the cache colder.
func (x *Indexer) Add(ctx context.Context, sums []fingerprint.Sum) {
	t := x.file.table
	if x.sorter == nil {
		x.sorter = spool.NewSorter[keyindex.Record](x.space, t.SortBytes/SmallSortShare)
		x.sorter.Borrow(t.sortBytes(x.rows))
		x.sorter.Expect(x.rows)
	}
	if addRows(x.sorter, sums) != nil || x.sorter.Len() < x.rows {
		return
	}
	defer x.sorter.Close()
	if x.file.hasRoomForIndex() {
		if index, err := t.writeIndex(ctx, x.sorter, t.Cache.Space, false); err == nil {
			t.Cache.Offer(x.file.id, x.key.facet(), index)
		}
	}
}

// SmallSortShare divides [Shared.SortBytes] for a sort that has reserved nothing, and borrows what more it can.
const SmallSortShare = 32
