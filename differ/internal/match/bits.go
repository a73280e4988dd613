package match

import (
	"iter"
	"math/bits"
)

// Bits is a set of small numbers. The zero value is empty.
type Bits []uint64

// NewBits returns an empty set with room for the numbers below size.
func NewBits(size uint32) Bits { return make(Bits, (uint64(size)+63)/64) }

// Add adds a number for which the set has room.
func (b Bits) Add(n uint32) { b[n/64] |= 1 << (n % 64) }

// Has reports whether n is in the set.
func (b Bits) Has(n uint32) bool { return int(n/64) < len(b) && b[n/64]>>(n%64)&1 != 0 }

// Between yields the members from one number up to another, in order.
func (b Bits) Between(from, to uint32) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for at := from / 64; at <= (to-1)/64 && int(at) < len(b); at++ {
			for word := b[at]; word != 0; word &= word - 1 {
				if n := 64*at + uint32(bits.TrailingZeros64(word)); n >= from && n < to && !yield(n) {
					return
				}
			}
		}
	}
}

// Nth returns the member that has n others below it. There must be one.
func (b Bits) Nth(n int64) uint32 {
	for i, word := range b {
		if count := int64(bits.OnesCount64(word)); n >= count {
			n -= count
			continue
		}
		for range n {
			word &= word - 1
		}
		return uint32(64*i + bits.TrailingZeros64(word))
	}
	panic("the set has too few members")
}

// Count returns the size of the set.
func (b Bits) Count() (count int64) {
	for _, word := range b {
		count += int64(bits.OnesCount64(word))
	}
	return count
}

// Union returns a new set with the numbers of both.
func Union(a, b Bits) Bits {
	both := make(Bits, max(len(a), len(b)))
	copy(both, a)
	for i, word := range b {
		both[i] |= word
	}
	return both
}

// DropFirst removes up to n of the least numbers, and returns how many it did.
func (b Bits) DropFirst(n int64) (dropped int64) {
	for i := 0; i < len(b) && dropped < n; i++ {
		if count := int64(bits.OnesCount64(b[i])); dropped+count <= n {
			b[i], dropped = 0, dropped+count
		}
		for ; b[i] != 0 && dropped < n; dropped++ {
			b[i] &= b[i] - 1
		}
	}
	return dropped
}

// Ranks numbers the members of a set from 0.
type Ranks struct {
	set    Bits
	before []uint32
}

// Ranks returns the set's ranks. The set must not change afterwards.
func (b Bits) Ranks() *Ranks {
	r, count := &Ranks{set: b, before: make([]uint32, len(b))}, 0
	for i, word := range b {
		r.before[i] = uint32(count)
		count += bits.OnesCount64(word)
	}
	return r
}

// Of returns how many members are less than n, for which the set has room.
func (r *Ranks) Of(n uint32) uint32 {
	return r.before[n/64] + uint32(bits.OnesCount64(r.set[n/64]&(1<<(n%64)-1)))
}

// Walk goes through the members of the sets of some groups, in order.
type Walk struct {
	sets        []Bits
	group, next int
	word        uint64
}

// NewWalk starts at a member.
func NewWalk(sets []Bits, from Ref) *Walk {
	word := sets[from.Group()][from.Row()/64] &^ (1<<(from.Row()%64) - 1)
	return &Walk{sets: sets, group: from.Group(), next: int(from.Row()/64) + 1, word: word}
}

// Take appends the next refs until there are n, or none is left.
func (w *Walk) Take(refs []Ref, n int) []Ref {
	for len(refs) < n && w.group < len(w.sets) {
		switch set := w.sets[w.group]; {
		case w.word != 0:
			refs = append(refs, NewRef(w.group, uint32(64*(w.next-1)+bits.TrailingZeros64(w.word))))
			w.word &= w.word - 1
		case w.next < len(set):
			w.word, w.next = set[w.next], w.next+1
		default:
			w.group, w.next = w.group+1, 0
		}
	}
	return refs
}
