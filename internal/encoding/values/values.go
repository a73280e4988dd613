// Package values spells the values of Arrow arrays as JSON and as plain text.
//
// An [Appender] is built once for an Iceberg type and then writes any number
// of values without allocating. It holds no state, so goroutines may share it.
// Every format that shows text goes through here, and so they all agree.
package values

import (
	"encoding/base64"
	"encoding/binary"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/feedd/feedd/change"
)

// Appender adds one value of an array to dst. The value must not be null: see [IsNull].
// Only a damaged variant is an error.
type Appender func(dst []byte, column arrow.Array, row int) ([]byte, error)

// IsNull also knows the arrays of the type unknown, which have no validity bitmap.
func IsNull(column arrow.Array, row int) bool {
	_, unknown := column.(*array.Null)
	return unknown || column.IsNull(row)
}

// Text returns the appender of a type's plain text: its JSON, without the quotes and escapes of a scalar.
func Text(t change.Type) Appender {
	switch t.Kind {
	case change.Boolean:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return strconv.AppendBool(dst, column.(*array.Boolean).Value(row)), nil
		}
	case change.Int:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return AppendInt(dst, int64(column.(*array.Int32).Value(row))), nil
		}
	case change.Long:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return AppendInt(dst, column.(*array.Int64).Value(row)), nil
		}
	case change.Float, change.Double:
		return floats(t.Kind, false)
	case change.Decimal:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return appendDecimal(dst, column.(*array.Decimal128).Value(row), t.Scale), nil
		}
	case change.Date, change.Time, change.Timestamp, change.TimestampTZ, change.TimestampNano, change.TimestampTZNano:
		return times(t.Kind)
	case change.String:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return AppendValid(dst, column.(*array.String).Value(row)), nil
		}
	case change.UUID:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return appendUUID(dst, Bytes(column, row)), nil
		}
	case change.Fixed, change.Binary, change.Geometry, change.Geography:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return base64.StdEncoding.AppendEncode(dst, Bytes(column, row)), nil
		}
	case change.Unknown, change.Variant, change.Struct, change.List, change.Map:
		fallthrough
	default:
		return JSON(t)
	}
}

// Bytes returns a value of a binary or fixed-size binary array, without copying.
func Bytes(column arrow.Array, row int) []byte {
	if fixed, ok := column.(*array.FixedSizeBinary); ok {
		return fixed.Value(row)
	}
	return column.(*array.Binary).Value(row)
}

// JSON returns the appender of a type's JSON form.
func JSON(t change.Type) Appender {
	//exhaustive:ignore
	switch t.Kind {
	case change.Boolean, change.Int, change.Long:
		return Text(t)
	case change.Float, change.Double:
		return floats(t.Kind, true)
	case change.String:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return AppendString(dst, column.(*array.String).Value(row)), nil
		}
	case change.Struct:
		return structsOf(t)
	case change.List:
		return listsOf(t)
	case change.Map:
		return mapsOf(t)
	case change.Variant:
		return appendVariant
	case change.Unknown:
		return func(dst []byte, _ arrow.Array, _ int) ([]byte, error) { return append(dst, "null"...), nil }
	default:
		return quoted(Text(t))
	}
}

// quoted is for text that never needs an escape.
func quoted(text Appender) Appender {
	return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
		dst, err := text(append(dst, '"'), column, row)
		return append(dst, '"'), err
	}
}

func (a Appender) orNull(dst []byte, column arrow.Array, row int) ([]byte, error) {
	if column.IsNull(row) {
		return append(dst, "null"...), nil
	}
	return a(dst, column, row)
}

// Images returns the batches that hold a row's two images, each nil if the row's op has no such image.
func Images(batch change.Batch, row int) (before, after arrow.RecordBatch) {
	switch batch.Ops[row] {
	case change.OpInsert:
		return nil, batch.After
	case change.OpDelete:
		return batch.Before, nil
	default:
		return batch.Before, batch.After
	}
}

// Unscaled returns a decimal's integer in big-endian two's complement.
func Unscaled(column arrow.Array, row int) (out [16]byte) {
	n := column.(*array.Decimal128).Value(row)
	binary.BigEndian.PutUint64(out[:], uint64(n.HighBits()))
	binary.BigEndian.PutUint64(out[8:], n.LowBits())
	return out
}

// Integer returns a value of any type that Arrow holds as a whole number: an int, a long, a date, a time or a timestamp.
func Integer(column arrow.Array, row int) int64 {
	switch column := column.(type) {
	case *array.Int32:
		return int64(column.Value(row))
	case *array.Date32:
		return int64(column.Value(row))
	case *array.Time64:
		return int64(column.Value(row))
	case *array.Timestamp:
		return int64(column.Value(row))
	default:
		return column.(*array.Int64).Value(row)
	}
}
