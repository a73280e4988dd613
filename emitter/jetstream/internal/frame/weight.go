package frame

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding"
)

// scale guesses the encoded size of rows from their values, to end a batch at the same row each time.
type scale struct {
	// envelope is the weight of a change without images, and image that of one without strings or lists.
	envelope, image int
	variable        []variablePart
}

// variablePart weighs the strings and lists of one column.
type variablePart struct {
	index int
	weigh func(column arrow.Array, row int) int
}

func newScale(format encoding.Format, schema *change.Schema) scale {
	s := scale{envelope: 16}
	switch format {
	case encoding.JSONL:
		s.envelope = 240
	case encoding.Debezium:
		s.envelope = 480
	}
	s.image, s.variable = weighFields(schema.Fields, format == encoding.JSONL || format == encoding.Debezium)
	return s
}

func (s scale) weigh(batch change.Batch, row int) int {
	weight := s.envelope
	if batch.Ops[row] != change.OpInsert {
		weight += s.weighImage(batch.Before, row)
	}
	if batch.Ops[row] != change.OpDelete {
		weight += s.weighImage(batch.After, row)
	}
	return weight
}

func (s scale) weighImage(image arrow.RecordBatch, row int) int {
	weight := s.image
	for _, part := range s.variable {
		if column := image.Column(part.index); column.IsValid(row) {
			weight += part.weigh(column, row)
		}
	}
	return weight
}

func weighFields(fields []change.Field, text bool) (weight int, parts []variablePart) {
	for i, field := range fields {
		fixed, weigh := weighType(field.Type, text)
		if weight += fixed; text {
			weight += len(field.Name) + len(`"":,`)
		}
		if weigh != nil {
			parts = append(parts, variablePart{i, weigh})
		}
	}
	return weight, parts
}

func weighType(t change.Type, text bool) (fixed int, weigh func(arrow.Array, int) int) {
	const offsetBytes = 4
	//exhaustive:ignore
	switch t.Kind {
	case change.String:
		return offsetBytes, func(column arrow.Array, row int) int { return column.(*array.String).ValueLen(row) }
	case change.Binary, change.Geometry, change.Geography:
		return offsetBytes, func(column arrow.Array, row int) int { return column.(*array.Binary).ValueLen(row) }
	case change.Variant:
		part := change.Field{Type: change.Type{Kind: change.Binary}}
		return weighStruct([]change.Field{part, part}, text)
	case change.Struct:
		return weighStruct(t.Fields, text)
	case change.List:
		return offsetBytes, weighElements(weighType(t.Fields[0].Type, text))
	case change.Map:
		return offsetBytes, weighElements(weighStruct(t.Fields, text))
	}
	fixed = 1
	if kind, ok := t.Arrow().(arrow.FixedWidthDataType); ok {
		fixed += kind.BitWidth() / 8
	}
	if text {
		fixed *= 2
	}
	return fixed, nil
}

func weighStruct(fields []change.Field, text bool) (int, func(arrow.Array, int) int) {
	fixed, parts := weighFields(fields, text)
	return fixed, func(column arrow.Array, row int) (weight int) {
		for _, part := range parts {
			if child := column.(*array.Struct).Field(part.index); child.IsValid(row) {
				weight += part.weigh(child, row)
			}
		}
		return weight
	}
}

func weighElements(fixed int, weigh func(arrow.Array, int) int) func(arrow.Array, int) int {
	return func(column arrow.Array, row int) int {
		list := column.(array.ListLike)
		start, end := list.ValueOffsets(row)
		weight := int(end-start) * fixed
		for elements, i := list.ListValues(), int(start); weigh != nil && i < int(end); i++ {
			if elements.IsValid(i) {
				weight += weigh(elements, i)
			}
		}
		return weight
	}
}
