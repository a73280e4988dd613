package avro

import (
	"cmp"
	"encoding/binary"

	"github.com/hamba/avro/v2/pkg/crc64"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/jsonl"
)

// ObjectType is the content type of one or more records in the single-object encoding.
const ObjectType = "avro/binary"

// Encoder writes each row in the single-object encoding, and the other events as JSON.
// The schema event carries the Avro schema. The zero value is ready. It is for one goroutine.
type Encoder struct {
	control jsonl.Encoder
	schema  *change.Schema
	text    []byte
	header  []byte
	records members
}

// ContentType describes what [Encoder.Append] makes of the event.
func (*Encoder) ContentType(e change.Event) string {
	if e.IsRows() {
		return ObjectType
	}
	return jsonl.ObjectType
}

// RowContentType describes what [Encoder.AppendRow] makes.
func (*Encoder) RowContentType() string { return ObjectType }

// Append adds a batch as one object after another, or another event as JSON.
func (enc *Encoder) Append(dst []byte, e change.Event) ([]byte, error) {
	err := enc.prepare(e.Step.Schema)
	if err == nil && !e.IsRows() {
		return enc.control.AppendControl(dst, e, enc.text)
	}
	for row := 0; row < e.Len() && err == nil; row++ {
		dst, err = enc.AppendRow(dst, e, row)
	}
	return dst, err
}

// AppendRow adds the marker, the schema's fingerprint and one record.
func (enc *Encoder) AppendRow(dst []byte, e change.Event, row int) ([]byte, error) {
	if err := enc.prepare(e.Step.Schema); err != nil {
		return dst, err
	}
	return enc.records.appendChange(append(dst, enc.header...), e.Step, e.Batch, row)
}

func (enc *Encoder) prepare(schema *change.Schema) error {
	if enc.schema == schema {
		return nil
	}
	text, textErr := schemaText(schema, false)
	canonical, canonicalErr := schemaText(schema, true)
	if err := cmp.Or(textErr, canonicalErr); err != nil {
		return err
	}
	fingerprint := crc64.New()
	_, _ = fingerprint.Write(canonical)
	enc.schema, enc.text, enc.records = schema, text, membersOf(schema.Fields)
	enc.header = binary.LittleEndian.AppendUint64([]byte{0xc3, 0x01}, fingerprint.Sum64())
	return nil
}
