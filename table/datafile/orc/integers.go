package orc

import (
	"encoding/binary"
	"slices"

	"github.com/feedd/feedd/table/datafile/stored"
)

// integers decodes the two versions of integer run-length encoding.
type integers struct {
	*stream
	signed bool
}

func newIntegers(s *stream, signed, version2 bool) *runs[int64] {
	d := integers{s, signed}
	if version2 {
		return &runs[int64]{stream: s, appendRun: d.appendRunV2}
	}
	return &runs[int64]{stream: s, appendRun: d.appendRunV1}
}

func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

func (d integers) value(n uint64) int64 {
	if d.signed {
		return unzigzag(n)
	}
	return int64(n)
}

func (d integers) appendRunV1(values []int64) []int64 {
	header := int(int8(d.byte()))
	if header < 0 {
		for range -header {
			values = append(values, d.value(d.uvarint()))
		}
		return values
	}
	values, run := extend(values, header+minRepeats)
	step := int64(int8(d.byte()))
	progression(run, d.value(d.uvarint()), step)
	return values
}

func progression(run []int64, value, step int64) {
	for i := range run {
		run[i] = value
		value += step
	}
}

// The kinds of run in version 2.
const (
	shortRepeat = iota
	direct
	patchedBase
	delta
)

// widths are the bits that a packed value can have, by their code.
var widths = [32]int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56, 64}

func (d integers) appendRunV2(values []int64) []int64 {
	header := int(d.byte())
	if header>>6 == shortRepeat {
		values, run := extend(values, header&7+minRepeats)
		fill(run, d.value(d.bigEndian(header>>3+1)))
		return values
	}
	widthCode := header >> 1 & 31
	values, run := extend(values, header&1<<8+int(d.byte())+1)
	switch header >> 6 {
	case direct:
		d.unpack(run, widths[widthCode])
		if d.signed {
			for i, n := range run {
				run[i] = unzigzag(uint64(n))
			}
		}
	case patchedBase:
		d.readPatched(run, widths[widthCode])
	case delta:
		d.readDeltas(run, widthCode)
	}
	return values
}

func (d integers) bigEndian(bytes int) (n uint64) {
	for range bytes {
		n = n<<8 | uint64(d.byte())
	}
	return n
}

// unpack reads values of a width from [widths], each of which lies within the 8 bytes from its first.
func (d integers) unpack(run []int64, width int) {
	packed := d.take((len(run)*width + 7) / 8)
	packed = packed[:len(packed)+8]
	for i := range run {
		bit := uint(i * width)
		run[i] = int64(binary.BigEndian.Uint64(packed[bit/8:]) << (bit % 8) >> (uint(64-width) % 64))
	}
}

func (d integers) readDeltas(run []int64, widthCode int) {
	first := d.value(d.uvarint())
	step := unzigzag(d.uvarint())
	if widthCode == 0 || len(run) <= 2 {
		progression(run, first, step)
		return
	}
	d.unpack(run[2:], widths[widthCode])
	run[0], run[1] = first, first+step
	sign, value := step>>63|1, run[1]
	for i := 2; i < len(run); i++ {
		value += sign * run[i]
		run[i] = value
	}
}

// readPatched reads offsets from a base, and a list of the high bits of the few that did not fit the width.
func (d integers) readPatched(run []int64, width int) {
	third, fourth := int(d.byte()), int(d.byte())
	baseBytes, patchWidth, gapWidth := third>>5+1, widths[third&31], fourth>>5+1
	signBit := uint64(1) << (8*baseBytes - 1)
	magnitude := d.bigEndian(baseBytes)
	base := int64(magnitude &^ signBit)
	if magnitude&signBit != 0 {
		base = -base
	}
	d.unpack(run, width)
	code, _ := slices.BinarySearch(widths[:], patchWidth+gapWidth)
	if code == len(widths) {
		d.in.fail(stored.Damaged("a patch of an integer is longer than 64 bits"))
		return
	}
	var list [31]int64
	patches, at := list[:fourth&31], uint64(0)
	d.unpack(patches, widths[code])
	for _, patch := range patches {
		if at += uint64(patch) >> patchWidth; at >= uint64(len(run)) {
			d.in.fail(stored.Damaged("a patch lies outside its run of integers"))
			return
		}
		run[at] |= patch & (1<<patchWidth - 1) << width
	}
	for i := range run {
		run[i] += base
	}
}
