package avro

import (
	"cmp"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/avrofile"
	"github.com/feedd/feedd/table/datafile/stored"
)

// origin is the Handle of a stored field.
type origin struct {
	// schema is the field's whole type, which may be a union with null.
	schema *avrofile.Schema
	// place is the field's index in its record.
	place int
}

func describeFields(record *avrofile.Schema) []*stored.Field {
	fields := make([]*stored.Field, len(record.Fields))
	for i, field := range record.Fields {
		fields[i] = describe(field.ID, cmp.Or(field.OriginalName, field.Name), origin{field.Type, i})
	}
	return fields
}

func describe(id int, name string, from origin) *stored.Field {
	if id == avrofile.NoID {
		id = stored.NoID
	}
	field, s := &stored.Field{ID: id, Name: name, Handle: from}, from.schema.NonNull()
	switch {
	case isMixedUnion(from.schema):
	case s.Kind == avrofile.Record:
		field.Type.Kind, field.Children = change.Struct, describeFields(s)
	case s.Kind == avrofile.Map:
		key := describe(s.KeyID, "key", origin{schema: &avrofile.Schema{Kind: avrofile.String}})
		field.Type.Kind, field.Children = change.Map, []*stored.Field{key, describe(s.ItemID, "value", origin{schema: s.Items})}
	case s.Kind != avrofile.Array:
		field.Type = primitiveType(s)
	case s.Logical == "map" && s.Items.Kind == avrofile.Record && len(s.Items.Fields) == 2:
		field.Type.Kind, field.Children = change.Map, describeFields(s.Items)
	default:
		field.Type.Kind, field.Children = change.List, []*stored.Field{describe(s.ItemID, "element", origin{schema: s.Items})}
	}
	return field
}

// isMixedUnion reports a union of several types besides null, which Iceberg lacks.
func isMixedUnion(s *avrofile.Schema) bool {
	types := 0
	for _, branch := range s.Branches {
		if branch.Kind != avrofile.Null {
			types++
		}
	}
	return types > 1
}

func primitiveType(s *avrofile.Schema) change.Type {
	const maxPrecision = 38
	switch binary := s.Kind == avrofile.Bytes || s.Kind == avrofile.Fixed; {
	case binary && s.Logical == "decimal":
		if s.Precision < 1 || s.Precision > maxPrecision {
			return change.Type{}
		}
		return change.Type{Kind: change.Decimal, Precision: s.Precision, Scale: s.Scale}
	case s.Kind != avrofile.Fixed:
		return change.Type{Kind: kindOf(s)}
	case s.Logical == "uuid" && s.Size == 16:
		return change.Type{Kind: change.UUID}
	case s.Size == 0 || s.Size > stored.MaxRowBytes:
		return change.Type{}
	default:
		return change.Type{Kind: change.Fixed, Length: s.Size}
	}
}

func kindOf(s *avrofile.Schema) change.Kind {
	switch s.Kind {
	case avrofile.Boolean:
		return change.Boolean
	case avrofile.Int, avrofile.Long:
		kind, _ := numberKind(s)
		return kind
	case avrofile.Float:
		return change.Float
	case avrofile.Double:
		return change.Double
	case avrofile.Bytes:
		return change.Binary
	case avrofile.String, avrofile.Enum:
		return change.String
	default:
		return change.Unknown
	}
}

// numberKind also returns what a stored number is multiplied by. Whether a timestamp has a zone is left to the table.
func numberKind(s *avrofile.Schema) (kind change.Kind, factor int64) {
	switch s.Logical {
	case "date":
		return change.Date, 1
	case "time-millis":
		return change.Time, 1000
	case "time-micros":
		return change.Time, 1
	case "timestamp-millis", "local-timestamp-millis":
		return change.Timestamp, 1000
	case "timestamp-micros", "local-timestamp-micros":
		return change.Timestamp, 1
	case "timestamp-nanos", "local-timestamp-nanos":
		return change.TimestampNano, 1
	}
	if s.Kind == avrofile.Int {
		return change.Int, 1
	}
	return change.Long, 1
}
