package parquet

import (
	"encoding/binary"
	"iter"
)

// The types of Thrift's compact protocol.
const (
	wireTrue = iota + 1
	wireFalse
	wireByte
	wireI16
	wireI32
	wireI64
	wireDouble
	wireBinary
	wireList
	wireSet
	wireMap
	wireStruct
	wireUUID
)

const maxThriftDepth = 32

// thrift reads the compact protocol. After a fault every call returns zero, so failed needs checking only at the end.
type thrift struct {
	data []byte
	at   int
	// wire is the type of the value that comes next, or 0 once that has been read.
	wire byte
	// short says that the fault was the end of the data.
	failed, short bool
}

func newThrift(data []byte) *thrift { return &thrift{data: data, wire: wireStruct} }

func (t *thrift) fail() { t.failed, t.at = true, len(t.data) }

func (t *thrift) runOut() {
	t.short = t.short || !t.failed
	t.fail()
}

func (t *thrift) take(n uint64) []byte {
	if n > uint64(len(t.data)-t.at) {
		t.runOut()
		return nil
	}
	t.at += int(n)
	return t.data[t.at-int(n) : t.at]
}

func (t *thrift) byte() byte {
	if b := t.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (t *thrift) uvarint() uint64 {
	n, size := binary.Uvarint(t.data[t.at:])
	switch {
	case size == 0:
		t.runOut()
	case size < 0:
		t.fail()
	default:
		t.at += size
	}
	return n
}

func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

// expect checks that the next value's type lies in a range, and marks the value as read.
func (t *thrift) expect(low, high byte) byte {
	wire := t.wire
	if t.wire = 0; wire < low || wire > high {
		t.fail()
	}
	return wire
}

func (t *thrift) bool() bool { return t.expect(wireTrue, wireFalse) == wireTrue }

func (t *thrift) int64() int64 {
	if t.expect(wireByte, wireI64) == wireByte {
		return int64(int8(t.byte()))
	}
	return unzigzag(t.uvarint())
}

// int reads a number of at most 32 bits.
func (t *thrift) int() int {
	n := t.int64()
	if n != int64(int32(n)) {
		t.fail()
		return 0
	}
	return int(n)
}

func (t *thrift) binary() []byte {
	t.expect(wireBinary, wireBinary)
	return t.take(t.uvarint())
}

// fields yields the ID of each field of a struct. A field that the loop's body does not read is skipped.
func (t *thrift) fields() iter.Seq[int] {
	return func(yield func(int) bool) {
		t.expect(wireStruct, wireStruct)
		for id := t.nextField(0); t.wire != 0 && yield(id); id = t.nextField(id) {
			t.skip(0)
		}
	}
}

// nextField leaves wire at 0 at the end of a struct.
func (t *thrift) nextField(previous int) int {
	header := t.byte()
	if t.wire = header & 15; t.wire != 0 && header>>4 == 0 {
		return int(unzigzag(t.uvarint()))
	}
	return previous + int(header>>4)
}

// items yields once for each item of a list, which the loop's body must read.
func (t *thrift) items() func(func() bool) {
	return func(yield func() bool) {
		t.expect(wireList, wireSet)
		for count, wire := t.listHeader(); count > 0 && !t.failed; count-- {
			if t.wire = wire; !yield() {
				return
			}
		}
	}
}

func (t *thrift) listHeader() (count uint64, wire byte) {
	header := t.byte()
	if count = uint64(header >> 4); count == 15 {
		count = t.uvarint()
	}
	return count, itemWire(header & 15)
}

// itemWire allows for a boolean taking a byte in a collection, and none as a field.
func itemWire(wire byte) byte {
	if wire <= wireFalse {
		return wireByte
	}
	return wire
}

// skip passes over the next value, unless it has been read.
func (t *thrift) skip(depth int) {
	if depth > maxThriftDepth {
		t.fail()
		return
	}
	switch t.wire {
	case 0, wireTrue, wireFalse:
	case wireByte, wireI16, wireI32, wireI64:
		t.int64()
	case wireDouble:
		t.take(8)
	case wireUUID:
		t.take(16)
	case wireBinary:
		t.binary()
	case wireList, wireSet:
		count, wire := t.listHeader()
		t.skipItems(depth, count, wire)
	case wireMap:
		if count := t.uvarint(); count > 0 {
			wires := t.byte()
			t.skipItems(depth, count, itemWire(wires>>4), itemWire(wires&15))
		}
	case wireStruct:
		for t.nextField(0); t.wire != 0; t.nextField(0) {
			t.skip(depth + 1)
		}
	default:
		t.fail()
	}
	t.wire = 0
}

func (t *thrift) skipItems(depth int, count uint64, wires ...byte) {
	for ; count > 0 && !t.failed; count-- {
		for _, t.wire = range wires {
			t.skip(depth + 1)
		}
	}
}
