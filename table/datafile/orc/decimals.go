package orc

import (
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table/datafile/stored"
)

// varints is a source of signed integers of up to 128 bits.
type varints struct{ plain }

func (v varints) skip(n int64) {
	for n > 0 && v.in.err == nil {
		if v.byte() < 0x80 {
			n--
		}
	}
}

func (v varints) next() decimal128.Num {
	var high, low uint64
	for shift := uint(0); shift < 128; shift += 7 {
		b := v.byte()
		part := uint64(b & 0x7f)
		if shift == 126 && b > 3 {
			break
		}
		// A shift of 64 or more, which a negative one wraps around to, gives 0.
		low, high = low|part<<shift, high|part>>(64-shift)|part<<(shift-64)
		if b < 0x80 {
			sign := -(low & 1)
			return decimal128.New(int64(high>>1^sign), (low>>1|high<<63)^sign)
		}
	}
	v.in.fail(stored.Damaged("a decimal is longer than 128 bits"))
	return decimal128.Num{}
}

// decimalType is the file's type, else the table's, else the one that Java's reader assumes.
func decimalType(wanted stored.Column) change.Type {
	switch {
	case wanted.Field.Type.Precision > 0:
		return wanted.Field.Type
	case wanted.Want.Precision > 0:
		return wanted.Want
	default:
		return change.Type{Kind: change.Decimal, Precision: maxPrecision, Scale: 10}
	}
}

// newDecimals reads values that each have a scale of their own: Java's writer drops zeros from their ends.
func newDecimals(c *column, t change.Type) values {
	digits, scales := varints{plain{stream: c.stream(dataStream)}}, c.integers(secondaryStream, true)
	return newFixed(c, t.Arrow(), func(out []decimal128.Num) {
		for i, scale := range scales.consume(len(out)) {
			var fits bool
			if out[i], fits = rescale(digits.next(), int64(t.Scale)-scale, int64(t.Precision)); !fits && c.in.err == nil {
				c.in.fail(stored.Damaged("a column of %s holds a value with more digits", t))
			}
		}
	}, digits, scales)
}

// rescale multiplies by a power of ten. Like Java's reader it rounds a half away from zero, which only Hive 0.11's files need.
func rescale(n decimal128.Num, power, precision int64) (decimal128.Num, bool) {
	switch {
	case power < -maxPrecision || power > precision:
		return n, n.Sign() == 0
	case power < 0:
		n, power = n.ReduceScaleBy(int32(-power), true), 0
	}
	limit := decimal128.GetScaleMultiplier(int(precision - power))
	if !n.Less(limit) || !limit.Negate().Less(n) {
		return n, false
	}
	if power > 0 {
		n = n.Mul(decimal128.GetScaleMultiplier(int(power)))
	}
	return n, true
}
