// Package files reads data and delete files for a diff, and remembers what the next diff will need of them.
//
// What it returns never depends on what was remembered. The caller reserves the memory for [File.Read], [File.Pick]
// and [File.WarmRows], which never wait for any. All else reserves its own, so its caller must hold none.
package files

import (
	"context"
	"encoding/json"
	"iter"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/budget"
	"github.com/feedd/feedd/differ/internal/cache"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/plan"
	"github.com/feedd/feedd/differ/internal/project"
	"github.com/feedd/feedd/differ/internal/spool"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile"
)

// Shared is what all diffs of a process have in common.
type Shared struct {
	Cache   *cache.Cache
	Hasher  *fingerprint.Hasher
	Spill   spool.Space
	Spilled *SpilledSegments
	// Work is the memory for decoding and sorting.
	Work *budget.Pool
	// SortBytes is the most memory for one sort.
	SortBytes int64
	// Following says that later commits will be diffed too, so that it pays to remember the totals of rows.
	Following bool
	// Allocator is nil but in tests.
	Allocator memory.Allocator

	totals sync.Mutex
}

// Table reads the files of one version of a table, for one diff. It is safe for concurrent use.
type Table struct {
	*Shared
	// Selection names the rows that the diff leaves of each file, such as by its filter. Each selection has its own totals.
	Selection string
	// Undone has the schemas of a step's first snapshot, which a catalog like Nessie forgets when its branch is set back.
	Undone []*change.Schema

	table   *table.Table
	schema  *change.Schema
	digest  [16]byte
	remote  bool
	readers readers

	mu     sync.Mutex
	keys   []*keyColumns
	merges map[*plan.Equality]*merge
}

// Table returns a reader of a table's files, for a step in the given schema. The caller closes it.
func (s *Shared) Table(t *table.Table, schema *change.Schema) *Table {
	mapping, _ := json.Marshal(t.NameMapping()) // it was read from JSON
	uuid := t.UUID()
	return &Table{
		Shared: s, table: t, schema: schema, digest: xxh3.Hash128(append(mapping, uuid[:]...)).Bytes(),
		remote: !storage.IsLocal(t.Resolve(t.Location())), readers: readers{shared: s},
	}
}

// Remote reports whether the table's files are likely to be a round trip away.
func (t *Table) Remote() bool { return t.remote }

// Close frees what the table holds, once nothing reads. The table may be used again.
func (t *Table) Close() {
	t.CloseIdleFiles()
	for _, m := range t.merges {
		m.close()
	}
	t.merges = nil
}

// Columns is a schema with its digest, under which what was read in it is cached.
type Columns struct {
	*change.Schema
	Digest [16]byte
}

// ColumnsOf returns a schema with its digest.
func ColumnsOf(schema *change.Schema) Columns { return Columns{schema, project.Digest(schema)} }

// File is a file of a table. It is safe for concurrent use.
type File struct {
	Entry *table.File

	table   *Table
	id      cache.File
	preload bool
}

// File opens nothing yet.
func (t *Table) File(entry *table.File) *File {
	return &File{Entry: entry, table: t, id: cache.File{
		Path: t.table.Resolve(entry.Path), Partition: entry.Partition.Key(), SpecID: entry.SpecID, Content: entry.Content, Table: t.digest,
		Sequence: entry.Sequence, Offset: entry.Offset, Size: entry.Size, Rows: entry.Rows, FirstRowID: entry.FirstRowID,
	}}
}

// Retire says that the file has left the table.
func (f *File) Retire() { f.table.Cache.Retire(f.id) }

// Stats returns what the file's own footer says about some columns.
func (f *File) Stats(ctx context.Context, schema *change.Schema) ([]datafile.GroupStats, error) {
	reader, leave, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	return reader.Stats(ctx, schema)
}

