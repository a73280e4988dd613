package jetstream

import (
	"context"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/internal/wire/subject"
)

// troubledJS answers as a cluster in trouble does.
type troubledJS struct {
	natsjs.JetStream
	// list changes a consumer's entry in a listing.
	list func(*natsjs.ConsumerInfo)
	// deposed has a search or a count by subject answered by a former leader, which lacks the newest messages.
	deposed bool
	// lagging has the stream say that a replica is behind. A former leader that has left the group is not listed.
	lagging bool
}

type troubledStream struct {
	natsjs.Stream
	js troubledJS
}

type troubledListing struct {
	natsjs.ConsumerInfoLister
	list func(*natsjs.ConsumerInfo)
}

func (js troubledJS) Stream(ctx context.Context, name string) (natsjs.Stream, error) {
	stream, err := js.JetStream.Stream(ctx, name)
	return troubledStream{stream, js}, err
}

func (s troubledStream) GetMsg(ctx context.Context, sequence uint64, options ...natsjs.GetMsgOpt) (*natsjs.RawStreamMsg, error) {
	if s.js.deposed && len(options) > 0 {
		return nil, natsjs.ErrMsgNotFound
	}
	return s.Stream.GetMsg(ctx, sequence, options...)
}

func (s troubledStream) Info(ctx context.Context, options ...natsjs.StreamInfoOpt) (*natsjs.StreamInfo, error) {
	if s.js.deposed && len(options) > 0 {
		return &natsjs.StreamInfo{State: natsjs.StreamState{LastSeq: 3}}, nil
	}
	info, err := s.Stream.Info(ctx, options...)
	if err == nil && s.js.lagging {
		info.Cluster = &natsjs.ClusterInfo{Leader: "a", Replicas: []*natsjs.PeerInfo{{Name: "b", Current: true}, {Name: "c"}}}
	}
	return info, err
}

func (s troubledStream) ListConsumers(ctx context.Context) natsjs.ConsumerInfoLister {
	return troubledListing{s.Stream.ListConsumers(ctx), s.js.list}
}

func (l troubledListing) Info() <-chan *natsjs.ConsumerInfo {
	listed := make(chan *natsjs.ConsumerInfo, 8)
	defer close(listed)
	for info := range l.ConsumerInfoLister.Info() {
		l.list(info)
		listed <- info
	}
	return listed
}

func TestAConsumerLosesNothingWhileItsClusterIsInTrouble(t *testing.T) {
	behind := func(info *natsjs.ConsumerInfo) { info.NumPending = 0 }
	// A listing waits seconds for a consumer without a leader. Its next page may then have one that was created meanwhile.
	replaced := func(info *natsjs.ConsumerInfo) {
		*info = natsjs.ConsumerInfo{Name: "new", Config: natsjs.ConsumerConfig{Durable: "new"}, Delivered: natsjs.SequenceInfo{Stream: 1000}}
	}
	for name, c := range map[string]struct {
		js      troubledJS
		filters []string
	}{
		"its server is behind":      {troubledJS{list: behind}, []string{"feedd.*.*.delete", "feedd.*.*.insert", "feedd.*.*.commit"}},
		"and thinks that it leads":  {troubledJS{list: behind, deposed: true}, nil},
		"and it has a filter":       {troubledJS{list: behind, deposed: true, lagging: true}, []string{"feedd.*.*.insert", "feedd.*.*.commit"}},
		"another is listed, not it": {troubledJS{list: replaced}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, nil)
			w.Config.MaxMessages = 20
			w.table.Append(plain(0, 1)...)
			w.publish()
			app := w.consumer("app", natsjs.ConsumerConfig{FilterSubjects: c.filters})
			drain(t, app)
			for i := range 3 {
				w.table.Append(plain(1+10*i, 11+10*i)...)
			}
			c.js.JetStream = w.JS
			w.JS = c.js
			w.follow().until(func(status Status) bool { return status.Waiting != "" || status.Sequence == 36 })
			require.EqualValues(t, 4, drain(t, app)[0])
		})
	}
}

func TestAWorkerWhoseServerIsOutOfReachIsNotToldThatItWasSpared(t *testing.T) {
	w := newWorld(t, nil)
	w.Config.MaxMessages = 20
	w.table.Append(plain(0, 10)...)
	w.publish()
	worker, err := w.stream().CreateConsumer(t.Context(), natsjs.ConsumerConfig{InactiveThreshold: time.Hour, Metadata: map[string]string{subject.ReaderMark: "1"}})
	require.NoError(t, err)
	w.JS = troubledJS{JetStream: w.JS, list: func(info *natsjs.ConsumerInfo) {
		*info = natsjs.ConsumerInfo{Config: info.Config, Created: info.Created}
	}}
	w.table.Append(plain(10, 20)...)
	w.publish()
	_, err = worker.Info(t.Context())
	require.ErrorIs(t, err, natsjs.ErrConsumerNotFound)
}

func TestAConsumerThatNeedsNothingHoldsNothing(t *testing.T) {
	t.Run("with every replica current", func(t *testing.T) { needNothing(t, false) })
	t.Run("with one behind", func(t *testing.T) { needNothing(t, true) })
}

func needNothing(t *testing.T, lagging bool) {
	w := newWorld(t, nil)
	w.Config.MaxMessages = 20
	w.table.Append(plain(0, 10)...)
	w.publish()
	now := time.Now()
	later := now.Add(time.Hour)
	// The stream has one schema event, and gets no other.
	const schema, none = "feedd.db.flights.schema", "feedd.*.*.delete"
	drainOne := func(consumer natsjs.Consumer) {
		msg, err := consumer.Next()
		require.NoError(t, err)
		require.NoError(t, msg.DoubleAck(t.Context()))
	}
	drainOne(w.consumer("last", natsjs.ConsumerConfig{DeliverPolicy: natsjs.DeliverLastPolicy, FilterSubject: schema}))
	drainOne(w.consumer("each", natsjs.ConsumerConfig{DeliverPolicy: natsjs.DeliverLastPerSubjectPolicy, FilterSubject: schema}))
	ordered, err := w.stream().CreateConsumer(t.Context(), natsjs.ConsumerConfig{AckPolicy: natsjs.AckNonePolicy, InactiveThreshold: time.Hour, FilterSubject: schema})
	require.NoError(t, err)
	_, err = ordered.Next()
	require.NoError(t, err)
	w.consumer("new", natsjs.ConsumerConfig{DeliverPolicy: natsjs.DeliverNewPolicy, FilterSubjects: []string{schema, none}})
	w.consumer("time", natsjs.ConsumerConfig{DeliverPolicy: natsjs.DeliverByStartTimePolicy, OptStartTime: &now, FilterSubject: schema})
	w.consumer("ahead", natsjs.ConsumerConfig{DeliverPolicy: natsjs.DeliverByStartSequencePolicy, OptStartSeq: 1000})
	w.consumer("paused", natsjs.ConsumerConfig{PauseUntil: &later, FilterSubject: none})
	_, err = w.stream().CreatePushConsumer(t.Context(), natsjs.ConsumerConfig{Durable: "push", DeliverSubject: "nobody", FilterSubject: none})
	require.NoError(t, err)
	for i := range 5 {
		w.table.Append(plain(10+10*i, 20+10*i)...)
	}
	w.JS = troubledJS{JetStream: w.JS, list: func(*natsjs.ConsumerInfo) {}, lagging: lagging}
	w.Report = func(status Status) { assert.True(t, lagging || status.Waiting == "", status.Waiting) }
	w.refresh()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.NoError(t, Publish(ctx, w.Job))
}
