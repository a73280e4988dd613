// Package fingerprint hashes rows into 128 bits, a column at a time.
//
// Two rows of one schema have the same [Sum] if their values are equal: floats
// by their bits with all NaNs alike, maps in any order, and whatever lies under
// a null. Otherwise they differ, but for a chance near 2^-120. The hash is keyed
// by a secret, so a table's contents cannot force a collision, and sums mean
// nothing to a [Hasher] with another secret.
package fingerprint

import (
	"math/bits"
	"math/rand/v2"

	"github.com/feedd/feedd/differ/internal/column"
)

// Sum is a fingerprint. Each half is a hash of its own.
type Sum struct{ Hi, Lo uint64 }

// Hasher makes sums. It is safe for concurrent use.
type Hasher struct {
	start Sum
	// A value, a null and a pair of words each have their own multipliers, so that none can pass for another.
	word, null, pair Sum
	// size is added for each byte of a long string, so that its words cannot pass for those of another size.
	size Sum
	seed uint64
}

// Plus returns the total of two sums. See [Hasher.Addends].
func (s Sum) Plus(other Sum) Sum { return Sum{s.Hi + other.Hi, s.Lo + other.Lo} }

// Minus undoes [Sum.Plus].
func (s Sum) Minus(other Sum) Sum { return Sum{s.Hi - other.Hi, s.Lo - other.Lo} }

// NewHasher returns the hasher of a secret, which must be random.
func NewHasher(secret [32]byte) *Hasher {
	random := rand.NewChaCha8(secret)
	draw := func() Sum { return Sum{random.Uint64() | 1<<63 | 1, random.Uint64() | 1<<63 | 1} }
	return &Hasher{start: draw(), word: draw(), null: draw(), pair: draw(), size: draw(), seed: random.Uint64()}
}

func fold(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}

func (s Sum) mix(value uint64, by Sum) Sum {
	return Sum{fold(s.Hi^value, by.Hi), fold(s.Lo^value, by.Lo)}
}

func (s Sum) mixPair(first, second uint64, by Sum) Sum {
	return Sum{fold(s.Hi^first, by.Hi^second), fold(s.Lo^first, by.Lo^second)}
}

// Rows sets each of sums to the fingerprint of its row of the columns.
func (h *Hasher) Rows(sums []Sum, columns []column.View) {
	h.reset(sums)
	for i := range columns {
		h.column(sums, &columns[i])
	}
}

// Addends is [Hasher.Rows] with sums that can be added up, and returns their total.
// Two bags of rows have the same total if they are equal, in whatever order.
func (h *Hasher) Addends(sums []Sum, columns []column.View) (total Sum) {
	h.Rows(sums, columns)
	return h.addUp(sums)
}

// Total returns what [Hasher.Addends] does, for a batch.
func (h *Hasher) Total(batch column.Batch) Sum {
	sums := Scratch(batch.Len)
	defer Recycle(sums)
	return h.Addends(*sums, batch.Columns)
}

// addUp mixes each sum twice more before it adds it, since one product is close enough
// to linear that the sums of two rows with their last values swapped could add up alike.
func (h *Hasher) addUp(sums []Sum) (total Sum) {
	start, pair, word := h.start, h.pair, h.word
	for i, sum := range sums {
		sum = start.mixPair(sum.Hi, sum.Lo, pair)
		sum = sum.mix(0, word)
		sums[i], total = sum, total.Plus(sum)
	}
	return total
}

// Keys is [Hasher.Rows] for the fields at the ends of paths through structs.
// A field of a null struct is null.
func (h *Hasher) Keys(sums []Sum, columns []column.View, paths [][]int) {
	h.reset(sums)
	if len(sums) == 0 {
		return
	}
	for _, path := range paths {
		h.field(sums, &columns[path[0]], path[1:])
	}
}

// NullKey returns the sum of a key of one field that is null.
func (h *Hasher) NullKey() Sum { return h.start.mix(0, h.null) }

func (h *Hasher) reset(sums []Sum) {
	start := h.start
	for i := range sums {
		sums[i] = start
	}
}

func (h *Hasher) field(sums []Sum, view *column.View, path []int) {
	if len(path) == 0 {
		h.column(sums, view)
		return
	}
	h.unlessNull(sums, view, func() { h.field(sums, &view.Children[path[0]], path[1:]) })
}

// unlessNull runs mix over all rows, then makes it as if those that are null in view had had one null instead.
func (h *Hasher) unlessNull(sums []Sum, view *column.View, mix func()) {
	if !view.MayBeNull() {
		mix()
		return
	}
	before := Scratch(len(sums))
	defer Recycle(before)
	copy(*before, sums)
	mix()
	null := h.null
	for row := range view.Nulls {
		sums[row] = (*before)[row].mix(0, null)
	}
}
