// Package debezium writes row changes in Debezium's JSON envelope, without the schema wrapper.
//
// Values are spelled as in package jsonl. A step is a transaction, and the rows
// of a backfill or a reset are snapshot reads. Every time in the envelope is the
// commit's, so that a replay gives the same bytes. Schema and commit events have
// no envelope and keep the form of package jsonl.
package debezium

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/jsonl"
	"github.com/feedd/feedd/internal/encoding/values"
)

// Encoder turns events into envelopes. The zero value is ready. It is for one goroutine.
type Encoder struct {
	plain   jsonl.Encoder
	step    *change.Step
	stamper change.Stamper
	// source runs up to the cursor and transaction up to the row's number. Both last for a step.
	source, transaction []byte
	// preamble counts the step's events before its first row.
	preamble int64
	insert   byte
}

// ContentType describes what [Encoder.Append] makes of the event.
func (enc *Encoder) ContentType(e change.Event) string { return enc.plain.ContentType(e) }

// RowContentType describes what [Encoder.AppendRow] makes.
func (*Encoder) RowContentType() string { return jsonl.ObjectType }

// Append adds a batch as lines that each end in a newline, or another event as an object without one.
func (enc *Encoder) Append(dst []byte, e change.Event) (_ []byte, err error) {
	if e.Op == change.OpTruncate {
		enc.enter(e.Step)
		return enc.appendTail(append(dst, `{"before":null,"after":null`...), 't', e.Index+1, 0), nil
	}
	if !e.IsRows() {
		return enc.plain.Append(dst, e)
	}
	for row := 0; row < e.Len() && err == nil; row++ {
		dst, err = enc.AppendRow(dst, e, row)
		dst = append(dst, '\n')
	}
	return dst, err
}

// AppendRow adds the envelope of one row change.
func (enc *Encoder) AppendRow(dst []byte, e change.Event, row int) ([]byte, error) {
	enc.enter(e.Step)
	dst, err := enc.plain.AppendImages(append(dst, '{'), e, row)
	delivered := e.Index + int64(row) + 1
	return enc.appendTail(dst, enc.letterOf(e.Batch.Ops[row]), delivered, delivered-enc.preamble), err
}

// AppendSpelled adds the envelope of a change whose images are JSON already, or nil. Delivered is the step's count
// of events after it. A change that is none of the step's events has 0 for that, and a number of its own.
func (enc *Encoder) AppendSpelled(dst []byte, step *change.Step, op change.Op, before, after []byte, delivered, number int64) []byte {
	if enc.enter(step); delivered > 0 {
		number = delivered - enc.preamble
	} else if !json.Valid(before) {
		before = nil // it was read back, and anyone may have written it
	}
	dst = appendImage(append(appendImage(append(dst, `{"before":`...), before), `,"after":`...), after)
	return enc.appendTail(dst, enc.letterOf(op), delivered, number)
}

func appendImage(dst, image []byte) []byte {
	if image == nil {
		return append(dst, "null"...)
	}
	return append(dst, image...)
}

// After returns the row that an envelope leaves, or nil. Of a message that is no envelope it returns an empty value, which is no row's.
func After(message []byte) []byte {
	var envelope struct {
		Op    string
		After json.RawMessage
	}
	if json.Unmarshal(message, &envelope) != nil || envelope.Op != "d" && envelope.After == nil {
		return []byte{}
	} else if envelope.Op == "d" {
		return nil
	}
	return envelope.After
}

func (enc *Encoder) letterOf(op change.Op) byte {
	switch op {
	case change.OpUpdate:
		return 'u'
	case change.OpDelete:
		return 'd'
	default:
		return enc.insert
	}
}

func (enc *Encoder) appendTail(dst []byte, op byte, delivered, order int64) []byte {
	dst = enc.stamper.Append(append(dst, enc.source...), delivered, false)
	dst = append(append(append(dst, `"},"op":"`...), op), enc.transaction...)
	number := values.AppendInt(dst, order)
	return append(append(append(number, `,"data_collection_order":`...), number[len(dst):]...), "}}"...)
}

func (enc *Encoder) enter(step *change.Step) {
	if enc.step == step {
		return
	}
	enc.step, enc.stamper, enc.preamble, enc.insert = step, step.Start.Stamper(), 0, 'c'
	if step.Start.Announces {
		enc.preamble++
	}
	if step.Kind() == change.StepReset {
		enc.preamble++
	}
	if step.Kind() == change.StepBackfill || step.Kind() == change.StepReset {
		enc.insert = 'r'
	}
	var millis int64
	if !step.CommittedAt.IsZero() {
		millis = step.CommittedAt.UnixMilli()
	}
	snapshot := "null"
	if step.To().Valid {
		snapshot = `"` + step.To().String() + `"`
	}
	dot := strings.LastIndexByte(step.Table, '.')
	enc.source = fmt.Appendf(enc.source[:0],
		`,"source":{"connector":"feedd","name":%s,"ts_ms":%d,"snapshot":"%t","db":%s,"table":%s,"snapshot_id":%s,"kind":"%s","cursor":"`,
		values.AppendString(nil, step.Table), millis, enc.insert == 'r', values.AppendString(nil, step.Table[:max(dot, 0)]),
		values.AppendString(nil, step.Table[dot+1:]), snapshot, step.Kind())
	enc.transaction = fmt.Appendf(enc.transaction[:0], `","ts_ms":%d,"transaction":{"id":"%s","total_order":`, millis, transactionID(step))
}

// transactionID tells a rollback or a net step from the commit that made the snapshot at which it ends.
func transactionID(step *change.Step) string {
	if step.Kind() == change.StepRollback || step.Kind() == change.StepNet {
		return step.From().String() + ":" + step.To().String()
	}
	return step.To().String()
}
