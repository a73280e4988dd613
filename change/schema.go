package change

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
)

// Kind is an Iceberg type without its parameters. The value is its name in the spec.
type Kind string

// Every type of Iceberg format version 3.
const (
	Unknown         Kind = "unknown"
	Boolean         Kind = "boolean"
	Int             Kind = "int"
	Long            Kind = "long"
	Float           Kind = "float"
	Double          Kind = "double"
	Decimal         Kind = "decimal"
	Date            Kind = "date"
	Time            Kind = "time"
	Timestamp       Kind = "timestamp"
	TimestampTZ     Kind = "timestamptz"
	TimestampNano   Kind = "timestamp_ns"
	TimestampTZNano Kind = "timestamptz_ns"
	String          Kind = "string"
	UUID            Kind = "uuid"
	Fixed           Kind = "fixed"
	Binary          Kind = "binary"
	Geometry        Kind = "geometry"
	Geography       Kind = "geography"
	Variant         Kind = "variant"
	Struct          Kind = "struct"
	List            Kind = "list"
	Map             Kind = "map"
)

// Type is an Iceberg type.
type Type struct {
	Kind Kind
	// Precision and Scale belong to a decimal, Length to a fixed.
	Precision, Scale, Length int
	// Parameters is the text between the brackets of a geometry or geography.
	Parameters string
	// Fields holds a struct's fields, a list's "element", or a map's "key" and "value".
	Fields []Field
}

// IsNested reports whether the type is a struct, a list or a map.
func (t Type) IsNested() bool { return t.Kind == Struct || t.Kind == List || t.Kind == Map }

// String spells a primitive type as the spec does, and a nested one as in "list<string>".
func (t Type) String() string {
	switch {
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale)
	case t.Kind == Fixed:
		return fmt.Sprintf("fixed[%d]", t.Length)
	case t.Parameters != "":
		return fmt.Sprintf("%s(%s)", t.Kind, t.Parameters)
	case !t.IsNested():
		return string(t.Kind)
	}
	parts := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		parts[i] = field.Type.String()
		if t.Kind == Struct {
			parts[i] = field.Name + ": " + parts[i]
		}
	}
	return fmt.Sprintf("%s<%s>", t.Kind, strings.Join(parts, ", "))
}

// WidensTo reports whether every value of t is one of wider too, by Iceberg's promotion rules.
// Nested types are compared by kind alone, since their fields have IDs of their own.
func (t Type) WidensTo(wider Type) bool {
	//exhaustive:ignore
	switch t.Kind {
	case wider.Kind:
		return t.Precision <= wider.Precision && t.Scale == wider.Scale && t.Length == wider.Length
	case Unknown:
		return true
	case Int:
		return wider.Kind == Long
	case Float:
		return wider.Kind == Double
	case Date:
		return wider.Kind == Timestamp || wider.Kind == TimestampNano
	default:
		return false
	}
}

// Field is a column, or a part of one. Its ID, not its name, is its identity.
type Field struct {
	ID       int    `json:"id"`
	Name     string `json:"name"`
	Required bool   `json:"required"`
	Type     Type   `json:"type"`
	Doc      string `json:"doc,omitempty"`
	// InitialDefault is the value, in Iceberg's JSON form, of rows written before the field was added.
	InitialDefault json.RawMessage `json:"initial-default,omitempty"`
	WriteDefault   json.RawMessage `json:"write-default,omitempty"`
}

// Schema is an Iceberg schema. Its JSON form is the spec's. It must not change once it is in use.
type Schema struct {
	ID                 int
	Fields             []Field
	IdentifierFieldIDs []int

	arrowOnce sync.Once
	arrow     *arrow.Schema
}

// Column is a field at any depth, with the way to it.
type Column struct {
	Field
	// Path holds the names from the top-level column down, and Indexes each one's place among its siblings.
	Path    []string
	Indexes []int
	// Repeated says that a list or a map lies above the field.
	Repeated bool
}

// FullName joins the path with dots.
func (c Column) FullName() string { return strings.Join(c.Path, ".") }

// Columns yields every field, each before its children.
func (s *Schema) Columns() iter.Seq[Column] {
	return func(yield func(Column) bool) {
		walk(Column{Field: Field{Type: Type{Kind: Struct, Fields: s.Fields}}}, yield)
	}
}

func walk(parent Column, yield func(Column) bool) bool {
	for i, field := range parent.Type.Fields {
		child := Column{
			Field:    field,
			Path:     append(slices.Clip(parent.Path), field.Name),
			Indexes:  append(slices.Clip(parent.Indexes), i),
			Repeated: parent.Repeated || parent.Type.Kind != Struct,
		}
		if !yield(child) || !walk(child, yield) {
			return false
		}
	}
	return true
}

// Column finds a field by its ID.
func (s *Schema) Column(id int) (Column, bool) {
	for column := range s.Columns() {
		if column.ID == id {
			return column, true
		}
	}
	return Column{}, false
}
