package jetstream

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/text/units"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// running is a publisher that follows its table.
type running struct {
	*world
	status atomic.Pointer[Status]
	stop   func() error
}

func (w *world) follow() *running {
	w.refresh()
	r, job := &running{world: w}, w.Job
	r.status.Store(&Status{})
	job.Options.Follow, job.Report = true, func(status Status) { r.status.Store(&status) }
	ctx, cancel := context.WithCancel(w.t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- Publish(ctx, job) }()
	r.stop = sync.OnceValue(func() error { cancel(); return <-stopped })
	w.t.Cleanup(func() { assert.ErrorIs(w.t, r.stop(), context.Canceled) })
	return r
}

func (r *running) until(holds func(Status) bool) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(t *assert.CollectT) { assert.True(t, holds(*r.status.Load()), "%+v", r.status.Load()) }, time.Minute, time.Millisecond)
}

func (r *running) waitsFor(whom string) {
	r.t.Helper()
	r.until(func(status Status) bool { return strings.HasPrefix(status.Waiting, whom) })
}

func (r *running) reachesHead() {
	r.t.Helper()
	r.until(func(status Status) bool { return status.Cursor.Done && status.Cursor.To.ID == r.table.Head() })
}

func (w *world) consumer(name string, config natsjs.ConsumerConfig) natsjs.Consumer {
	config.Durable = name
	consumer, err := w.stream().CreateConsumer(w.t.Context(), config)
	require.NoError(w.t, err)
	return consumer
}

// drain acknowledges messages up to a commit event, and returns their sequences.
func drain(t *testing.T, consumer natsjs.Consumer) (sequences []uint64) {
	for {
		msg, err := consumer.Next(natsjs.FetchMaxWait(time.Minute))
		if !assert.NoError(t, err) {
			return sequences
		}
		metadata, _ := msg.Metadata()
		assert.NoError(t, msg.DoubleAck(t.Context()))
		if sequences = append(sequences, metadata.Sequence.Stream); strings.HasSuffix(msg.Subject(), ".commit") {
			return sequences
		}
	}
}

// lost returns the consumers that a publisher finds lost when it starts.
func (w *world) lost() (names []string) {
	job := w.Job
	job.Report = func(status Status) {
		names = nil
		for _, consumer := range status.Consumers {
			if consumer.Lost {
				names = append(names, consumer.Name)
			}
		}
	}
	require.NoError(w.t, Publish(w.t.Context(), job))
	return names
}

func TestAStepThatDoesNotFitWaitsForAConsumerThroughARestart(t *testing.T) {
	for name, config := range map[string]Config{"by count": {MaxMessages: 40}, "by size": {MaxBytes: 24 << 10}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, nil)
			w.Config = config
			w.table.Append(plain(0, 200)...)
			first := w.follow()
			first.waitsFor("a consumer of feedd.db.flights.>")
			w.consumer("late", natsjs.ConsumerConfig{DeliverPolicy: natsjs.DeliverNewPolicy})
			require.ErrorIs(t, first.stop(), context.Canceled)

			second := w.follow()
			second.waitsFor("a consumer of")
			require.EqualValues(t, 1, w.stream().CachedInfo().State.FirstSeq)
			require.NoError(t, w.stream().DeleteConsumer(t.Context(), "late"))
			app := w.consumer("app", natsjs.ConsumerConfig{FilterSubject: "feedd.db.flights.>"})
			second.waitsFor("consumer app")
			got := drain(t, app)
			require.Len(t, got, 202)
			require.IsIncreasing(t, got)
			second.reachesHead()
			assert.EqualValues(t, 2, w.Feed.Status().Diffs, "a wait keeps its diff")
		})
	}
}

func TestOneShardsWorkerDoesNotDrainTheOthers(t *testing.T) {
	w := newWorld(t, nil)
	w.Config = Config{Shards: 2, MaxMessages: 30}
	w.table.Append(plain(0, 100)...)
	r := w.follow()
	r.waitsFor("a consumer")
	var rows atomic.Int64
	var workers sync.WaitGroup
	for _, shard := range []string{"0", "1"} {
		worker := w.consumer("shard"+shard, natsjs.ConsumerConfig{FilterSubjects: []string{"feedd.db.flights.*." + shard, "feedd.db.flights.commit"}})
		workers.Go(func() { rows.Add(int64(len(drain(t, worker)) - 1)) })
		if shard == "0" {
			r.waitsFor("a consumer of feedd.db.flights.insert.1")
		}
	}
	workers.Wait()
	require.EqualValues(t, 100, rows.Load())
}

func TestStepsThatFitRollThroughUntilAConsumerNeedsThem(t *testing.T) {
	w := newWorld(t, nil)
	w.Config.MaxMessages = 20
	for i := range 5 {
		w.table.Append(plain(10*i, 10*i+10)...)
	}
	w.publish()
	w.consumer("new", natsjs.ConsumerConfig{DeliverPolicy: natsjs.DeliverNewPolicy})
	w.consumer("deletes", natsjs.ConsumerConfig{DeliverPolicy: natsjs.DeliverNewPolicy, FilterSubject: "feedd.*.*.delete"})
	for i := range 5 {
		w.table.Append(plain(50+10*i, 60+10*i)...)
	}
	r := w.follow()
	r.until(func(status Status) bool { return status.Waiting == "consumer new" })
	require.NoError(t, w.stream().DeleteConsumer(t.Context(), "new"))
	r.reachesHead()
}

