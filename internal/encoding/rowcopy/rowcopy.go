// Package rowcopy joins runs of Arrow rows into one batch whose bytes depend on the values alone.
//
// Readers leave what they like under a null, and cut batches where it suits them.
// Arrow IPC copies buffers as they are, so both would show in a message.
package rowcopy

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Builder holds copies of rows. Its memory belongs to the garbage collector.
type Builder struct {
	schema  *arrow.Schema
	columns []*column
	rows    int
}

// NewBuilder returns an empty builder for batches of an Iceberg schema's Arrow form.
func NewBuilder(schema *arrow.Schema) *Builder {
	b := &Builder{schema: schema}
	for _, field := range schema.Fields() {
		b.columns = append(b.columns, newColumn(field.Type))
	}
	return b
}

// Add copies rows [from, to) of a batch.
func (b *Builder) Add(batch arrow.RecordBatch, from, to int) {
	for i, c := range b.columns {
		c.add(batch.Column(i).Data(), from, to)
	}
	b.rows += to - from
}

// AddNulls adds rows that are all null.
func (b *Builder) AddNulls(count int) {
	for _, c := range b.columns {
		c.addNulls(count)
	}
	b.rows += count
}

// Take empties the builder and returns its rows, or nil if it had none. They are good until the next Add.
func (b *Builder) Take() arrow.RecordBatch {
	if b.rows == 0 {
		return nil
	}
	arrays := make([]arrow.Array, len(b.columns))
	for i, c := range b.columns {
		arrays[i] = array.MakeFromData(c.take())
	}
	batch := array.NewRecordBatch(b.schema, arrays, int64(b.rows))
	b.rows = 0
	return batch
}

type layout uint8

const (
	nothing layout = iota
	bits
	fixed
	variable
	list
	record
)

type column struct {
	kind             arrow.DataType
	layout           layout
	width            int
	rows, nulls      int
	validity, values []byte
	offsets          []int32
	children         []*column
}

func newColumn(kind arrow.DataType) *column {
	c := &column{kind: kind, offsets: []int32{0}}
	switch kind := kind.(type) {
	case *arrow.BooleanType:
		c.layout = bits
	case arrow.FixedWidthDataType:
		c.layout, c.width = fixed, kind.BitWidth()/8
	case arrow.BinaryDataType:
		c.layout = variable
	case arrow.ListLikeType:
		c.layout, c.children = list, []*column{newColumn(kind.Elem())}
	case *arrow.StructType:
		c.layout = record
		for _, field := range kind.Fields() {
			c.children = append(c.children, newColumn(field.Type))
		}
	}
	return c
}

func (c *column) add(data arrow.ArrayData, from, to int) {
	if c.layout == nothing {
		c.addNulls(to - from)
		return
	}
	from, to = from+data.Offset(), to+data.Offset()
	validity := bytesOf(data, 0)
	for from < to {
		end, valid := to, true
		if len(validity) > 0 && data.NullN() != 0 {
			valid = bitutil.BitIsSet(validity, from)
			for end = from + 1; end < to && bitutil.BitIsSet(validity, end) == valid; {
				end++
			}
		}
		if valid {
			c.addValues(data, from, end)
		} else {
			c.addNulls(end - from)
		}
		from = end
	}
}

// addValues takes positions in the buffers, with the array's offset already counted.
func (c *column) addValues(data arrow.ArrayData, from, to int) {
	switch c.layout {
	case bits:
		c.values = grow(c.values, c.rows+to-from)
		for source, i := bytesOf(data, 1), from; i < to; i++ {
			bitutil.SetBitTo(c.values, c.rows+i-from, bitutil.BitIsSet(source, i))
		}
	case fixed:
		c.values = append(c.values, bytesOf(data, 1)[from*c.width:to*c.width]...)
	case variable:
		start, end := c.addOffsets(data, from, to)
		c.values = append(c.values, bytesOf(data, 2)[start:end]...)
	case list:
		start, end := c.addOffsets(data, from, to)
		c.children[0].add(data.Children()[0], start, end)
	case record:
		for i, child := range c.children {
			child.add(data.Children()[i], from, to)
		}
	}
	c.validity = grow(c.validity, c.rows+to-from)
	bitutil.SetBitsTo(c.validity, int64(c.rows), int64(to-from), true)
	c.rows += to - from
}

func (c *column) addOffsets(data arrow.ArrayData, from, to int) (start, end int) {
	source := arrow.Int32Traits.CastFromBytes(bytesOf(data, 1))[from : to+1]
	shift := c.offsets[c.rows] - source[0]
	for _, offset := range source[1:] {
		c.offsets = append(c.offsets, offset+shift)
	}
	return int(source[0]), int(source[to-from])
}

func (c *column) addNulls(count int) {
	switch c.layout {
	case bits:
		c.values = grow(c.values, c.rows+count)
	case fixed:
		c.values = append(c.values, make([]byte, count*c.width)...)
	case variable, list:
		for range count {
			c.offsets = append(c.offsets, c.offsets[c.rows])
		}
	case record:
		for _, child := range c.children {
			child.addNulls(count)
		}
	}
	c.rows, c.nulls = c.rows+count, c.nulls+count
	c.validity = grow(c.validity, c.rows)
}

func (c *column) take() arrow.ArrayData {
	buffers := []*memory.Buffer{nil}
	if c.nulls > 0 && c.layout != nothing {
		buffers[0] = memory.NewBufferBytes(c.validity)
	}
	if c.layout == variable || c.layout == list {
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(c.offsets)))
	}
	if c.layout == bits || c.layout == fixed || c.layout == variable {
		buffers = append(buffers, memory.NewBufferBytes(c.values[:len(c.values):len(c.values)]))
	}
	var children []arrow.ArrayData
	for _, child := range c.children {
		children = append(children, child.take())
	}
	data := array.NewData(c.kind, c.rows, buffers, children, c.nulls, 0)
	c.rows, c.nulls, c.validity, c.values, c.offsets = 0, 0, c.validity[:0], c.values[:0], c.offsets[:1]
	return data
}

// grow adds zeros to a bitmap until it holds count bits.
func grow(bitmap []byte, count int) []byte {
	return append(bitmap, make([]byte, (count+7)/8-len(bitmap))...)
}

func bytesOf(data arrow.ArrayData, index int) []byte {
	if buffers := data.Buffers(); index < len(buffers) && buffers[index] != nil {
		return buffers[index].Bytes()
	}
	return nil
}
