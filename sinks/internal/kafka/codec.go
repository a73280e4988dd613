package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/encoding/avro"
	"github.com/feedd/feedd/internal/encoding/values"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/sinks/internal/keyed"
	"github.com/feedd/feedd/sinks/internal/kv"
)

// Codec makes a key a record of the key's columns, in the format of the values.
func (s *store) Codec(ctx context.Context, schema *change.Schema, key keyed.Key) (kv.Codec, error) {
	if s.Format == encoding.Avro {
		return s.avroCodec(ctx, schema, key)
	}
	var names [][]byte
	var cells []values.Appender
	for i, column := range key.Columns {
		opening := []byte{"{,"[min(i, 1)]}
		names, cells = append(names, append(values.AppendString(opening, column.FullName()), ':')), append(cells, values.JSON(column.Type))
	}
	codec := kv.JSON(schema, key)
	codec.Format, codec.KeepsOld = string(s.Format), s.Format == encoding.Debezium
	codec.Key = func(dst []byte, image arrow.RecordBatch, row int) ([]byte, error) {
		for i, cell := range cells {
			data, err := key.Cell(image, i, row)
			if err == nil {
				dst, err = cell(append(dst, names[i]...), data, row)
			}
			if err != nil {
				return dst, err
			}
		}
		return append(dst, '}'), nil
	}
	return codec, nil
}

func (s *store) avroCodec(ctx context.Context, schema *change.Schema, key keyed.Key) (codec kv.Codec, err error) {
	// A key's bytes start with its schema's ID, which a new comment on a column must not change.
	var fields []change.Field
	for _, column := range key.Columns {
		fields = append(fields, change.Field{ID: column.ID, Name: column.FullName(), Type: column.Type})
	}
	keys, rows := avro.NewRecord("Key", fields), avro.NewRecord("Row", schema.Fields)
	keyHeader, err := s.register(ctx, s.Topic+"-key", keys)
	if err != nil {
		return codec, err
	}
	rowHeader, err := s.register(ctx, s.Topic+"-value", rows)
	codec = kv.Codec{Format: fmt.Sprintf("avro %x %x", keyHeader, rowHeader), Binary: true}
	cells := make([]arrow.Array, len(fields))
	codec.Key = func(dst []byte, image arrow.RecordBatch, row int) (_ []byte, err error) {
		for i := range cells {
			if cells[i], err = key.Cell(image, i, row); err != nil {
				return dst, err
			}
		}
		return keys.Append(append(dst, keyHeader...), cells, row)
	}
	codec.Value = func(dst []byte, image arrow.RecordBatch, row int) ([]byte, error) {
		return rows.Append(append(dst, rowHeader...), image.Columns(), row)
	}
	return codec, err
}

// register returns what the registry's readers expect before a record: a zero, and the schema's ID.
func (s *store) register(ctx context.Context, subject string, record avro.Record) ([]byte, error) {
	schema := sr.Schema{Schema: record.Schema()}
	known, err := s.registry.LookupSchema(ctx, subject, schema)
	if refusal, answered := errors.AsType[*sr.ResponseError](err); answered && refusal.StatusCode == http.StatusNotFound {
		known.ID, err = s.registry.RegisterSchema(ctx, subject, schema, -1, -1)
	}
	return binary.BigEndian.AppendUint32([]byte{0}, uint32(known.ID)), s.explainRegistry(err)
}

func (s *store) connectRegistry() (err error) {
	address, _ := url.Parse(s.Registry)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.DisableKeepAlives = s.TLS, true
	options := []sr.ClientOpt{sr.HTTPClient(&http.Client{Transport: transport, Timeout: 30 * time.Second}), sr.UserAgent("feedd")}
	if password, _ := address.User.Password(); address.User != nil {
		options, s.secrets = append(options, sr.BasicAuth(address.User.Username(), password)), s.secrets.With(password)
	}
	address.User = nil
	s.registry, err = sr.NewClient(append(options, sr.URLs(address.String()))...)
	return s.explainRegistry(err)
}

func (s *store) explainRegistry(err error) error {
	if err == nil {
		return nil
	}
	switch refusal, answered := errors.AsType[*sr.ResponseError](err); {
	case !answered || retry.Status(refusal.StatusCode):
		return change.Errorf(change.Unavailable, "the schema registry is out of reach: %s", s.secrets.Quote(err.Error()))
	case refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden:
		return change.Errorf(change.Denied, "the schema registry says: %s: correct the user and password in registry, or grant what is missing", s.secrets.Quote(err.Error()))
	default:
		return change.Errorf(change.Conflict, "the schema registry refuses the schemas of topic %q: %s: loosen the compatibility of its subjects, or set topic to a new name",
			s.Topic, s.secrets.Quote(err.Error()))
	}
}
