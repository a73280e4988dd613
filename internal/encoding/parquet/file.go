// Package parquet writes row changes as a Parquet file.
//
// The columns are op, snapshot_id, before and after, and a truncate is a row with
// neither image. The fields of both images carry the table's field IDs and
// Parquet's logical types. At most one row group is held in memory.
package parquet

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	pq "github.com/parquet-go/parquet-go"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

// A row group ends at a multiple of groupStep rows, as a page does, unless it has reached hugeGroupBytes.
const groupStep, groupRows, groupBytes, hugeGroupBytes = 16 * pageStep, 1 << 20, 16 << 20, 32 << 20

// The writer's fields are these two, then those of before, then those of after.
const opField, snapshotField, firstImageField = 0, 1, 2

// File writes the rows of one schema.
type File struct {
	writer *writer
	// width counts the fields of an image.
	width int
}

// NewFile starts a file.
func NewFile(out io.Writer, schema *change.Schema) (*File, error) {
	iceberg, err := json.Marshal(schema)
	if err != nil {
		return nil, change.Errorf(change.Damaged, "the schema cannot be written as JSON: %w", err)
	}
	image := change.Type{Kind: change.Struct, Fields: schema.Fields}
	before, after := newNode(image, true, 0, 0).children, newNode(image, true, 0, 0).children
	head := []*node{newNode(change.Type{Kind: change.String}, false, 0, 0), newNode(change.Type{Kind: change.Long}, true, 0, 0)}
	w, err := newWriter(out, "change", changeNode(schema), slices.Concat(head, before, after), pq.KeyValueMetadata("feedd.schema", string(iceberg)))
	return &File{writer: w, width: len(after)}, err
}

// Write adds a row for each change.
func (f *File) Write(step *change.Step, batch change.Batch) (err error) {
	w := f.writer
	for from, to := 0, 0; from < batch.Len() && err == nil; from = to {
		to = min(from+groupStep-w.rows%groupStep, batch.Len())
		err = w.addRows(from, to, func(field, from, to int) {
			for end := from; from < to; from = end {
				for end < to && batch.Ops[end] == batch.Ops[from] {
					end++
				}
				f.addRun(field, step, batch, from, end)
			}
		})
		if size := w.groupBytes(); err == nil && (w.rows == groupRows || size >= hugeGroupBytes || size >= groupBytes && w.rows%groupStep == 0) {
			err = w.endGroup()
		}
	}
	if err != nil {
		return fmt.Errorf("table %s, snapshot %s: %w", step.Table, step.To(), err)
	}
	return nil
}

// addRun gives one field rows [from, to), which all have the same op.
func (f *File) addRun(field int, step *change.Step, batch change.Batch, from, to int) {
	n := f.writer.fields[field]
	image, after := values.Images(batch, from)
	if field >= firstImageField+f.width {
		image = after
	}
	var plain [16]byte
	switch op := batch.Ops[from].String(); {
	case field == opField:
		n.columns[0].addCopies(append(binary.LittleEndian.AppendUint32(plain[:0], uint32(len(op))), op...), to-from)
	case field == snapshotField && step.To().Valid:
		n.columns[0].addCopies(binary.LittleEndian.AppendUint64(plain[:0], uint64(step.To().ID)), to-from)
	case field == snapshotField || image == nil:
		n.addNulls(0, 0, to-from)
	case image.NumCols() == 0:
		n.addNulls(0, 1, to-from)
	default:
		n.add(image.Column((field-firstImageField)%f.width), from, to, 0)
	}
}

// Flush does nothing, since no reader can use the file before its footer.
func (*File) Flush() error { return nil }

// Close writes the last row group and the footer, and leaves the output open.
func (f *File) Close() error { return f.writer.close() }
