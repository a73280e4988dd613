// Package avro writes row changes as Avro: container files, and messages in the single-object encoding.
//
// A record has the fields op, snapshot_id, before and after, and a truncate is a
// record with neither image. This is the only package that imports hamba/avro,
// and it never has that library decode data.
package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

// The branches of a union with null, as Avro's numbers.
const absent, present = 0, 2

// members writes the fields of a record. That of the type unknown is nil, since it is no union and takes no bytes.
// It holds no state, so goroutines may share it.
type members []values.Appender

func membersOf(fields []change.Field) members {
	m := make(members, len(fields))
	for i, field := range fields {
		if field.Type.Kind != change.Unknown {
			m[i] = appenderOf(field.Type)
		}
	}
	return m
}

// appendChange adds the record of one change. After a failure it has added nothing.
func (m members) appendChange(dst []byte, step *change.Step, batch change.Batch, row int) (out []byte, err error) {
	out = binary.AppendVarint(dst, int64(batch.Ops[row]-change.OpInsert))
	if to := &step.Start.To; to.Valid {
		out = binary.AppendVarint(append(out, present), to.ID)
	} else {
		out = append(out, absent)
	}
	before, after := values.Images(batch, row)
	for _, image := range [...]arrow.RecordBatch{before, after} {
		if image == nil {
			out = append(out, absent)
			continue
		}
		out = append(out, present)
		for i, column := range image.Columns() {
			if out, err = appendOptional(out, m[i], column, row); err != nil {
				return dst, fmt.Errorf("table %s, snapshot %s: %w", step.Table, step.To(), err)
			}
		}
	}
	return out, nil
}

func (m members) appendStruct(dst []byte, column arrow.Array, row int) (_ []byte, err error) {
	for i := 0; i < len(m) && err == nil; i++ {
		dst, err = appendOptional(dst, m[i], column.(*array.Struct).Field(i), row)
	}
	return dst, err
}

func appendOptional(dst []byte, value values.Appender, column arrow.Array, row int) ([]byte, error) {
	switch {
	case value == nil:
		return dst, nil
	case column.IsNull(row):
		return append(dst, absent), nil
	default:
		return value(append(dst, present), column, row)
	}
}

func appenderOf(t change.Type) values.Appender {
	switch t.Kind {
	case change.Boolean:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			if column.(*array.Boolean).Value(row) {
				return append(dst, 1), nil
			}
			return append(dst, 0), nil
		}
	case change.Float:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(column.(*array.Float32).Value(row))), nil
		}
	case change.Double:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(column.(*array.Float64).Value(row))), nil
		}
	case change.Decimal:
		return appendDecimal
	case change.String:
		repaired := sized(values.Text(t))
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			if text := column.(*array.String).Value(row); utf8.ValidString(text) {
				return appendBytes(dst, text), nil
			}
			return repaired(dst, column, row)
		}
	case change.UUID, change.Variant:
		return sized(values.Text(t))
	case change.Binary, change.Geometry, change.Geography:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return appendBytes(dst, values.Bytes(column, row)), nil
		}
	case change.Fixed:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return append(dst, values.Bytes(column, row)...), nil
		}
	case change.Struct:
		return membersOf(t.Fields).appendStruct
	case change.List:
		element := membersOf(t.Fields)[0]
		return blockOf(func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return appendOptional(dst, element, column, row)
		})
	case change.Map:
		return blockOf(entriesOf(t))
	case change.Unknown, change.Int, change.Long, change.Date, change.Time, change.Timestamp, change.TimestampTZ, change.TimestampNano, change.TimestampTZNano:
		fallthrough
	default:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return binary.AppendVarint(dst, values.Integer(column, row)), nil
		}
	}
}

func appendBytes[T string | []byte](dst []byte, value T) []byte {
	return append(binary.AppendVarint(dst, int64(len(value))), value...)
}

// appendDecimal leaves out the bytes that only repeat the sign.
func appendDecimal(dst []byte, column arrow.Array, row int) ([]byte, error) {
	n := column.(*array.Decimal128).Value(row)
	sign := uint64(n.HighBits() >> 63)
	size := bits.Len64(n.LowBits() ^ sign)
	if high := uint64(n.HighBits()) ^ sign; high != 0 {
		size = 64 + bits.Len64(high)
	}
	whole := values.Unscaled(column, row)
	return appendBytes(dst, whole[len(whole)-1-size/8:]), nil
}

// sized writes the text, then the length and the text once more, and moves those over the first.
func sized(text values.Appender) values.Appender {
	return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
		out, err := text(dst, column, row)
		if err != nil {
			return dst, err
		}
		return append(out[:len(dst)], appendBytes(out, out[len(dst):])[len(out):]...), nil
	}
}

func entriesOf(t change.Type) values.Appender {
	parts := membersOf(t.Fields)
	if t.Fields[0].Type.Kind != change.String {
		return parts.appendStruct
	}
	return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
		entry := column.(*array.Struct)
		dst, _ = parts[0](dst, entry.Field(0), row) // the key of an Avro map is no union, and a string never fails
		return appendOptional(dst, parts[1], entry.Field(1), row)
	}
}

func blockOf(item values.Appender) values.Appender {
	return func(dst []byte, column arrow.Array, row int) (_ []byte, err error) {
		list := column.(array.ListLike)
		start, end := list.ValueOffsets(row)
		if end > start {
			dst = binary.AppendVarint(dst, end-start)
		}
		for i := start; i < end && err == nil; i++ {
			dst, err = item(dst, list.ListValues(), int(i))
		}
		return append(dst, 0), err
	}
}
