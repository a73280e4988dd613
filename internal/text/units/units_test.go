package units

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]Bytes{"256MiB": 256 << 20, "256mib": 256 << 20, " 1.5 GB ": 1_500_000_000, "4096": 4096, "1Gi": 1 << 30} {
		var size Bytes
		require.NoError(t, size.Set(text), text)
		require.Equal(t, want, size, text)
	}
	for _, text := range []string{"", "-1MiB", "lots", "1,5GB", "9EiB"} {
		require.ErrorContains(t, new(Bytes).Set(text), "is not a size", text)
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"100ms": 100 * time.Millisecond, "1h30m": 90 * time.Minute, "7D": 7 * day, "2 hours": 2 * time.Hour, "0": 0, "1.5s": 1500 * time.Millisecond,
	} {
		var length, again Duration
		require.NoError(t, length.Set(text), text)
		require.Equal(t, want, time.Duration(length), text)
		require.NoError(t, again.Set(length.String()))
		require.Equal(t, length, again)
	}
	for _, text := range []string{"", "5", "-1s", "h", "3 fortnights", "999999999d"} {
		require.ErrorContains(t, new(Duration).Set(text), "is not a duration", text)
	}
}

func TestTimes(t *testing.T) {
	now := time.Date(2026, 3, 14, 17, 30, 0, 0, time.UTC)
	for want, spellings := range map[time.Time][]string{
		now.Add(-2 * time.Hour): {
			"2h", "2 hours ago", "-2h", "2026-03-14T15:30:00Z", "2026-03-14t15:30:00.000z", "2026-03-14 15:30", "2026/3/14 15:30:00 UTC",
			"2026-03-14T21:00:00+05:30", "2026-03-14 10:30:00 -0500", "2026-03-14 16:30:00+01", "14.03.2026 15:30", "3/14/2026 3:30 pm",
			"Sat, 14 Mar 2026 15:30:00 GMT", "20260314T153000Z",
		},
		now.Truncate(day): {"2026-03-14", "14 March 2026", "mar 14, 2026", "Today"},
	} {
		for _, text := range spellings {
			got, isTime, err := ParseTime(text, now)
			require.NoError(t, err, text)
			require.True(t, isTime, text)
			require.Equal(t, want, got, text)
		}
	}
	for text, message := range map[string]string{
		"03/04/2026": "could be 2026-04-03 or 2026-03-04", "2026-02-30": "not a valid time", "2026-03-14 15:30 IST": "not a valid time",
	} {
		_, _, err := ParseTime(text, now)
		require.ErrorContains(t, err, message)
	}
	for _, text := range []string{"release-1", "v2", "2026-03-14-audit", ""} {
		_, isTime, err := ParseTime(text, now)
		require.NoError(t, err)
		require.False(t, isTime, text)
	}
}