// SameColumns is [datafile.Reader.SameColumns].
func (f *File) SameColumns(ctx context.Context, schema *change.Schema, rows datafile.Range, other *File, otherRows datafile.Range) ([]bool, error) {
	reader, leave, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	otherReader, leaveOther, err := other.open(ctx)
	if err != nil {
		return nil, err
	}
	defer leaveOther()
	return reader.SameColumns(ctx, schema, rows, otherReader, otherRows)
}

// Layout is a file's true row count, the segments of about 100,000 rows in which to read it, and the memory that reading some columns takes.
type Layout struct {
	cache.Heap
	Rows      int64
	Segments  []datafile.Range
	Footprint datafile.Footprint
}

// Memory implements [cache.Value].
func (l *Layout) Memory() int64 { return 16 * int64(len(l.Segments)) }

// Layout returns the file's layout.
func (f *File) Layout(ctx context.Context, columns Columns) (*Layout, error) {
	return fromFooter(ctx, f, cache.Facet{Kind: "layout", Columns: columns.Digest}, func(reader *datafile.Reader) (*Layout, error) {
		return &Layout{Rows: reader.Rows(), Segments: reader.Segments(), Footprint: f.footprint(reader, columns.Schema)}, nil
	})
}

// fromFooter returns a cached value that has nothing to close. It opens the file only to build it.
func fromFooter[V cache.Value](ctx context.Context, f *File, facet cache.Facet, build func(*datafile.Reader) (V, error)) (V, error) {
	value, release, err := cache.Load(ctx, f.table.Cache, f.id, facet, func() (none V, _ error) {
		reader, leave, err := f.open(ctx)
		if err != nil {
			return none, err
		}
		defer leave()
		return build(reader)
	})
	if err == nil {
		release()
	}
	return value, err
}

// footprint adds what a scan of a remote file fetches ahead, which is less than it decodes.
func (f *File) footprint(reader *datafile.Reader, schema *change.Schema) datafile.Footprint {
	const usualSegmentRows, mostAhead = 100_000, 24 << 20
	footprint := reader.Footprint(schema)
	if rows := max(reader.Rows(), 1); f.table.remote {
		footprint.Pages += min(min(max(f.Entry.Size, 0)/rows, footprint.Row)*min(rows, usualSegmentRows), mostAhead)
	}
	return footprint
}

// Read yields some rows of an extent, or all if rows is nil. The zero extent is the whole file.
// Each batch is released when the loop body returns.
func (f *File) Read(ctx context.Context, schema *change.Schema, extent datafile.Range, rows *roaring.Bitmap) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		reader, leave, err := f.open(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		defer leave()
		reader.Read(ctx, datafile.Scan{Schema: schema, From: extent.First, To: extent.End(), Rows: rows, Allocator: f.table.Allocator})(yield)
	}
}

// Scan is [File.Read] of the whole file, which first waits for its memory.
func (f *File) Scan(ctx context.Context, schema *change.Schema, rows *roaring.Bitmap) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		release, err := f.reserve(ctx, schema, 0)
		if err != nil {
			yield(nil, err)
			return
		}
		defer release()
		f.Read(ctx, schema, datafile.Range{}, rows)(yield)
	}
}

// reserve waits for the memory of a scan, and so many bytes more. It keeps the file open until release.
func (f *File) reserve(ctx context.Context, schema *change.Schema, more int64) (release func(), err error) {
	reader, leave, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	lease, err := f.table.Work.Reserve(ctx, f.footprint(reader, schema).Scan(reader.Rows())+more)
	if err != nil {
		leave()
		return nil, err
	}
	return func() {
		lease.Release()
		leave()
	}, nil
}

// RowsOf returns all rows of an extent.
func RowsOf(extent datafile.Range) *roaring.Bitmap {
	rows := roaring.New()
	rows.AddRange(uint64(extent.First), uint64(extent.End()))
	return rows
}

// Within returns the rows that lie in an extent.
func Within(rows *roaring.Bitmap, extent datafile.Range) *roaring.Bitmap {
	window := RowsOf(extent)
	window.And(rows)
	return window
}
