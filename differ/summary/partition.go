package summary

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/twmb/murmur3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
	"github.com/feedd/feedd/internal/format/literal"
	"github.com/feedd/feedd/table"
)

// partitionField spells one value of a row's partition.
type partitionField struct {
	name  string
	path  []int
	spell values.Appender
}

func partitionFields(schema *change.Schema, spec table.Spec) (fields []partitionField) {
	for _, field := range spec.Fields {
		column, found := schema.Column(field.SourceID)
		if !found || column.Repeated {
			continue
		}
		if spell := transform(field.Transform, column.Type); spell != nil {
			fields = append(fields, partitionField{field.Name, column.Indexes, spell})
		}
	}
	return fields
}

func (f partitionField) appendTo(dst []byte, image arrow.RecordBatch, row int) ([]byte, error) {
	if len(dst) > 0 {
		dst = append(dst, '/')
	}
	dst = append(append(dst, f.name...), '=')
	column := values.Nested(image, f.path, row)
	if column == nil {
		return append(dst, "null"...), nil
	}
	return f.spell(dst, column, row)
}

var periods = map[string]string{"year": "2006", "month": "2006-01", "day": time.DateOnly, "hour": "2006-01-02-15"}

// transform returns nil for void, and for a transform that feedd does not know or that does not fit the type.
func transform(text string, t change.Type) values.Appender {
	name, parameter, _ := strings.Cut(strings.TrimSuffix(text, "]"), "[")
	width, _ := strconv.ParseInt(strings.TrimSpace(parameter), 10, 32)
	switch instant := instantOf(t.Kind); {
	case name == "identity":
		return values.Text(t)
	case name == "truncate" && width > 0:
		return truncate(t, width)
	case name == "bucket" && width > 0:
		return bucket(t.Kind, width)
	case periods[name] != "" && instant != nil:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return instant(values.Integer(column, row)).UTC().AppendFormat(dst, periods[name]), nil
		}
	default:
		return nil
	}
}

func instantOf(kind change.Kind) func(int64) time.Time {
	//exhaustive:ignore
	switch kind {
	case change.Date:
		return func(days int64) time.Time { return time.Unix(days*24*60*60, 0) }
	case change.Timestamp, change.TimestampTZ:
		return time.UnixMicro
	case change.TimestampNano, change.TimestampTZNano:
		return func(nanos int64) time.Time { return time.Unix(0, nanos) }
	default:
		return nil
	}
}

func truncate(t change.Type, width int64) values.Appender {
	//exhaustive:ignore
	switch t.Kind {
	case change.Int, change.Long:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			n := values.Integer(column, row)
			return strconv.AppendInt(dst, n-(n%width+width)%width, 10), nil
		}
	case change.Decimal:
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Scale)), nil)
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			n := column.(*array.Decimal128).Value(row).BigInt()
			n.Sub(n, new(big.Int).Mod(n, big.NewInt(width)))
			return append(dst, new(big.Rat).SetFrac(n, unit).FloatString(t.Scale)...), nil
		}
	case change.String:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			runes := []rune(column.(*array.String).Value(row))
			return append(dst, string(runes[:min(int64(len(runes)), width)])...), nil
		}
	case change.Binary:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			value := values.Bytes(column, row)
			return base64.StdEncoding.AppendEncode(dst, value[:min(int64(len(value)), width)]), nil
		}
	default:
		return nil
	}
}

func bucket(kind change.Kind, buckets int64) values.Appender {
	var hashed func(column arrow.Array, row int) []byte
	//exhaustive:ignore
	switch kind {
	case change.Int, change.Long, change.Date, change.Time, change.Timestamp, change.TimestampTZ:
		hashed = func(column arrow.Array, row int) []byte { return littleEndian(values.Integer(column, row)) }
	case change.TimestampNano, change.TimestampTZNano:
		hashed = func(column arrow.Array, row int) []byte {
			return littleEndian(time.Unix(0, values.Integer(column, row)).UnixMicro())
		}
	case change.Decimal:
		hashed = func(column arrow.Array, row int) []byte {
			unscaled := values.Unscaled(column, row)
			return literal.Shortest(unscaled[:])
		}
	case change.String:
		hashed = func(column arrow.Array, row int) []byte { return []byte(column.(*array.String).Value(row)) }
	case change.UUID, change.Fixed, change.Binary:
		hashed = values.Bytes
	default:
		return nil
	}
	return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
		return strconv.AppendInt(dst, int64(murmur3.Sum32(hashed(column, row))&math.MaxInt32)%buckets, 10), nil
	}
}

func littleEndian(n int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(n)) }
