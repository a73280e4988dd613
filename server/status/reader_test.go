package status

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/emitter/jetstream"
)

const day = 24 * time.Hour

func TestAConsumerIsAtRiskLateInItsMessagesStay(t *testing.T) {
	for _, c := range []struct {
		leaves, keeps time.Duration
		want          State
	}{
		{jetstream.Never, 7 * day, OK},
		{2 * day, 7 * day, OK},
		{day / 2, 7 * day, AtRisk},
		// A busy stream turns over within the hour, and a consumer at its head is in no danger.
		{59 * time.Minute, time.Hour, OK},
		{29 * time.Minute, time.Hour, AtRisk},
		{0, time.Hour, AtRisk},
	} {
		reader := describeConsumer(jetstream.Consumer{Name: "index", Pending: 3, Leaves: c.leaves, Keeps: c.keeps})
		require.Equal(t, c.want, reader.State, c)
		require.Equal(t, c.leaves == jetstream.Never, reader.ExpiresInSeconds == nil, c)
	}
}

func TestAConsumerThatHasLostMessagesIsStopped(t *testing.T) {
	require.Equal(t, Stopped, describeConsumer(jetstream.Consumer{Name: "index", Leaves: jetstream.Never, Lost: true}).State)
}

func TestAPositionAtRiskIsLoggedOnceUntilItRecovers(t *testing.T) {
	var log bytes.Buffer
	monitor := NewMonitor(Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	var warned map[[3]string]time.Time
	for _, leaves := range []time.Duration{time.Minute, time.Second, time.Hour, 0} {
		reader := describeConsumer(jetstream.Consumer{Name: "index", Leaves: leaves, Keeps: time.Hour})
		warned = monitor.warn(Report{Tables: []Table{{Name: "db.t", Readers: []Reader{reader}}}}, warned)
	}
	require.Equal(t, 2, strings.Count(log.String(), `reader="consumer index"`))
	require.Contains(t, log.String(), "may leave the stream in 1m0s")
	require.Contains(t, log.String(), "may leave the stream at any moment")
}
