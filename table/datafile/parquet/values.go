package parquet

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/codec"
	"github.com/feedd/feedd/table/datafile/stored"
)

// values holds decoded values in their physical type, without the nulls between them.
type values struct {
	data buffer.Buffer
	// ends holds, for byte arrays, a 0 and then the int32 offset in data at which each one ends.
	ends buffer.Buffer
}

func newValues(allocator memory.Allocator) values {
	return values{data: buffer.New(allocator, 0), ends: buffer.New(allocator, 0)}
}

// addEnds adds n offsets for the caller to set.
func (v *values) addEnds(n int) []int32 {
	if len(v.ends.Bytes) == 0 {
		clear(v.ends.Extend(4))
	}
	return buffer.As[int32](v.ends.Extend(4 * n))
}

func (v *values) release() {
	v.data.Release()
	v.ends.Release()
}

// decoder reads the values of one page, whose bytes have slack after them.
type decoder interface {
	read(out *values, n int) error
	skip(n int) error
}

// newDecoder starts on a page that has at most count values and no dictionary. It also returns the most that one value
// adds to the output, or 0 if all of them together are too few bytes to matter.
func newDecoder(column *node, encoding int, data []byte, count int) (d decoder, longest int, err error) {
	width := column.width()
	switch kind := column.physical; {
	case len(data) == 0: // a page of nulls need not even hold its encoding's header
		return &plainFixed{width: 1}, width, nil
	case kind == typeBoolean && encoding == encodingPlain:
		return &booleans{hybrid[byte]{data: data, width: 1, packed: 8 * len(data)}}, width, nil
	case kind == typeBoolean && encoding == encodingRLE:
		data, _, err = cutPrefixed(data)
		return &booleans{newLevels(data, 1)}, width, err
	case kind == typeByteArray && encoding == encodingPlain:
		plain := &plainBytes{data}
		return plain, plain.longest(), nil
	case encoding == encodingPlain:
		return &plainFixed{data, width}, width, nil
	case encoding == encodingStreamSplit && kind != typeBoolean && kind != typeByteArray:
		if len(data)%width != 0 {
			return nil, 0, errShortPage()
		}
		return &streamSplit{data: data, width: width}, width, nil
	case encoding == encodingDelta && (kind == typeInt32 || kind == typeInt64):
		numbers := &deltaNumbers{width: width}
		return numbers, width, numbers.start(data, count)
	case encoding == encodingDeltaLength && kind == typeByteArray,
		encoding == encodingDeltaBytes && (kind == typeByteArray || kind == typeFixed):
		return newDeltaBytes(data, count, width, encoding == encodingDeltaBytes)
	default:
		return nil, 0, stored.Unsupported("a page has the encoding %d, which feedd does not read for its type; rewrite the file", encoding)
	}
}

// cutPrefixed splits off bytes that follow their 32-bit length.
func cutPrefixed(data []byte) (head, rest []byte, err error) {
	if len(data) < 4 || int(binary.LittleEndian.Uint32(data)) > len(data)-4 {
		return nil, nil, errShortPage()
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

type plainFixed struct {
	data  []byte
	width int
}

func (d *plainFixed) read(out *values, n int) error {
	data := d.data
	err := d.skip(n)
	if err == nil {
		out.data.Append(data[:n*d.width])
	}
	return err
}

func (d *plainFixed) skip(n int) error {
	if n*d.width > len(d.data) {
		return errShortPage()
	}
	d.data = d.data[n*d.width:]
	return nil
}

type plainBytes struct{ data []byte }

func (d *plainBytes) longest() (longest int) {
	if len(d.data) <= stored.BatchBytes/8 {
		return 0
	}
	for at := 0; at+4 <= len(d.data); {
		size := int(binary.LittleEndian.Uint32(d.data[at:]))
		longest, at = max(longest, size), at+4+size
	}
	return longest
}

// shortValue is the length up to which a value is copied as whole words, running over into the slack.
const shortValue = 32

func copyShort(to, from *[shortValue]byte) {
	*(*[16]byte)(to[:]) = [16]byte(from[:])
	*(*[16]byte)(to[16:]) = [16]byte(from[16:])
}

func (d *plainBytes) read(out *values, n int) error {
	ends, limit := out.addEnds(n), len(d.data)
	from, at := d.data[:limit+codec.Slack], 0
	to, end := out.data.Room(), len(out.data.Bytes)
	for i := range ends {
		size := int(binary.LittleEndian.Uint32(from[at : at+4]))
		if at += 4; size > limit-at {
			return errShortPage()
		}
		if end+size+shortValue > len(to) {
			out.data.Bytes = to[:end]
			out.data.Reserve(size + shortValue)
			to = out.data.Room()
		}
		if size <= shortValue {
			copyShort((*[shortValue]byte)(to[end:end+shortValue]), (*[shortValue]byte)(from[at:at+shortValue]))
		} else {
			copy(to[end:], from[at:at+size])
		}
		at, end = at+size, end+size
		ends[i] = int32(end)
	}
	d.data, out.data.Bytes = d.data[at:], to[:end]
	return nil
}

func (d *plainBytes) skip(n int) error {
	data, at := d.data, 0
	for ; n > 0 && at+4 <= len(data); n-- {
		at += 4 + int(binary.LittleEndian.Uint32(data[at:at+4]))
	}
	if n > 0 || at > len(data) {
		return errShortPage()
	}
	d.data = data[at:]
	return nil
}

// booleans yields a byte for each value.
type booleans struct{ bits hybrid[byte] }

func (d *booleans) read(out *values, n int) error { return d.bits.read(out.data.Extend(n)) }

func (d *booleans) skip(n int) (err error) {
	var unused [256]byte
	for ; n > 0 && err == nil; n -= len(unused) {
		err = d.bits.read(unused[:min(n, len(unused))])
	}
	return err
}

// streamSplit reads a page that holds the first byte of every value, then the second, and so on.
type streamSplit struct {
	data      []byte
	width, at int
}

func (d *streamSplit) read(out *values, n int) error {
	first := d.at
	if err := d.skip(n); err != nil {
		return err
	}
	to, count := out.data.Extend(n*d.width), len(d.data)/d.width
	for stream := range d.width {
		for i, b := range d.data[stream*count+first:][:n] {
			to[i*d.width+stream] = b
		}
	}
	return nil
}

func (d *streamSplit) skip(n int) error {
	if d.at += n; d.at*d.width > len(d.data) {
		return errShortPage()
	}
	return nil
}
