// Package protobuf writes events as feedd.v1.Event messages, and reads back all of one but its rows.
//
// Rows go from Arrow's buffers straight to the wire, without a Go value for each.
// A message stands alone: it names its step and its columns.
package protobuf

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

// ContentType is the media type of every message.
const ContentType = "application/protobuf; proto=feedd.v1.Event"

// Field numbers from event.proto.
const (
	eventCursor, eventIndex, eventRows  = 1, 3, 6
	rowsCount, rowsColumns, rowsChanges = 1, 2, 3
	changeOp, changeBefore, changeAfter = 1, 2, 3
	rowValues                           = 1
)

// Messages encodes events. The zero value is ready. It is for one goroutine.
type Messages struct {
	step *change.Step
	// What all the row messages of the step have in common.
	stamper       change.Stamper
	header, names []byte
	fields        []field
}

// ContentType returns [ContentType].
func (*Messages) ContentType(change.Event) string { return ContentType }

// RowContentType returns [ContentType].
func (*Messages) RowContentType() string { return ContentType }

// Append adds the message for a whole batch or a control event to dst.
func (m *Messages) Append(dst []byte, e change.Event) ([]byte, error) {
	if !e.IsRows() {
		return proto.MarshalOptions{Deterministic: true}.MarshalAppend(dst, Envelope(e))
	}
	return m.appendRows(dst, e, 0, e.Len())
}

// AppendRow adds the message for one row of a batch to dst.
func (m *Messages) AppendRow(dst []byte, e change.Event, row int) ([]byte, error) {
	return m.appendRows(dst, e, row, row+1)
}

func (m *Messages) appendRows(dst []byte, e change.Event, from, to int) ([]byte, error) {
	if err := m.prepare(e.Step); err != nil {
		return dst, err
	}
	out, rows := m.openRows(dst, e, from, to)
	out, err := m.appendChanges(out, e, from, to)
	if err != nil {
		return dst, err
	}
	return finish(out, rows), nil
}

// openRows adds all that comes before the changes. The field of the rows is left open.
func (m *Messages) openRows(dst []byte, e change.Event, from, to int) (_ []byte, rows int) {
	dst, cursor := open(dst, eventCursor)
	dst = finish(m.stamper.Append(dst, e.Index+int64(to), false), cursor)
	dst = append(dst, m.header...)
	dst = appendVarint(dst, eventIndex, uint64(e.Index)+uint64(from))
	dst, rows = open(dst, eventRows)
	return append(appendVarint(dst, rowsCount, uint64(to-from)), m.names...), rows
}

func (m *Messages) prepare(step *change.Step) (err error) {
	if m.step == step {
		return nil
	}
	m.header, err = proto.MarshalOptions{Deterministic: true}.Marshal(&feeddv1.Event{Step: stepMessage(step)})
	if err != nil {
		return fmt.Errorf("table %s, snapshot %s: %w", step.Table, step.To(), err)
	}
	m.step, m.stamper, m.fields, m.names = step, step.Start.Stamper(), fieldsOf(step.Schema.Fields), nil
	for _, field := range m.fields {
		m.names = appendBytes(m.names, rowsColumns, field.name)
	}
	return nil
}

func (m *Messages) appendChanges(dst []byte, e change.Event, from, to int) (_ []byte, err error) {
	for row := from; row < to; row++ {
		before, after := values.Images(e.Batch, row)
		out, at := open(dst, rowsChanges)
		if out, err = m.appendImage(appendVarint(out, changeOp, uint64(e.Batch.Ops[row])), changeBefore, before, row); err == nil {
			out, err = m.appendImage(out, changeAfter, after, row)
		}
		if err != nil {
			return dst, fmt.Errorf("table %s, snapshot %s: %w", e.Step.Table, e.Step.To(), err)
		}
		dst = finish(out, at)
	}
	return dst, nil
}

func (m *Messages) appendImage(dst []byte, number protowire.Number, image arrow.RecordBatch, row int) (_ []byte, err error) {
	if image == nil {
		return dst, nil
	}
	dst, at := open(dst, number)
	for i, column := range image.Columns() {
		if dst, err = m.fields[i].appendValue(dst, rowValues, column, row); err != nil {
			return dst, err
		}
	}
	return finish(dst, at), nil
}
