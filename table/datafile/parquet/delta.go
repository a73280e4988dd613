package parquet

import (
	"encoding/binary"

	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// deltaNumbers decodes DELTA_BINARY_PACKED. Sums wrap around, so 32-bit numbers are the low half of 64-bit ones.
type deltaNumbers struct {
	data  []byte
	width int
	// undecoded counts the numbers that are not yet in the window, and inMiniblock those of them in the current miniblock.
	undecoded, inMiniblock    int
	miniblocks, miniblockSize int
	// bitWidths holds the widths of the block's remaining miniblocks.
	bitWidths      []byte
	bitWidth       int
	minDelta, last int64
	window         [128]int64
	at, decoded    int
}

func errDelta() error { return stored.Damaged("a delta-encoded page cannot be parsed") }

func (d *deltaNumbers) uvarint() (uint64, bool) {
	n, size := binary.Uvarint(d.data)
	d.data = d.data[max(size, 0):]
	return n, size > 0
}

// start reads the header of at most limit numbers.
func (d *deltaNumbers) start(data []byte, limit int) error {
	d.data = data
	var header [4]uint64
	for i := range header {
		var ok bool
		if header[i], ok = d.uvarint(); !ok {
			return errDelta()
		}
	}
	blockSize, miniblocks, count := header[0], header[1], header[2]
	if blockSize == 0 || blockSize > 1<<30 || miniblocks == 0 || miniblocks > blockSize || blockSize%(8*miniblocks) != 0 || count > uint64(limit) {
		return errDelta()
	}
	d.miniblocks, d.miniblockSize, d.last = int(miniblocks), int(blockSize/miniblocks), unzigzag(header[3])
	if count > 0 {
		d.window[0], d.decoded, d.undecoded = d.last, 1, int(count)-1
	}
	return nil
}

func (d *deltaNumbers) left() int { return d.undecoded + d.decoded - d.at }

func (d *deltaNumbers) nextMiniblock() bool {
	if len(d.bitWidths) == 0 {
		minDelta, ok := d.uvarint()
		if !ok || len(d.data) < d.miniblocks {
			return false
		}
		d.minDelta, d.bitWidths, d.data = unzigzag(minDelta), d.data[:d.miniblocks], d.data[d.miniblocks:]
	}
	d.bitWidth, d.bitWidths, d.inMiniblock = int(d.bitWidths[0]), d.bitWidths[1:], d.miniblockSize
	return d.bitWidth <= 64
}

// next returns between 1 and n numbers, or none if the page lacks them.
func (d *deltaNumbers) next(n int) []int64 {
	if d.at == d.decoded && !d.decode() {
		return nil
	}
	numbers := d.window[d.at:min(d.at+n, d.decoded)]
	d.at += len(numbers)
	return numbers
}

func (d *deltaNumbers) decode() bool {
	if d.undecoded == 0 || d.inMiniblock == 0 && !d.nextMiniblock() {
		return false
	}
	n := min(d.undecoded, d.inMiniblock, len(d.window))
	if n*d.bitWidth > 8*len(d.data) {
		return false
	}
	unpackInts(d.window[:n], d.data, d.bitWidth)
	last := d.last
	for i, delta := range d.window[:n] {
		last += d.minDelta + delta
		d.window[i] = last
	}
	d.last, d.at, d.decoded = last, 0, n
	if d.undecoded -= n; d.undecoded == 0 {
		n = d.inMiniblock // the last miniblock is padded
	}
	d.inMiniblock -= n
	d.data = d.data[min(len(d.data), n/8*d.bitWidth):]
	return true
}

func (d *deltaNumbers) read(out *values, n int) error {
	for n > 0 {
		numbers := d.next(n)
		if numbers == nil {
			return errDelta()
		}
		if to := out.data.Extend(len(numbers) * d.width); d.width == 8 {
			copy(buffer.As[int64](to), numbers)
		} else {
			narrow := buffer.As[int32](to)
			for i, number := range numbers {
				narrow[i] = int32(number)
			}
		}
		n -= len(numbers)
	}
	return nil
}

func (d *deltaNumbers) skip(n int) error {
	for n > 0 {
		numbers := d.next(n)
		if numbers == nil {
			return errDelta()
		}
		n -= len(numbers)
	}
	return nil
}

// startLengths starts on lengths, and looks ahead for the greatest of them and the bytes that follow them.
func (d *deltaNumbers) startLengths(data []byte, limit int) (greatest int, rest []byte, err error) {
	if err := d.start(data, limit); err != nil {
		return 0, nil, err
	}
	ahead := *d
	for ahead.left() > 0 {
		lengths := ahead.next(ahead.left())
		if lengths == nil {
			return 0, nil, errDelta()
		}
		for _, length := range lengths {
			greatest = max(greatest, int(uint32(length)))
		}
	}
	return greatest, ahead.data, nil
}

// deltaBytes decodes DELTA_LENGTH_BYTE_ARRAY, and DELTA_BYTE_ARRAY, in which a value starts with a prefix of the last.
type deltaBytes struct {
	prefixes, suffixes deltaNumbers
	prefixed           bool
	// width is that of a fixed-length type, or 0.
	width      int
	data, last []byte
}

func newDeltaBytes(data []byte, count, width int, prefixed bool) (d *deltaBytes, longest int, err error) {
	d = &deltaBytes{prefixed: prefixed, width: width}
	var prefix int
	if prefixed {
		if prefix, data, err = d.prefixes.startLengths(data, count); err != nil {
			return nil, 0, err
		}
	}
	longest, d.data, err = d.suffixes.startLengths(data, count)
	return d, prefix + longest, err
}

// next returns a value that is good until the next call.
func (d *deltaBytes) next() ([]byte, bool) {
	length := d.suffixes.next(1)
	if length == nil || int(uint32(length[0])) > len(d.data) {
		return nil, false
	}
	value := d.data[:uint32(length[0])]
	if d.data = d.data[len(value):]; !d.prefixed {
		return value, true
	}
	if length = d.prefixes.next(1); length == nil || int(uint32(length[0])) > len(d.last) {
		return nil, false
	}
	d.last = append(d.last[:uint32(length[0])], value...)
	return d.last, d.width == 0 || len(d.last) == d.width
}

func (d *deltaBytes) read(out *values, n int) error {
	var ends []int32
	if d.width == 0 {
		ends = out.addEnds(n)
	}
	for i := range n {
		value, ok := d.next()
		if !ok {
			return errDelta()
		}
		if out.data.Append(value); d.width == 0 {
			ends[i] = int32(len(out.data.Bytes))
		}
	}
	return nil
}

func (d *deltaBytes) skip(n int) error {
	for range n {
		if _, ok := d.next(); !ok {
			return errDelta()
		}
	}
	return nil
}
