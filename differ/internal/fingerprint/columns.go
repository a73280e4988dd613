package fingerprint

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/differ/internal/column"
)

// The bits of positive infinity. Anything above them, but for the sign, is a NaN.
const (
	infinity32 = 0x7f800000
	infinity64 = 0x7ff0000000000000
)

// column mixes each row's value into its sum.
func (h *Hasher) column(sums []Sum, view *column.View) {
	switch view.Shape {
	case column.Null:
		for row := range sums {
			sums[row] = sums[row].mix(0, h.null)
		}
	case column.Bool:
		h.booleans(sums, view)
	case column.Fixed:
		h.fixed(sums, view)
	case column.Bytes:
		h.strings(sums, view)
	case column.Struct:
		h.unlessNull(sums, view, func() { h.fields(sums, view) })
	case column.List, column.Map:
		h.collections(sums, view)
	}
}

func (h *Hasher) booleans(sums []Sum, view *column.View) {
	for row := range sums {
		switch {
		case view.IsNull(row):
			sums[row] = sums[row].mix(0, h.null)
		case view.IsTrue(row):
			sums[row] = sums[row].mix(1, h.word)
		default:
			sums[row] = sums[row].mix(0, h.word)
		}
	}
}

func (h *Hasher) fixed(sums []Sum, view *column.View) {
	switch width := view.Width; width {
	case 4:
		words(h, sums, view, arrow.Uint32Traits.CastFromBytes(view.Values), infinity32)
	case 8:
		words(h, sums, view, arrow.Uint64Traits.CastFromBytes(view.Values), infinity64)
	case 16:
		h.unlessNull(sums, view, func() { mixPairs(sums, arrow.GetData[decimal128.Num](view.Values), h.pair) })
	default:
		h.unlessNull(sums, view, func() {
			for row := range sums {
				sums[row] = h.bytes(sums[row], view.Values[row*width:(row+1)*width])
			}
		})
	}
}

func words[W uint32 | uint64](h *Hasher, sums []Sum, view *column.View, values []W, infinity W) {
	h.unlessNull(sums, view, func() {
		if view.Float {
			mixFloats(sums, values, h.word, infinity)
		} else {
			mixWords(sums, values, h.word)
		}
	})
}

// The loops over values are functions of their own, and leave nulls to the caller, so that all they use stays in registers.

//go:noinline
func mixWords[W uint32 | uint64](sums []Sum, values []W, by Sum) {
	for row, value := range values[:len(sums)] {
		sums[row] = sums[row].mix(uint64(value), by)
	}
}

//go:noinline
func mixFloats[W uint32 | uint64](sums []Sum, values []W, by Sum, infinity W) {
	for row, value := range values[:len(sums)] {
		if value<<1 > infinity<<1 {
			value = infinity + 1
		}
		sums[row] = sums[row].mix(uint64(value), by)
	}
}

//go:noinline
func mixPairs(sums []Sum, values []decimal128.Num, by Sum) {
	for row, value := range values[:len(sums)] {
		sums[row] = sums[row].mixPair(value.LowBits(), uint64(value.HighBits()), by)
	}
}

// shortMasks has, for each size below 16, the bits of two words that a string of that size fills.
var shortMasks = func() (masks [16][2]uint64) {
	for size := range masks {
		masks[size] = [2]uint64{1<<(8*size) - 1, 1<<(8*max(size, 8)-64) - 1}
	}
	return masks
}()

func (h *Hasher) strings(sums []Sum, view *column.View) {
	offsets, values := view.Offsets[:len(sums)+1], view.Values
	h.unlessNull(sums, view, func() {
		for row := 0; row < len(sums); row++ {
			if row += mixShort(sums[row:], offsets[row:], values, h.pair); row < len(sums) {
				row += h.mixMedium(sums[row:], offsets[row:], values)
			}
			if row < len(sums) {
				sums[row] = h.bytes(sums[row], values[offsets[row]:offsets[row+1]])
			}
		}
	})
}

