package parquet

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/parquet-go/bitpack"

	"github.com/feedd/feedd/table/datafile/stored"
)

// hybrid decodes runs that are either one repeated number or groups of eight bit-packed ones.
// Its data must have slack after it.
type hybrid[T byte | int32] struct {
	data  []byte
	width int
	// repeats and packed are how many numbers are left in the current run, by its kind.
	repeats, packed int
	value           T
	// group holds the numbers of a group that was read in part. The last grouped of them are left.
	group   [8]T
	grouped int
}

func errShortPage() error { return stored.Damaged("a page ends before its last value") }

// newLevels returns a decoder of levels that go up to highest.
func newLevels(data []byte, highest byte) hybrid[byte] {
	return hybrid[byte]{data: data, width: bits.Len8(highest)}
}

// nextRun reports false at the end of the data.
func (h *hybrid[T]) nextRun() bool {
	header, size := binary.Uvarint(h.data)
	if size <= 0 || header > math.MaxUint32 {
		return false
	}
	h.data = h.data[size:]
	if header&1 == 1 {
		// Some writers leave out the padding of the last group.
		if h.packed = int(header>>1) * 8; h.packed*h.width > 8*len(h.data) {
			h.packed = 8 * len(h.data) / h.width
		}
		return true
	}
	size = (h.width + 7) / 8
	if size > len(h.data) {
		return false
	}
	value := binary.LittleEndian.Uint32(h.data[:4]) & uint32(1<<(8*size)-1)
	h.repeats, h.value, h.data = int(header>>1), T(value), h.data[size:]
	return uint64(value)>>h.width == 0
}

// startsWith reports whether a new decoder's first n numbers are one run of value.
func (h *hybrid[T]) startsWith(value T, n int) bool {
	probe := *h
	return probe.nextRun() && probe.repeats >= n && probe.value == value
}

func (h *hybrid[T]) read(out []T) error {
	for len(out) > 0 {
		n := 0
		switch {
		case h.grouped > 0:
			n = copy(out, h.group[8-h.grouped:])
			h.grouped -= n
		case h.repeats > 0:
			n = min(len(out), h.repeats)
			fill(out[:n], h.value)
			h.repeats -= n
		case min(len(out), h.packed) >= 8:
			n = min(len(out), h.packed) &^ 7
			h.unpack(out[:n])
		case h.packed > 0:
			h.grouped = min(h.packed, 8)
			h.unpack(h.group[8-h.grouped:])
		case !h.nextRun():
			return errShortPage()
		}
		out = out[n:]
	}
	return nil
}

func (h *hybrid[T]) unpack(out []T) {
	switch out := any(&out).(type) {
	case *[]int32:
		unpackInts(*out, h.data, h.width)
	case *[]byte:
		unpackBytes(*out, h.data, h.width)
	}
	h.packed -= len(out)
	h.data = h.data[min(len(h.data), (len(out)+7)/8*h.width):]
}

func unpackInts[T int32 | int64](out []T, data []byte, width int) {
	if width == 0 {
		clear(out)
		return
	}
	bitpack.Unpack(out, data[:cap(data)], uint(width))
}

// unpackBytes unpacks numbers of at most 8 bits.
func unpackBytes(out, data []byte, width int) {
	data = data[:cap(data)]
	for ; width == 1 && len(out) >= 8; out, data = out[8:], data[1:] {
		// Each byte keeps one bit of its copy, which the addition carries to its top.
		spread := uint64(data[0]) * 0x0101010101010101 & 0x8040201008040201
		binary.LittleEndian.PutUint64(out, (spread+0x7f7f7f7f7f7f7f7f)>>7&0x0101010101010101)
	}
	for i := range out {
		bit := i * width
		out[i] = byte(binary.LittleEndian.Uint16(data[bit/8:]) >> (bit % 8) & (1<<width - 1))
	}
}

func fill[T any](out []T, value T) {
	const seed = 16
	for i := range out[:min(len(out), seed)] {
		out[i] = value
	}
	for n := seed; n < len(out); n *= 2 {
		copy(out[n:], out[:n])
	}
}
