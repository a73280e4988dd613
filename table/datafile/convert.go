package datafile

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/google/uuid"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table/datafile/buffer"
	"github.com/feedd/feedd/table/datafile/stored"
)

// convertible reports whether a stored type can be read as the table's. Beyond Iceberg's promotions, it admits
// a plain type for one that it can represent, since imported files often lack annotations. Each value is still checked.
func convertible(have, want change.Type) bool {
	is := func(kinds ...change.Kind) bool { return slices.Contains(kinds, have.Kind) }
	//exhaustive:ignore
	switch want.Kind {
	case change.Int, change.Long:
		return is(change.Int, change.Long)
	case change.Double:
		return is(change.Float, change.Double)
	case change.Decimal:
		return is(change.Decimal) && (have.Scale == want.Scale || have.Precision == 0) || is(change.Int, change.Long) && want.Scale == 0
	case change.Date:
		return is(change.Date, change.Int)
	case change.Time:
		return is(change.Time, change.Long)
	case change.Timestamp, change.TimestampTZ, change.TimestampNano, change.TimestampTZNano:
		return is(change.Timestamp, change.TimestampTZ, change.TimestampNano, change.TimestampTZNano, change.Date, change.Long)
	case change.String, change.Binary, change.Geometry, change.Geography:
		return is(change.String, change.Binary, change.Geometry, change.Geography, change.Fixed)
	case change.UUID:
		return is(change.UUID, change.String, change.Binary) || is(change.Fixed) && have.Length == 16
	case change.Fixed:
		return is(change.Binary) || is(change.Fixed) && have.Length == want.Length || is(change.UUID) && want.Length == 16
	default:
		return is(want.Kind)
	}
}

// convert returns a primitive array in a type that it is convertible to.
func (s *shaper) convert(data arrow.ArrayData, to arrow.DataType) (arrow.ArrayData, error) {
	from := data.DataType()
	switch have, want := from.ID(), to.ID(); {
	case from == to:
		data.Retain()
		return data, nil
	case have == arrow.INT32 && want == arrow.INT64:
		return mapValues(s, data, to, func(n int32) (int64, bool) { return int64(n), true })
	case have == arrow.INT64 && want == arrow.INT32:
		return mapValues(s, data, to, func(n int64) (int32, bool) { return int32(n), n == int64(int32(n)) })
	case have == arrow.FLOAT32 && want == arrow.FLOAT64:
		return mapValues(s, data, to, func(f float32) (float64, bool) { return float64(f), true })
	case want == arrow.DECIMAL128:
		return s.toDecimal(data, to.(*arrow.Decimal128Type))
	case want == arrow.TIMESTAMP:
		return s.toTimestamp(data, to.(*arrow.TimestampType))
	case have == arrow.FIXED_SIZE_BINARY && want != have:
		return s.fromFixed(data, to), nil
	case want == arrow.FIXED_SIZE_BINARY && want != have:
		return s.toFixed(data, to.(*arrow.FixedSizeBinaryType))
	default:
		return retyped(data, to), nil
	}
}

func retyped(data arrow.ArrayData, to arrow.DataType) arrow.ArrayData {
	return array.NewData(to, data.Len(), data.Buffers(), nil, data.NullN(), 0)
}

// mapValues converts each value. Null slots hold zero, which every conversion keeps.
func mapValues[From, To any](s *shaper, data arrow.ArrayData, to arrow.DataType, convert func(From) (To, bool)) (arrow.ArrayData, error) {
	values := buffer.New(s.allocator, data.Len()*to.(arrow.FixedWidthDataType).Bytes())
	out := buffer.As[To](values.Bytes)
	for i, value := range valuesOf[From](data) {
		var fits bool
		if out[i], fits = convert(value); !fits {
			values.Release()
			return nil, stored.Unsupported("it holds a value that is out of range for the table's type; widen the column")
		}
	}
	return withValues(data, to, values.Finish()), nil
}

func (s *shaper) toDecimal(data arrow.ArrayData, to *arrow.Decimal128Type) (arrow.ArrayData, error) {
	fit := func(n decimal128.Num) (decimal128.Num, bool) { return n, n.FitsInPrecision(to.Precision) }
	switch from := data.DataType().(type) {
	case *arrow.Int32Type:
		return mapValues(s, data, to, func(n int32) (decimal128.Num, bool) { return fit(decimal128.FromI64(int64(n))) })
	case *arrow.Int64Type:
		return mapValues(s, data, to, func(n int64) (decimal128.Num, bool) { return fit(decimal128.FromI64(n)) })
	case *arrow.Decimal128Type:
		if from.Precision > to.Precision {
			return mapValues(s, data, to, fit)
		}
	}
	return retyped(data, to), nil
}

func (s *shaper) toTimestamp(data arrow.ArrayData, to *arrow.TimestampType) (arrow.ArrayData, error) {
	times := func(n, factor int64) (int64, bool) { return n * factor, n*factor/factor == n }
	switch from := data.DataType().(type) {
	case *arrow.Date32Type:
		perDay := 86400e9 / int64(to.Unit.Multiplier())
		return mapValues(s, data, to, func(days int32) (int64, bool) { return times(int64(days), perDay) })
	case *arrow.TimestampType:
		if from.Unit < to.Unit {
			return mapValues(s, data, to, func(micros int64) (int64, bool) { return times(micros, 1000) })
		}
		if from.Unit > to.Unit {
			return mapValues(s, data, to, func(nanos int64) (int64, bool) { return nanos/1000 + nanos%1000>>63, true }) // rounds down
		}
	}
	return retyped(data, to), nil
}

func (s *shaper) fromFixed(data arrow.ArrayData, to arrow.DataType) arrow.ArrayData {
	width, valid := data.DataType().(*arrow.FixedSizeBinaryType).ByteWidth, validity(data)
	offsets, content := buffer.New(s.allocator, 4*(data.Len()+1)), buffer.New(s.allocator, 0)
	ends := buffer.As[int32](offsets.Bytes)
	ends[0] = 0
	for i := range data.Len() {
		if valid == nil || bitutil.BitIsSet(valid, i) {
			content.Append(bytesOf(data, 1)[i*width : (i+1)*width])
		}
		ends[i+1] = int32(len(content.Bytes))
	}
	return withValues(data, to, offsets.Finish(), content.Finish())
}

func (s *shaper) toFixed(data arrow.ArrayData, to *arrow.FixedSizeBinaryType) (arrow.ArrayData, error) {
	if data.Len()*to.ByteWidth > stored.MaxBlockBytes {
		return nil, stored.RowTooLarge()
	}
	valid, values := validity(data), buffer.New(s.allocator, data.Len()*to.ByteWidth)
	defer values.Release()
	clear(values.Bytes)
	for i := range data.Len() {
		if valid != nil && !bitutil.BitIsSet(valid, i) {
			continue
		}
		value := binaryAt(data, i)
		if data.DataType().ID() == arrow.STRING {
			id, err := uuid.ParseBytes(value)
			if err != nil {
				return nil, stored.Damaged("it holds a string that is no UUID")
			}
			value = id[:]
		}
		if len(value) != to.ByteWidth {
			return nil, stored.Damaged("it holds a value of %d bytes where the table's type has %d", len(value), to.ByteWidth)
		}
		copy(values.Bytes[i*to.ByteWidth:], value)
	}
	return withValues(data, to, values.Finish()), nil
}

// binaryAt returns one value of a string or binary array.
func binaryAt(data arrow.ArrayData, i int) []byte {
	offsets := buffer.As[int32](bytesOf(data, 1))
	return bytesOf(data, 2)[offsets[i]:offsets[i+1]]
}