// mixShort does what [Hasher.bytes] does for as many rows as have fewer than 16 bytes, and returns their number.
// Reading past a value and masking spares a branch on its size, which no predictor can guess.
func mixShort(sums []Sum, offsets []int32, values []byte, by Sum) int {
	start := int(offsets[0])
	for row, end := range offsets[1:][:len(sums)] {
		size := uint(int(end) - start)
		if size >= 16 || start+16 > len(values) {
			return row
		}
		window, mask := values[start:start+16], &shortMasks[size]
		first, second := binary.LittleEndian.Uint64(window)&mask[0], binary.LittleEndian.Uint64(window[8:])&mask[1]
		sums[row], start = sums[row].mixPair(first, second|uint64(size)<<56, by), int(end)
	}
	return len(sums)
}

// mixMedium is [mixShort] for rows of 16 to 32 bytes.
func (h *Hasher) mixMedium(sums []Sum, offsets []int32, values []byte) int {
	start := int(offsets[0])
	for row, end := range offsets[1:][:len(sums)] {
		value := values[start:end]
		if len(value) < 16 || len(value) > 32 {
			return row
		}
		sum := h.sized(sums[row], len(value)).mixBlock(value, h.pair)
		sums[row], start = sum.mixBlock(value[len(value)-16:], h.pair), int(end)
	}
	return len(sums)
}

func (h *Hasher) sized(sum Sum, size int) Sum {
	return sum.Plus(Sum{uint64(size) * h.size.Hi, uint64(size) * h.size.Lo})
}

// mixBlock mixes in the first 16 bytes.
func (s Sum) mixBlock(block []byte, by Sum) Sum {
	words := (*[16]byte)(block)
	first, second := binary.LittleEndian.Uint64(words[:]), binary.LittleEndian.Uint64(words[8:])
	hiHi, hiLo := bits.Mul64(s.Hi^first, by.Hi^second)
	loHi, loLo := bits.Mul64(s.Lo^first, by.Lo^second)
	return Sum{hiHi ^ hiLo, loHi ^ loLo}
}

// bytes pads a short value to a pair of words whose last byte is its size. The last block of a longer one overlaps the others.
func (h *Hasher) bytes(sum Sum, value []byte) Sum {
	const veryLong = 128
	size := len(value)
	if size < 16 {
		var padded [16]byte
		copy(padded[:], value)
		padded[15] = byte(size)
		return sum.mixBlock(padded[:], h.pair)
	}
	if sum = h.sized(sum, size); size > veryLong {
		digest := xxh3.Hash128Seed(value, h.seed)
		return sum.mixPair(digest.Hi, digest.Lo, h.pair)
	}
	sum = sum.mixBlock(value, h.pair)
	for rest := value[16:]; len(rest) > 16; rest = rest[16:] {
		sum = sum.mixBlock(rest, h.pair)
	}
	return sum.mixBlock(value[size-16:], h.pair)
}

// fields mixes in a mark first, so that a struct of nulls is not a null struct.
func (h *Hasher) fields(sums []Sum, view *column.View) {
	for row := range sums {
		sums[row] = sums[row].mix(1, h.word)
	}
	for i := range view.Children {
		h.column(sums, &view.Children[i])
	}
}

// collections mixes in the length, then a list's elements in order, or the total of a map's entries.
func (h *Hasher) collections(sums []Sum, view *column.View) {
	scratch := Scratch(view.Children[0].Len)
	defer Recycle(scratch)
	elements := *scratch
	h.Rows(elements, view.Children)
	for row, sum := range sums {
		if view.IsNull(row) {
			sums[row] = sum.mix(0, h.null)
			continue
		}
		own := elements[view.Offsets[row]:view.Offsets[row+1]]
		sum = sum.mix(uint64(len(own)), h.word)
		if view.Shape == column.Map {
			own = []Sum{h.addUp(own)}
		}
		for _, element := range own {
			sum = sum.mixPair(element.Hi, element.Lo, h.pair)
		}
		sums[row] = sum
	}
}
