package parquet

import (
	"math"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table/datafile/stored"
)

// node is an element of the schema, in its tree.
type node struct {
	*element
	children []*node
	// def and rep are the highest levels that the node gives a value: it is there where a definition level reaches def.
	def, rep byte
	// firstLeaf is the node itself or the first primitive below it, and nil for a group without one.
	firstLeaf *node
	// column is a primitive's place among a row group's chunks.
	column int
}

// shape is the Handle of a stored field. It says how levels become the field's slots and nulls.
type shape struct {
	// leaf is a column below the field, or the field's own.
	leaf *node
	// An entry starts a slot if its definition level is at least slotDef and its repetition level at most slotRep.
	slotDef, slotRep byte
	// A slot is null unless its definition level is at least def.
	def byte
}

type treeBuilder struct {
	elements []element
	leaves   []*node
}

// buildSchema returns the top-level fields, and the primitive columns.
func buildSchema(elements []element) ([]*stored.Field, []*node, error) {
	b := treeBuilder{elements: elements[1:]}
	root := &node{element: &elements[0]}
	if err := b.addChildren(root, 0); err != nil {
		return nil, nil, err
	}
	if len(b.elements) > 0 {
		return nil, nil, stored.Damaged("its schema is not one tree")
	}
	return describeChildren(root, shape{}), b.leaves, nil
}

func (b *treeBuilder) addChildren(parent *node, depth int) error {
	if depth >= math.MaxUint8 {
		return stored.Unsupported("its schema is nested past the limit of %d groups", math.MaxUint8)
	}
	for range parent.childCount {
		if len(b.elements) == 0 || uint(b.elements[0].repetition) > repeated {
			return stored.Damaged("its schema is not one tree")
		}
		child := &node{element: &b.elements[0], def: parent.def, rep: parent.rep}
		b.elements = b.elements[1:]
		if child.repetition != required {
			child.def++
		}
		if child.repetition == repeated {
			child.rep++
		}
		if child.childCount == 0 && child.physical != typeGroup {
			child.firstLeaf, child.column = child, len(b.leaves)
			b.leaves = append(b.leaves, child)
		} else if err := b.addChildren(child, depth+1); err != nil {
			return err
		}
		if parent.firstLeaf == nil {
			parent.firstLeaf = child.firstLeaf
		}
		parent.children = append(parent.children, child)
	}
	return nil
}

func describeChildren(n *node, slots shape) []*stored.Field {
	var fields []*stored.Field
	for _, child := range n.children {
		if child.firstLeaf != nil {
			fields = append(fields, describeField(child, slots))
		}
	}
	return fields
}

// describeField describes a struct's field. One that is repeated is a list, which is never null by itself.
func describeField(n *node, slots shape) *stored.Field {
	if n.repetition != repeated {
		return describe(n, slots)
	}
	slots.leaf, slots.def = n.firstLeaf, n.def-1
	return &stored.Field{
		ID: n.id, Name: n.name, Type: change.Type{Kind: change.List}, Handle: slots,
		Children: []*stored.Field{describe(n, slotsOf(n))},
	}
}

func slotsOf(repeatedNode *node) shape {
	return shape{slotDef: repeatedNode.def, slotRep: repeatedNode.rep}
}

// describe describes one occurrence of a node, whatever its repetition.
func describe(n *node, slots shape) *stored.Field {
	slots.leaf, slots.def = n.firstLeaf, n.def
	field := &stored.Field{ID: n.id, Name: n.name, Handle: slots}
	if n.firstLeaf == n {
		field.Type = n.icebergType()
		return field
	}
	entry := n.children[0]
	switch collection := len(n.children) == 1 && entry.repetition == repeated; {
	case collection && n.logical == logicalList:
		field.Type.Kind, field.Children = change.List, []*stored.Field{describeElement(n, entry)}
	case collection && n.logical == logicalMap:
		if parts := describeChildren(entry, slotsOf(entry)); len(parts) == 2 {
			field.Type.Kind, field.Children = change.Map, parts
		}
	default:
		field.Type.Kind, field.Children = change.Struct, describeChildren(n, slots)
	}
	return field
}

// describeElement follows the format's rules for lists of two levels, in which the repeated node is the element.
func describeElement(list, entry *node) *stored.Field {
	if len(entry.children) != 1 || entry.children[0].repetition == repeated || entry.name == "array" || entry.name == list.name+"_tuple" {
		return describe(entry, slotsOf(entry))
	}
	return describe(entry.children[0], slotsOf(entry))
}

// icebergType returns the nearest type to a primitive's. Its Kind is "" if there is none.
func (e *element) icebergType() change.Type {
	const maxPrecision = 38
	integer := e.physical == typeInt32 || e.physical == typeInt64
	switch {
	case e.physical == typeFixed && (e.length <= 0 || e.length > stored.MaxRowBytes):
		return change.Type{}
	case e.logical == logicalDecimal:
		if e.precision < 1 || e.precision > maxPrecision || !integer && e.physical != typeFixed && e.physical != typeByteArray {
			return change.Type{}
		}
		return change.Type{Kind: change.Decimal, Precision: e.precision, Scale: e.scale}
	case e.kind() == change.Fixed:
		return change.Type{Kind: change.Fixed, Length: e.length}
	}
	return change.Type{Kind: e.kind()}
}

func (e *element) kind() change.Kind {
	switch {
	case e.logical == logicalNull:
		return change.Unknown
	case e.logical == logicalFloat16, (e.logical == logicalTime || e.logical == logicalTimestamp) && (e.unit < millis || e.unit > nanos):
		return ""
	}
	switch e.physical {
	case typeBoolean:
		return change.Boolean
	case typeInt32:
		return e.int32Kind()
	case typeInt64:
		return e.int64Kind()
	case typeInt96:
		return change.TimestampTZ
	case typeFloat:
		return change.Float
	case typeDouble:
		return change.Double
	case typeByteArray:
		return e.byteArrayKind()
	case typeFixed:
		if e.logical == logicalUUID && e.length == 16 {
			return change.UUID
		}
		return change.Fixed
	default:
		return ""
	}
}

func (e *element) int32Kind() change.Kind {
	switch {
	case e.logical == logicalDate:
		return change.Date
	case e.logical == logicalTime:
		return change.Time
	case e.unsigned:
		return change.Long
	default:
		return change.Int
	}
}

func (e *element) int64Kind() change.Kind {
	switch {
	case e.logical == logicalTime:
		return change.Time
	case e.logical != logicalTimestamp:
		return change.Long
	case e.unit == nanos && e.utc:
		return change.TimestampTZNano
	case e.unit == nanos:
		return change.TimestampNano
	case e.utc:
		return change.TimestampTZ
	default:
		return change.Timestamp
	}
}

func (e *element) byteArrayKind() change.Kind {
	switch e.logical {
	case logicalString, logicalEnum, logicalJSON:
		return change.String
	case logicalGeometry:
		return change.Geometry
	case logicalGeography:
		return change.Geography
	default:
		return change.Binary
	}
}

// width is the bytes that a value takes as it is decoded: 1 for a boolean, and 0 for a byte array, which has no one width.
func (e *element) width() int {
	switch e.physical {
	case typeBoolean:
		return 1
	case typeInt32, typeFloat:
		return 4
	case typeInt64, typeDouble:
		return 8
	case typeInt96:
		return 12
	case typeFixed:
		return max(e.length, 1)
	default:
		return 0
	}
}
