package sqlcopy

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
	"github.com/feedd/feedd/internal/format/variant"
)

// fingerprint stands for a row's values. Rows that the differ holds equal have the same one.
//
// It is a sum over the columns, of the hash of the field ID and the value less
// that of the field ID and its initial default. A new column thus adds nothing to
// an old row, and names and order play no part. It is stored, so it never changes.
type fingerprint struct{ high, low uint64 }

func (f fingerprint) plus(g fingerprint) fingerprint {
	return fingerprint{f.high + g.high, f.low + g.low}
}
func (f fingerprint) minus(g fingerprint) fingerprint {
	return fingerprint{f.high - g.high, f.low - g.low}
}

func (f fingerprint) append(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, f.high), f.low)
}

func hashOf(data []byte) fingerprint {
	sum := xxh3.Hash128(data)
	return fingerprint{sum.Hi, sum.Lo}
}

func (l *layout) fingerprint(image arrow.RecordBatch, row int) (sum fingerprint) {
	for i, c := range l.columns {
		sum = sum.plus(l.hasher.cell(c.Field, image.Column(i), row)).minus(c.baseline)
	}
	return sum
}

// hasher spells each value in one way, whatever the width of its type.
type hasher struct {
	scratch  []byte
	variants variant.Builder
}

func (h *hasher) cell(field change.Field, data arrow.Array, row int) fingerprint {
	h.scratch = h.append(binary.LittleEndian.AppendUint32(h.scratch[:0], uint32(field.ID)), &field.Type, data, row)
	return hashOf(h.scratch)
}

func (h *hasher) append(dst []byte, t *change.Type, data arrow.Array, row int) []byte {
	if values.IsNull(data, row) {
		return append(dst, 0)
	}
	dst = append(dst, 1)
	switch t.Kind {
	case change.Boolean:
		if data.(*array.Boolean).Value(row) {
			return append(dst, 1)
		}
		return append(dst, 0)
	case change.Float, change.Double:
		bits := uint64(math.MaxUint64)
		if f := floatOf(data, row); !math.IsNaN(f) {
			bits = math.Float64bits(f)
		}
		return binary.LittleEndian.AppendUint64(dst, bits)
	case change.Decimal:
		unscaled := values.Unscaled(data, row)
		return append(dst, unscaled[:]...)
	case change.String:
		return appendSized(dst, data.(*array.String).Value(row))
	case change.UUID, change.Fixed, change.Binary, change.Geometry, change.Geography:
		return appendSized(dst, values.Bytes(data, row))
	case change.Variant:
		return h.appendVariant(dst, data.(*array.Struct), row)
	case change.Struct:
		return h.appendFields(dst, t, data.(*array.Struct), row)
	case change.List, change.Map:
		return h.appendEntries(dst, t, data.(array.ListLike), row)
	case change.Unknown, change.Int, change.Long, change.Date, change.Time, change.Timestamp, change.TimestampTZ, change.TimestampNano, change.TimestampTZNano:
		fallthrough
	default:
		return binary.LittleEndian.AppendUint64(dst, uint64(values.Integer(data, row)))
	}
}

func floatOf(data arrow.Array, row int) float64 {
	if narrow, ok := data.(*array.Float32); ok {
		return float64(narrow.Value(row))
	}
	return data.(*array.Float64).Value(row)
}

func appendSized[T string | []byte](dst []byte, value T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

// appendVariant leaves a damaged value empty: writing its JSON is what reports it.
func (h *hasher) appendVariant(dst []byte, parts *array.Struct, row int) []byte {
	h.variants.Encoded(values.Bytes(parts.Field(0), row), values.Bytes(parts.Field(1), row))
	metadata, value, _ := h.variants.Finish(nil, nil)
	return appendSized(appendSized(dst, metadata), value)
}

func (h *hasher) appendFields(dst []byte, t *change.Type, parent *array.Struct, row int) []byte {
	for i := range t.Fields {
		dst = h.append(dst, &t.Fields[i].Type, parent.Field(i), row)
	}
	return dst
}

// appendEntries sums the hashes of a map's entries, whose order means nothing.
func (h *hasher) appendEntries(dst []byte, t *change.Type, list array.ListLike, row int) []byte {
	start, end := list.ValueOffsets(row)
	dst = binary.AppendUvarint(dst, uint64(end-start))
	var sum fingerprint
	for i := int(start); i < int(end); i++ {
		if t.Kind == change.List {
			dst = h.append(dst, &t.Fields[0].Type, list.ListValues(), i)
			continue
		}
		longer := h.appendFields(dst, t, list.ListValues().(*array.Struct), i)
		dst, sum = longer[:len(dst)], sum.plus(hashOf(longer[len(dst):]))
	}
	return sum.append(dst)
}
