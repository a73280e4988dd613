package arrowipc

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/feedd/feedd/change"
)

// Decoder reads the messages of an [Encoder]. The zero value is ready. It is for one goroutine.
//
// The library's reader sizes allocations by the lengths in a message, and checks no
// offsets. This one takes its types from the Iceberg schema, and checks every buffer against them.
type Decoder struct {
	// Adopts lets a batch refer to its message, which must then not change while the batch is in use.
	Adopts bool

	schemaText []byte
	schema     *change.Schema
}

// Decode returns a message's rows and their schema, which is the same pointer for as long as it stays the same.
// The caller releases the batch.
func (d *Decoder) Decode(message []byte) (batch change.Batch, schema *change.Schema, err error) {
	defer func() {
		// Flatbuffers are read by indexing, so a place outside the message shows as a panic.
		if failure := recover(); failure != nil {
			err = fmt.Errorf("%v", failure)
		}
		if err != nil {
			batch, schema, err = change.Batch{}, nil, change.Errorf(change.Damaged, "a message is not a batch of an Arrow feed: %w", err)
		}
	}()
	header, _, rest := nextMessage(slices.Clip(message))
	present, err := d.readSchema(header)
	if err != nil {
		return batch, nil, err
	}
	_, _, rest = nextMessage(rest) // the dictionary of ops is always the same
	header, content, rest := nextMessage(rest)
	if string(rest) != endOfStream {
		return batch, nil, errors.New("it does not end after one record batch")
	}
	if !d.Adopts || reflect.ValueOf(content).Pointer()%8 != 0 {
		content = bytes.Clone(content)
	}
	in := source{nodes: header.structs(1), buffers: header.structs(2), content: slices.Clip(content)}
	rows := int(header.GetInt64Slot(slot(0), 0))
	indexes := in.column(arrow.PrimitiveTypes.Int8, rows).Buffers()[1].Bytes()[:rows]
	ops := make([]change.Op, len(indexes))
	for row, index := range indexes {
		if ops[row] = change.Op(index) + change.OpInsert; !ops[row].IsRow() {
			return batch, nil, fmt.Errorf("row %d is no insert, update or delete", row)
		}
	}
	batch.Ops = ops
	in.column(arrow.PrimitiveTypes.Int64, rows)
	batch.Before, batch.After = in.image(d.schema.Arrow(), present[0], rows), in.image(d.schema.Arrow(), present[1], rows)
	if !present[0] && !allAre(batch.Ops, change.OpInsert) || !present[1] && !allAre(batch.Ops, change.OpDelete) {
		return batch, nil, errors.New("it lacks an image that its ops call for")
	}
	return batch, d.schema, nil
}

// readSchema also reports which of the two images have a type other than null.
func (d *Decoder) readSchema(header table) (present [2]bool, err error) {
	const firstImage, nullType = 2, 1
	for i := range present {
		field := header.element(1, firstImage+i)
		present[i] = field.GetByteSlot(slot(2), 0) != nullType
	}
	entry := header.element(2, 0)
	if string(entry.text(0)) != schemaKey {
		return present, errors.New("its metadata has no " + schemaKey)
	}
	if text := entry.text(1); d.schema == nil || !bytes.Equal(text, d.schemaText) {
		schema := new(change.Schema)
		if err := json.Unmarshal(text, schema); err != nil {
			return present, err
		}
		d.schemaText, d.schema = bytes.Clone(text), schema
	}
	return present, nil
}

// table is a flatbuffer table whose fields go by their numbers in Arrow's definitions.
type table struct{ flatbuffers.Table }

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t table) place(field int) flatbuffers.UOffsetT {
	offset := t.Offset(slot(field))
	if offset == 0 {
		panic("a part of its header is missing")
	}
	return flatbuffers.UOffsetT(offset)
}

func (t table) at(offset flatbuffers.UOffsetT) table {
	return table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(offset)}}
}

func (t table) text(field int) []byte { return t.ByteVector(t.Pos + t.place(field)) }

