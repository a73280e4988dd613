package protobuf

import (
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

// The numbers of the kinds of Value, from value.proto.
const (
	kindNull protowire.Number = iota + 1
	kindBool
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindString
	kindBytes
	kindDecimal
	kindDate
	kindTime
	kindTimestamp
	kindTimestampTZ
	kindTimestampNano
	kindTimestampTZNano
	kindUUID
	kindStruct
	kindList
	kindMap
	kindVariant
)

// A struct, a list and a map each have one repeated field, and a struct's entries are shaped as a map's.
const (
	nestedItem                                 = 1
	entryKey, entryValue                       = 1, 2
	variantJSON, variantMetadata, variantValue = 1, 2, 3
)

// field writes the values of a column, or of a part of one. It holds no state, so goroutines may share it.
type field struct {
	name string
	// kind adds the one member of a Value that is not null.
	kind values.Appender
}

func fieldsOf(fields []change.Field) []field {
	out := make([]field, len(fields))
	for i, f := range fields {
		out[i] = field{name: f.Name, kind: kindOf(f)}
	}
	return out
}

func (f *field) appendValue(dst []byte, number protowire.Number, column arrow.Array, row int) (_ []byte, err error) {
	dst, at := open(dst, number)
	if values.IsNull(column, row) {
		dst = appendVarint(dst, kindNull, 0)
	} else if dst, err = f.kind(dst, column, row); err != nil {
		return dst, err
	}
	return finish(dst, at), nil
}

var signedKinds = map[change.Kind]protowire.Number{
	change.Int: kindInt, change.Long: kindLong, change.Date: kindDate, change.Timestamp: kindTimestamp, change.TimestampTZ: kindTimestampTZ,
	change.TimestampNano: kindTimestampNano, change.TimestampTZNano: kindTimestampTZNano,
}

func kindOf(f change.Field) values.Appender {
	switch f.Type.Kind {
	case change.Boolean:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return appendVarint(dst, kindBool, protowire.EncodeBool(column.(*array.Boolean).Value(row))), nil
		}
	case change.Int, change.Long, change.Date, change.Timestamp, change.TimestampTZ, change.TimestampNano, change.TimestampTZNano:
		number := signedKinds[f.Type.Kind]
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return appendVarint(dst, number, protowire.EncodeZigZag(values.Integer(column, row))), nil
		}
	case change.Time:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return appendVarint(dst, kindTime, uint64(values.Integer(column, row))), nil
		}
	case change.Float:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return protowire.AppendFixed32(appendTag(dst, kindFloat, protowire.Fixed32Type), math.Float32bits(column.(*array.Float32).Value(row))), nil
		}
	case change.Double:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return protowire.AppendFixed64(appendTag(dst, kindDouble, protowire.Fixed64Type), math.Float64bits(column.(*array.Float64).Value(row))), nil
		}
	case change.String:
		return appendText
	case change.Fixed, change.Binary, change.Geometry, change.Geography:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return appendBytes(dst, kindBytes, values.Bytes(column, row)), nil
		}
	case change.Decimal:
		return within(kindDecimal, values.Text(f.Type))
	case change.UUID:
		return within(kindUUID, values.Text(f.Type))
	case change.Struct:
		return within(kindStruct, structsOf(fieldsOf(f.Type.Fields)))
	case change.List:
		return within(kindList, listsOf(fieldsOf(f.Type.Fields)[0]))
	case change.Map:
		return within(kindMap, mapsOf(fieldsOf(f.Type.Fields)))
	case change.Variant:
		return within(kindVariant, variantsOf(f))
	case change.Unknown:
		fallthrough
	default:
		return nil // the type unknown is always null
	}
}

// appendText falls back to bytes, since one string that is not UTF-8 would make the whole message unreadable.
func appendText(dst []byte, column arrow.Array, row int) ([]byte, error) {
	value, kind := column.(*array.String).Value(row), kindString
	if !utf8.ValidString(value) {
		kind = kindBytes
	}
	return appendBytes(dst, kind, value), nil
}

// within makes what content adds the value of a field.
func within(number protowire.Number, content values.Appender) values.Appender {
	return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
		dst, at := open(dst, number)
		dst, err := content(dst, column, row)
		if err != nil {
			return dst, err
		}
		return finish(dst, at), nil
	}
}

func listsOf(element field) values.Appender {
	return func(dst []byte, column arrow.Array, row int) (_ []byte, err error) {
		list := column.(*array.List)
		for i, end := list.ValueOffsets(row); i < end && err == nil; i++ {
			dst, err = element.appendValue(dst, nestedItem, list.ListValues(), int(i))
		}
		return dst, err
	}
}

func mapsOf(parts []field) values.Appender {
	entry := within(nestedItem, func(dst []byte, column arrow.Array, i int) ([]byte, error) {
		dst, err := parts[0].appendValue(dst, entryKey, column.(*array.Map).Keys(), i)
		if err != nil {
			return dst, err
		}
		return parts[1].appendValue(dst, entryValue, column.(*array.Map).Items(), i)
	})
	return func(dst []byte, column arrow.Array, row int) (_ []byte, err error) {
		for i, end := column.(*array.Map).ValueOffsets(row); i < end && err == nil; i++ {
			dst, err = entry(dst, column, int(i))
		}
		return dst, err
	}
}

func structsOf(fields []field) values.Appender {
	return func(dst []byte, column arrow.Array, row int) (_ []byte, err error) {
		for i := range fields {
			entry, at := open(dst, nestedItem)
			if entry, err = fields[i].appendValue(appendBytes(entry, entryKey, fields[i].name), entryValue, column.(*array.Struct).Field(i), row); err != nil {
				return dst, err
			}
			dst = finish(entry, at)
		}
		return dst, nil
	}
}

func variantsOf(f change.Field) values.Appender {
	text := within(variantJSON, values.Text(f.Type))
	return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
		dst, err := text(dst, column, row)
		if err != nil {
			return dst, fmt.Errorf("column %q: %w", f.Name, err)
		}
		parts := column.(*array.Struct)
		dst = appendBytes(dst, variantMetadata, values.Bytes(parts.Field(0), row))
		return appendBytes(dst, variantValue, values.Bytes(parts.Field(1), row)), nil
	}
}
