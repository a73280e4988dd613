// Package literal turns Iceberg's single values into constant Arrow arrays.
//
// A value comes as JSON (a column's default) or as bytes (a bound or a partition
// value), perhaps written when the column's type was narrower. It is converted
// without passing through a float, or refused.
package literal

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/feedd/feedd/change"
)

// Value is a single value. The zero Value is null.
type Value struct {
	valid bool
	// bytes is a primitive as an Arrow array holds it; a boolean takes a byte.
	bytes []byte
	// children holds a struct's fields, a list's elements, or a map's keys and values in turn.
	children []Value
}

// IsNull reports whether the value is null.
func (v Value) IsNull() bool { return !v.valid }

// Bytes returns a primitive as an Arrow array holds it: little-endian, and 16 bytes for a decimal.
func (v Value) Bytes() []byte { return v.bytes }

// Size is roughly how many bytes each copy of the value takes, beyond its type's fixed width.
func (v Value) Size() int {
	size := len(v.bytes)
	for _, child := range v.children {
		size += 4 + child.Size()
	}
	return size
}

func primitive(bytes []byte) Value { return Value{valid: true, bytes: bytes} }

func of32(n uint32) Value { return primitive(binary.LittleEndian.AppendUint32(nil, n)) }

func of64(n uint64) Value { return primitive(binary.LittleEndian.AppendUint64(nil, n)) }

// FromBytes reads Iceberg's binary single-value form. Nil is null.
func FromBytes(t change.Type, data []byte) (Value, error) {
	if data == nil || t.Kind == change.Unknown {
		return Value{}, nil
	}
	size := len(data)
	//exhaustive:ignore
	switch t.Kind {
	case change.String, change.Binary, change.Geometry, change.Geography:
		return primitive(data), nil
	case change.Decimal:
		if size >= 1 && size <= 16 {
			return fromBigEndian(data), nil
		}
	case change.Long, change.Double, change.Timestamp, change.TimestampTZ, change.TimestampNano, change.TimestampTZNano:
		if size == 4 {
			return widen(t, binary.LittleEndian.Uint32(data))
		}
	}
	if size == Width(t) && size > 0 {
		return primitive(data), nil
	}
	return Value{}, fmt.Errorf("%d bytes are not a value of type %s", size, t)
}

// Width returns the bytes that each value of a fixed-width type takes in [Value.Bytes], and 0 for any other type.
func Width(t change.Type) int {
	//exhaustive:ignore
	switch t.Kind {
	case change.Boolean:
		return 1
	case change.Int, change.Float, change.Date:
		return 4
	case change.Long, change.Double, change.Time, change.Timestamp, change.TimestampTZ, change.TimestampNano, change.TimestampTZNano:
		return 8
	case change.Decimal, change.UUID:
		return 16
	case change.Fixed:
		return t.Length
	default:
		return 0
	}
}

// widen converts an int, float or date to the type that its column has since become.
func widen(t change.Type, bits uint32) (Value, error) {
	n, perDay := int64(int32(bits)), int64(86400e6)
	//exhaustive:ignore
	switch t.Kind {
	case change.Long:
		return of64(uint64(n)), nil
	case change.Double:
		return of64(math.Float64bits(float64(math.Float32frombits(bits)))), nil
	case change.TimestampNano, change.TimestampTZNano:
		perDay *= 1000
	}
	if n*perDay/perDay != n {
		return Value{}, fmt.Errorf("day %d is outside the range of %s", n, t)
	}
	return of64(uint64(n * perDay)), nil
}

// fromBigEndian reads a two's complement number of 1 to 16 bytes.
func fromBigEndian(data []byte) Value {
	out := make([]byte, 16)
	for i := range out {
		if out[i] = byte(int8(data[0]) >> 7); i < len(data) {
			out[i] = data[len(data)-1-i]
		}
	}
	return primitive(out)
}

// Integer reads the bytes of an int or a long, or of a date or a time that is stored as one. It reports false for any other length.
func Integer(data []byte) (int64, bool) {
	switch len(data) {
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(data))), true
	case 8:
		return int64(binary.LittleEndian.Uint64(data)), true
	default:
		return 0, false
	}
}

// Shortest drops the bytes that only repeat the sign of a big-endian two's complement number.
func Shortest(value []byte) []byte {
	for len(value) > 1 && (value[0] == 0 && value[1] < 0x80 || value[0] == 0xff && value[1] >= 0x80) {
		value = value[1:]
	}
	return value
}

// Float reads the bytes of a float or a double. It reports false for any other length.
func Float(data []byte) (float64, bool) {
	switch len(data) {
	case 4:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(data))), true
	case 8:
		return math.Float64frombits(binary.LittleEndian.Uint64(data)), true
	default:
		return 0, false
	}
}
