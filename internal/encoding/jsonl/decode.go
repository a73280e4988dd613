package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

// Decoder turns the messages of an [Encoder] back into events. It is for one goroutine.
type Decoder struct {
	// Schema is the shape of the coming rows. Each schema event sets it; a reader that starts without one must.
	Schema *change.Schema
	step   *change.Step
}

// Decode reads one object, or the lines of one batch. The caller releases the event's batch.
func (d *Decoder) Decode(message []byte) (change.Event, error) {
	first, _, _ := bytes.Cut(message, []byte("\n"))
	line, err := Parse(first)
	if err != nil {
		return change.Event{}, err
	}
	step := line.Step(d.Schema)
	if d.step == nil || !line.Op.IsRow() || d.step.Start != step.Start || d.step.Schema != step.Schema {
		d.step, d.Schema = step, step.Schema
	}
	event := change.Event{Step: d.step, Index: line.Cursor.Delivered - 1, Author: line.Author}
	if line.Counts != nil {
		event.Counts = *line.Counts
	}
	if !line.Op.IsRow() {
		event.Op = line.Op
		return event, nil
	}
	if d.Schema == nil {
		return change.Event{}, change.Errorf(change.InvalidArgument, "rows of table %s come without a schema: start at a schema event", line.Table)
	}
	if event.Batch, err = DecodeRows(d.Schema, message); err != nil {
		return change.Event{}, err
	}
	return event, nil
}

// DecodeRows reads objects that each have a row's op and its images. The caller releases the batch.
func DecodeRows(schema *change.Schema, lines []byte) (change.Batch, error) {
	before, after := newImage(schema), newImage(schema)
	defer before.builder.Release()
	defer after.builder.Release()
	in := json.NewDecoder(bytes.NewReader(lines))
	in.UseNumber()
	var ops []change.Op
	for in.More() {
		var row struct {
			Op            change.Op
			Before, After any
		}
		err := in.Decode(&row)
		if err == nil && (!row.Op.IsRow() || (row.Before == nil) != (row.Op == change.OpInsert) || (row.After == nil) != (row.Op == change.OpDelete)) {
			err = fmt.Errorf("its images do not fit the op %q", row.Op)
		}
		if err == nil {
			err = errors.Join(before.add(row.Before), after.add(row.After))
		}
		if err != nil {
			return change.Batch{}, change.Errorf(change.Damaged, "row %d of a message is not a row change of this feed: %w", len(ops)+1, err)
		}
		ops = append(ops, row.Op)
	}
	return change.Batch{Ops: ops, Before: before.record(), After: after.record()}, nil
}

type image struct {
	schema  *change.Schema
	builder *array.StructBuilder
}

func newImage(schema *change.Schema) image {
	return image{schema, array.NewStructBuilder(memory.DefaultAllocator, arrow.StructOf(schema.Arrow().Fields()...))}
}

func (m image) add(row any) error {
	return values.Build(m.builder, change.Type{Kind: change.Struct, Fields: m.schema.Fields}, row)
}

func (m image) record() arrow.RecordBatch {
	rows := m.builder.NewStructArray()
	defer rows.Release()
	if rows.NullN() == rows.Len() {
		return nil
	}
	return array.RecordFromStructArray(rows, m.schema.Arrow())
}
