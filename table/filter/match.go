package filter

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/feedd/feedd/change"
)

// Matches reports for each row whether the filter is true. The batch has the given schema, which may be
// any projection of the one that the filter is for. A field that it lacks is null.
func (f *Filter) Matches(schema *change.Schema, batch arrow.RecordBatch) ([]bool, error) {
	if batch.Schema() != schema.Arrow() && !sameTypes(batch.Schema(), schema.Arrow()) {
		return nil, fmt.Errorf("the filter was given a batch that does not have the columns of schema %d", schema.ID)
	}
	matches := make([]bool, batch.NumRows())
	return matches, f.root.match(schema, batch, matches)
}

// sameTypes reports whether the batch starts with the wanted columns, by any names.
func sameTypes(batch, wanted *arrow.Schema) bool {
	for i := range wanted.NumFields() {
		if i >= batch.NumFields() || !arrow.TypeEqual(batch.Field(i).Type, wanted.Field(i).Type) {
			return false
		}
	}
	return true
}

func (c *clause) match(schema *change.Schema, batch arrow.RecordBatch, out []bool) error {
	if c.test != nil {
		return c.test.match(schema, batch, out)
	}
	fill(out, !c.any)
	partial := make([]bool, len(out))
	for _, part := range c.parts {
		if err := part.match(schema, batch, partial); err != nil {
			return err
		}
		for i, matched := range partial {
			if matched == c.any {
				out[i] = matched
			}
		}
	}
	return nil
}

func fill(out []bool, value bool) {
	for i := range out {
		out[i] = value
	}
}

func (t *test) match(schema *change.Schema, batch arrow.RecordBatch, out []bool) error {
	field, indexes := locate(schema.Fields, t.fieldID)
	if field == nil || field.Type.Kind == change.Unknown {
		fill(out, t.null)
		return nil
	}
	// A null at any level above the field makes it null.
	levels := []arrow.Array{batch.Column(indexes[0])}
	for _, index := range indexes[1:] {
		levels = append(levels, levels[len(levels)-1].(*array.Struct).Field(index))
	}
	switch _, unit := familyOf(field.Type.Kind); {
	case t.family == opaque:
		fill(out, t.values.fromStart)
	case !t.compares(field.Type):
		return change.Errorf(change.Unsupported, "column %q has become a %s, which the filter's values are not: start a feed with a new filter",
			field.Name, field.Type)
	default:
		t.matchValues(levels[len(levels)-1], t.scaled[unit], out)
	}
	for _, level := range levels {
		if level.NullN() == 0 {
			continue
		}
		for i := range out {
			if level.IsNull(i) {
				out[i] = t.null
			}
		}
	}
	return nil
}

func (t *test) matchValues(column arrow.Array, numbers cuts[int64], out []bool) {
	switch column := column.(type) {
	case *array.Boolean:
		ifFalse, ifTrue := numbers.contains(0), numbers.contains(1)
		for i := range out {
			out[i] = ifTrue && column.Value(i) || ifFalse && !column.Value(i)
		}
	case *array.Int32:
		matchIntegers(column.Int32Values(), numbers, out)
	case *array.Int64:
		matchIntegers(column.Int64Values(), numbers, out)
	case *array.Date32:
		matchIntegers(column.Date32Values(), numbers, out)
	case *array.Time64:
		matchIntegers(column.Time64Values(), numbers, out)
	case *array.Timestamp:
		matchIntegers(column.TimestampValues(), numbers, out)
	case *array.Float32:
		matchFloats(column.Float32Values(), numbers, out)
	case *array.Float64:
		matchFloats(column.Float64Values(), numbers, out)
	case *array.Decimal128:
		var key [numberKeySize]byte
		for i, value := range column.Values() {
			binary.BigEndian.PutUint64(key[:], uint64(value.HighBits())^1<<63)
			binary.BigEndian.PutUint64(key[8:], value.LowBits())
			out[i] = containsBytes(t.values, key[:])
		}
	case *array.String:
		for i := range out {
			value := column.Value(i)
			out[i] = t.values.contains(value) && (t.pattern == nil || t.pattern.matches(value) != t.unlike)
		}
	case interface{ Value(int) []byte }:
		for i := range out {
			out[i] = containsBytes(t.values, column.Value(i))
		}
	}
}

func matchIntegers[T ~int32 | ~int64](values []T, numbers cuts[int64], out []bool) {
	for i, value := range values {
		out[i] = numbers.contains(int64(value))
	}
}

func matchFloats[T float32 | float64](values []T, ranks cuts[int64], out []bool) {
	for i, value := range values {
		out[i] = ranks.contains(rank(float64(value)))
	}
}

// containsBytes is contains without the copy that a conversion to a string could make.
func containsBytes(values set, key []byte) bool {
	low, high := 0, len(values.at)
	for low < high {
		if middle := (low + high) / 2; values.at[middle] <= string(key) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return values.fromStart != (low%2 == 1)
}
