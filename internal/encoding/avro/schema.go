package avro

import (
	"encoding/json"
	"fmt"

	"github.com/feedd/feedd/change"
)

// complexType is any Avro type that is more than a name. Its first members are in the order of the parsing canonical form.
type complexType struct {
	Name    string   `json:"name,omitempty"`
	Type    string   `json:"type"`
	Fields  []field  `json:"fields,omitzero"`
	Symbols []string `json:"symbols,omitempty"`
	Items   any      `json:"items,omitempty"`
	Values  any      `json:"values,omitempty"`
	Size    int      `json:"size,omitempty"`

	LogicalType string `json:"logicalType,omitempty"`
	Precision   int    `json:"precision,omitempty"`
	Scale       *int   `json:"scale,omitempty"`
}

type field struct {
	Name string `json:"name"`
	Type any    `json:"type"`

	Default  json.RawMessage `json:"default,omitempty"`
	Doc      string          `json:"doc,omitempty"`
	ID       *int            `json:"field-id,omitempty"`
	Original *string         `json:"iceberg-field-name,omitempty"`
}

// schemaWriter spells a schema in full, or in the parsing canonical form that
// fingerprints are taken of. The library's own canonical form keeps logical
// types, against the specification, so no other reader would know its fingerprints.
type schemaWriter struct {
	canonical bool
	// namespace keeps the named types of the two images apart.
	namespace string
}

func schemaText(schema *change.Schema, canonical bool) ([]byte, error) {
	w := schemaWriter{canonical: canonical}
	image := func(name string) field {
		inner := schemaWriter{canonical: canonical, namespace: "feedd." + name}
		return w.optional(name, inner.record("Row", schema.Fields))
	}
	return json.Marshal(complexType{Name: "feedd.Change", Type: "record", Fields: []field{
		{Name: "op", Type: complexType{Name: "feedd.Op", Type: "enum", Symbols: []string{"insert", "update", "delete", "truncate"}}},
		w.optional("snapshot_id", "long"), image("before"), image("after"),
	}})
}

func nullable(t any) any {
	if t == "null" {
		return t
	}
	return []any{"null", t}
}

func (w schemaWriter) optional(name string, t any) field {
	f := field{Name: name, Type: nullable(t)}
	if !w.canonical {
		f.Default = json.RawMessage("null")
	}
	return f
}

func (w schemaWriter) record(name string, fields []change.Field) complexType {
	record := complexType{Name: w.namespace + "." + name, Type: "record", Fields: []field{}}
	for _, source := range fields {
		f := w.optional(escapeName(source.Name), w.typeOf(source))
		if !w.canonical {
			f.ID, f.Doc = &source.ID, source.Doc
			if f.Name != source.Name {
				f.Original = &source.Name
			}
		}
		record.Fields = append(record.Fields, f)
	}
	return record
}

func (w schemaWriter) typeOf(f change.Field) any {
	t, name := f.Type, fmt.Sprintf("F%d", uint32(f.ID))
	//exhaustive:ignore
	switch t.Kind {
	case change.Struct:
		return w.record(name, t.Fields)
	case change.List:
		return complexType{Type: "array", Items: nullable(w.typeOf(t.Fields[0]))}
	case change.Map:
		if t.Fields[0].Type.Kind == change.String {
			return complexType{Type: "map", Values: nullable(w.typeOf(t.Fields[1]))}
		}
		return complexType{Type: "array", Items: w.record(name, t.Fields)}
	case change.Fixed:
		return complexType{Name: w.namespace + "." + name, Type: "fixed", Size: t.Length}
	}
	physical, logical := primitive(t.Kind)
	switch {
	case w.canonical || logical == "":
		return physical
	case t.Kind == change.Decimal:
		return complexType{Type: physical, LogicalType: logical, Precision: t.Precision, Scale: &t.Scale}
	default:
		return complexType{Type: physical, LogicalType: logical}
	}
}

func primitive(kind change.Kind) (physical, logical string) {
	//exhaustive:ignore
	switch kind {
	case change.Unknown:
		return "null", ""
	case change.Decimal:
		return "bytes", "decimal"
	case change.Date:
		return "int", "date"
	case change.Time:
		return "long", "time-micros"
	case change.Timestamp:
		return "long", "local-timestamp-micros"
	case change.TimestampTZ:
		return "long", "timestamp-micros"
	case change.TimestampNano:
		return "long", "local-timestamp-nanos"
	case change.TimestampTZNano:
		return "long", "timestamp-nanos"
	case change.UUID:
		return "string", "uuid"
	case change.Variant:
		return "string", ""
	case change.Binary, change.Geometry, change.Geography:
		return "bytes", ""
	default:
		return string(kind), ""
	}
}
