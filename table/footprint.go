package table

import (
	"context"
	"math"
	"slices"

	"github.com/zeebo/xxh3"
)

// Footprint says which data files some delete files can apply to, or which delete files can apply to some data files.
// It takes a few bytes for each file. The zero value meets nothing.
type Footprint struct {
	// marks are sorted hashes of paths and partitions.
	marks []uint32
	// oldest and newest are the files' extreme sequence numbers.
	oldest, newest int64
}

// wholeTable is the mark that every data file shares with the equality deletes of an unpartitioned spec.
const wholeTable = 0

// FootprintOf returns the footprint of some data files, or of some delete files. Spec finds their partition specs.
func FootprintOf(files []*File, spec func(id int) Spec) Footprint {
	f := Footprint{oldest: math.MaxInt64, newest: math.MinInt64}
	for _, file := range files {
		f.oldest, f.newest = min(f.oldest, file.Sequence), max(f.newest, file.Sequence)
		partition := uint32(xxh3.HashStringSeed(file.Partition.key, uint64(file.SpecID)))
		switch target := file.Target(); {
		case file.Content == Data:
			f.marks = append(f.marks, wholeTable, partition, uint32(xxh3.HashString(file.Path)))
		case target != "":
			f.marks = append(f.marks, uint32(xxh3.HashString(target)))
		case file.Content == EqualityDeletes && spec(file.SpecID).Unpartitioned():
			f.marks = append(f.marks, wholeTable)
		default:
			f.marks = append(f.marks, partition)
		}
	}
	slices.Sort(f.marks)
	f.marks = slices.Clone(slices.Compact(f.marks))
	return f
}

// Reaches is false only if none of the footprint's delete files applies to any of the data files.
func (f Footprint) Reaches(data Footprint) bool {
	few, many := f.marks, data.marks
	if len(few) > len(many) {
		few, many = many, few
	}
	return f.newest >= data.oldest && slices.ContainsFunc(few, func(mark uint32) bool {
		_, shared := slices.BinarySearch(many, mark)
		return shared
	})
}

func (f Footprint) size() int64 { return 4 * int64(cap(f.marks)) }

// Footprint returns that of a manifest's live files. It takes the place of the manifest list's
// summaries, which writers get wrong, and stays cached long after the manifest itself has gone.
func (m *Manifests) Footprint(ctx context.Context, snapshot *Snapshot, manifest Manifest) (Footprint, error) {
	t := snapshot.Table
	manifest.OnlyExisting = false // a footprint may be too large
	key := cacheKey{table: t.uuid, path: t.Resolve(manifest.Path), spec: manifest.SpecID, sequence: manifest.Sequence}
	found, err := m.footprints.get(ctx, key, func() (sized, error) {
		files, err := m.Files(ctx, snapshot, manifest)
		each := make([]*File, len(files))
		for i := range files {
			each[i] = &files[i]
		}
		spec, _ := t.Spec(manifest.SpecID)
		return FootprintOf(each, func(int) Spec { return spec }), err
	})
	if err != nil {
		return Footprint{}, err
	}
	return found.(Footprint), nil
}
