package avrofile

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/feedd/feedd/change"
)

// Kind is an Avro type without its parameters.
type Kind uint8

// Every Avro type.
const (
	Null Kind = iota
	Boolean
	Int
	Long
	Float
	Double
	Bytes
	String
	Fixed
	Enum
	Record
	Array
	Map
	Union
)

const (
	// NoID stands for a field ID that the schema does not give.
	NoID = -1

	// An optional map with non-string keys is a union, an array and a record.
	maxDepth = 3*change.MaxNesting + 10
	// Names let a short schema describe an enormous tree, so the limit is on the tree.
	maxNodes = 1 << 20
)

// Schema is an Avro type, with the attributes that Iceberg gives it. It is never recursive.
type Schema struct {
	Kind Kind
	// Logical is the logicalType, and Precision and Scale are a decimal's.
	Logical          string
	Precision, Scale int
	// Size is the length of a fixed.
	Size   int
	Fields []Field
	// Items is the type of an array's elements or a map's values.
	Items *Schema
	// ItemID is an array's element-id or a map's value-id, and KeyID a map's key-id.
	ItemID, KeyID int
	// Branches are a union's. There is at least one, and none is a union.
	Branches []*Schema
	Symbols  []string

	// constantSize says that every value takes Size bytes.
	constantSize bool
	nodes, depth int
}

// Field is a field of a record.
type Field struct {
	Name string
	// OriginalName is the Iceberg name of a field whose own would not be valid in Avro, or "".
	OriginalName string
	ID           int
	Type         *Schema
}

// NonNull returns the first branch of a union that is not null, or else s itself.
func (s *Schema) NonNull() *Schema {
	for _, branch := range s.Branches {
		if branch.Kind != Null {
			return branch
		}
	}
	return s
}

// ParseSchema reads a schema's JSON.
func ParseSchema(text []byte) (*Schema, error) {
	var tree any
	if err := json.Unmarshal(text, &tree); err != nil {
		return nil, fmt.Errorf("its Avro schema is not JSON: %w", err)
	}
	return namedTypes{}.parse(tree)
}

// namedTypes holds finished types by name. A type cannot find itself there, which rules out recursion.
type namedTypes map[string]*Schema

func (named namedTypes) parse(tree any) (*Schema, error) {
	switch tree := tree.(type) {
	case string:
		return named.byName(tree)
	case []any:
		return named.union(tree)
	case map[string]any:
		return named.object(tree)
	default:
		return nil, errors.New("its Avro schema lacks a type")
	}
}

func (named namedTypes) byName(name string) (*Schema, error) {
	switch name {
	case "null":
		return &Schema{Kind: Null, constantSize: true}, nil
	case "boolean":
		return &Schema{Kind: Boolean, constantSize: true, Size: 1}, nil
	case "int":
		return &Schema{Kind: Int}, nil
	case "long":
		return &Schema{Kind: Long}, nil
	case "float":
		return &Schema{Kind: Float, constantSize: true, Size: 4}, nil
	case "double":
		return &Schema{Kind: Double, constantSize: true, Size: 8}, nil
	case "bytes":
		return &Schema{Kind: Bytes}, nil
	case "string":
		return &Schema{Kind: String}, nil
	}
	for _, spelling := range []string{name, lastName(name)} {
		if s, ok := named[spelling]; ok {
			return s, nil
		}
	}
	return nil, fmt.Errorf("its Avro schema uses the type %q, which is unknown or contains itself", name)
}

func lastName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func (named namedTypes) union(branches []any) (*Schema, error) {
	s := &Schema{Kind: Union}
	for _, tree := range branches {
		branch, err := named.child(s, tree)
		if err != nil {
			return nil, err
		}
		if branch.Kind == Union {
			return nil, errors.New("its Avro schema has a union inside a union")
		}
		s.Branches = append(s.Branches, branch)
	}
	if len(s.Branches) == 0 {
		return nil, errors.New("its Avro schema has an empty union")
	}
	return s, nil
}

// child parses a part of parent, and counts it towards the limits.
func (named namedTypes) child(parent *Schema, tree any) (*Schema, error) {
	s, err := named.parse(tree)
	if err != nil {
		return nil, err
	}
	parent.nodes, parent.depth = parent.nodes+s.nodes+1, max(parent.depth, s.depth+1)
	if parent.nodes > maxNodes || parent.depth > maxDepth {
		return nil, change.Errorf(change.Unsupported,
			"its Avro schema is past the limits of %d types and %d levels", maxNodes, maxDepth)
	}
	return s, nil
}

func (named namedTypes) object(tree map[string]any) (s *Schema, err error) {
	s = &Schema{}
	switch kind, _ := tree["type"].(string); kind {
	case "record", "error":
		err = named.record(s, tree)
	case "array":
		s.Kind, s.ItemID = Array, number(tree["element-id"], NoID)
		s.Items, err = named.child(s, tree["items"])
	case "map":
		s.Kind, s.KeyID, s.ItemID = Map, number(tree["key-id"], NoID), number(tree["value-id"], NoID)
		s.Items, err = named.child(s, tree["values"])
	case "enum":
		s.Kind = Enum
		symbols, _ := tree["symbols"].([]any)
		for _, symbol := range symbols {
			s.Symbols = append(s.Symbols, text(symbol))
		}
	case "fixed":
		s.Kind, s.constantSize, s.Size = Fixed, true, number(tree["size"], -1)
		if s.Size < 0 {
			err = errors.New("its Avro schema has a fixed type without a size")
		}
	default:
		var inner *Schema
		if inner, err = named.parse(tree["type"]); err == nil {
			*s = *inner
		}
	}
	if err != nil {
		return nil, err
	}
	if logical := text(tree["logicalType"]); logical != "" {
		s.Logical, s.Precision, s.Scale = logical, number(tree["precision"], 0), number(tree["scale"], 0)
	}
	if name := text(tree["name"]); name != "" {
		named[name], named[lastName(name)], named[text(tree["namespace"])+"."+name] = s, s, s
	}
	return s, nil
}

func (named namedTypes) record(s *Schema, tree map[string]any) error {
	s.Kind, s.constantSize = Record, true
	fields, _ := tree["fields"].([]any)
	for _, entry := range fields {
		field, _ := entry.(map[string]any)
		fieldType, err := named.child(s, field["type"])
		if err != nil {
			return err
		}
		s.Fields = append(s.Fields, Field{
			Name: text(field["name"]), OriginalName: text(field["iceberg-field-name"]),
			ID: number(field["field-id"], NoID), Type: fieldType,
		})
		s.constantSize, s.Size = s.constantSize && fieldType.constantSize, s.Size+fieldType.Size
	}
	return nil
}

func text(value any) string {
	s, _ := value.(string)
	return s
}

// number reads a 32-bit attribute, which some writers quote.
func number(value any, otherwise int) int {
	if n, ok := value.(float64); ok && math.Abs(n) <= math.MaxInt32 {
		return int(n)
	}
	if n, err := strconv.ParseInt(text(value), 10, 32); err == nil {
		return int(n)
	}
	return otherwise
}
