package orc

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// slotBytes is the least that a value is taken to cost, as it is decoded to 64 bits on its way.
const slotBytes = 8

// column decodes one field of a stripe, and collects a batch of it.
//
// The file has an entry for a field only where its parent is not null, and a
// value only where the entry is present. Arrow has a slot for every one.
type column struct {
	in        *input
	layout    *columnLayout
	allocator memory.Allocator
	// sources are in the order of their numbers in the row index.
	sources []source
	// present is nil if every entry has a value.
	present *bits
	values  values
	// valid is 1 or 0 for each slot of the batch.
	valid []byte
	nulls int
}

// values decodes what a column of one type has beside its nulls.
type values interface {
	skip(n int64)
	// measure returns what the next n values add to slotBytes each, without consuming them. It may stop once past limit.
	measure(n, limit int64) int64
	// read adds a slot for each of valid, of which n are set.
	read(valid []byte, n int)
	// finish returns the slots so far, and takes over the bitmap.
	finish(length, nulls int, bitmap *memory.Buffer) arrow.ArrayData
	release()
}

func (c *cursor) openAll(wanted []stored.Column) []*column {
	columns := make([]*column, len(wanted))
	for i, w := range wanted {
		columns[i] = c.open(w)
	}
	return columns
}

func (c *cursor) open(wanted stored.Column) *column {
	h := wanted.Field.Handle.(handle)
	col := &column{in: c.in, layout: &c.layout.columns[h.column], allocator: c.allocator}
	if col.layout.streams[presentStream].length > 0 {
		col.present = track(col, newBits(col.stream(presentStream)))
	}
	switch h.kind {
	case structKind:
		col.values = &structs{fields: c.openAll(wanted.Children)}
	case listKind, mapKind:
		col.values = newLists(col, c.openAll(wanted.Children))
	case stringKind, varcharKind, charKind, binaryKind, geometryKind, geographyKind:
		col.values = newTexts(col, wanted.Field.Type.Arrow(), h.kind == charKind)
	case decimalKind:
		col.values = newDecimals(col, decimalType(wanted))
	case timestampKind:
		col.values = newTimestamps(col, wanted, c.clock())
	case instantKind:
		col.values = newTimestamps(col, wanted, clock{epoch: utcEpoch})
	default:
		col.values = newNumbers(col, h.kind, wanted.Field.Type.Arrow())
	}
	if _, takesDictionary := col.values.(*texts); col.layout.dictionary && !takesDictionary {
		c.in.fail(stored.Damaged("its column %q has a dictionary, which its type does not allow", wanted.Field.Name))
	}
	if len(col.sources) > 0 {
		c.index.columns = append(c.index.columns, col)
	}
	return col
}

func (c *column) stream(kind int) *stream { return c.in.open(c.layout.streams[kind]) }

// track makes the row index move a source.
func track[S source](c *column, s S) S {
	c.sources = append(c.sources, s)
	return s
}

func (c *column) integers(kind int, signed bool) *runs[int64] {
	return newIntegers(c.stream(kind), signed, c.layout.version2)
}

func ones(bits []byte) int { return bytes.Count(bits, []byte{1}) }

func (c *column) skip(entries int64) {
	if c.present == nil {
		c.values.skip(entries)
		return
	}
	for ; entries > 0 && c.in.err == nil; entries -= skipStep {
		c.values.skip(int64(ones(c.present.consume(int(min(entries, skipStep))))))
	}
}

// measure returns the size of the next entries once decoded, or any size above limit.
func (c *column) measure(entries, limit int64) int64 {
	size, values := entries*slotBytes, entries
	if size > limit {
		return size
	}
	if c.present != nil {
		values = int64(ones(c.present.peek(int(entries))))
	}
	if s, ok := c.values.(*structs); ok {
		size += (entries - values) * s.nullBytes()
	}
	return size + c.values.measure(values, limit-size)
}

func measureAll(columns []*column, entries, limit int64) (size int64) {
	for _, c := range columns {
		if size += c.measure(entries, limit-size); size > limit {
			break
		}
	}
	return size
}

// read adds slots that have been measured. Where parent, if it is not nil, has a 0, the file has no entry.
func (c *column) read(slots int, parent []byte) {
	var valid []byte
	c.valid, valid = extend(c.valid, slots)
	switch {
	case c.present != nil && parent != nil:
		spread(valid, parent, copy(valid, c.present.consume(ones(parent))))
	case c.present != nil:
		copy(valid, c.present.consume(slots))
	case parent != nil:
		copy(valid, parent)
	default:
		fill(valid, 1)
	}
	n := ones(valid)
	c.nulls += slots - n
	c.values.read(valid, n)
}

// spread moves the first n values to the slots that are valid, and zeroes the others.
func spread[T any](slots []T, valid []byte, n int) {
	var zero T
	for i := len(slots) - 1; i >= n; i-- {
		if valid[i] == 0 {
			slots[i] = zero
		} else {
			n--
			slots[i] = slots[n]
		}
	}
}

func finishAll(columns []*column) []arrow.ArrayData {
	arrays := make([]arrow.ArrayData, len(columns))
	for i, c := range columns {
		var bitmap *memory.Buffer
		if c.nulls > 0 {
			bitmap = pack(c.allocator, c.valid)
		}
		arrays[i] = c.values.finish(len(c.valid), c.nulls, bitmap)
		c.valid, c.nulls = c.valid[:0], 0
	}
	return arrays
}

// pack makes an Arrow bitmap of bytes that are 0 or 1.
func pack(allocator memory.Allocator, bits []byte) *memory.Buffer {
	bitmap := buffer.New(allocator, (len(bits)+7)/8)
	clear(bitmap.Bytes)
	for i, bit := range bits {
		bitmap.Bytes[i/8] |= bit << (i % 8)
	}
	return bitmap.Finish()
}
