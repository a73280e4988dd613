package natsfeed

import (
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/arrowipc"
	"github.com/feedd/feedd/internal/encoding/jsonl"
	"github.com/feedd/feedd/internal/wire/subject"
)

// decoder turns neighbouring messages into events.
type decoder struct {
	table  string
	joiner subject.Joiner
	json   jsonl.Decoder
	arrow  arrowipc.Decoder
	step   *change.Step
}

func newDecoder(table string, schema *change.Schema) decoder {
	return decoder{table: table, json: jsonl.Decoder{Schema: schema}}
}

// add returns the event that the message completes, if it does. The caller releases its batch.
func (d *decoder) add(sequence uint64, label subject.Label, message jetstream.Msg) (e change.Event, complete bool, err error) {
	payload, whole, err := d.joiner.Add(sequence, message.Headers(), message.Data())
	if err != nil || !whole {
		return e, false, err
	}
	if e, err = d.decode(label, message.Headers().Get(subject.HeaderContentType), payload); err != nil {
		return e, false, fmt.Errorf("table %s, message %d (this client reads the formats jsonl and arrow): %w", d.table, sequence, err)
	}
	if label.Moved != "" && e.Batch.Len() != 1 {
		e.Batch.Release()
		return e, false, change.Errorf(change.Damaged, "message %d was not published by feedd: half of an update is one row", sequence)
	}
	return e, true, nil
}

func (d *decoder) decode(label subject.Label, contentType string, payload []byte) (change.Event, error) {
	switch contentType {
	case jsonl.ObjectType, jsonl.LinesType:
		return d.json.Decode(payload)
	case arrowipc.StreamType:
		batch, schema, err := d.arrow.Decode(payload)
		if err != nil {
			return change.Event{}, err
		}
		start := label.Cursor
		start.Delivered = 0
		if d.step == nil || d.step.Start != start {
			d.step = &change.Step{Table: d.table, Start: start, Schema: schema}
		}
		return change.Event{Step: d.step, Index: label.Cursor.Delivered - int64(batch.Len()), Batch: batch}, nil
	default:
		return change.Event{}, change.Errorf(change.Unsupported, "its content type is %.80q", contentType)
	}
}
