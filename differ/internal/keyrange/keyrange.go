// Package keyrange cuts a column's values into ranges of about equal bytes, given the bounds of groups of rows.
//
// A value is known by its rank, a number that never falls as the value rises. All arithmetic is on integers, so every machine cuts alike.
package keyrange

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// Null is the rank of a null.
const Null = 0

// OfInteger returns an integer's rank.
func OfInteger(value int64) uint64 { return uint64(value) ^ 1<<63 }

// OfText returns the rank of a string, which is its first 8 bytes.
func OfText(value []byte) uint64 {
	var prefix [8]byte
	copy(prefix[:], value)
	return binary.BigEndian.Uint64(prefix[:])
}

// Span is a group of rows whose ranks lie from Least to Most, but for nulls.
type Span struct {
	Least, Most uint64
	// Nulls says that there may be some.
	Nulls bool
	Rows  int64
	Bytes uint64
}

// Unknown returns a span that may hold any value.
func Unknown() Span { return Span{Most: math.MaxUint64, Nulls: true} }

// Has reports whether a rank lies within the bounds.
func (s Span) Has(rank uint64) bool {
	return rank >= s.Least && rank <= s.Most || rank == Null && s.Nulls
}

func (s Span) isKnown() bool { return s.Least > 0 || s.Most < math.MaxUint64 }

// Union returns the bounds of some spans together. Those of none are unknown.
func Union(spans []Span) Span {
	if len(spans) == 0 {
		return Unknown()
	}
	all := Span{Least: math.MaxUint64}
	for _, s := range spans {
		all.Least, all.Most, all.Nulls = min(all.Least, s.Least), max(all.Most, s.Most), all.Nulls || s.Nulls
	}
	return all
}

// Range is the ranks from one on, and below another unless it is the last range.
type Range struct {
	from, below uint64
	last        bool
}

// Has reports whether a rank is in the range.
func (r Range) Has(rank uint64) bool { return rank >= r.from && (r.last || rank < r.below) }

// With returns the least range that also has a rank.
func (r Range) With(rank uint64) Range {
	return Range{from: min(r.from, rank), below: max(r.below, rank+1), last: r.last || rank == math.MaxUint64}
}

// Holds reports whether all of a span's rows are in the range.
func (r Range) Holds(s Span) bool {
	return r.Has(s.Least) && r.Has(s.Most) && (!s.Nulls || r.Has(Null))
}

// Touches reports whether any of a span's rows may be in the range.
func (r Range) Touches(s Span) bool {
	first := max(s.Least, r.from)
	return first <= s.Most && r.Has(first) || s.Nulls && r.Has(Null)
}

// Cut returns one of count ranges that together have every rank once. It takes each span's values to be spread evenly.
func Cut(spans []Span, index, count int) Range {
	return Range{from: start(spans, index, count), below: start(spans, index+1, count), last: index == count-1}
}

// start returns the least rank that has index/count of the bytes below it.
func start(spans []Span, index, count int) uint64 {
	total, low, high := uint64(0), uint64(math.MaxUint64), uint64(0)
	for _, s := range spans {
		if s.isKnown() {
			total, low, high = total+s.Bytes, min(low, s.Least), max(high, s.Most)
		}
	}
	wanted := Scale(total, uint64(index), uint64(count))
	if wanted == 0 {
		return 0
	}
	for high = max(high, high+1); low < high; {
		if middle := low + (high-low)/2; bytesBelow(spans, middle) >= wanted {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

func bytesBelow(spans []Span, rank uint64) (bytes uint64) {
	for _, s := range spans {
		switch {
		case !s.isKnown() || rank <= s.Least:
		case rank > s.Most:
			bytes += s.Bytes
		default:
			bytes += Scale(s.Bytes, rank-s.Least, s.Most-s.Least+1)
		}
	}
	return bytes
}

// Best returns the column whose ranges touch the fewest bytes, or -1 if none separates the spans.
// It tries a fixed number of ranges, so that the choice is cheap and the same for any count.
func Best(columns [][]Span) (best int) {
	const tried = 8
	best, least := -1, uint64(math.MaxUint64)
	for i, spans := range columns {
		var total, busiest uint64
		for _, s := range spans {
			total += s.Bytes
		}
		var share Range
		for index := range tried {
			share = Range{from: share.below, below: start(spans, index+1, tried), last: index == tried-1}
			var touched uint64
			for _, s := range spans {
				if share.Touches(s) {
					touched += s.Bytes
				}
			}
			busiest = max(busiest, touched)
		}
		if busiest < total-total/16 && busiest < least {
			best, least = i, busiest
		}
	}
	return best
}

// Scale returns amount*share/whole, where share is at most whole. Unlike floats, it rounds alike on every machine.
func Scale(amount, share, whole uint64) uint64 {
	hi, lo := bits.Mul64(amount, share)
	quotient, _ := bits.Div64(hi, lo, whole)
	return quotient
}
