package table

import (
	"context"
	"math"
	"slices"

	"github.com/zeebo/xxh3"
)

// Scope says which data files some delete files can apply to, or which delete files can apply to some data files.
// It takes a few bytes for each file. The zero value meets nothing.
type Scope struct {
	// hashes are those of paths and partitions, sorted.
	hashes []uint32
	// oldest and newest are the files' extreme sequence numbers.
	oldest, newest int64
}

// wholeTable is the hash that every data file shares with the equality deletes of an unpartitioned spec.
const wholeTable = 0

// ScopeOf returns the scope of some data files, or of some delete files. Spec finds their partition specs.
func ScopeOf(files []*File, spec func(id int) Spec) Scope {
	s := Scope{oldest: math.MaxInt64, newest: math.MinInt64}
	for _, file := range files {
		s.oldest, s.newest = min(s.oldest, file.Sequence), max(s.newest, file.Sequence)
		partition := uint32(xxh3.HashStringSeed(file.Partition.key, uint64(file.SpecID)))
		switch target := file.Target(); {
		case file.Content == Data:
			s.hashes = append(s.hashes, wholeTable, partition, uint32(xxh3.HashString(file.Path)))
		case target != "":
			s.hashes = append(s.hashes, uint32(xxh3.HashString(target)))
		case file.Content == EqualityDeletes && spec(file.SpecID).Unpartitioned():
			s.hashes = append(s.hashes, wholeTable)
		default:
			s.hashes = append(s.hashes, partition)
		}
	}
	slices.Sort(s.hashes)
	s.hashes = slices.Clone(slices.Compact(s.hashes))
	return s
}

// Reaches is false only if none of the scope's delete files applies to any of the data files.
func (s Scope) Reaches(data Scope) bool {
	few, many := s.hashes, data.hashes
	if len(few) > len(many) {
		few, many = many, few
	}
	return s.newest >= data.oldest && slices.ContainsFunc(few, func(hash uint32) bool {
		_, shared := slices.BinarySearch(many, hash)
		return shared
	})
}

func (s Scope) size() int64 { return 4 * int64(cap(s.hashes)) }

// Scope returns that of a manifest's live files. It takes the place of the manifest list's
// summaries, which writers get wrong, and stays cached long after the manifest itself has gone.
func (m *Manifests) Scope(ctx context.Context, snapshot *Snapshot, manifest Manifest) (Scope, error) {
	t := snapshot.Table
	manifest.OnlyExisting = false // a scope may be too large
	key := cacheKey{table: t.uuid, path: t.Resolve(manifest.Path), spec: manifest.SpecID, sequence: manifest.Sequence}
	found, err := m.scopes.get(ctx, key, func() (sized, error) {
		files, err := m.Files(ctx, snapshot, manifest)
		each := make([]*File, len(files))
		for i := range files {
			each[i] = &files[i]
		}
		spec, _ := t.Spec(manifest.SpecID)
		return ScopeOf(each, func(int) Spec { return spec }), err
	})
	if err != nil {
		return Scope{}, err
	}
	return found.(Scope), nil
}
