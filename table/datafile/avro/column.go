package avro

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/avrofile"
	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// minSlotBytes is what a value counts for at least, towards the limits on size.
const minSlotBytes = 4

// column builds one field's array, value by value.
type column struct {
	// schema may be a union, and plain is its branch that is not null.
	schema, plain *avrofile.Schema
	fieldType     change.Type
	// width is the bytes of a fixed-width value in Arrow, and factor is as from numberKind.
	width  int
	factor int64
	// children are the chosen ones. byPlace has an entry for each field of a record, which is nil if it is not chosen.
	children, byPlace []*column
	// batchBytes is about what all columns together hold.
	batchBytes *int

	length, nulls           int
	validity, offsets, data buffer.Buffer
}

func newColumn(request stored.Column, allocator memory.Allocator, batchBytes *int) *column {
	schema, empty := request.Field.Handle.(origin).schema, buffer.New(allocator, 0)
	c := &column{
		schema: schema, plain: schema.NonNull(), fieldType: request.Field.Type, batchBytes: batchBytes,
		validity: empty, offsets: empty, data: empty,
	}
	_, c.factor = numberKind(c.plain)
	if kind := c.fieldType.Kind; !c.fieldType.IsNested() && kind != change.Boolean {
		if fixed, ok := c.fieldType.Arrow().(arrow.FixedWidthDataType); ok {
			c.width = fixed.Bytes()
		}
	}
	c.byPlace = make([]*column, len(c.plain.Fields))
	for _, part := range request.Children {
		child := newColumn(part, allocator, batchBytes)
		if c.children = append(c.children, child); c.plain.Kind == avrofile.Record {
			c.byPlace[part.Field.Handle.(origin).place] = child
		}
	}
	return c
}

func (c *column) release() {
	c.validity.Release()
	c.offsets.Release()
	c.data.Release()
	for _, child := range c.children {
		child.release()
	}
}

func addBit(bitmap *buffer.Buffer, at int, set bool) {
	if at%8 == 0 {
		bitmap.Extend(1)[0] = 0
	}
	if set {
		bitutil.SetBit(bitmap.Bytes, at)
	}
}

// grow counts bytes before they are added. A null or an empty record takes no byte of the file, so the file is no bound.
func (c *column) grow(d *avrofile.Decoder, bytes int) bool {
	if *c.batchBytes += bytes; *c.batchBytes > stored.MaxRowBytes+stored.BatchBytes {
		d.Fail(stored.RowTooLarge())
	}
	return d.Err() == nil
}

// read adds a value. After a fault of the decoder's, the column is good only to be released.
func (c *column) read(d *avrofile.Decoder) {
	if d.Branch(c.schema).Kind == avrofile.Null {
		c.addNull(d)
		return
	}
	if !c.grow(d, max(minSlotBytes, c.width)) {
		return
	}
	switch c.plain.Kind {
	case avrofile.Boolean:
		b := d.Fixed(1)
		addBit(&c.data, c.length, len(b) == 1 && b[0] != 0)
	case avrofile.Int, avrofile.Long:
		c.addNumber(d, d.Long())
	case avrofile.Float, avrofile.Double, avrofile.Fixed:
		c.addBytes(d, d.Fixed(c.plain.Size))
	case avrofile.Bytes, avrofile.String:
		c.addBytes(d, d.Bytes())
	case avrofile.Enum:
		c.addSymbol(d, d.Long())
	case avrofile.Record:
		c.readFields(d)
	default:
		c.readItems(d)
	}
	c.endSlot(true)
}

func (c *column) addNull(d *avrofile.Decoder) {
	if !c.grow(d, max(minSlotBytes, c.width)) {
		return
	}
	switch c.plain.Kind {
	case avrofile.Boolean:
		addBit(&c.data, c.length, false)
	case avrofile.Record:
		for _, child := range c.children {
			child.addNull(d)
		}
	default:
		clear(c.data.Extend(c.width))
	}
	c.nulls++
	c.endSlot(false)
}

