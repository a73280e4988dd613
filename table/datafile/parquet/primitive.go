package parquet

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// primitive turns a leaf's values into an Arrow array, in place where it can.
func (a *assembler) primitive(column *stored.Column, leaf *entries, n *nulls) (arrow.ArrayData, error) {
	have := column.Field.Type
	if wanted := column.Want.Kind; leaf.column.physical == typeInt96 && (wanted == change.TimestampNano || wanted == change.TimestampTZNano) {
		have = column.Want
	}
	switch {
	case have.Kind == change.Unknown:
		return array.NewData(arrow.Null, n.slots, []*memory.Buffer{nil}, nil, n.slots, 0), nil
	case n.slots-n.count != leaf.present:
		return nil, stored.Damaged("a column's levels do not match its values")
	case have.Kind == change.Boolean:
		spread(&leaf.data, 1, n)
		packed := buffer.New(a.allocator, (n.slots+7)/8)
		clear(packed.Bytes)
		packBits(packed.Bytes, leaf.data.Bytes)
		return n.array(have.Arrow(), packed.Finish()), nil
	case leaf.column.physical == typeByteArray && have.Kind != change.Decimal:
		spreadEnds(&leaf.values, n)
		return n.array(have.Arrow(), leaf.ends.Finish(), leaf.data.Finish()), nil
	}
	if !a.convert(leaf, have.Kind) {
		return nil, stored.Unsupported("its column %q holds a value that is out of range for %s", column.Field.Name, have)
	}
	dataType := have.Arrow()
	spread(&leaf.data, dataType.(arrow.FixedWidthDataType).Bytes(), n)
	return n.array(dataType, leaf.data.Finish()), nil
}

// convert rewrites the values whose physical form is not Arrow's. It reports false if one does not fit.
func (a *assembler) convert(leaf *entries, kind change.Kind) bool {
	switch c := leaf.column; {
	case kind == change.Decimal && c.physical == typeInt32:
		return widenToDecimal[int32](a, leaf)
	case kind == change.Decimal && c.physical == typeInt64:
		return widenToDecimal[int64](a, leaf)
	case kind == change.Decimal:
		return a.bytesToDecimal(leaf)
	case c.physical == typeInt96 && kind == change.TimestampTZ:
		return rewrite(a, leaf, int96Micros)
	case c.physical == typeInt96:
		return rewrite(a, leaf, int96Nanos)
	case c.physical == typeInt32 && kind == change.Time:
		return rewrite(a, leaf, func(ms int32) (int64, bool) { return int64(ms) * 1000, c.unit == millis })
	case c.physical == typeInt32 && kind == change.Long:
		return rewrite(a, leaf, func(n uint32) (int64, bool) { return int64(n), true })
	case c.physical != typeInt64:
		return true
	case c.unit == millis:
		return rewrite(a, leaf, func(ms int64) (int64, bool) { return ms * 1000, ms*1000/1000 == ms })
	case c.unit == nanos && kind == change.Time:
		return rewrite(a, leaf, func(ns int64) (int64, bool) { return ns / 1000, true })
	case c.unsigned:
		return rewrite(a, leaf, func(n int64) (int64, bool) { return n, n >= 0 })
	default:
		return true
	}
}

// replaceData gives a leaf room for its values in another type, and returns the old ones for the caller to release.
func (a *assembler) replaceData(leaf *entries, width int) buffer.Buffer {
	old := leaf.data
	leaf.data = buffer.New(a.allocator, leaf.count*width)
	leaf.data.Bytes = leaf.data.Bytes[:leaf.present*width]
	return old
}

func rewrite[From any](a *assembler, leaf *entries, convert func(From) (int64, bool)) (fits bool) {
	old := a.replaceData(leaf, 8)
	defer old.Release()
	out := buffer.As[int64](leaf.data.Bytes)
	for i, value := range buffer.As[From](old.Bytes) {
		if out[i], fits = convert(value); !fits {
			return false
		}
	}
	return true
}

