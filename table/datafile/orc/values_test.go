package orc

import (
	"math"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table/datafile/stored"
)

func TestTicksReachTheEndsOfTheirRange(t *testing.T) {
	for _, c := range []struct {
		second, nanos int64
		inNanos, fits bool
		want          int64
	}{
		{-9223372037, 145224192, true, true, math.MinInt64},
		{9223372036, 854775807, true, true, math.MaxInt64},
		{-9223372037, 145224191, true, false, 0},
		{9223372036, 854775808, true, false, 0},
		{253402300799, 999999999, false, true, 253402300799999999},
		{0, -1, false, true, -1},
		{1 << 50, 0, false, false, 0},
	} {
		got, fits := ticks(c.second, c.nanos, c.inNanos)
		require.Equal(t, c.fits, fits, c)
		if fits {
			assert.Equal(t, c.want, got)
		}
	}
}

func TestZones(t *testing.T) {
	zone, err := loadZone("GMT-03:30")
	require.NoError(t, err)
	assert.EqualValues(t, -12600, (&clock{zone: zone}).offsetAt(0))
	for name := range javaZones {
		_, err := loadZone(name)
		assert.NoError(t, err, name)
	}
	zone, err = loadZone("JST")
	require.NoError(t, err)
	assert.EqualValues(t, 9*3600, (&clock{zone: zone}).offsetAt(0))
	for _, name := range []string{"Local", "Mars/Olympus", "../zone"} {
		_, err := loadZone(name)
		assert.Error(t, err, name)
	}
}

func TestADecimalWithoutAPrecisionTakesTheTables(t *testing.T) {
	field, want := &stored.Field{Type: (&declaration{kind: decimalKind}).nearest()}, change.Type{Kind: change.Decimal, Precision: 38, Scale: 18}
	assert.Equal(t, want, decimalType(stored.Column{Field: field, Want: want}))
}

func TestRescale(t *testing.T) {
	for _, c := range [][3]int64{{-15, 2, -1500}, {-15, -1, -2}, {14, -1, 1}, {9999, 0, 9999}, {0, 99, 0}} {
		got, fits := rescale(decimal128.FromI64(c[0]), c[1], 4)
		assert.True(t, fits, c)
		assert.Equal(t, decimal128.FromI64(c[2]), got)
	}
	for _, c := range [][2]int64{{10000, 0}, {-100, 2}, {1, 40}, {1, math.MinInt64}} {
		_, fits := rescale(decimal128.FromI64(c[0]), c[1], 4)
		assert.False(t, fits, c)
	}
}
