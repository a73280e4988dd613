package plan

import (
	"hash/maphash"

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
	// These are as [sortEqualities] leaves them.
	equality map[partitionID][]Equality
	global   []Equality
}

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
		} else if one := (Equality{File: file, id: maphash.Comparable(equalitySeed, idOfFile(file))}); p.Spec(file.SpecID).Unpartitioned() {
			d.global = append(d.global, one)
		} else {
			d.equality[partition] = append(d.equality[partition], one)
		}
	}
	sortEqualities(d.global)
	for _, list := range d.equality {
		sortEqualities(list)
	}
	return d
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

// Equalities returns the equality delete files that apply to a data file.
func (d *Deletes) Equalities(data *table.File) Equalities {
	if len(d.All) == 0 {
		return nil
	}
	return Equalities{{All: d.global}, {All: d.equality[partitionOf(data)]}}.After(data.Sequence)
}

func (d *Deletes) mayHit(data *table.File) bool {
	for _, list := range d.Equalities(data) {
		for _, deletes := range list.Files() {
			if MayShareKeys(d.schema, data, deletes.File) {
				return true
			}
		}
	}
	return len(d.All) > 0 && len(d.Positions(data)) > 0
}
