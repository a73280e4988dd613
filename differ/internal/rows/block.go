// Package rows turns Arrow batches into strings of bytes, one for each row, and back.
//
// In that form a row can be kept, moved, spilled and fetched by itself. The bytes
// depend on the row's values alone, and never leave the process. Every value
// starts with a varint that is 0 for null. Otherwise it is 1 before a struct's
// fields or a fixed-width value, 1 or 2 for false or true, and the length plus 1
// before a string's bytes or a collection's elements.
package rows

import (
	"encoding/binary"
	"slices"

	"github.com/feedd/feedd/differ/internal/column"
)

// Block is a list of encoded rows.
type Block struct {
	// Encoding puts each row after its length, as a [Store] keeps it.
	data  []byte
	spans []span
}

type span struct{ start, end int }

// Len returns the number of rows.
func (b *Block) Len() int { return len(b.spans) }

// Size returns the bytes of memory that the block takes.
func (b *Block) Size() int64 { return int64(cap(b.data) + 16*cap(b.spans)) }

// Row returns a row's bytes.
func (b *Block) Row(i int) []byte { return b.data[b.spans[i].start:b.spans[i].end] }

func (b *Block) reset() { b.data, b.spans = b.data[:0], b.spans[:0] }

func (b *Block) encode(columns []column.View, row int) {
	at := len(b.data)
	b.data = appendFields(append(b.data, 0), columns, row)
	size := len(b.data) - at - 1
	var length [binary.MaxVarintLen64]byte
	b.data = slices.Replace(b.data, at, at+1, binary.AppendUvarint(length[:0], uint64(size))...)
	b.spans = append(b.spans, span{len(b.data) - size, len(b.data)})
}

// EncodeAll adds the first count rows of the columns.
func (b *Block) EncodeAll(columns []column.View, count int) {
	b.spans = slices.Grow(b.spans, count)
	start := len(b.data)
	for first := 0; first < count; first += tileRows {
		if first == tileRows {
			b.data = slices.Grow(b.data, min((len(b.data)-start)/tileRows*(count+count/16-first), maxGuess))
		}
		b.encodeTile(columns, first, min(tileRows, count-first))
	}
}

func (b *Block) encodeTile(columns []column.View, first, count int) {
	if !slices.ContainsFunc(columns, isNested) {
		b.transpose(columns, first, count)
		return
	}
	for row := range count {
		b.encode(columns, first+row)
	}
}

// maxGuess bounds the memory that is set aside by the size of other rows.
const maxGuess = 2 << 20

func appendFields(out []byte, views []column.View, row int) []byte {
	for i := range views {
		out = appendValue(out, &views[i], row)
	}
	return out
}

func appendValue(out []byte, view *column.View, row int) []byte {
	switch {
	case view.Shape == column.Null || view.IsNull(row):
		return append(out, 0)
	case view.Shape == column.Fixed:
		return append(append(out, 1), view.Values[row*view.Width:(row+1)*view.Width]...)
	case view.Shape == column.Bytes:
		value := view.Values[view.Offsets[row]:view.Offsets[row+1]]
		return append(binary.AppendUvarint(out, uint64(len(value))+1), value...)
	case view.Shape == column.Bool && view.IsTrue(row):
		return append(out, 2)
	case view.Shape == column.Bool:
		return append(out, 1)
	case view.Shape == column.Struct:
		return appendFields(append(out, 1), view.Children, row)
	}
	from, to := int(view.Offsets[row]), int(view.Offsets[row+1])
	out = binary.AppendUvarint(out, uint64(to-from)+1)
	for element := from; element < to; element++ {
		out = appendFields(out, view.Children, element)
	}
	return out
}
