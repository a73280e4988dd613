// Package records keeps Arrow batches in a blob as they lie in memory, so that any of their columns can be read back at the cost of a copy.
package records

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/differ/internal/spool"
	"github.com/feedd/feedd/table/datafile/buffer"
)

// absent is the length of a buffer that an array does not have.
const absent = -1

// Place is where a batch lies in its blob.
type Place struct {
	Rows int
	// bounds has the start of each column, and the end of the last.
	bounds []int64
}

// Write appends a batch. A slice takes as much room as the batch that it was cut from.
func Write(to *spool.Blob, batch arrow.RecordBatch) (Place, error) {
	place := Place{Rows: int(batch.NumRows()), bounds: append(make([]int64, 0, batch.NumCols()+1), to.Size())}
	for _, column := range batch.Columns() {
		if err := write(to, column.Data()); err != nil {
			return place, err
		}
		place.bounds = append(place.bounds, to.Size())
	}
	return place, nil
}

// write keeps everything aligned to 8 bytes.
func write(to *spool.Blob, data arrow.ArrayData) error {
	var zeros [8]byte
	header := []int64{int64(data.Len()), int64(data.NullN()), int64(data.Offset()), int64(len(data.Buffers()))}
	var contents [][]byte
	for _, b := range data.Buffers() {
		if b == nil {
			header = append(header, absent)
		} else {
			header, contents = append(header, int64(b.Len())), append(contents, b.Bytes(), zeros[:padding(b.Len())])
		}
	}
	err := to.Append(spool.Bytes(header))
	for i := 0; i < len(contents) && err == nil; i++ {
		err = to.Append(contents[i])
	}
	for i := 0; i < len(data.Children()) && err == nil; i++ {
		err = write(to, data.Children()[i])
	}
	return err
}

func padding(size int) int { return -size & 7 }

// Read returns the stored columns of the given indexes, or all for nil, as the fields of the schema. The caller releases the batch.
func Read(from *spool.Blob, at Place, schema *arrow.Schema, indexes []int) (arrow.RecordBatch, error) {
	indexOf := func(field int) int {
		if indexes == nil {
			return field
		}
		return indexes[field]
	}
	columns := make([]arrow.Array, 0, schema.NumFields())
	defer func() {
		for _, column := range columns {
			column.Release()
		}
	}()
	for first := 0; first < schema.NumFields(); first = len(columns) {
		// Neighbours are one read.
		end := first + 1
		for end < schema.NumFields() && indexOf(end) == indexOf(end-1)+1 {
			end++
		}
		start := at.bounds[indexOf(first)]
		content := buffer.Get(int(at.bounds[indexOf(end-1)+1] - start))
		if err := from.ReadAt(content, start); err != nil {
			return nil, err
		}
		p := parser{content: memory.NewBufferWithAllocator(content, buffer.Recycler{})}
		for field := first; field < end; field++ {
			data := p.array(schema.Field(field).Type)
			columns = append(columns, array.MakeFromData(data))
			data.Release()
		}
		p.content.Release()
	}
	return array.NewRecordBatch(schema, columns, int64(at.Rows)), nil
}

type parser struct {
	content *memory.Buffer
	at      int
}

func (p *parser) number() int {
	p.at += 8
	return int(int64(binary.NativeEndian.Uint64(p.content.Bytes()[p.at-8:])))
}

func (p *parser) array(kind arrow.DataType) arrow.ArrayData {
	length, nulls, offset := p.number(), p.number(), p.number()
	sizes := make([]int, p.number())
	for i := range sizes {
		sizes[i] = p.number()
	}
	buffers := make([]*memory.Buffer, len(sizes))
	for i, size := range sizes {
		if size != absent {
			buffers[i], p.at = memory.SliceBuffer(p.content, p.at, size), p.at+size+padding(size)
			defer buffers[i].Release()
		}
	}
	var children []arrow.ArrayData
	if nested, ok := kind.(arrow.NestedType); ok {
		for _, field := range nested.Fields() {
			child := p.array(field.Type)
			defer child.Release()
			children = append(children, child)
		}
	}
	return array.NewData(kind, length, buffers, children, nulls, offset)
}
