package filter

import (
	"bytes"
	"math"
	"math/big"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/literal"
)

// between returns the keys within inclusive bounds in Iceberg's single-value form. Bounds that are
// missing limit nothing, and neither do those that cannot be right.
func between(kind change.Kind, lower, upper []byte) span {
	// Java has ordered UUIDs as signed numbers, so their bounds say nothing of the values between.
	if kind == change.UUID && (len(lower) != 16 || !bytes.Equal(lower, upper)) {
		return span{}
	}
	first, firstOK := decodeBound(kind, lower)
	last, lastOK := decodeBound(kind, upper)
	if !firstOK || !lastOK || last.high != "" && first.low >= last.high {
		return span{}
	}
	return span{first.low, last.high}
}

// decodeBound returns the span that holds only the value, or everything for nil. Its
// length tells which type the column had when the value was written.
func decodeBound(kind change.Kind, bound []byte) (span, bool) {
	f, unit := familyOf(kind)
	switch {
	case bound == nil:
		return span{}, true
	case f.isBytes():
		return span{string(bound), string(bound) + "\x00"}, true
	case f == decimals:
		n, ok := decodeDecimal(bound)
		return numberSpan(n), ok
	case f == floats:
		// A NaN among the values has left some writers with bounds that hold for none of the others.
		value, ok := literal.Float(bound)
		return numberSpan(big.NewInt(rank(value))), ok && !math.IsNaN(value)
	case f == booleans:
		return numberSpan(big.NewInt(int64(len(bytes.Trim(bound, "\x00"))))), len(bound) == 1
	case f == instants && len(bound) == 4:
		unit = day
	case kind == change.Date:
		return span{}, false
	}
	n, ok := literal.Integer(bound)
	return numberSpan(times(n, unit)), ok
}

// decodeDecimal reads big-endian two's complement.
func decodeDecimal(value []byte) (*big.Int, bool) {
	if len(value) == 0 || len(value) > numberKeySize {
		return new(big.Int), false
	}
	n := new(big.Int).SetBytes(value)
	if value[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
	}
	return n, true
}
