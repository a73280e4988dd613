package filter

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/murmur3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/format/literal"
)

// meetsPartition reports whether a row could pass the test, given its partition value.
func (t *test) meetsPartition(field *change.Field, transform string, value []byte) bool {
	// A null partition value could leave the column to its default.
	if value == nil && field.InitialDefault != nil {
		return true
	}
	kind := field.Type.Kind
	e := extent{nulls: value == nil, values: value != nil}
	name, parameter, _ := strings.Cut(strings.TrimSuffix(transform, "]"), "[")
	width, _ := strconv.ParseInt(strings.TrimSpace(parameter), 10, 32)
	switch {
	case name == "identity":
		e.span = between(kind, value, value)
	case name == "truncate" && width > 0:
		e.span = beforeTruncating(kind, width, between(kind, value, value))
	case name == "bucket" && width > 0:
		e.values = e.values && t.mayFallInBucket(kind, width, value)
	case name == "year" || name == "month" || name == "day" || name == "hour":
		if t.family == instants {
			e.span = period(name, value)
		}
	default:
		return true
	}
	return t.meets(e)
}

// beforeTruncating returns the values whose truncations lie in the span.
func beforeTruncating(kind change.Kind, width int64, truncated span) span {
	if truncated.high == "" {
		return span{}
	}
	switch f, _ := familyOf(kind); f {
	case texts, binaries:
		return span{truncated.low, withPrefix(strings.TrimSuffix(truncated.high, "\x00")).high}
	case integers, decimals:
		end := plus(numberOf(truncated.high), width-1)
		// Truncating an int or a long near its minimum wraps around to near its maximum. A column that
		// was widened since can have larger values too, which hide such a one among the bounds.
		if f == integers && end.Cmp(big.NewInt(math.MaxInt32)) > 0 {
			return span{wrappedLow(truncated.low, end, width), numberKey(end)}
		}
		return span{truncated.low, numberKey(end)}
	default:
		return span{}
	}
}

// wrappedLow returns low, or no limit if a truncation from there up to end could have wrapped.
func wrappedLow(low string, end *big.Int, width int64) string {
	if low <= numberKey(big.NewInt(math.MaxInt32)) || end.Cmp(big.NewInt(math.MaxInt64-width)) > 0 {
		return ""
	}
	return low
}

// period returns the instants in a year, month, day or hour since 1970.
func period(name string, value []byte) span {
	last, ok := literal.Integer(value)
	if !ok || last < math.MinInt32 || last > math.MaxInt32 {
		return span{}
	}
	// Iceberg up to 0.10 put times before 1970 one period late.
	first := last
	if first <= 0 {
		first--
	}
	return span{periodStart(name, first), periodStart(name, last+1)}
}

func periodStart(name string, n int64) string {
	switch name {
	case "hour":
		return numberKey(times(n, hour))
	case "day":
		return numberKey(times(n, day))
	case "year":
		n *= 12
	}
	start := time.Date(1970+int(n/12), time.January+time.Month(n%12), 1, 0, 0, 0, 0, time.UTC)
	return numberKey(times(start.Unix(), int64(time.Second)))
}

func (t *test) mayFallInBucket(kind change.Kind, buckets int64, value []byte) bool {
	_, unit := familyOf(kind)
	hashes, listed := t.hashes[unit]
	bucket, ok := literal.Integer(value)
	return !listed || !ok || slices.ContainsFunc(hashes, func(hash uint32) bool { return int64(hash&math.MaxInt32)%buckets == bucket })
}

// hashesOf returns the bucket transform's hashes of single values, for each unit that the column may have.
func hashesOf(f family, values []span) map[int64][]uint32 {
	if f == booleans || f == floats {
		return nil
	}
	hashes := map[int64][]uint32{}
	for _, unit := range f.units() {
		for _, value := range values {
			hashes[unit] = append(hashes[unit], murmur3.Sum32(hashInput(f, unit, value.low)))
			// REPLACE TABLE can make a timestamp of a date, whose files stay in the buckets of their days.
			if f == instants && unit != day && new(big.Int).Mod(numberOf(value.low), big.NewInt(day)).Sign() == 0 {
				hashes[unit] = append(hashes[unit], murmur3.Sum32(hashInput(f, day, value.low)))
			}
		}
	}
	return hashes
}

func hashInput(f family, unit int64, key string) []byte {
	if f.isBytes() {
		return []byte(key)
	}
	if f == decimals {
		input := []byte(key)
		input[0] ^= 0x80 // a key has its sign bit flipped
		return literal.Shortest(input)
	}
	if f != integers {
		unit = max(unit, microsecond) // Nanoseconds hash as their microsecond.
	}
	n := numberOf(key)
	return binary.LittleEndian.AppendUint64(nil, uint64(n.Div(n, big.NewInt(unit)).Int64()))
}
