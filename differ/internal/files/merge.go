package files

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/feedd/feedd/differ/internal/cache"
	"github.com/feedd/feedd/differ/internal/fingerprint"
	"github.com/feedd/feedd/differ/internal/keyindex"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/differ/internal/plan"
	"github.com/feedd/feedd/differ/internal/spool"
)

// The costs that decide when to merge, in lookups of one key.
const (
	boundsCost, pairCost = 6, 50
	keyCost, fileCost    = 3, 1000
)

// merge is one index of a whole list of equality delete files, which gives each key's newest file.
//
// Joining each data file with each delete file takes quadratic time. A diff does
// that only until it has cost as much as merging the list would, and then merges.
type merge struct {
	// keys has each way in which the files match, and is nil if one of them cannot be used.
	keys []*keyColumns

	mu sync.Mutex
	// allowance is what joins may yet cost.
	allowance int64
	indexes   []*keyindex.Index
	releases  []func()
}

func (t *Table) mergeOf(list []plan.Equality) *merge {
	t.mu.Lock()
	m := t.merges[&list[0]]
	if t.mu.Unlock(); m != nil {
		return m
	}
	m = &merge{}
	for _, deletes := range list {
		key, err := t.keyOf(deletes.File)
		if err != nil {
			m.keys = nil
			break
		}
		if m.allowance += fileCost + keyCost*plausibleRows(deletes.Rows); !slices.Contains(m.keys, key) {
			m.keys = append(m.keys, key)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.merges == nil {
		t.merges = map[*plan.Equality]*merge{}
	}
	if t.merges[&list[0]] == nil {
		t.merges[&list[0]] = m
	}
	return t.merges[&list[0]]
}

func plausibleRows(stated int64) int64 { return min(max(stated, 0), 1<<32) }

// allowsJoins reports whether joins may cost so much more.
func (m *merge) allowsJoins(cost int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.allowance -= cost
	return m.allowance >= 0 || m.keys == nil
}

// load returns the index of each key.
func (m *merge) load(ctx context.Context, t *Table, list []plan.Equality) ([]*keyindex.Index, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range m.keys[len(m.indexes):] {
		facet := cache.Facet{Kind: "merged keys", Columns: key.digest, Number: int(plan.Suffix{All: list}.Digest())}
		index, release, err := t.loadIndex(ctx, t.File(list[len(list)-1].File).id, facet, func(space func(int64) spool.Space) (*keyindex.Index, error) {
			return t.mergeKeys(ctx, list, key, space)
		})
		if err != nil {
			return nil, err
		}
		m.indexes, m.releases = append(m.indexes, index), append(m.releases, release)
	}
	return m.indexes, nil
}

func (m *merge) close() {
	for _, release := range m.releases {
		release()
	}
}

func (t *Table) mergeKeys(ctx context.Context, list []plan.Equality, key *keyColumns, space func(int64) spool.Space) (*keyindex.Index, error) {
	var mu sync.Mutex
	sorter := spool.NewSorter[keyindex.Record](t.Spill, t.SortBytes/SmallSortShare)
	defer sorter.Close()
	sorter.Borrow(t.SortBytes / 4)
	atOnce := runtime.GOMAXPROCS(0)
	if t.remote {
		atOnce = parallelDeletes
	}
	err := pipeline.Each(ctx, atOnce, len(list), func(ctx context.Context, i int) error {
		if own, err := t.keyOf(list[i].File); own != key {
			return err
		}
		return t.eachKey(t.File(list[i].File).Scan(ctx, key.schema, nil), key, func(sums []fingerprint.Sum) error {
			mu.Lock()
			defer mu.Unlock()
			for _, sum := range sums {
				sorter.Add(keyindex.NewRecord(sum, uint32(i)))
			}
			return sorter.Err()
		})
	})
	if err != nil {
		return nil, err
	}
	return t.writeIndex(ctx, sorter, space, true)
}

// matchMerged adds the rows that a suffix deletes to found. It reports false, and may have missed some,
// if the manifests' bounds deny a match that it found: each pair of files must then be asked.
func (f *File) matchMerged(ctx context.Context, m *merge, deletes plan.Suffix, indexed bool, found *roaring.Bitmap) (exact bool, err error) {
	t := f.table
	indexes, err := m.load(ctx, t, deletes.All)
	if err != nil {
		return false, err
	}
	exact, allowed := true, map[uint32]bool{}
	visit := func(position, newest uint32) {
		if int(newest) < deletes.From {
			return
		}
		if allowed[newest] || plan.MayShareKeys(t.schema, f.Entry, deletes.All[newest].File) {
			allowed[newest] = true
			found.Add(position)
		} else {
			exact = false
		}
	}
	for i := 0; i < len(indexes) && err == nil; i++ {
		if key := m.keys[i]; indexed || t.Cache.Has(f.id, key.facet()) {
			err = f.join(ctx, key, indexes[i], visit)
		} else {
			err = f.probe(ctx, key, indexes[i], visit)
		}
	}
	return exact, err
}

func (f *File) join(ctx context.Context, key *keyColumns, deleted *keyindex.Index, visit func(position, newest uint32)) error {
	own, release, err := f.index(ctx, key)
	if err != nil {
		return err
	}
	defer release()
	return own.Join(ctx, deleted, visit)
}

// probe is [File.join] without an index of the file.
func (f *File) probe(ctx context.Context, key *keyColumns, deleted *keyindex.Index, visit func(position, newest uint32)) error {
	var records []keyindex.Record
	prober, position := deleted.Prober(), uint32(0)
	return f.table.eachKey(f.Scan(ctx, key.schema, nil), key, func(sums []fingerprint.Sum) error {
		records = records[:0]
		for _, sum := range sums {
			records, position = append(records, keyindex.NewRecord(sum, position)), position+1
		}
		return prober.Join(records, visit)
	})
}
