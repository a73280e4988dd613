package files

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/feedd/feedd/differ/internal/cache"
	"github.com/feedd/feedd/differ/internal/keyindex"
	"github.com/feedd/feedd/differ/internal/plan"
	"github.com/feedd/feedd/table"
)

// Matching returns the rows of a data file whose keys are in one of the delete files. It indexes the file for the deletes to come.
func (f *File) Matching(ctx context.Context, deletes plan.Equalities) (*roaring.Bitmap, error) {
	return f.matching(ctx, deletes, true)
}

func (f *File) matching(ctx context.Context, deletes plan.Equalities, indexed bool) (*roaring.Bitmap, error) {
	found := roaring.New()
	for _, suffix := range deletes {
		if err := f.matchSuffix(ctx, suffix, indexed, found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (f *File) matchSuffix(ctx context.Context, deletes plan.Suffix, indexed bool, found *roaring.Bitmap) error {
	if len(deletes.Files()) == 1 {
		return f.matchEach(ctx, f.mayShareKeys(deletes), found)
	}
	m := f.table.mergeOf(deletes.All)
	if m.allowsJoins(boundsCost * int64(len(deletes.Files()))) {
		if files := f.mayShareKeys(deletes); m.allowsJoins(f.joinCost(files, indexed)) {
			return f.matchEach(ctx, files, found)
		}
	}
	if exact, err := f.matchMerged(ctx, m, deletes, indexed, found); exact || err != nil {
		return err
	}
	return f.matchEach(ctx, f.mayShareKeys(deletes), found)
}

func (f *File) mayShareKeys(deletes plan.Suffix) (files []*table.File) {
	for _, entry := range deletes.Files() {
		if plan.MayShareKeys(f.table.schema, f.Entry, entry.File) {
			files = append(files, entry.File)
		}
	}
	return files
}

// joinCost includes indexing the file, unless that is done or wanted anyway.
func (f *File) joinCost(deletes []*table.File, indexed bool) (cost int64) {
	rows := plausibleRows(f.Entry.Rows)
	for _, file := range deletes {
		cost += pairCost + min(rows, plausibleRows(file.Rows))
	}
	if len(deletes) > 0 && !indexed {
		if key, err := f.table.keyOf(deletes[0]); err == nil && !f.table.Cache.Has(f.id, key.facet()) {
			cost += keyCost * rows
		}
	}
	return cost
}

// matchEach joins the file's index with that of each delete file, and adds the rows to found.
func (f *File) matchEach(ctx context.Context, deletes []*table.File, found *roaring.Bitmap) error {
	t := f.table
	load := func(ctx context.Context, file *File) (key *keyColumns, index *keyindex.Index, release func(), err error) {
		if key, err = t.keyOf(file.Entry); err == nil {
			index, release, err = file.index(ctx, key)
		}
		return key, index, release, err
	}
	err := t.prefetch(ctx, deletes, func(ctx context.Context, file *File) (func(), error) {
		_, _, release, err := load(ctx, file)
		return release, err
	})
	if err != nil {
		return err
	}
	own := map[*keyColumns]*keyindex.Index{}
	for _, entry := range deletes {
		key, deleted, release, err := load(ctx, t.File(entry))
		if err != nil {
			return err
		}
		if own[key] == nil {
			var releaseOwn func()
			if own[key], releaseOwn, err = f.index(ctx, key); err == nil {
				defer releaseOwn()
			}
		}
		if err == nil {
			err = own[key].Join(ctx, deleted, func(position, _ uint32) { found.Add(position) })
		}
		if release(); err != nil {
			return err
		}
	}
	return nil
}

// keptVersions allows for readers that are a few commits apart.
const keptVersions = 3

// deadVersions is a data file's dead rows under some sets of equality deletes, the latest first.
type deadVersions struct {
	cache.Heap
	versions []deadVersion
}

type deadVersion struct {
	// The set had this digest, and no file past this sequence number.
	digest uint64
	latest int64
	dead   *roaring.Bitmap
}

func (d *deadVersions) Memory() (size int64) {
	for _, version := range d.versions {
		size += 200 + int64(version.dead.GetSizeInBytes())
	}
	return size
}

var deadFacet = cache.Facet{Kind: "dead"}

func (f *File) versions() []deadVersion {
	if known, ok := f.table.Cache.Get(f.id, deadFacet).(*deadVersions); ok {
		return known.versions
	}
	return nil
}

// KnownDeleted returns the rows that the oldest of some deletes are remembered to remove, which must not be changed, and the other deletes.
func (f *File) KnownDeleted(deletes plan.Equalities) (dead *roaring.Bitmap, rest plan.Equalities) {
	best := deadVersion{latest: -1}
	if rest = deletes; len(deletes) > 0 {
		for _, version := range f.versions() {
			if newer := deletes.After(version.latest); version.latest > best.latest && version.digest+newer.Digest() == deletes.Digest() {
				best, rest = version, newer
			}
		}
	}
	if best.dead == nil {
		return roaring.New(), rest
	}
	return best.dead, rest
}

// DeletedByEquality returns the rows that all the equality deletes of a snapshot remove. The result must not be changed.
func (f *File) DeletedByEquality(ctx context.Context, deletes plan.Equalities) (*roaring.Bitmap, error) {
	known, rest := f.KnownDeleted(deletes)
	if len(rest) == 0 {
		return known, nil
	}
	dead, err := f.matching(ctx, rest, false)
	if err != nil {
		return nil, err
	}
	dead.Or(known)
	f.RememberDeleted(deletes, dead)
	return dead, nil
}

// RememberDeleted keeps the result of [File.DeletedByEquality], which must not change afterwards.
func (f *File) RememberDeleted(deletes plan.Equalities, dead *roaring.Bitmap) {
	older := f.versions()
	versions := append([]deadVersion{{deletes.Digest(), deletes.Latest(), dead}}, older[:min(len(older), keptVersions-1)]...)
	f.table.Cache.Put(f.id, deadFacet, &deadVersions{versions: versions})
}
