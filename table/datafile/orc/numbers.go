package orc

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// fixed is the values of a type whose slots have one width.
type fixed[T any] struct {
	dataType arrow.DataType
	sources  []source
	// decode fills out with the next values.
	decode func(out []T)
	slots  buffer.Buffer
}

func newFixed[T any](c *column, dataType arrow.DataType, decode func([]T), sources ...source) *fixed[T] {
	c.sources = append(c.sources, sources...)
	return &fixed[T]{dataType: dataType, sources: sources, decode: decode, slots: buffer.New(c.allocator, 0)}
}

func (f *fixed[T]) skip(n int64) {
	for _, s := range f.sources {
		s.skip(n)
	}
}

func (f *fixed[T]) width() int {
	var value T
	return int(unsafe.Sizeof(value))
}

func (f *fixed[T]) measure(n, _ int64) int64 { return n * int64(max(f.width()-slotBytes, 0)) }

func (f *fixed[T]) read(valid []byte, n int) {
	slots := buffer.As[T](f.slots.Extend(len(valid) * f.width()))
	f.decode(slots[:n])
	spread(slots, valid, n)
}

func (f *fixed[T]) finish(length, nulls int, bitmap *memory.Buffer) arrow.ArrayData {
	return buffer.Array(f.dataType, length, nulls, []*memory.Buffer{bitmap, f.slots.Finish()})
}

func (f *fixed[T]) release() { f.slots.Release() }

// booleans collects a byte for each slot, and packs them at the end.
type booleans struct {
	*fixed[byte]
	allocator memory.Allocator
}

func (b booleans) finish(length, nulls int, bitmap *memory.Buffer) arrow.ArrayData {
	defer b.slots.Release()
	return buffer.Array(b.dataType, length, nulls, []*memory.Buffer{bitmap, pack(b.allocator, b.slots.Bytes)})
}

func newNumbers(c *column, k kind, dataType arrow.DataType) values {
	switch k {
	case booleanKind:
		data := newBits(c.stream(dataStream))
		return booleans{newFixed(c, dataType, func(out []byte) { copy(out, data.consume(len(out))) }, data), c.allocator}
	case byteKind:
		data := newByteRuns(c.stream(dataStream))
		return newFixed(c, dataType, func(out []int32) {
			for i, value := range data.consume(len(out)) {
				out[i] = int32(int8(value))
			}
		}, data)
	case floatKind:
		return newFloats[float32](c, dataType, 4)
	case doubleKind:
		return newFloats[float64](c, dataType, 8)
	case longKind:
		data := c.integers(dataStream, true)
		return newFixed(c, dataType, func(out []int64) { copy(out, data.consume(len(out))) }, data)
	default:
		data := c.integers(dataStream, true)
		return newFixed(c, dataType, func(out []int32) {
			for i, value := range data.consume(len(out)) {
				if out[i] = int32(value); int64(out[i]) != value {
					c.in.fail(stored.Damaged("a column of 32-bit integers holds a larger one"))
				}
			}
		}, data)
	}
}

// newFloats copies bytes, since ORC and Arrow both keep floats little-endian.
func newFloats[T float32 | float64](c *column, dataType arrow.DataType, width int64) values {
	data := plain{c.stream(dataStream), width}
	return newFixed(c, dataType, func(out []T) { data.read(arrow.GetBytes(out)) }, data)
}
