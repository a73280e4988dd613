package values

import (
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/feedd/feedd/change"
)

func floats(kind change.Kind, quoteWords bool) Appender {
	if kind == change.Float {
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return appendFloat(dst, float64(column.(*array.Float32).Value(row)), 32, quoteWords), nil
		}
	}
	return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
		return appendFloat(dst, column.(*array.Float64).Value(row), 64, quoteWords), nil
	}
}

// appendFloat writes the fewest digits that read back as f. A whole number
// keeps ".0", or a reader would take it for an integer and lose the sign of -0.
func appendFloat(dst []byte, f float64, size int, quoteWords bool) []byte {
	var word string
	switch magnitude := math.Abs(f); {
	case math.IsNaN(f):
		word = `"NaN"`
	case math.IsInf(f, 1):
		word = `"Infinity"`
	case math.IsInf(f, -1):
		word = `"-Infinity"`
	case magnitude >= 1e16 || magnitude < 1e-6 && f != 0:
		return strconv.AppendFloat(dst, f, 'e', -1, size)
	case f == math.Trunc(f):
		return append(strconv.AppendFloat(dst, f, 'f', -1, size), ".0"...)
	case size == 64:
		return appendFraction(dst, f)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, size)
	}
	if !quoteWords {
		word = word[1 : len(word)-1]
	}
	return append(dst, word...)
}

// appendFraction writes what strconv does for a double that is not whole, in half the time. For all but the smallest,
// 128 bits hold the value times a power of ten exactly, so the shortest digits need no table and no estimate.
func appendFraction(dst []byte, f float64) []byte {
	word := math.Float64bits(f)
	mantissa, shift := word&(1<<52-1), 1075-word>>52&0x7ff // the magnitude is (2^52+mantissa) / 2^shift
	// Below a power of two the doubles lie closer together.
	if shift > 63 || mantissa == 0 {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	// With so many decimal places, neighbouring doubles differ by 1 to 10 in the last one.
	places := int(shift*78913>>18) + 1
	unit, mask := powersOfTen[places], uint64(1)<<shift-1
	high, low := bits.Mul64((1<<52|mantissa)&mask, unit)
	digits, rest := high<<(64-shift)|low>>shift, low&mask
	// Whatever lies less than half way to a neighbour reads back as f. That is at most one multiple of ten, which is shorter than the rest.
	below, above := digits+uint64((int64(rest)-int64(unit/2))>>shift), digits+(rest+unit/2)>>shift
	switch half := mask/2 + 1; {
	case above/10*10 > below:
		digits = above / 10 * 10
	case rest == half:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	case rest > half:
		digits++
	}
	if f < 0 {
		dst = append(dst, '-')
	}
	dst = appendDigits(append(appendUint(dst, (1<<52|mantissa)>>shift), '.'), digits, places)
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

func appendDecimal(dst []byte, n decimal128.Num, scale int) []byte {
	high, low := uint64(n.HighBits()), n.LowBits()
	if n.HighBits() < 0 {
		dst = append(dst, '-')
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high, _ = bits.Sub64(0, high, borrow)
	}
	if high == 0 && scale > 0 && scale < len(powersOfTen) {
		unit := powersOfTen[scale]
		return appendDigits(append(appendUint(dst, low/unit), '.'), low%unit, scale)
	}
	start := len(dst)
	if high == 0 {
		dst = appendUint(dst, low)
	} else {
		// A magnitude of at most 2^127 leaves a quotient that fits 64 bits.
		upper, lower := bits.Div64(high, low, 1e19)
		dst = appendDigits(appendUint(dst, upper), lower, 19)
	}
	if scale == 0 {
		return dst
	}
	for len(dst)-start <= scale {
		dst = slices.Insert(dst, start, '0')
	}
	return slices.Insert(dst, len(dst)-scale, '.')
}

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}
