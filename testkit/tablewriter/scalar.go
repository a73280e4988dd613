package tablewriter

import (
	"cmp"
	"encoding/binary"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

// scalar is a partition value or a bound. Its type says which field holds it. The zero value is null.
type scalar struct {
	valid   bool
	integer int64
	decimal decimal128.Num
	float   float64
	text    string
}

func integer(n int64) scalar { return scalar{valid: true, integer: n} }

// hasOrder reports whether a type's values have bounds and can partition a table.
func hasOrder(t change.Type) bool {
	return !t.IsNested() && t.Kind != change.Variant && t.Kind != change.Unknown && t.Kind != change.Geometry && t.Kind != change.Geography
}

func scalarAt(column arrow.Array, row int) scalar {
	if column.IsNull(row) {
		return scalar{}
	}
	s := scalar{valid: true}
	switch column := column.(type) {
	case *array.Boolean:
		if column.Value(row) {
			s.integer = 1
		}
	case *array.Float32:
		s.float = float64(column.Value(row))
	case *array.Float64:
		s.float = column.Value(row)
	case *array.Decimal128:
		s.decimal = column.Value(row)
	case *array.String:
		s.text = column.Value(row)
	case *array.Binary, *array.FixedSizeBinary:
		s.text = string(values.Bytes(column, row))
	default:
		s.integer = values.Integer(column, row)
	}
	return s
}

// less orders two values that are neither null nor NaN. Minus zero comes before zero.
func (s *scalar) less(other *scalar) bool {
	return cmp.Or(cmp.Compare(s.integer, other.integer), s.decimal.Cmp(other.decimal), strings.Compare(s.text, other.text),
		cmp.Compare(s.float, other.float), cmp.Compare(math.Copysign(1, s.float), math.Copysign(1, other.float))) < 0
}

// bytes returns Iceberg's single-value binary form, which is nil only for null.
func (s scalar) bytes(t change.Type) []byte {
	if !s.valid {
		return nil
	}
	switch t.Kind {
	case change.Boolean:
		return []byte{byte(s.integer)}
	case change.Int, change.Date:
		return binary.LittleEndian.AppendUint32(nil, uint32(s.integer))
	case change.Float:
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(s.float)))
	case change.Double:
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(s.float))
	case change.Decimal:
		data := s.unscaled()
		for len(data) > 1 && data[0] == byte(int8(data[1])>>7) {
			data = data[1:]
		}
		return data
	case change.String, change.Binary, change.Fixed, change.UUID:
		return append([]byte{}, s.text...)
	default:
		return binary.LittleEndian.AppendUint64(nil, uint64(s.integer))
	}
}

// unscaled returns a decimal's integer as 16 big-endian bytes.
func (s scalar) unscaled() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(s.decimal.HighBits())), s.decimal.LowBits())
}

// summary describes some values of one field.
type summary struct {
	field              change.Field
	count, nulls, nans int64
	lower, upper       scalar
}

func (s *summary) add(value scalar) {
	s.count++
	switch {
	case !value.valid:
		s.nulls++
	case math.IsNaN(value.float):
		s.nans++
	case !s.lower.valid:
		s.lower, s.upper = value, value
	case s.upper.less(&value):
		s.upper = value
	case value.less(&s.lower):
		s.lower = value
	}
}

// detached returns the summary with bounds that do not point into a batch.
func (s summary) detached() summary {
	s.lower.text, s.upper.text = strings.Clone(s.lower.text), strings.Clone(s.upper.text)
	return s
}
