package differ

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/feedd/feedd/differ/internal/column"
)

// saved is rows that an earlier pass decoded, kept so that later passes need not decode them again.
type saved struct {
	rows *roaring.Bitmap
	// Each log has all the rows, in some of the columns.
	logs []*column.Log
	// order, if set, has the place of each compared column among those of the logs.
	order []int
}

// newSaved ends the writing of the logs. It returns nil if one of them has given up.
func newSaved(rows *roaring.Bitmap, order []int, logs ...*column.Log) *saved {
	s := &saved{rows: rows, logs: logs, order: order}
	if slices.ContainsFunc(logs, func(log *column.Log) bool { return !log.Seal() }) {
		s.close()
		return nil
	}
	return s
}

// close does nothing to nil.
func (s *saved) close() {
	if s != nil {
		for _, log := range s.logs {
			log.Close()
		}
	}
}

// scan yields some of the rows.
func (s *saved) scan(wanted *roaring.Bitmap) column.Scan {
	all := column.Scan(s.logs[0].Scan)
	for _, log := range s.logs[1:] {
		all = column.Zip(all, log.Scan)
	}
	every := wanted.GetCardinality() == s.rows.GetCardinality()
	return func(yield func(column.Batch, error) bool) {
		have, want := s.rows.ManyIterator(), wanted.Iterator()
		var positions []uint32
		for batch, err := range all {
			if err == nil && s.order != nil {
				batch.Columns = elements(batch.Columns, s.order)
			}
			if err == nil && !every {
				positions = slices.Grow(positions[:0], batch.Len)[:batch.Len]
				have.NextMany(positions)
				batch = batch.Take(indexesOf(want, positions))
			}
			if (batch.Len > 0 || err != nil) && !yield(batch, err) || !every && !want.HasNext() {
				return
			}
		}
	}
}

// indexesOf moves on past the wanted positions that are among some sorted ones, and returns their indexes.
func indexesOf(want roaring.IntPeekable, positions []uint32) (indexes []uint32) {
	for at := 0; want.HasNext() && want.PeekNext() <= positions[len(positions)-1]; {
		for position := want.Next(); positions[at] < position; {
			at++
		}
		indexes = append(indexes, uint32(at))
	}
	return indexes
}

// elements returns those at the given indexes.
func elements[T any](list []T, indexes []int) []T {
	chosen := make([]T, len(indexes))
	for i, index := range indexes {
		chosen[i] = list[index]
	}
	return chosen
}
