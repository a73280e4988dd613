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

func TestAConsumerIsWarnedOfOnceItHoldsTheStreamInVain(t *testing.T) {
	now, stalled := time.Now(), time.Now().Add(-time.Minute)
	for want, consumer := range map[string]jetstream.Consumer{
		"ok behind":                {Durable: true, Progressed: stalled},
		"ok slow":                  {Durable: true, Holds: true, Progressed: now, Deadline: now.Add(day)},
		"ok ephemeral":             {Holds: true, Progressed: stalled},
		"at_risk without reading":  {Durable: true, Holds: true, Unsent: 3, Progressed: stalled},
		"at_risk end of the step":  {Durable: true, Holds: true, Progressed: stalled},
		"at_risk given up in 1m0s": {Durable: true, Holds: true, Progressed: now, Deadline: now.Add(time.Minute)},
		"stopped with `cure`":      {Durable: true, Lost: true},
	} {
		state, words, _ := strings.Cut(want, " ")
		reader := describeConsumer(consumer, "`cure`")
		require.EqualValues(t, state, reader.State, want)
		require.Equal(t, consumer.Holds, reader.HoldsStream, want)
		if reader.State != OK {
			require.Contains(t, reader.Error.Message, words)
		}
	}
}

func TestAPositionAtRiskIsLoggedOnceUntilItRecovers(t *testing.T) {
	var log bytes.Buffer
	monitor := NewMonitor(Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	var warned map[warning]time.Time
	for _, holds := range []bool{true, true, false, true} {
		reader := describeConsumer(jetstream.Consumer{Name: "index", Durable: true, Holds: holds}, "")
		warned = monitor.warn(Report{Tables: []Table{{Name: "db.t", Readers: []Reader{reader}}}}, warned)
	}
	require.Equal(t, 2, strings.Count(log.String(), `reader="consumer index"`))
}
