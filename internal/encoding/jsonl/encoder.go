// Package jsonl writes a feed as JSON, an object for each row change and for each other event, and reads it back.
//
// Every object starts with op, table, snapshot_id, committed_at and cursor.
// Its bytes depend on nothing but the event.
package jsonl

import (
	"encoding/json"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

// The content types of one object, and of any number of lines.
const (
	ObjectType = "application/json"
	LinesType  = "application/x-ndjson"
)

// Encoder turns events into JSON. The zero value is ready. It is for one goroutine.
type Encoder struct {
	step    *change.Step
	stamper change.Stamper
	// shared is the text between the op and the cursor, which is the same throughout a step.
	shared []byte
	schema *change.Schema
	image  values.Object
}

// ContentType describes what [Encoder.Append] makes of the event.
func (*Encoder) ContentType(e change.Event) string {
	if e.IsRows() {
		return LinesType
	}
	return ObjectType
}

// RowContentType describes what [Encoder.AppendRow] makes.
func (*Encoder) RowContentType() string { return ObjectType }

// Append adds a batch as lines that each end in a newline, or another event as an object without one.
func (enc *Encoder) Append(dst []byte, e change.Event) (_ []byte, err error) {
	if !e.IsRows() {
		return enc.AppendControl(dst, e, nil)
	}
	for row := 0; row < e.Len() && err == nil; row++ {
		dst, err = enc.AppendRow(dst, e, row)
		dst = append(dst, '\n')
	}
	return dst, err
}

// AppendRow adds one row change as an object.
func (enc *Encoder) AppendRow(dst []byte, e change.Event, row int) ([]byte, error) {
	op := e.Batch.Ops[row]
	dst = enc.appendHead(dst, e, op, row)
	dst, err := enc.AppendImages(append(dst, ','), e, row)
	return append(dst, '}'), err
}

// AppendImages adds the members "before" and "after" of one row change.
func (enc *Encoder) AppendImages(dst []byte, e change.Event, row int) ([]byte, error) {
	if enc.schema != e.Step.Schema {
		enc.schema, enc.image = e.Step.Schema, values.NewObject(e.Step.Schema.Fields)
	}
	before, after := values.Images(e.Batch, row)
	dst, err := enc.appendImage(append(dst, `"before":`...), before, row)
	if err == nil {
		dst, err = enc.appendImage(append(dst, `,"after":`...), after, row)
	}
	if err != nil {
		return dst, fmt.Errorf("table %s, snapshot %s: %w", e.Step.Table, e.Step.To(), err)
	}
	return dst, nil
}

func (enc *Encoder) appendImage(dst []byte, image arrow.RecordBatch, row int) ([]byte, error) {
	if image == nil {
		return append(dst, "null"...), nil
	}
	return enc.image.Append(dst, image, row)
}

// AppendControl adds a truncate, schema or commit event. An Avro schema, if there is one, goes into a schema event.
func (enc *Encoder) AppendControl(dst []byte, e change.Event, avroSchema json.RawMessage) ([]byte, error) {
	details := detailsOf(e)
	if e.Op == change.OpSchema {
		details.AvroSchema = avroSchema
	}
	text, err := json.Marshal(details)
	if err != nil {
		return dst, change.Errorf(change.Damaged, "table %s: the %s event cannot be written as JSON: %w", e.Step.Table, e.Op, err)
	}
	return append(append(enc.appendHead(dst, e, e.Op, 0), ','), text[1:]...), nil
}

func (enc *Encoder) appendHead(dst []byte, e change.Event, op change.Op, row int) []byte {
	if enc.step != e.Step {
		enc.step, enc.stamper, enc.shared = e.Step, e.Step.Start.Stamper(), appendShared(enc.shared[:0], e.Step)
	}
	dst = append(append(append(dst, `{"op":"`...), op.String()...), enc.shared...)
	return append(enc.stamper.Append(dst, e.Index+int64(row)+1, op == change.OpCommit), '"')
}

func appendShared(dst []byte, step *change.Step) []byte {
	dst = values.AppendString(append(dst, `","table":`...), step.Table)
	dst = append(dst, `,"snapshot_id":`...)
	if step.To().Valid {
		dst = values.AppendString(dst, step.To().String())
	} else {
		dst = append(dst, "null"...)
	}
	dst = append(dst, `,"committed_at":`...)
	if step.CommittedAt.IsZero() {
		dst = append(dst, "null"...)
	} else {
		dst = append(values.AppendInstant(append(dst, '"'), step.CommittedAt), '"')
	}
	if step.Shard.Of > 0 {
		dst = fmt.Appendf(dst, `,"shard":%d`, step.Shard.Number)
	}
	return append(dst, `,"cursor":"`...)
}
