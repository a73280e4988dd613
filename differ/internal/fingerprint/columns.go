package fingerprint

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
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
	default:
		for row := range sums {
			value := view.Values[row*width : (row+1)*width]
			switch {
			case view.IsNull(row):
				sums[row] = sums[row].mix(0, h.null)
			case width == 16:
				sums[row] = sums[row].mixPair(binary.LittleEndian.Uint64(value), binary.LittleEndian.Uint64(value[8:]), h.pair)
			default:
				sums[row] = h.bytes(sums[row], value)
			}
		}
	}
}

func words[W uint32 | uint64](h *Hasher, sums []Sum, view *column.View, values []W, infinity W) {
	by, values := h.word, values[:len(sums)]
	if !view.Float && !view.MayBeNull() {
		for row, value := range values {
			sums[row] = sums[row].mix(uint64(value), by)
		}
		return
	}
	for row, value := range values {
		switch {
		case view.IsNull(row):
			sums[row] = sums[row].mix(0, h.null)
		case view.Float && value<<1 > infinity<<1:
			sums[row] = sums[row].mix(uint64(infinity+1), by)
		default:
			sums[row] = sums[row].mix(uint64(value), by)
		}
	}
}

func (h *Hasher) strings(sums []Sum, view *column.View) {
	offsets, values := view.Offsets[:len(sums)+1], view.Values
	for row := range sums {
		start, size := int(offsets[row]), int(offsets[row+1]-offsets[row])
		switch {
		case view.IsNull(row):
			sums[row] = sums[row].mix(0, h.null)
		case size < 16 && start+16 <= len(values):
			// Reading past the value and masking spares a branch on its size, which no predictor can guess.
			window, bitCount := values[start:start+16], uint(8*size)
			first := binary.LittleEndian.Uint64(window) & (1<<bitCount - 1)
			second := binary.LittleEndian.Uint64(window[8:]) & (1<<(max(bitCount, 64)-64) - 1)
			sums[row] = sums[row].mixPair(first, second|uint64(size)<<56, h.pair)
		default:
			sums[row] = h.bytes(sums[row], values[start:start+size])
		}
	}
}

// bytes starts with a pair of words whose last byte is the size of a short value, or marks a long one.
func (h *Hasher) bytes(sum Sum, value []byte) Sum {
	const long, veryLong = 0xff << 56, 128
	size := len(value)
	if size < 16 {
		var padded [16]byte
		copy(padded[:], value)
		padded[15] = byte(size)
		return sum.mixPair(binary.LittleEndian.Uint64(padded[:]), binary.LittleEndian.Uint64(padded[8:]), h.pair)
	}
	sum = sum.mixPair(uint64(size), long, h.pair)
	if size > veryLong {
		digest := xxh3.Hash128Seed(value, h.seed)
		return sum.mixPair(digest.Hi, digest.Lo, h.pair)
	}
	last := value[size-16:]
	for ; len(value) > 16; value = value[16:] {
		sum = sum.mixPair(binary.LittleEndian.Uint64(value), binary.LittleEndian.Uint64(value[8:]), h.pair)
	}
	return sum.mixPair(binary.LittleEndian.Uint64(last), binary.LittleEndian.Uint64(last[8:]), h.pair)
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
	elements := make([]Sum, view.Children[0].Len)
	h.Rows(elements, view.Children)
	for row, sum := range sums {
		if view.IsNull(row) {
			sums[row] = sum.mix(0, h.null)
			continue
		}
		own := elements[view.Offsets[row]:view.Offsets[row+1]]
		sum = sum.mix(uint64(len(own)), h.word)
		if view.Shape == column.Map {
			total := h.total(own)
			own = []Sum{total}
		}
		for _, element := range own {
			sum = sum.mixPair(element.Hi, element.Lo, h.pair)
		}
		sums[row] = sum
	}
}

func (h *Hasher) total(entries []Sum) (total Sum) {
	for _, entry := range entries {
		total = total.Plus(h.addend(entry))
	}
	return total
}
