package files

import (
	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/differ/internal/cache"
	"github.com/feedd/feedd/differ/internal/fingerprint"
)

// Total is some rows of a file, and the total of their [fingerprint.Hasher.Addends]. It never changes.
//
// Steps that add and remove rows keep it at the rows that are live. Readers at
// different commits may leave it at other rows, of which it is true all the same.
type Total struct {
	cache.Heap
	Rows *roaring.Bitmap
	Sum  fingerprint.Sum
}

// Memory implements [cache.Value].
func (t Total) Memory() int64 { return int64(t.Rows.GetSizeInBytes()) }

func (f *File) totalFacet(columns Columns) cache.Facet {
	return cache.Facet{Kind: "total", Columns: xxh3.Hash128(append(columns.Digest[:], f.table.Selection...)).Bytes()}
}

// Total returns what is remembered of the file's rows in some columns, which may be no rows.
func (f *File) Total(columns Columns) Total {
	if known, ok := f.table.Cache.Get(f.id, f.totalFacet(columns)).(Total); ok {
		return known
	}
	return Total{Rows: roaring.New()}
}

// AddToTotal remembers the sum of some rows, unless the total has any of them.
func (f *File) AddToTotal(columns Columns, rows *roaring.Bitmap, sum fingerprint.Sum) {
	f.table.totals.Lock()
	defer f.table.totals.Unlock()
	if known := f.Total(columns); !known.Rows.Intersects(rows) {
		f.table.Cache.Put(f.id, f.totalFacet(columns), Total{Rows: roaring.Or(known.Rows, rows), Sum: known.Sum.Plus(sum)})
	}
}

// TakeFromTotal undoes [File.AddToTotal], if the total has all of the rows.
func (f *File) TakeFromTotal(columns Columns, rows *roaring.Bitmap, sum fingerprint.Sum) {
	f.table.totals.Lock()
	defer f.table.totals.Unlock()
	if known := f.Total(columns); known.Rows.AndCardinality(rows) == rows.GetCardinality() {
		f.table.Cache.Put(f.id, f.totalFacet(columns), Total{Rows: roaring.AndNot(known.Rows, rows), Sum: known.Sum.Minus(sum)})
	}
}