func (c *column) endSlot(valid bool) {
	addBit(&c.validity, c.length, valid)
	switch c.length++; c.plain.Kind {
	case avrofile.Array, avrofile.Map:
		c.addOffset(c.children[0].length)
	case avrofile.Bytes, avrofile.String, avrofile.Enum:
		if c.width == 0 {
			c.addOffset(len(c.data.Bytes))
		}
	}
}

func (c *column) addOffset(offset int) {
	if len(c.offsets.Bytes) == 0 {
		clear(c.offsets.Extend(4))
	}
	binary.LittleEndian.PutUint32(c.offsets.Extend(4), uint32(offset))
}

func (c *column) addNumber(d *avrofile.Decoder, n int64) {
	switch {
	case c.width == 4 && n == int64(int32(n)):
		binary.LittleEndian.PutUint32(c.data.Extend(4), uint32(n))
	case c.width == 8 && (c.factor == 1 || n*c.factor/c.factor == n):
		binary.LittleEndian.PutUint64(c.data.Extend(8), uint64(n*c.factor))
	default:
		d.Fail(stored.Damaged("it holds a number that is out of range for %s", c.fieldType))
	}
}

func (c *column) addBytes(d *avrofile.Decoder, value []byte) {
	if c.fieldType.Kind != change.Decimal {
		if c.width > 0 || c.grow(d, len(value)) {
			c.data.Append(value)
		}
		return
	}
	number, fits := stored.Decimal(value)
	if !fits {
		d.Fail(stored.Damaged("it holds a number that is out of range for %s", c.fieldType))
	}
	buffer.As[decimal128.Num](c.data.Extend(c.width))[0] = number
}

func (c *column) addSymbol(d *avrofile.Decoder, index int64) {
	if uint64(index) >= uint64(len(c.plain.Symbols)) {
		d.Fail(stored.Damaged("it picks a symbol that its enum does not have"))
	} else if symbol := c.plain.Symbols[index]; c.grow(d, len(symbol)) {
		copy(c.data.Extend(len(symbol)), symbol)
	}
}

func (c *column) readFields(d *avrofile.Decoder) {
	for place, child := range c.byPlace {
		if child == nil {
			d.Skip(c.plain.Fields[place].Type)
		} else {
			child.read(d)
		}
	}
}

// readItems reads a list or a map. In both of Avro's forms of a map, a key is simply followed by its value.
func (c *column) readItems(d *avrofile.Decoder) {
	for count := d.Count(); count > 0; count = d.Count() {
		if count > stored.MaxRowBytes/minSlotBytes {
			d.Fail(stored.RowTooLarge())
		}
		for ; count > 0 && d.Err() == nil; count-- {
			for _, child := range c.children {
				child.read(d)
			}
		}
	}
}

// finish returns the array, and starts another.
func (c *column) finish() arrow.ArrayData {
	length, nulls := c.length, c.nulls
	c.length, c.nulls = 0, 0
	defer c.validity.Release()
	if c.fieldType.Kind == change.Unknown {
		return array.NewData(arrow.Null, length, []*memory.Buffer{nil}, nil, length, 0)
	}
	buffers := make([]*memory.Buffer, 1, 3)
	if nulls > 0 {
		buffers[0] = c.validity.Finish()
	}
	children := make([]arrow.ArrayData, len(c.children))
	for i, child := range c.children {
		children[i] = child.finish()
	}
	//exhaustive:ignore
	switch c.fieldType.Kind {
	case change.Struct:
		return stored.StructArray(length, nulls, buffers[0], children)
	case change.List, change.Map:
		return stored.CollectionArray(length, nulls, buffers[0], c.finishOffsets(), children)
	case change.String, change.Binary:
		buffers = append(buffers, c.finishOffsets())
	}
	return buffer.Array(c.fieldType.Arrow(), length, nulls, append(buffers, c.data.Finish()))
}

func (c *column) finishOffsets() *memory.Buffer {
	if len(c.offsets.Bytes) == 0 {
		clear(c.offsets.Extend(4))
	}
	return c.offsets.Finish()
}
