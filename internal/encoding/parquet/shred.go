package parquet

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/feedd/feedd/change"
)

// node splits the values of one field among the columns below it.
type node struct {
	kind     change.Kind
	optional bool
	// definition is the level of a value that is there, and repetition that of a list's or map's later entries.
	definition, repetition byte
	columns                []*column
	children               []*node
	// plain is set for a leaf.
	plain plainAppender
}

// newNode makes the type's columns, in the file's order. The levels are those of the field's parent.
func newNode(t change.Type, optional bool, repetition, definition byte) *node {
	if optional {
		definition++
	}
	n := &node{kind: t.Kind, optional: optional, repetition: repetition, definition: definition}
	//exhaustive:ignore
	switch t.Kind {
	case change.Variant:
		for range 2 {
			n.adopt(newNode(change.Type{Kind: change.Binary}, false, repetition, definition))
		}
	case change.Struct:
		for _, field := range storedFields(t.Fields) {
			n.adopt(newNode(field.Type, true, repetition, definition))
		}
	case change.List, change.Map:
		n.repetition++
		for i, field := range t.Fields {
			n.adopt(newNode(field.Type, t.Kind == change.List || i > 0, n.repetition, definition+1))
		}
	default:
		n.plain, n.columns = plainOf(t), []*column{{maxRep: repetition, maxDef: definition}}
	}
	return n
}

func (n *node) adopt(child *node) {
	n.children, n.columns = append(n.children, child), append(n.columns, child.columns...)
}

// addNulls adds entries that have no value below the given definition level.
func (n *node) addNulls(repetition, definition byte, entries int) {
	for _, c := range n.columns {
		c.addLevels(repetition, definition, entries)
	}
}

// add takes values [from, to), which all start at the same repetition level.
func (n *node) add(column arrow.Array, from, to int, repetition byte) {
	switch {
	case from == to:
	case n.kind == change.Unknown:
		n.addNulls(repetition, n.definition-1, to-from)
	case !n.optional || len(column.NullBitmapBytes()) == 0:
		n.addPresent(column, from, to, repetition)
	default:
		bitmap, offset := column.NullBitmapBytes(), column.Data().Offset()
		for end := from; from < to; from = end {
			valid := bitutil.BitIsSet(bitmap, offset+from)
			for end++; end < to && bitutil.BitIsSet(bitmap, offset+end) == valid; {
				end++
			}
			if valid {
				n.addPresent(column, from, end, repetition)
			} else {
				n.addNulls(repetition, n.definition-1, end-from)
			}
		}
	}
}

func (n *node) addPresent(column arrow.Array, from, to int, repetition byte) {
	//exhaustive:ignore
	switch n.kind {
	case change.Struct, change.Variant:
		n.addFields(column.(*array.Struct), from, to, repetition)
	case change.List, change.Map:
		for row := from; row < to; row++ {
			n.addEntries(column.(array.ListLike), row, repetition)
		}
	default:
		c := n.columns[0]
		c.addLevels(repetition, n.definition, to-from)
		c.data = n.plain(c.data, column, from, to)
	}
}

func (n *node) addFields(parent *array.Struct, from, to int, repetition byte) {
	for i, child := range n.children {
		var field arrow.Array // the stand-in for an empty struct has none
		if child.kind != change.Unknown {
			field = parent.Field(i)
		}
		child.add(field, from, to, repetition)
	}
}

func (n *node) addEntries(list array.ListLike, row int, repetition byte) {
	start, end := list.ValueOffsets(row)
	if start == end {
		n.addNulls(repetition, n.definition, 1)
		return
	}
	add := func(from, to int64, repetition byte) {
		if n.kind == change.Map {
			n.addFields(list.ListValues().(*array.Struct), int(from), int(to), repetition)
		} else {
			n.children[0].add(list.ListValues(), int(from), int(to), repetition)
		}
	}
	add(start, start+1, repetition)
	add(start+1, end, n.repetition)
}
