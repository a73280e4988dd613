package parquet

import (
	"encoding/binary"
	"io"
	"sync"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/internal/parallel"
)

const (
	magic = "PAR1"
	// A page ends at the first multiple of pageStep rows at which it has pageBytes, so that it does not
	// depend on how the rows came batched. Only one that has reached hugePageBytes ends with a batch.
	pageStep, pageBytes, hugePageBytes = 512, 128 << 10, 8 << 20
)

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// writer lays out a file with the library's schema, encodings and footer. The library's own
// writer takes a Go value for each cell, which costs more than all the rest, compression included.
type writer struct {
	out    io.Writer
	offset int64
	// fields are filled at the same time, and columns are all of theirs.
	fields  []*node
	columns []*column
	// rows counts those of the open row group.
	rows    int
	footer  format.FileMetaData
	indexes []format.OffsetIndex
	// err is the first failure to write.
	err error
}

// newWriter starts a file. The fields have the root's columns, in its order.
func newWriter(out io.Writer, name string, root pq.Node, fields []*node, options ...pq.WriterOption) (_ *writer, err error) {
	defer func() {
		// A panic is how the library refuses a schema.
		if failure := recover(); failure != nil {
			err = change.Errorf(change.Unsupported, "these rows cannot be written as Parquet (%v): choose another format", failure)
		}
	}()
	layout := pq.NewSchema(name, root)
	empty := pq.NewWriter(io.Discard, append(options, layout, pq.WriteBufferSize(0))...)
	if err := empty.Close(); err != nil {
		return nil, err
	}
	w := &writer{out: out, fields: fields, footer: *empty.File().Metadata()}
	for _, field := range fields {
		w.columns = append(w.columns, field.columns...)
	}
	columns, paths := w.columns, layout.Columns()
	for _, element := range w.footer.Schema {
		if element.Type.Valid {
			columns[0].physical, columns[0].path = element.Type.V, paths[0]
			columns, paths = columns[1:], paths[1:]
		}
	}
	w.write([]byte(magic))
	return w, w.err
}

func (w *writer) write(data []byte) {
	if w.offset += int64(len(data)); w.err == nil {
		_, w.err = w.out.Write(data)
	}
}

// writeThrift returns the size of what it wrote.
func (w *writer) writeThrift(value any) int {
	data, err := thrift.Marshal(new(thrift.CompactProtocol), value)
	if w.err == nil {
		w.err = err
	}
	w.write(data)
	return len(data)
}

// addRows has add give each field rows [from, to), a run at a time.
func (w *writer) addRows(from, to int, add func(field, from, to int)) error {
	first := w.rows - from
	w.rows += to - from
	return parallel.Each(len(w.fields), func(i int) (err error) {
		for start, end := from, 0; start < to && err == nil; start = end {
			end = start + pageStep - (first+start)%pageStep
			if add(i, start, min(end, to)); end <= to {
				err = w.fields[i].endPages(pageBytes)
			} else {
				err = w.fields[i].endPages(hugePageBytes)
			}
		}
		return err
	})
}

// endPages ends the open pages that have reached a size.
func (n *node) endPages(size int) (err error) {
	for _, c := range n.columns {
		if err == nil && c.openBytes() >= size {
			s := scratches.Get().(*scratch)
			err = c.endPage(s)
			scratches.Put(s)
		}
	}
	return err
}

// groupBytes is the memory that the open row group takes.
func (w *writer) groupBytes() (size int) {
	for _, c := range w.columns {
		size += len(c.chunk) + c.openBytes()
	}
	return size
}

// endGroup writes the open row group, if it has rows.
func (w *writer) endGroup() error {
	if err := parallel.Each(len(w.fields), func(i int) error { return w.fields[i].endPages(1) }); err != nil || w.rows == 0 {
		return err
	}
	group := format.RowGroup{NumRows: int64(w.rows), FileOffset: w.offset, Ordinal: int16(len(w.footer.RowGroups))}
	for _, c := range w.columns {
		offset := w.offset
		w.write(c.chunk)
		chunk, index := c.endChunk(offset)
		group.Columns, w.indexes = append(group.Columns, chunk), append(w.indexes, index)
		group.TotalByteSize += chunk.MetaData.TotalUncompressedSize
	}
	group.TotalCompressedSize = w.offset - group.FileOffset
	w.footer.RowGroups, w.footer.NumRows, w.rows = append(w.footer.RowGroups, group), w.footer.NumRows+group.NumRows, 0
	return w.err
}

// close writes the last row group, the page indexes and the footer.
func (w *writer) close() error {
	if err := w.endGroup(); err != nil {
		return err
	}
	for i := range w.indexes {
		chunk := &w.footer.RowGroups[i/len(w.columns)].Columns[i%len(w.columns)]
		chunk.OffsetIndexOffset = w.offset
		chunk.OffsetIndexLength = int32(w.writeThrift(&w.indexes[i]))
	}
	size := w.writeThrift(&w.footer)
	w.write(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), magic...))
	return w.err
}
