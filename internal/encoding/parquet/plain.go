package parquet

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	pq "github.com/parquet-go/parquet-go"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

// plainAppender adds values [from, to) of an array in Parquet's plain encoding, but a boolean as a whole byte. None of them is null.
type plainAppender func(dst []byte, column arrow.Array, from, to int) []byte

func plainOf(t change.Type) plainAppender {
	//exhaustive:ignore
	switch t.Kind {
	case change.Boolean:
		return appendBooleans
	case change.Decimal:
		return decimalsOf(decimalType(t.Precision).Kind())
	case change.String:
		return appendStrings
	case change.Binary, change.Geometry, change.Geography:
		return appendBinaries
	case change.Unknown:
		return nil
	default:
		// Arrow and Parquet lay these out alike.
		width := t.Arrow().(arrow.FixedWidthDataType).Bytes()
		return func(dst []byte, column arrow.Array, from, to int) []byte {
			data := column.Data()
			return append(dst, data.Buffers()[1].Bytes()[(data.Offset()+from)*width:(data.Offset()+to)*width]...)
		}
	}
}

func appendBooleans(dst []byte, column arrow.Array, from, to int) []byte {
	for row := from; row < to; row++ {
		var bit byte
		if column.(*array.Boolean).Value(row) {
			bit = 1
		}
		dst = append(dst, bit)
	}
	return dst
}

func decimalsOf(physical pq.Kind) plainAppender {
	return func(dst []byte, column arrow.Array, from, to int) []byte {
		for i, n := range column.(*array.Decimal128).Values()[from:to] {
			switch physical {
			case pq.Int32:
				dst = binary.LittleEndian.AppendUint32(dst, uint32(n.LowBits()))
			case pq.Int64:
				dst = binary.LittleEndian.AppendUint64(dst, n.LowBits())
			default:
				unscaled := values.Unscaled(column, from+i)
				dst = append(dst, unscaled[:]...)
			}
		}
		return dst
	}
}

func appendStrings(dst []byte, column arrow.Array, from, to int) []byte {
	texts := column.(*array.String)
	offsets := texts.ValueOffsets()
	// If their bytes are UTF-8 together, then so is each value that does not start or end within a character.
	allValid := utf8.Valid(texts.ValueBytes()[offsets[from]-offsets[0] : offsets[to]-offsets[0]])
	for row := from; row < to && allValid; row++ {
		text := texts.Value(row)
		allValid = text == "" || utf8.RuneStart(text[0])
	}
	for row := from; row < to; row++ {
		start := len(dst) + 4
		if dst = append(dst, 0, 0, 0, 0); allValid {
			dst = append(dst, texts.Value(row)...)
		} else {
			dst = values.AppendValid(dst, texts.Value(row))
		}
		binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst
}

func appendBinaries(dst []byte, column arrow.Array, from, to int) []byte {
	for row := from; row < to; row++ {
		value := values.Bytes(column, row)
		dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value...)
	}
	return dst
}
