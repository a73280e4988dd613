package plan

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sort"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// Deletes finds, among some delete files, those that apply to a data file.
type Deletes struct {
	All []*table.File

	schema *change.Schema
	// byPath holds the position deletes that name one data file, and positions the others.
	byPath    map[string][]*table.File
	positions map[partitionID][]*table.File
	// These are in the order of [compareEquality].
	equality map[partitionID][]Equality
	global   []Equality
}

// Equality is an equality delete file.
type Equality struct {
	*table.File
	// ID stands for the file's identity, within this process.
	ID uint64
}

var equalitySeed = maphash.MakeSeed()

type partitionID struct {
	spec int
	key  string
}

func partitionOf(file *table.File) partitionID { return partitionID{file.SpecID, file.Partition.Key()} }

func (p *Plan) index(files []*table.File) *Deletes {
	d := &Deletes{All: files, schema: p.Schema}
	if len(files) == 0 {
		return d
	}
	d.byPath, d.positions, d.equality = map[string][]*table.File{}, map[partitionID][]*table.File{}, map[partitionID][]Equality{}
	for _, file := range files {
		partition := partitionOf(file)
		if file.Content == table.PositionDeletes {
			if path := file.Target(); path != "" {
				d.byPath[path] = append(d.byPath[path], file)
			} else {
				d.positions[partition] = append(d.positions[partition], file)
			}
		} else if one := (Equality{file, maphash.Comparable(equalitySeed, idOfFile(file))}); p.Unpartitioned(file.SpecID) {
			d.global = append(d.global, one)
		} else {
			d.equality[partition] = append(d.equality[partition], one)
		}
	}
	slices.SortFunc(d.global, compareEquality)
	for _, list := range d.equality {
		slices.SortFunc(list, compareEquality)
	}
	return d
}

func compareEquality(a, b Equality) int {
	return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.ID, b.ID))
}

// Positions returns the position delete files and deletion vectors that may apply to a data file.
func (d *Deletes) Positions(data *table.File) (found []*table.File) {
	for _, files := range [][]*table.File{d.byPath[data.Path], d.positions[partitionOf(data)]} {
		for _, file := range files {
			if file.Sequence >= data.Sequence {
				found = append(found, file)
			}
		}
	}
	return found
}

// checkTargets refuses the deletes that name a data file from another partition.
func (d *Deletes) checkTargets(data *table.File) error {
	for _, file := range d.byPath[data.Path] {
		if err := file.CheckTarget(data); err != nil && file.Sequence >= data.Sequence {
			return err
		}
	}
	return nil
}

// Equalities returns the equality delete files that apply to a data file, oldest first. The slice is shared.
func (d *Deletes) Equalities(data *table.File) []Equality {
	newer := func(list []Equality) []Equality {
		return slices.Clip(list[sort.Search(len(list), func(i int) bool { return list[i].Sequence > data.Sequence }):])
	}
	return Merge(newer(d.global), newer(d.equality[partitionOf(data)]))
}

// Merge joins two results of [Deletes.Equalities].
func Merge(a, b []Equality) []Equality {
	switch {
	case len(a) == 0:
		return b
	case len(b) == 0:
		return a
	}
	both := slices.Concat(a, b)
	if compareEquality(a[len(a)-1], b[0]) > 0 {
		slices.SortFunc(both, compareEquality)
	}
	return both
}

func (d *Deletes) mayHit(data *table.File) bool {
	return len(d.All) > 0 && (len(d.Positions(data)) > 0 ||
		slices.ContainsFunc(d.Equalities(data), func(e Equality) bool { return MayShareKeys(d.schema, data, e.File) }))
}
