package filter

import (
	"cmp"
	"math"
	"math/big"
	"slices"
)

// cuts is a set of values, given by the places where membership flips: a value is in
// the set if fromStart differs from whether an odd number of cuts is at or below it.
type cuts[T cmp.Ordered] struct {
	fromStart bool
	// at is strictly ascending.
	at []T
}

// set holds keys, which order as their values do. Text and bytes are their own keys; see numberKey for the rest.
type set = cuts[string]

// upTo counts the cuts at or below a value.
func (c cuts[T]) upTo(value T) int {
	i, found := slices.BinarySearch(c.at, value)
	if found {
		i++
	}
	return i
}

func (c cuts[T]) contains(value T) bool { return c.fromStart != (c.upTo(value)%2 == 1) }

func (c cuts[T]) complement() cuts[T] { return cuts[T]{!c.fromStart, c.at} }

// flipAt adds a cut that is not below the others. Two at one place cancel.
func (c *cuts[T]) flipAt(value T) {
	if last := len(c.at) - 1; last >= 0 && c.at[last] == value {
		c.at = c.at[:last]
	} else {
		c.at = append(c.at, value)
	}
}

// span is the keys from low up to but without high. The zero span is all of them.
type span struct {
	low string
	// high is "" for no limit.
	high string
}

func (s span) meets(values set) bool {
	next := values.upTo(s.low)
	return values.contains(s.low) || next < len(values.at) && (s.high == "" || values.at[next] < s.high)
}

// withPrefix returns the keys that start with prefix.
func withPrefix(prefix string) span {
	end := []byte(prefix)
	for len(end) > 0 && end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	if len(end) > 0 {
		end[len(end)-1]++
	}
	return span{prefix, string(end)}
}

// union returns the keys in any of the spans, which are equal or apart. A span with low equal to high is empty.
func union(spans ...span) set {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Or(cmp.Compare(a.low, b.low), cmp.Compare(a.high, b.high)) })
	var values set
	for _, s := range slices.Compact(spans) {
		values.flipAt(s.low)
		if s.high != "" {
			values.flipAt(s.high)
		}
	}
	return values
}

const numberKeySize = 16

func keyBias() *big.Int { return new(big.Int).Lsh(big.NewInt(1), 8*numberKeySize-1) }

// numberKey spells an integer in 16 bytes, big-endian and with the sign bit flipped.
// It saturates, which changes no comparison: no column holds a value near either end.
func numberKey(n *big.Int) string {
	biased := keyBias()
	switch biased.Add(biased, n); {
	case biased.Sign() < 0:
		biased.SetInt64(0)
	case biased.BitLen() > 8*numberKeySize:
		biased.Sub(biased.Lsh(keyBias(), 1), big.NewInt(1))
	}
	return string(biased.FillBytes(make([]byte, numberKeySize)))
}

func numberOf(key string) *big.Int {
	n := new(big.Int).SetBytes([]byte(key))
	return n.Sub(n, keyBias())
}

func plus(n *big.Int, more int64) *big.Int { return new(big.Int).Add(n, big.NewInt(more)) }

func times(n, unit int64) *big.Int { return new(big.Int).Mul(big.NewInt(n), big.NewInt(unit)) }

// inUnit restates a set of numbers for a column of 64 bits that counts in the given unit.
func inUnit(values set, unit int64) cuts[int64] {
	scaled := cuts[int64]{fromStart: values.fromStart}
	for _, key := range values.at {
		cut := plus(numberOf(key), unit-1)
		switch cut.Div(cut, big.NewInt(unit)); {
		case cut.IsInt64():
			scaled.flipAt(cut.Int64())
		case cut.Sign() < 0:
			scaled.fromStart = !scaled.fromStart
		}
	}
	return scaled
}

// nanRank is the rank of every NaN: the one after infinity's.
const nanRank = 0x7ff0000000000001

// rank numbers floats in the order of Spark, DuckDB and PostgreSQL: both zeros are equal, and NaN is above all else.
func rank(f float64) int64 {
	switch magnitude := int64(math.Float64bits(math.Abs(f))); {
	case math.IsNaN(f):
		return nanRank
	case f < 0:
		return -magnitude
	default:
		return magnitude
	}
}
