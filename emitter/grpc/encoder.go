package grpc

import (
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/encoding/jsonl"
	"github.com/feedd/feedd/internal/encoding/protobuf"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
)

// Field numbers from the .proto files.
const (
	responseEvent            protowire.Number = 4
	eventPayload             protowire.Number = 8
	payloadText, payloadData protowire.Number = 2, 3
)

// fieldBytes is about twice what a format that describes its columns in every message spends on each.
const fieldBytes = 1 << 10

type appender interface {
	ContentType(change.Event) string
	Append(dst []byte, e change.Event) ([]byte, error)
}

// eventEncoder writes one stream's events as feedd.v1.Event, with the rows in the subscriber's format.
type eventEncoder struct {
	format   encoding.Format
	appender appender
	// carried is the last schema that the stream has told of.
	carried *change.Schema
	// fields counts those of counted, at every depth.
	counted *change.Schema
	fields  int
}

func newEventEncoder(chosen feeddv1.Format) (*eventEncoder, error) {
	var format encoding.Format
	switch chosen {
	case feeddv1.Format_FORMAT_UNSPECIFIED, feeddv1.Format_FORMAT_PROTOBUF:
		return &eventEncoder{format: encoding.Protobuf, appender: new(protobuf.Messages)}, nil
	case feeddv1.Format_FORMAT_CSV:
		return &eventEncoder{format: encoding.CSV, appender: &files{format: encoding.CSV, contentType: csvType}}, nil
	case feeddv1.Format_FORMAT_PARQUET:
		return &eventEncoder{format: encoding.Parquet, appender: &files{format: encoding.Parquet, contentType: parquetType}}, nil
	case feeddv1.Format_FORMAT_JSON:
		format = encoding.JSONL
	case feeddv1.Format_FORMAT_DEBEZIUM:
		format = encoding.Debezium
	case feeddv1.Format_FORMAT_AVRO:
		format = encoding.Avro
	case feeddv1.Format_FORMAT_ARROW:
		format = encoding.Arrow
	default:
		return nil, errTooNew("format")
	}
	messages, err := encoding.NewMessages(format)
	return &eventEncoder{format: format, appender: messages}, err
}

// smallestTarget is the size below which a message would be mostly its schema.
func (enc *eventEncoder) smallestTarget(schema *change.Schema) int {
	if enc.format != encoding.Arrow && enc.format != encoding.Parquet {
		return 0
	}
	if enc.counted != schema {
		enc.counted, enc.fields = schema, 0
		for range schema.Columns() {
			enc.fields++
		}
	}
	return enc.fields * fieldBytes
}

// encode writes the rows once, into the buffer that goes to the socket.
func (enc *eventEncoder) encode(e change.Event) (_ *encoded, err error) {
	out := &encoded{body: buffers.Get(0)}
	if *out.body, err = enc.appender.Append(*out.body, e); err != nil {
		return nil, err
	}
	// In the protobuf format the body is a whole Event, which a reader merges with this one.
	envelope := &feeddv1.Event{Step: new(feeddv1.Step)}
	if enc.format != encoding.Protobuf {
		envelope = protobuf.Envelope(e)
	}
	if err := enc.addSchema(envelope, e); err != nil {
		return nil, err
	}
	if out.head, err = proto.Marshal(envelope); err != nil || enc.format == encoding.Protobuf {
		return out, err
	}
	return out, enc.openPayload(out, e)
}

func (enc *eventEncoder) addSchema(envelope *feeddv1.Event, e change.Event) error {
	message := envelope.GetSchema()
	// A truncate comes before the schema event of its step.
	if e.Op != change.OpSchema && (enc.carried == nil || enc.carried.ID != e.Step.Schema.ID || e.Op == change.OpTruncate) {
		message = protobuf.SchemaMessage(e.Step.Schema)
		envelope.Step.Schema = message
	}
	if message == nil || enc.format != encoding.Avro {
		return nil
	}
	text, err := enc.appender.Append(nil, change.Event{Step: e.Step, Op: change.OpSchema})
	if err != nil {
		return err
	}
	line, err := jsonl.Parse(text)
	message.AvroJson = string(line.AvroSchema)
	return err
}

// sent records that the subscriber has the event, and so its schema.
func (enc *eventEncoder) sent(e change.Event) { enc.carried = e.Step.Schema }

// openPayload makes the body the content of the event's payload.
func (enc *eventEncoder) openPayload(out *encoded, e change.Event) error {
	contentType, content := enc.appender.ContentType(e), payloadData
	if contentType == jsonl.ObjectType {
		*out.body = append(*out.body, '\n')
	}
	// One string that is not UTF-8 would make the whole message unreadable.
	if (contentType == jsonl.ObjectType || contentType == jsonl.LinesType || contentType == csvType) && utf8.Valid(*out.body) {
		content = payloadText
	}
	payload, err := proto.Marshal(&feeddv1.Payload{ContentType: contentType})
	payload = appendFieldHead(payload, content, len(*out.body))
	out.head = append(appendFieldHead(out.head, eventPayload, len(payload)+len(*out.body)), payload...)
	return err
}
