package tablewriter

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/feedd/feedd/change"
)

type object = map[string]any

// record encodes Avro values. The same calls describe their schema, so the two cannot disagree.
type record struct {
	data []byte
	// fields is nil unless the record is being described.
	fields []object
}

// container returns an uncompressed Avro file. The function must also take the zero item, to describe it.
func container[T any](name string, items []T, write func(*record, T), header object) ([]byte, error) {
	var zero T
	header["avro.schema"], header["avro.codec"] = describe(name, func(r *record) { write(r, zero) }), "null"
	out := appendLong([]byte("Obj\x01"), int64(len(header)))
	for _, key := range slices.Sorted(maps.Keys(header)) {
		text, isText := header[key].(string)
		if !isText {
			encoded, err := json.Marshal(header[key])
			if err != nil {
				return nil, err
			}
			text = string(encoded)
		}
		out = appendBytes(appendBytes(out, key), text)
	}
	const sync = "feedd table sync"
	out = append(append(out, 0), sync...)
	// A block ends with the record that fills it, as in Avro's own libraries.
	const blockBytes = 16_000
	var block record
	var count int64
	for i, item := range items {
		write(&block, item)
		if count++; len(block.data) >= blockBytes || i == len(items)-1 {
			out = append(appendBytes(appendLong(out, count), block.data), sync...)
			block.data, count = block.data[:0], 0
		}
	}
	return out, nil
}

func describe(name string, write func(*record)) object {
	r := record{fields: []object{}}
	write(&r)
	return object{"type": "record", "name": name, "fields": r.fields}
}

func appendLong(out []byte, n int64) []byte { return binary.AppendVarint(out, n) }

func appendBytes[T string | []byte](out []byte, data T) []byte {
	return append(appendLong(out, int64(len(data))), data...)
}

func (r *record) declare(name string, id int, schema any) {
	if r.fields != nil {
		r.fields = append(r.fields, object{"name": name, "field-id": id, "type": schema})
	}
}

// number adds an int, a long or a boolean.
func (r *record) number(name string, id int, kind string, n int64) {
	if r.declare(name, id, kind); kind == "boolean" {
		r.data = append(r.data, byte(n))
	} else {
		r.data = appendLong(r.data, n)
	}
}

func (r *record) text(name string, id int, text string) {
	r.declare(name, id, "string")
	r.data = appendBytes(r.data, text)
}

func (r *record) bytes(name string, id int, data []byte) {
	r.declare(name, id, "bytes")
	r.data = appendBytes(r.data, data)
}

// optional starts a field that may be null, and reports whether the caller must add its value.
func (r *record) optional(name string, id int, schema any, present bool) bool {
	if r.fields != nil {
		r.fields = append(r.fields, object{"name": name, "field-id": id, "type": []any{"null", schema}, "default": nil})
	}
	r.data = appendLong(r.data, zeroOrOne(present))
	return present
}

func (r *record) optionalLong(name string, id int, n int64, present bool) {
	if r.optional(name, id, "long", present) {
		r.data = appendLong(r.data, n)
	}
}

func (r *record) optionalBytes(name string, id int, data []byte) {
	if r.optional(name, id, "bytes", data != nil) {
		r.data = appendBytes(r.data, data)
	}
}

func (r *record) nested(name string, id int, write func(*record)) {
	if r.fields != nil {
		r.declare(name, id, describe(fmt.Sprint("r", id), write))
	} else {
		write(r)
	}
}

// records adds an optional array of records, whose schema has the given attributes.
func records[T any](r *record, name string, id int, schema object, items []T, write func(*record, T)) {
	if r.fields != nil {
		var zero T
		schema["type"], schema["items"] = "array", describe(fmt.Sprint("r", id), func(r *record) { write(r, zero) })
		r.optional(name, id, schema, false)
		return
	}
	if r.optional(name, id, nil, true); len(items) > 0 {
		r.data = appendLong(r.data, int64(len(items)))
	}
	for _, item := range items {
		write(r, item)
	}
	r.data = append(r.data, 0)
}

func avroType(field change.Field) any {
	t, name := field.Type, fmt.Sprint("f", field.ID)
	switch t.Kind {
	case change.Binary:
		return "bytes"
	case change.Date:
		return object{"type": "int", "logicalType": "date"}
	case change.Time:
		return object{"type": "long", "logicalType": "time-micros"}
	case change.Timestamp, change.TimestampTZ:
		return object{"type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": t.Kind == change.TimestampTZ}
	case change.TimestampNano, change.TimestampTZNano:
		return object{"type": "long", "logicalType": "timestamp-nanos", "adjust-to-utc": t.Kind == change.TimestampTZNano}
	case change.Decimal:
		return object{
			"type": "fixed", "name": name, "size": decimalSize(t.Precision),
			"logicalType": "decimal", "precision": t.Precision, "scale": t.Scale,
		}
	case change.UUID:
		return object{"type": "fixed", "name": name, "size": 16, "logicalType": "uuid"}
	case change.Fixed:
		return object{"type": "fixed", "name": name, "size": t.Length}
	default:
		return t.Kind
	}
}

// decimalSize returns the fewest bytes that hold every number of so many digits, and its sign.
func decimalSize(precision int) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}