func TestAConsumerThatIsGivenUpOrComesTooLateIsLostUntilAReset(t *testing.T) {
	for name, impatient := range map[string]func(*world){
		"max_wait": func(w *world) { w.Config.MaxWait = units.Duration(time.Millisecond) },
		"expiry": func(w *world) {
			w.Expiry = func(context.Context, change.Cursor) (time.Time, time.Duration) { return time.Now(), time.Second }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, nil)
			w.Config.MaxMessages = 20
			first := w.table.Append(plain(0, 10)...)
			w.publish()
			w.consumer("stalled", natsjs.ConsumerConfig{})
			w.table.Append(plain(10, 20)...)
			patient := *w
			impatient(w)
			w.publish()
			late := w.consumer("late", natsjs.ConsumerConfig{})
			require.Equal(t, []string{"late", "stalled"}, patient.lost())

			drain(t, late)
			drain(t, late)
			w.table.SetHead(first)
			require.NoError(t, journal.Move(t.Context(), w.Store, w.Key(), feed.Current()))
			require.Equal(t, []string{"stalled"}, patient.lost())
		})
	}
}

func TestAPurgeByHandIsALoss(t *testing.T) {
	w := newWorld(t, nil)
	w.Config.MaxAge = units.Duration(time.Second)
	w.table.Append(plain(0, 5)...)
	r := w.follow()
	r.reachesHead()
	w.consumer("app", natsjs.ConsumerConfig{})
	r.until(func(status Status) bool { return len(status.Consumers) == 1 })
	require.EqualValues(t, 1, w.stream().CachedInfo().State.FirstSeq, "age drops nothing that is needed")
	require.NoError(t, w.stream().Purge(t.Context()))
	r.until(func(status Status) bool { return status.Consumers[0].Lost })
}

func TestMessagesAgeOutOnceNobodyNeedsThem(t *testing.T) {
	w := newWorld(t, nil)
	w.Config.MaxAge = units.Duration(100 * time.Millisecond)
	w.table.Append(plain(0, 5)...)
	w.follow().reachesHead()
	require.Eventually(t, func() bool { return w.stream().CachedInfo().State.Msgs == 0 }, time.Minute, 20*time.Millisecond)
}

func TestAStepThatExpiresUnreadStartsAfresh(t *testing.T) {
	w := newWorld(t, nil)
	w.Config.MaxMessages = 20
	w.table.Append(plain(0, 100)...)
	r := w.follow()
	r.waitsFor("a consumer")
	w.table.Commit(tw.Truncate(), tw.Append(plain(0, 2)...))
	w.table.KeepLast(1)
	w.refresh()
	r.reachesHead()
	assert.Equal(t, "truncate schema insert insert commit", subjectsOf(w.messages()))
}

func TestAConsumersOwnStreamDoesNotStartAfreshUnasked(t *testing.T) {
	w := newWorld(t, nil)
	w.Config.MaxMessages, w.Private = 20, true
	w.table.Append(plain(0, 100)...)
	r := w.follow()
	r.waitsFor("a consumer")
	require.ErrorIs(t, r.stop(), context.Canceled)
	w.table.Commit(tw.Truncate(), tw.Append(plain(0, 2)...))
	w.table.KeepLast(1)
	w.refuses(change.LostHistory)
}

func TestAStreamOfAnEarlierReleaseBecomesAWindow(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(plain(0, 30)...)
	w.publish()
	old := w.stream().CachedInfo().Config
	old.Discard, old.MaxAge, old.MaxMsgs = natsjs.DiscardOld, 3*time.Hour, placeholderMessages
	_, err := w.JS.UpdateStream(t.Context(), old)
	require.NoError(t, err)
	w.Config.MaxMessages = 10
	w.publish()
	info := w.stream().CachedInfo()
	assert.Equal(t, []any{natsjs.DiscardNew, time.Duration(0), uint64(32)}, []any{info.Config.Discard, info.Config.MaxAge, info.State.Msgs})
	assert.Equal(t, 3*time.Hour, w.Config.window(info).MaxAge)
}

func TestAWorkerThatStallsInsideAStepCanBeGivenUpOrDeleted(t *testing.T) {
	for _, maxWait := range []time.Duration{0, 2 * time.Second} {
		w := newWorld(t, nil)
		w.Config = Config{Shards: 2, MaxMessages: 30, MaxWait: units.Duration(maxWait)}
		w.table.Append(plain(0, 200)...)
		r := w.follow()
		r.waitsFor("a consumer")
		live := w.consumer("live", natsjs.ConsumerConfig{FilterSubjects: []string{"feedd.db.flights.*.0", "feedd.db.flights.commit"}})
		dead := w.consumer("dead", natsjs.ConsumerConfig{FilterSubject: "feedd.db.flights.*.1"})
		var reading sync.WaitGroup
		reading.Go(func() { drain(t, live) })
		for range 20 {
			msg, err := dead.Next()
			require.NoError(t, err)
			require.NoError(t, msg.DoubleAck(t.Context()))
		}
		if maxWait == 0 {
			require.NoError(t, w.stream().DeleteConsumer(t.Context(), "dead"))
		}
		reading.Wait()
		r.reachesHead()
		require.ErrorIs(t, r.stop(), context.Canceled)
		require.Equal(t, maxWait > 0, slices.Contains(w.lost(), "dead"))
	}
}
