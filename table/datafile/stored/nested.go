package stored

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/table/datafile/buffer"
)

// StructArray makes a struct for a [Batch]. It takes over the caller's references. The validity bitmap may be nil.
func StructArray(length, nulls int, validity *memory.Buffer, children []arrow.ArrayData) arrow.ArrayData {
	fields := make([]arrow.Field, len(children))
	for i, child := range children {
		fields[i] = arrow.Field{Type: child.DataType(), Nullable: true}
	}
	return buffer.Array(arrow.StructOf(fields...), length, nulls, []*memory.Buffer{validity}, children...)
}

// CollectionArray is [StructArray] for a list, which has one child, or a map, which has two.
func CollectionArray(length, nulls int, validity, offsets *memory.Buffer, children []arrow.ArrayData) arrow.ArrayData {
	buffers := []*memory.Buffer{validity, offsets}
	if len(children) == 1 {
		return buffer.Array(arrow.ListOf(children[0].DataType()), length, nulls, buffers, children...)
	}
	mapType := arrow.MapOf(children[0].DataType(), children[1].DataType())
	entries := buffer.Array(mapType.Elem(), children[0].Len(), 0, []*memory.Buffer{nil}, children...)
	return buffer.Array(mapType, length, nulls, buffers, entries)
}