func widenToDecimal[From int32 | int64](a *assembler, leaf *entries) bool {
	old := a.replaceData(leaf, 16)
	defer old.Release()
	from := buffer.As[From](old.Bytes)
	out := buffer.As[decimal128.Num](leaf.data.Bytes)[:len(from)]
	for i, value := range from {
		out[i] = decimal128.New(int64(value)>>63, uint64(value))
	}
	return true
}

func (a *assembler) bytesToDecimal(leaf *entries) (fits bool) {
	old := a.replaceData(leaf, 16)
	defer old.Release()
	out, ends, width := buffer.As[decimal128.Num](leaf.data.Bytes), buffer.As[int32](leaf.ends.Bytes), leaf.column.width()
	for i := range out {
		from, to := i*width, (i+1)*width
		if width == 0 {
			from, to = int(ends[i]), int(ends[i+1])
		}
		if out[i], fits = stored.Decimal(old.Bytes[from:to]); !fits {
			return false
		}
	}
	return true
}

// splitInt96 returns the days since 1970 and the nanoseconds into the day.
func splitInt96(value [12]byte) (days, ns int64) {
	const unixEpochDay = 2_440_588
	return int64(int32(binary.LittleEndian.Uint32(value[8:]))) - unixEpochDay, int64(binary.LittleEndian.Uint64(value[:]))
}

// int96Micros wraps around, which undoes the same overflow in Spark's writer for the latest timestamps.
func int96Micros(value [12]byte) (int64, bool) {
	days, ns := splitInt96(value)
	return days*86400e6 + ns/1000 + ns%1000>>63, true // rounds down
}

func int96Nanos(value [12]byte) (int64, bool) {
	days, ns := splitInt96(value)
	total := decimal128.FromI64(days).Mul(decimal128.FromI64(86400e9)).Add(decimal128.FromI64(ns))
	return int64(total.LowBits()), total.HighBits() == int64(total.LowBits())>>63
}

// spread moves values apart to their slots, and clears the null ones.
func spread(data *buffer.Buffer, width int, n *nulls) {
	if n.count == 0 {
		return
	}
	data.Extend(n.count * width)
	switch width {
	case 1:
		spreadAs[byte](data.Bytes, n)
	case 4:
		spreadAs[uint32](data.Bytes, n)
	case 8:
		spreadAs[uint64](data.Bytes, n)
	case 16:
		spreadAs[[2]uint64](data.Bytes, n)
	default:
		for slot, left := n.slots-1, n.slots-n.count; slot >= left; slot-- {
			if to := data.Bytes[slot*width:][:width]; n.bitmap.Bytes[slot/8]>>(slot%8)&1 == 0 {
				clear(to)
			} else {
				left--
				copy(to, data.Bytes[left*width:])
			}
		}
	}
}

func spreadAs[T any](data []byte, n *nulls) {
	slots, left := buffer.As[T](data), n.slots-n.count
	// Working backwards eight slots at a time, no value is overwritten before it has moved.
	for first := (n.slots - 1) &^ 7; first >= 0; first -= 8 {
		var group [8]T
		valid := n.bitmap.Bytes[first/8]
		left -= bits.OnesCount8(valid)
		for from := left; valid != 0; from, valid = from+1, valid&(valid-1) {
			group[bits.TrailingZeros8(valid)&7] = slots[from]
		}
		copy(slots[first:], group[:])
	}
}

// spreadEnds makes the ends of byte arrays into Arrow's offsets, in which a null is empty.
func spreadEnds(v *values, n *nulls) {
	v.addEnds(n.count)
	ends, bitmap := buffer.As[int32](v.ends.Bytes), n.bitmap.Bytes
	for slot, left := uint(n.slots), uint(n.slots-n.count); slot > left; {
		ends[slot] = ends[left]
		slot--
		left -= uint(bitmap[slot/8] >> (slot % 8) & 1)
	}
}
