package tablewriter

import (
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/feedd/feedd/change"
)

// state is the live files of a snapshot, or of a commit under way.
type state []entry

func stateOf(s *snapshot) (live state) {
	if s == nil {
		return nil
	}
	for _, m := range slices.Backward(s.manifests) {
		live = append(live, m.live...)
	}
	return live
}

func (s state) with(content Content) state {
	return slices.DeleteFunc(slices.Clone(s), func(e entry) bool { return e.Content != content })
}

// deletedPositions returns a data file's positions that its vector deletes, or else its position delete files.
func (s state) deletedPositions(data entry) *roaring64.Bitmap {
	dead := roaring64.New()
	for _, e := range s {
		if positions := e.positions[data.Path]; positions != nil && data.sequence <= e.sequence {
			if e.vectorOf != "" {
				return positions.Clone()
			}
			dead.Or(positions)
		}
	}
	return dead
}

// livePositions returns the positions of a data file that no delete of any kind removes.
func (s state) livePositions(data entry) ([]int, error) {
	if err := data.checkKept(); err != nil {
		return nil, err
	}
	dead := s.deletedPositions(data)
	for _, e := range s.with(EqualityDeletes) {
		isGlobal := e.partition.spec.covers(&change.Schema{})
		if data.sequence >= e.sequence || !isGlobal && e.partition.key() != data.partition.key() {
			continue
		}
		if err := e.checkKept(); err != nil {
			return nil, err
		}
		keys := map[string]bool{}
		for position := range e.picked {
			keys[fmt.Sprintf("%#v", e.row(e.schema.Fields, position))] = true
		}
		for position := range data.picked {
			if keys[fmt.Sprintf("%#v", data.row(e.schema.Fields, position))] {
				dead.AddInt(position)
			}
		}
	}
	var live []int
	for position := range data.picked {
		if !dead.ContainsInt(position) {
			live = append(live, position)
		}
	}
	return live, nil
}

// withLineage adds to a row what a rewrite must carry into the new file, if the row has an ID.
func (e entry) withLineage(row Row, position int) Row {
	stored := e.row(lineageFields(), position)
	if stored[rowIDColumn] == nil && e.firstRowID != unassigned {
		stored[rowIDColumn] = e.firstRowID + int64(position)
	}
	if stored[lastUpdatedColumn] == nil {
		stored[lastUpdatedColumn] = e.sequence
	}
	if stored[rowIDColumn] != nil {
		row[rowIDColumn], row[lastUpdatedColumn] = stored[rowIDColumn], stored[lastUpdatedColumn]
	}
	return row
}

// Rows returns the rows of main, in the current schema.
func (w *Writer) Rows() []Row { return w.RowsAt(w.Head()) }

// RowsAt returns the rows of a snapshot, in the current schema.
func (w *Writer) RowsAt(id int64) (rows []Row) {
	w.try(func() (failure error) {
		live := stateOf(w.find(id))
		for _, data := range live.with(Data) {
			positions, err := live.livePositions(data)
			failure = errors.Join(failure, err)
			for _, position := range positions {
				rows = append(rows, data.row(w.schema.Fields, position))
			}
		}
		return failure
	})
	return rows
}

// Files returns the live files of main that hold a kind of content, oldest first.
func (w *Writer) Files(content Content) (files []*File) {
	live := stateOf(w.find(w.Head())).with(content)
	slices.SortStableFunc(live, func(a, b entry) int { return int(a.sequence - b.sequence) })
	for _, e := range live {
		files = append(files, e.File)
	}
	return files
}
