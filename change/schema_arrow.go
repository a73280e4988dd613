package change

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
)

// Arrow returns the schema of the Arrow batches that hold this schema's rows.
//
// Every field but a map's key is nullable, since a row may be older than a
// required column, and carries its ID as "PARQUET:field_id". There are no
// extension types: a UUID is 16 fixed bytes, geometry and geography are WKB,
// and a variant is a struct of its binary "metadata" and "value".
func (s *Schema) Arrow() *arrow.Schema {
	s.arrowOnce.Do(func() { s.arrow = arrow.NewSchema(arrowFields(s.Fields), nil) })
	return s.arrow
}

func arrowFields(fields []Field) []arrow.Field {
	out := make([]arrow.Field, len(fields))
	for i, field := range fields {
		out[i] = arrow.Field{
			Name: field.Name, Type: field.Type.Arrow(), Nullable: true,
			Metadata: arrow.NewMetadata([]string{"PARQUET:field_id"}, []string{strconv.Itoa(field.ID)}),
		}
	}
	return out
}

// Arrow returns the Arrow type that holds the type's values. See [Schema.Arrow].
func (t Type) Arrow() arrow.DataType {
	switch t.Kind {
	case Boolean:
		return arrow.FixedWidthTypes.Boolean
	case Int:
		return arrow.PrimitiveTypes.Int32
	case Long:
		return arrow.PrimitiveTypes.Int64
	case Float:
		return arrow.PrimitiveTypes.Float32
	case Double:
		return arrow.PrimitiveTypes.Float64
	case Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case Date:
		return arrow.FixedWidthTypes.Date32
	case Time:
		return arrow.FixedWidthTypes.Time64us
	case Timestamp:
		return &arrow.TimestampType{Unit: arrow.Microsecond}
	case TimestampTZ:
		return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	case TimestampNano:
		return &arrow.TimestampType{Unit: arrow.Nanosecond}
	case TimestampTZNano:
		return &arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "UTC"}
	case String:
		return arrow.BinaryTypes.String
	case UUID:
		return &arrow.FixedSizeBinaryType{ByteWidth: 16}
	case Fixed:
		return &arrow.FixedSizeBinaryType{ByteWidth: t.Length}
	case Binary, Geometry, Geography:
		return arrow.BinaryTypes.Binary
	case Variant:
		return arrow.StructOf(
			arrow.Field{Name: "metadata", Type: arrow.BinaryTypes.Binary, Nullable: true},
			arrow.Field{Name: "value", Type: arrow.BinaryTypes.Binary, Nullable: true})
	case Struct:
		return arrow.StructOf(arrowFields(t.Fields)...)
	case List:
		return arrow.ListOfField(arrowFields(t.Fields)[0])
	case Map:
		entry := arrowFields(t.Fields)
		return arrow.MapOfWithMetadata(entry[0].Type, entry[0].Metadata, entry[1].Type, entry[1].Metadata)
	case Unknown:
		fallthrough
	default:
		return arrow.Null
	}
}
