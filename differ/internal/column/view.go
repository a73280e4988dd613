// Package column views Arrow arrays as plain slices, by their layout and not their meaning,
// so that loops over rows need no interface calls.
package column

import (
	"bytes"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// Shape is the layout of an array.
type Shape uint8

// The layouts of all Iceberg types. A variant is a Struct, and a Map a list of structs.
const (
	Null Shape = iota
	Bool
	Fixed
	Bytes
	Struct
	List
	Map
)

// ShapeOf returns a type's layout, and the width in bytes of a Fixed.
func ShapeOf(kind arrow.DataType) (shape Shape, width int) {
	switch kind.ID() {
	case arrow.NULL:
		return Null, 0
	case arrow.BOOL:
		return Bool, 0
	case arrow.STRING, arrow.BINARY:
		return Bytes, 0
	case arrow.STRUCT:
		return Struct, 0
	case arrow.LIST:
		return List, 0
	case arrow.MAP:
		return Map, 0
	default:
		return Fixed, kind.(arrow.FixedWidthDataType).BitWidth() / 8
	}
}

// View is a window on an array. It is valid while the array is.
type View struct {
	Shape Shape
	Float bool
	Width int
	Len   int
	// Values starts at row 0 in a Fixed, and is indexed by Offsets in a Bytes.
	Values []byte
	// Offsets has Len+1 entries in a Bytes, List or Map.
	Offsets []int32
	// Children are a struct's fields, row for row, or the one array that Offsets index.
	Children []View

	validity []byte
	firstBit int
}

// Of views every column of a batch.
func Of(batch arrow.RecordBatch) []View {
	views := make([]View, batch.NumCols())
	for i := range views {
		data := batch.Column(i).Data()
		views[i] = view(data, 0, data.Len())
	}
	return views
}

func view(data arrow.ArrayData, from, length int) View {
	from += data.Offset()
	v := View{Len: length, firstBit: from, Float: arrow.IsFloating(data.DataType().ID())}
	v.Shape, v.Width = ShapeOf(data.DataType())
	if length == 0 || v.Shape == Null {
		return View{Len: length}
	}
	if data.NullN() != 0 {
		v.validity = buffer(data, 0)
	}
	switch v.Shape {
	case Bool:
		v.Values = buffer(data, 1)
	case Fixed:
		v.Values = buffer(data, 1)[from*v.Width : (from+length)*v.Width]
	case Struct:
		for _, child := range data.Children() {
			v.Children = append(v.Children, view(child, from, length))
		}
	default:
		v.Offsets = arrow.Int32Traits.CastFromBytes(buffer(data, 1))[from : from+length+1]
		if v.Shape == Bytes {
			v.Values = buffer(data, 2)
		} else {
			elements := data.Children()[0]
			v.Children = []View{view(elements, 0, elements.Len())}
		}
	}
	return v
}

func buffer(data arrow.ArrayData, index int) []byte {
	if buffers := data.Buffers(); index < len(buffers) && buffers[index] != nil {
		return buffers[index].Bytes()
	}
	return nil
}

// MayBeNull is false if no row is null. It says nothing of the Null shape.
func (v *View) MayBeNull() bool { return len(v.validity) > 0 }

// IsNull reports whether a row is null. It says nothing of the Null shape.
func (v *View) IsNull(row int) bool {
	bit := uint(v.firstBit + row)
	return len(v.validity) > 0 && v.validity[bit>>3]>>(bit&7)&1 == 0
}

// Nulls yields the rows that are null, where [View.MayBeNull].
func (v *View) Nulls(yield func(row int) bool) {
	for at := v.firstBit &^ 7; at < v.firstBit+v.Len; at += 8 {
		for nulls := ^v.validity[at/8]; nulls != 0; nulls &= nulls - 1 {
			if row := at + bits.TrailingZeros8(nulls) - v.firstBit; uint(row) < uint(v.Len) && !yield(row) {
				return
			}
		}
	}
}

// IsCopyOf reports whether a view is laid out like another of its type, byte for byte. Equal rows need not be.
func (v *View) IsCopyOf(other *View) bool {
	if v.Len != other.Len || !v.sameNulls(other) || !bytes.Equal(arrow.GetBytes(v.Offsets), arrow.GetBytes(other.Offsets)) {
		return false
	}
	for i := range v.Children {
		if !v.Children[i].IsCopyOf(&other.Children[i]) {
			return false
		}
	}
	switch v.Shape {
	case Bool:
		return sameBits(v.Values, v.firstBit, other.Values, other.firstBit, v.Len)
	case Bytes:
		from, to := v.Offsets[0], v.Offsets[v.Len]
		return bytes.Equal(v.Values[from:to], other.Values[from:to])
	default:
		return bytes.Equal(v.Values, other.Values)
	}
}

func (v *View) sameNulls(other *View) bool {
	if !v.MayBeNull() || !other.MayBeNull() {
		return v.MayBeNull() == other.MayBeNull()
	}
	return sameBits(v.validity, v.firstBit, other.validity, other.firstBit, v.Len)
}

// sameBits compares so many bits of two bitmaps, each from its first on.
func sameBits(a []byte, firstA int, b []byte, firstB, count int) bool {
	at := 0
	if firstA%8 == 0 && firstB%8 == 0 {
		if at = count - count%8; !bytes.Equal(a[firstA/8:][:at/8], b[firstB/8:][:at/8]) {
			return false
		}
	}
	for at < count && bitutil.BitIsSet(a, firstA+at) == bitutil.BitIsSet(b, firstB+at) {
		at++
	}
	return at == count
}

// IsTrue returns a row of a Bool.
func (v *View) IsTrue(row int) bool { return bitutil.BitIsSet(v.Values, v.firstBit+row) }

// Size returns the bytes that a batch keeps alive. It may be nil.
func Size(batch arrow.RecordBatch) (size int64) {
	if batch == nil {
		return 0
	}
	for _, array := range batch.Columns() {
		size += dataSize(array.Data())
	}
	return size
}

func dataSize(data arrow.ArrayData) (size int64) {
	for _, buffer := range data.Buffers() {
		if buffer != nil {
			size += int64(buffer.Cap())
		}
	}
	for _, child := range data.Children() {
		size += dataSize(child)
	}
	return size
}
