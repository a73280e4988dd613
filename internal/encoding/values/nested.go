package values

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/variant"
)

// Object writes rows, or the values of a struct, as JSON objects.
type Object []member

type member struct {
	name string
	// lead is the text between the previous value and this one.
	lead  string
	value Appender
}

// NewObject returns the writer of objects with these fields.
func NewObject(fields []change.Field) Object {
	object := make(Object, len(fields))
	for i, field := range fields {
		var lead []byte
		if i > 0 {
			lead = append(lead, ',')
		}
		lead = append(AppendString(lead, field.Name), ':')
		object[i] = member{name: field.Name, lead: string(lead), value: JSON(field.Type)}
	}
	return object
}

// Append adds one row of a batch to dst.
func (o Object) Append(dst []byte, batch arrow.RecordBatch, row int) (_ []byte, err error) {
	dst = append(dst, '{')
	for i, column := range batch.Columns() {
		if dst, err = o[i].value.orNull(append(dst, o[i].lead...), column, row); err != nil {
			return dst, fmt.Errorf("column %q: %w", o[i].name, err)
		}
	}
	return append(dst, '}'), nil
}

func structsOf(t change.Type) Appender {
	members := NewObject(t.Fields)
	return func(dst []byte, column arrow.Array, row int) (_ []byte, err error) {
		parent := column.(*array.Struct)
		dst = append(dst, '{')
		for i := 0; i < len(members) && err == nil; i++ {
			dst, err = members[i].value.orNull(append(dst, members[i].lead...), parent.Field(i), row)
		}
		return append(dst, '}'), err
	}
}

func listsOf(t change.Type) Appender {
	element := JSON(t.Fields[0].Type)
	return func(dst []byte, column arrow.Array, row int) (_ []byte, err error) {
		list := column.(*array.List)
		start, end := list.ValueOffsets(row)
		dst = append(dst, '[')
		for i := start; i < end && err == nil; i++ {
			if i > start {
				dst = append(dst, ',')
			}
			dst, err = element.orNull(dst, list.ListValues(), int(i))
		}
		return append(dst, ']'), err
	}
}

func mapsOf(t change.Type) Appender {
	key, value := JSON(t.Fields[0].Type), JSON(t.Fields[1].Type)
	opening, beforeKey, beforeValue, afterValue, closing := "[", `{"key":`, `,"value":`, "}", "]"
	if t.Fields[0].Type.Kind == change.String {
		opening, beforeKey, beforeValue, afterValue, closing = "{", "", ":", "", "}"
	}
	return func(dst []byte, column arrow.Array, row int) (_ []byte, err error) {
		entries := column.(*array.Map)
		start, end := entries.ValueOffsets(row)
		dst = append(dst, opening...)
		for i := start; i < end && err == nil; i++ {
			if i > start {
				dst = append(dst, ',')
			}
			if dst, err = key(append(dst, beforeKey...), entries.Keys(), int(i)); err == nil {
				dst, err = value.orNull(append(dst, beforeValue...), entries.Items(), int(i))
			}
			dst = append(dst, afterValue...)
		}
		return append(dst, closing...), err
	}
}

func appendVariant(dst []byte, column arrow.Array, row int) ([]byte, error) {
	parts := column.(*array.Struct)
	return variant.AppendJSON(dst, Bytes(parts.Field(0), row), Bytes(parts.Field(1), row))
}

// Nested returns the array that holds a row's value of the field at a [change.Column]'s Indexes, or nil for a null.
func Nested(image arrow.RecordBatch, path []int, row int) arrow.Array {
	var column arrow.Array
	for depth, index := range path {
		if depth == 0 {
			column = image.Column(index)
		} else {
			column = column.(*array.Struct).Field(index)
		}
		if IsNull(column, row) {
			return nil
		}
	}
	return column
}