func (t table) element(field, i int) table {
	return t.at(t.Vector(t.place(field)) + flatbuffers.UOffsetT(4*i))
}

// structs returns a vector of nodes or of buffers, which are two longs each.
func (t table) structs(field int) []byte {
	return t.Bytes[t.Vector(t.place(field)):][:16*t.VectorLen(t.place(field))]
}

func nextMessage(stream []byte) (header table, content, rest []byte) {
	if !bytes.HasPrefix(stream, []byte(continuation)) {
		panic("it is cut short, or is no IPC stream")
	}
	length := binary.LittleEndian.Uint32(stream[4:])
	root := table{flatbuffers.Table{Bytes: slices.Clip(stream[8:][:length])}}.at(0)
	rest, size := stream[8:][length:], root.GetInt64Slot(slot(3), 0)
	return root.at(root.Pos + root.place(2)), rest[:size], rest[size:]
}

// source hands out a record batch's nodes and buffers in order. The arrays belong to the garbage collector.
type source struct{ nodes, buffers, content []byte }

func nextPair(vector *[]byte) (first, second int) {
	pair := (*vector)[:16:len(*vector)]
	*vector = (*vector)[16:]
	return int(binary.LittleEndian.Uint64(pair)), int(binary.LittleEndian.Uint64(pair[8:]))
}

// buffer returns the next buffer, which must have at least that many bytes.
func (s *source) buffer(least int) *memory.Buffer {
	offset, size := nextPair(&s.buffers)
	if size < least || offset%8 != 0 {
		panic("a buffer is too short for its column, or out of place")
	}
	return memory.NewBufferBytes(s.content[offset:][:size:size])
}

// offsets returns the next buffer as n+1 offsets that never fall, and the last of them.
func (s *source) offsets(n int) (*memory.Buffer, int) {
	buffer := s.buffer(4 * (n + 1))
	offsets := arrow.Int32Traits.CastFromBytes(buffer.Bytes())[:n+1]
	if offsets[0] != 0 || !slices.IsSorted(offsets) {
		panic("the offsets of a column are out of order")
	}
	return buffer, int(offsets[n])
}

func (s *source) column(kind arrow.DataType, n int) arrow.ArrayData {
	length, nulls := nextPair(&s.nodes)
	if length != n || n < 0 || n > 1<<31 {
		panic("a column has the wrong length")
	}
	if kind.ID() == arrow.NULL {
		return array.NewData(kind, n, []*memory.Buffer{nil}, nil, n, 0)
	}
	buffers := []*memory.Buffer{nil}
	if nulls == 0 {
		s.buffer(0)
	} else {
		buffers[0] = s.buffer((n + 7) / 8)
		nulls = n - bitutil.CountSetBits(buffers[0].Bytes(), 0, n)
	}
	var children []arrow.ArrayData
	switch kind := kind.(type) {
	case *arrow.StructType:
		for i := range kind.NumFields() {
			children = append(children, s.column(kind.Field(i).Type, n))
		}
	case arrow.ListLikeType:
		offsets, entries := s.offsets(n)
		buffers, children = append(buffers, offsets), append(children, s.column(kind.Elem(), entries))
	case arrow.BinaryDataType:
		offsets, size := s.offsets(n)
		buffers = append(buffers, offsets, s.buffer(size))
	case arrow.FixedWidthDataType:
		buffers = append(buffers, s.buffer((n*kind.BitWidth()+7)/8))
	}
	return array.NewData(kind, n, buffers, children, nulls, 0)
}

func (s *source) image(schema *arrow.Schema, present bool, rows int) arrow.RecordBatch {
	if !present {
		s.column(arrow.Null, rows)
		return nil
	}
	columns := make([]arrow.Array, schema.NumFields())
	for i, data := range s.column(arrow.StructOf(schema.Fields()...), rows).Children() {
		columns[i] = array.MakeFromData(data)
	}
	return array.NewRecordBatch(schema, columns, int64(rows))
}
