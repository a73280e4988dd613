package stored

import (
	"iter"

	"github.com/RoaringBitmap/roaring/v2"
)

// Range is a run of consecutive rows.
type Range struct{ First, Rows int64 }

// End is the position after the last row.
func (r Range) End() int64 { return r.First + r.Rows }

// Selection is the positions from From up to but not including To that are also in Rows, if that is set.
type Selection struct {
	From, To int64
	Rows     *roaring.Bitmap
}

// Within returns the part of the selection that lies in a range.
func (s Selection) Within(r Range) Selection {
	from := max(s.From, r.First)
	return Selection{From: from, To: max(from, min(s.To, r.End())), Rows: s.Rows}
}

// Count returns how many rows are selected.
func (s Selection) Count() int64 {
	switch {
	case s.To <= s.From:
		return 0
	case s.Rows == nil:
		return s.To - s.From
	default:
		return int64(s.Rows.CardinalityInRange(uint64(s.From), uint64(s.To)))
	}
}

// Runs yields the selected rows in order, as runs that do not touch.
func (s Selection) Runs() iter.Seq[Range] {
	return func(yield func(Range) bool) {
		switch count := s.Count(); count {
		case 0:
		case s.To - s.From:
			yield(Range{s.From, count})
		default:
			s.sparseRuns(yield)
		}
	}
}

func (s Selection) sparseRuns(yield func(Range) bool) {
	window := roaring.New()
	window.AddRange(uint64(s.From), uint64(s.To))
	positions := roaring.And(s.Rows, window).ManyIterator()
	var chunk [512]uint32
	var run Range
	for n := positions.NextMany(chunk[:]); n > 0; n = positions.NextMany(chunk[:]) {
		for _, position := range chunk[:n] {
			if int64(position) != run.End() {
				if run.Rows > 0 && !yield(run) {
					return
				}
				run = Range{First: int64(position)}
			}
			run.Rows++
		}
	}
	yield(run)
}
