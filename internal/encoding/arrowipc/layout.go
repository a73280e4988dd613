// Package arrowipc writes row changes as Arrow IPC streams, and reads them back.
//
// A record batch has the columns op, snapshot_id, before and after. The two
// images are structs, and are null where the op has no such image. A truncate is
// a row with neither. The same changes in the same batches give the same bytes.
package arrowipc

import (
	"bytes"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/feedd/feedd/change"
)

// schemaKey is the entry of a stream's metadata that holds the Iceberg schema of its images.
const schemaKey = "feedd.schema"

// layout writes the messages of one schema.
type layout struct {
	image    *arrow.StructType
	metadata arrow.Metadata
	builder  *flatbuffers.Builder
	body     body
	// snapshots is the column of the last step's ID, which the step's next batch needs again.
	snapshots []int64
}

// images holds the types of before and after: the layout's image, or Arrow's null.
type images [2]arrow.DataType

func newLayout(schema *change.Schema) (*layout, error) {
	text, err := json.Marshal(schema)
	if err != nil {
		return nil, change.Errorf(change.Damaged, "the schema cannot be written as JSON: %w", err)
	}
	return &layout{
		image:    arrow.StructOf(schema.Arrow().Fields()...),
		metadata: arrow.NewMetadata([]string{schemaKey}, []string{string(text)}),
		builder:  flatbuffers.NewBuilder(1024),
	}, nil
}

// opening returns the start of a stream: its schema, and the dictionary of ops.
func (l *layout) opening(types images) ([]byte, error) {
	var out bytes.Buffer
	err := ipc.NewWriter(&out, ipc.WithSchema(arrow.NewSchema([]arrow.Field{
		{Name: "op", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}},
		{Name: "snapshot_id", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
		{Name: "before", Type: types[0], Nullable: true},
		{Name: "after", Type: types[1], Nullable: true},
	}, &l.metadata))).Close()
	if err != nil {
		return nil, change.Errorf(change.Unsupported, "the schema cannot be written as Arrow (%w): choose another format", err)
	}
	offsets, names := []int32{0}, []byte{}
	for op := change.OpInsert; op <= change.OpTruncate; op++ {
		names = append(names, op.String()...)
		offsets = append(offsets, int32(len(names)))
	}
	count := len(offsets) - 1
	l.body.reset()
	l.body.put(count, 0, nil, arrow.Int32Traits.CastToBytes(offsets), names)
	schema := bytes.TrimSuffix(out.Bytes(), []byte(endOfStream))
	return l.body.appendBuffers(l.body.appendHeader(schema, l.builder, dictionaryMessage, count)), nil
}

// appendRecord adds the header of the batch's message, and leaves its buffers in the body. They point into the batch.
func (l *layout) appendRecord(dst []byte, types images, snapshot change.SnapshotRef, batch change.Batch) []byte {
	b, rows := &l.body, batch.Len()
	b.reset()
	indexes := b.scratch(rows)
	for row, op := range batch.Ops {
		indexes[row] = byte(op - change.OpInsert)
	}
	b.put(rows, 0, nil, indexes)
	l.addSnapshot(snapshot, rows)
	l.addImage(types[0], batch.Before, indexes, change.OpInsert)
	l.addImage(types[1], batch.After, indexes, change.OpDelete)
	return b.appendHeader(dst, l.builder, recordMessage, rows)
}

func (l *layout) addSnapshot(snapshot change.SnapshotRef, rows int) {
	if !snapshot.Valid {
		l.body.addNulls(arrow.PrimitiveTypes.Int64, rows)
		return
	}
	if len(l.snapshots) > 0 && l.snapshots[0] != snapshot.ID {
		l.snapshots = l.snapshots[:0]
	}
	for len(l.snapshots) < rows {
		l.snapshots = append(l.snapshots, snapshot.ID)
	}
	l.body.put(rows, 0, nil, arrow.Int64Traits.CastToBytes(l.snapshots[:rows]))
}

func (l *layout) addImage(kind arrow.DataType, image arrow.RecordBatch, indexes []byte, absentIn change.Op) {
	b, rows, without := &l.body, len(indexes), byte(absentIn-change.OpInsert)
	absent := bytes.Count(indexes, []byte{without})
	if image == nil || absent == rows {
		b.addNulls(kind, rows)
		return
	}
	var validity []byte
	if absent > 0 {
		validity = b.scratch((rows + 7) / 8)
		clear(validity)
		for row, index := range indexes {
			if index != without {
				bitutil.SetBit(validity, row)
			}
		}
	}
	b.put(rows, absent, validity)
	all := []span{{0, rows}}
	for _, column := range image.Columns() {
		b.add(column.Data(), all, rows, validity)
	}
}

// allAre reports whether the batch has no other op.
func allAre(ops []change.Op, wanted change.Op) bool {
	for _, op := range ops {
		if op != wanted {
			return false
		}
	}
	return true
}
