package window

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
)

func streamOf(first uint64, consumers int) *jetstream.StreamInfo {
	return &jetstream.StreamInfo{State: jetstream.StreamState{FirstSeq: first, LastSeq: 100, Msgs: 101 - first, Consumers: consumers}, TimeStamp: time.Now()}
}

func at(name string, delivered uint64, config jetstream.ConsumerConfig) *jetstream.ConsumerInfo {
	return &jetstream.ConsumerInfo{Name: name, Config: config, Delivered: jetstream.SequenceInfo{Stream: delivered}, NumPending: 100 - delivered}
}

func only(info *jetstream.ConsumerInfo) Listing {
	return Listing{[]string{info.Name}, []*jetstream.ConsumerInfo{info}}
}

func TestNothingIsPurgedWhileADurableConsumerDoesNotAnswer(t *testing.T) {
	b := at("b", 50, jetstream.ConsumerConfig{Durable: "b"})
	for name, c := range map[string]struct {
		listed []*jetstream.ConsumerInfo
		needed uint64
	}{
		"without a leader":      {[]*jetstream.ConsumerInfo{b, b}, 0},
		"down":                  {[]*jetstream.ConsumerInfo{b, {Config: jetstream.ConsumerConfig{Durable: "a"}}}, 0},
		"down, and not durable": {[]*jetstream.ConsumerInfo{b, {}}, 51},
	} {
		var consumers Consumers
		consumers.See(streamOf(1, 2), Listing{[]string{"a", "b"}, c.listed}, &Losses{})
		require.Equal(t, c.needed, consumers.FirstNeeded(Patience{}), name)
	}
}

func TestAnEphemeralConsumerIsWaitedForWhileItMakesProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var consumers Consumers
		neededAfter := func(pause time.Duration, delivered uint64) uint64 {
			time.Sleep(pause)
			resumed := jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: 5}
			consumers.See(streamOf(1, 1), only(at("e", delivered, resumed)), &Losses{})
			return consumers.FirstNeeded(Patience{})
		}
		require.EqualValues(t, 11, neededAfter(0, 10))
		require.EqualValues(t, 12, neededAfter(time.Hour, 11))
		require.Equal(t, []string{"t.>"}, consumers.Filters("t.>"))
		require.Greater(t, neededAfter(2*abandonedAfter, 11), uint64(100))
		require.Empty(t, consumers.Filters("t.>"))
		require.Empty(t, consumers.Describe(Losses{}))
	})
}

func TestOnlyAConsumerThatAskedForWhatHadGoneIsLost(t *testing.T) {
	purged := time.Now()
	bySequence, byTime := jetstream.DeliverByStartSequencePolicy, jetstream.DeliverByStartTimePolicy
	for config, lost := range map[*jetstream.ConsumerConfig]bool{
		{}: true,
		{DeliverPolicy: jetstream.DeliverNewPolicy}:                         false,
		{DeliverPolicy: bySequence, OptStartSeq: 9}:                         true,
		{DeliverPolicy: bySequence, OptStartSeq: 10}:                        false,
		{DeliverPolicy: byTime, OptStartTime: &purged}:                      true,
		{DeliverPolicy: byTime, OptStartTime: new(purged.Add(time.Second))}: false,
	} {
		config.Durable = "c"
		var consumers Consumers
		losses, info := Losses{Purge: Purge{Keep: 10, Through: purged, Seen: purged}}, at("c", 9, *config)
		info.Created = purged.Add(time.Hour)
		consumers.See(streamOf(10, 1), only(info), &losses)
		require.Equal(t, lost, consumers.Describe(losses)[0].Lost, config)
	}
}
