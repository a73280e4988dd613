package parquet

import (
	"reflect"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/feedd/feedd/change"
)

// group keeps its fields in order, where the library's own sorts them by name.
type group struct {
	pq.Group
	fields []pq.Field
}

func (g group) Fields() []pq.Field { return g.fields }

// GoType is plain because rows never pass through Go values, whose fields could not have every name.
func (group) GoType() reflect.Type { return reflect.TypeFor[map[string]any]() }

type namedNode struct {
	pq.Node
	name string
}

func (n namedNode) Name() string                    { return n.name }
func (namedNode) Value(reflect.Value) reflect.Value { return reflect.Value{} }

// alwaysNull is Parquet's UNKNOWN type, which must annotate some physical one.
type alwaysNull struct{ pq.Type }

func (alwaysNull) LogicalType() *format.LogicalType { return pq.NullType.LogicalType() }

func changeNode(schema *change.Schema) pq.Node {
	image := pq.Optional(structNode(schema.Fields))
	return group{fields: []pq.Field{
		namedNode{pq.String(), "op"},
		namedNode{pq.Optional(pq.Int(64)), "snapshot_id"},
		namedNode{image, "before"},
		namedNode{image, "after"},
	}}
}

// storedFields gives a struct without fields a column of nulls, since Parquet has no empty group.
func storedFields(fields []change.Field) []change.Field {
	if len(fields) == 0 {
		return []change.Field{{Name: "_empty", Type: change.Type{Kind: change.Unknown}}}
	}
	return fields
}

func structNode(fields []change.Field) pq.Node {
	var g group
	for _, field := range storedFields(fields) {
		g.fields = append(g.fields, namedNode{pq.Optional(fieldNode(field)), field.Name})
	}
	return g
}

func fieldNode(field change.Field) pq.Node { return pq.FieldID(typeNode(field.Type), field.ID) }

func typeNode(t change.Type) pq.Node {
	switch t.Kind {
	case change.Boolean:
		return pq.Leaf(pq.BooleanType)
	case change.Int:
		return pq.Int(32)
	case change.Long:
		return pq.Int(64)
	case change.Float:
		return pq.Leaf(pq.FloatType)
	case change.Double:
		return pq.Leaf(pq.DoubleType)
	case change.Decimal:
		return pq.Decimal(t.Scale, t.Precision, decimalType(t.Precision))
	case change.Date:
		return pq.Date()
	case change.Time:
		return pq.TimeAdjusted(pq.Microsecond, false)
	case change.Timestamp, change.TimestampTZ:
		return pq.TimestampAdjusted(pq.Microsecond, t.Kind == change.TimestampTZ)
	case change.TimestampNano, change.TimestampTZNano:
		return pq.TimestampAdjusted(pq.Nanosecond, t.Kind == change.TimestampTZNano)
	case change.String:
		return pq.String()
	case change.UUID:
		return pq.UUID()
	case change.Fixed:
		return pq.Leaf(pq.FixedLenByteArrayType(t.Length))
	case change.Binary, change.Geometry, change.Geography:
		return pq.Leaf(pq.ByteArrayType)
	case change.Variant:
		return pq.Variant()
	case change.Struct:
		return structNode(t.Fields)
	case change.List:
		return pq.List(pq.Optional(fieldNode(t.Fields[0])))
	case change.Map:
		return pq.Map(fieldNode(t.Fields[0]), pq.Optional(fieldNode(t.Fields[1])))
	case change.Unknown:
		fallthrough
	default:
		return pq.Leaf(alwaysNull{pq.Int32Type})
	}
}

func decimalType(precision int) pq.Type {
	switch {
	case precision <= 9:
		return pq.Int32Type
	case precision <= 18:
		return pq.Int64Type
	default:
		return pq.FixedLenByteArrayType(16)
	}
}
