package decode

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

// natural returns the Go type that a value has inside an any.
func natural(t change.Type) reflect.Type {
	switch t.Kind {
	case change.Boolean:
		return reflect.TypeFor[bool]()
	case change.Int:
		return reflect.TypeFor[int32]()
	case change.Long:
		return reflect.TypeFor[int64]()
	case change.Float:
		return reflect.TypeFor[float32]()
	case change.Double:
		return reflect.TypeFor[float64]()
	case change.Date, change.Timestamp, change.TimestampTZ, change.TimestampNano, change.TimestampTZNano:
		return reflect.TypeFor[time.Time]()
	case change.Time:
		return reflect.TypeFor[time.Duration]()
	case change.Binary, change.Fixed, change.Geometry, change.Geography:
		return reflect.TypeFor[[]byte]()
	case change.Variant:
		return reflect.TypeFor[json.RawMessage]()
	case change.Struct:
		return reflect.TypeFor[map[string]any]()
	case change.List:
		return reflect.TypeFor[[]any]()
	case change.Map:
		if t.Fields[0].Type.Kind == change.String {
			return reflect.TypeFor[map[string]any]()
		}
		return reflect.TypeFor[[]any]()
	case change.Unknown, change.Decimal, change.String, change.UUID:
		fallthrough
	default:
		return reflect.TypeFor[string]()
	}
}

// forScalar returns nil if the Go type is not a plain one for the Iceberg type.
func forScalar(t change.Type, target reflect.Type) setter {
	is := func(kinds ...change.Kind) bool { return slices.Contains(kinds, t.Kind) }
	zero, kind := reflect.Zero(target), target.Kind()
	isBytes := (kind == reflect.Slice || kind == reflect.Array) && target.Elem() == reflect.TypeFor[byte]()
	switch {
	case kind == reflect.String && is(change.String):
		return setString
	case kind == reflect.String:
		return spelled(values.Text(t), func(dst reflect.Value, text []byte) error {
			dst.SetString(string(text))
			return nil
		})
	case kind == reflect.Bool && is(change.Boolean):
		return setBool
	case (zero.CanInt() || zero.CanUint()) && is(change.Int, change.Long):
		return setInteger
	case kind == reflect.Float32 && is(change.Float), kind == reflect.Float64 && is(change.Float, change.Double, change.Int):
		return setFloat
	case kind == reflect.Float64 && is(change.Decimal, change.Long):
		return spelled(values.Text(t), func(dst reflect.Value, text []byte) error {
			nearest, err := strconv.ParseFloat(string(text), 64)
			dst.SetFloat(nearest)
			return err
		})
	case target == natural(t) && (target == reflect.TypeFor[time.Time]() || is(change.Time)):
		return setTime
	case isBytes && is(change.Binary, change.Fixed, change.UUID, change.Geometry, change.Geography):
		return setBytes
	default:
		return nil
	}
}

func setString(dst reflect.Value, column arrow.Array, row int) error {
	dst.SetString(strings.Clone(column.(*array.String).Value(row)))
	return nil
}

func setBool(dst reflect.Value, column arrow.Array, row int) error {
	dst.SetBool(column.(*array.Boolean).Value(row))
	return nil
}

func setInteger(dst reflect.Value, column arrow.Array, row int) error {
	var value int64
	switch column := column.(type) {
	case *array.Int32:
		value = int64(column.Value(row))
	case *array.Int64:
		value = column.Value(row)
	}
	switch {
	case dst.CanInt() && !dst.OverflowInt(value):
		dst.SetInt(value)
	case dst.CanUint() && value >= 0 && !dst.OverflowUint(uint64(value)):
		dst.SetUint(uint64(value))
	default:
		return fmt.Errorf("%d does not fit a %s: use an int64", value, dst.Type())
	}
	return nil
}

func setFloat(dst reflect.Value, column arrow.Array, row int) error {
	switch column := column.(type) {
	case *array.Int32:
		dst.SetFloat(float64(column.Value(row)))
	case *array.Float32:
		dst.SetFloat(float64(column.Value(row)))
	case *array.Float64:
		dst.SetFloat(column.Value(row))
	}
	return nil
}

func setTime(dst reflect.Value, column arrow.Array, row int) error {
	switch column := column.(type) {
	case *array.Time64:
		dst.SetInt(int64(column.Value(row)) * int64(time.Microsecond))
	case *array.Date32:
		dst.Set(reflect.ValueOf(column.Value(row).ToTime()))
	case *array.Timestamp:
		dst.Set(reflect.ValueOf(column.Value(row).ToTime(column.DataType().(*arrow.TimestampType).Unit)))
	}
	return nil
}

func setBytes(dst reflect.Value, column arrow.Array, row int) error {
	value := values.Bytes(column, row)
	switch {
	case dst.Kind() == reflect.Slice:
		dst.SetBytes(append([]byte{}, value...))
	case dst.Len() == len(value):
		copy(dst.Bytes(), value)
	default:
		return fmt.Errorf("%d bytes are not a %s: use a []byte", len(value), dst.Type())
	}
	return nil
}
