// Package files reads data and delete files for a diff, and remembers what the next diff will need of them.
//
// What it returns never depends on what was remembered.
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
	"github.com/feedd/feedd/differ/internal/cache"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/spool"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile"
)

// Shared is what all diffs of a process have in common.
type Shared struct {
	Cache  *cache.Cache
	Hasher *fingerprint.Hasher
	Spill  spool.Space
	// Allocator is nil but in tests.
	Allocator memory.Allocator
}

// Table reads the files of one version of a table. It is safe for concurrent use.
type Table struct {
	*Shared
	table  *table.Table
	schema *change.Schema
	digest [16]byte
	remote bool

	mu   sync.Mutex
	keys []*keyColumns
}

// Table returns a reader of a table's files, for a step in the given schema.
func (s *Shared) Table(t *table.Table, schema *change.Schema) *Table {
	mapping, _ := json.Marshal(t.NameMapping()) // it was read from JSON
	uuid := t.UUID()
	return &Table{
		Shared: s, table: t, schema: schema, digest: xxh3.Hash128(append(mapping, uuid[:]...)).Bytes(),
		remote: !storage.IsLocal(t.Resolve(t.Location())),
	}
}

// Remote reports whether the table's files are likely to be a round trip away.
func (t *Table) Remote() bool { return t.remote }

// File is a file that is opened when it is first read, and closed when its last user leaves.
// It is safe for concurrent use.
type File struct {
	Entry *table.File

	table *Table
	id    cache.File

	mu     sync.Mutex
	users  int
	reader *datafile.Reader
}

// File returns a file without users.
func (t *Table) File(entry *table.File) *File {
	return &File{Entry: entry, table: t, id: cache.File{
		Path: t.table.Resolve(entry.Path), Partition: entry.Partition.Key(), SpecID: entry.SpecID, Content: entry.Content, Table: t.digest,
		Sequence: entry.Sequence, Offset: entry.Offset, Size: entry.Size, Rows: entry.Rows, FirstRowID: entry.FirstRowID,
	}}
}

// Use keeps the file open, once it has been read, until a matching [File.Leave].
func (f *File) Use() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.users++
}

// Leave undoes [File.Use].
func (f *File) Leave() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.users--; f.users == 0 && f.reader != nil {
		_ = f.reader.Close() // nothing was written
		f.reader = nil
	}
}

// Retire says that the file has left the table.
func (f *File) Retire() { f.table.Cache.Retire(f.id) }

// open is for a user.
func (f *File) open(ctx context.Context) (reader *datafile.Reader, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reader == nil {
		f.reader, err = datafile.Open(ctx, f.table.table, f.Entry)
	}
	return f.reader, err
}

// Open reads the footer ahead of the rows. It is for a user.
func (f *File) Open(ctx context.Context) error {
	_, err := f.open(ctx)
	return err
}

// Preload keeps a remote file in memory until the reader unloads it, unless it is larger than its manifest says. It is for a user.
func (f *File) Preload(ctx context.Context) (*datafile.Reader, error) {
	reader, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	return reader, reader.Preload(ctx, f.Entry.Size)
}

// Stats returns what the file's own footer says about some columns.
func (f *File) Stats(ctx context.Context, schema *change.Schema) ([]datafile.GroupStats, error) {
	f.Use()
	defer f.Leave()
	reader, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	return reader.Stats(ctx, schema)
}

// Layout is a file's true row count, and the ranges in which to read it.
type Layout struct {
	cache.Heap
	Rows  int64
	Parts []datafile.Part
}

// Memory implements [cache.Value].
func (l *Layout) Memory() int64 { return 16 * int64(len(l.Parts)) }

// Layout returns the file's layout.
func (f *File) Layout(ctx context.Context) (*Layout, error) {
	facet := cache.Facet{Kind: "layout"}
	if known, ok := f.table.Cache.Get(f.id, facet).(*Layout); ok {
		return known, nil
	}
	f.Use()
	defer f.Leave()
	reader, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	layout := &Layout{Rows: reader.Rows(), Parts: reader.Parts()}
	f.table.Cache.Put(f.id, facet, layout)
	return layout, nil
}

// Read yields some rows of a part, or all if rows is nil. The zero part is the whole file.
// Each batch is released when the loop body returns.
func (f *File) Read(ctx context.Context, schema *change.Schema, part datafile.Part, rows *roaring.Bitmap) iter.Seq2[arrow.RecordBatch, error] {
	return f.ReadSharing(ctx, schema, part, rows, nil)
}

// ReadSharing is [File.Read] for one of some scans that take turns on a goroutine.
func (f *File) ReadSharing(ctx context.Context, schema *change.Schema, part datafile.Part, rows *roaring.Bitmap, pages *datafile.SharedPages,
) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		f.Use()
		defer f.Leave()
		reader, err := f.open(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		scan := datafile.Scan{Schema: schema, From: part.First, To: part.End(), Rows: rows, Allocator: f.table.Allocator, Pages: pages}
		reader.Read(ctx, scan)(yield)
	}
}

// Within returns the rows that lie in a part.
func Within(rows *roaring.Bitmap, part datafile.Part) *roaring.Bitmap {
	window := roaring.New()
	window.AddRange(uint64(part.First), uint64(part.End()))
	window.And(rows)
	return window
}
