package keyrange

import (
	"encoding/binary"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/column"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/datafile/buffer"
)

// HasRanks reports whether a type's values have ranks. Those are the types whose bounds are exact in every format.
func HasRanks(kind change.Kind) bool {
	return kind == change.Int || kind == change.Long || kind == change.Date || kind == change.String
}

// OfRows sets the rank of each row's value.
func OfRows(ranks []uint64, values *column.View) {
	switch {
	case values.Shape == column.Bytes:
		for row := range ranks {
			ranks[row] = OfText(values.Values[values.Offsets[row]:values.Offsets[row+1]])
		}
	case values.Width == 4:
		ofIntegers(ranks, buffer.As[int32](values.Values))
	default:
		ofIntegers(ranks, buffer.As[int64](values.Values))
	}
	if values.MayBeNull() {
		for row := range values.Nulls {
			ranks[row] = Null
		}
	}
}

func ofIntegers[T int32 | int64](ranks []uint64, values []T) {
	for row, value := range values {
		ranks[row] = OfInteger(int64(value))
	}
}

// SpanOf returns the bounds that some statistics state.
func SpanOf(kind change.Kind, stats table.Stats) Span {
	rank := func(bound []byte) (uint64, bool) {
		switch {
		case kind == change.String:
			return OfText(bound), bound != nil
		case len(bound) == 4:
			return OfInteger(int64(int32(binary.LittleEndian.Uint32(bound)))), true
		case len(bound) == 8:
			return OfInteger(int64(binary.LittleEndian.Uint64(bound))), true
		}
		return 0, false
	}
	least, hasLeast := rank(stats.Lower)
	most, hasMost := rank(stats.Upper)
	if !hasLeast || !hasMost || least > most {
		return Unknown()
	}
	return Span{Least: least, Most: most, Nulls: stats.Nulls != 0}
}
