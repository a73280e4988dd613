package status

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// sampled returns the trend of a table that was looked at each second for two hours.
func sampled(rowsAt func(second int64) int64) (t trend) {
	for second := range int64(7201) {
		t = t.add(Sample{Time: time.Unix(second, 0), Rows: rowsAt(second)})
	}
	return t
}

func TestABusyTableKeepsHalfAnHourOfSamples(t *testing.T) {
	busy := sampled(func(second int64) int64 { return second })
	require.Len(t, busy, 361)
	require.Equal(t, Sample{Time: time.Unix(5400, 0), Rows: 5400}, busy[0])
	require.Equal(t, Sample{Time: time.Unix(7200, 0), Rows: 7200}, busy[360])
}

func TestAnIdleTableKeepsOnlyTheSamplesAroundAChange(t *testing.T) {
	var seconds []int64
	for _, sample := range sampled(func(second int64) int64 { return second / 7000 }) {
		seconds = append(seconds, sample.Time.Unix())
	}
	require.Equal(t, []int64{0, 6999, 7004, 7200}, seconds)
}
