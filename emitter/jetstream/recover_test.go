package jetstream

import (
	"context"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/wire/subject"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestCrashesLeaveTheSameBytesAtEachSequence(t *testing.T) {
	for name, config := range map[string]Config{
		"json rows":        {},
		"routed json":      {RouteColumns: []string{"origin"}, Shards: 2},
		"debezium batches": {Format: encoding.Debezium, BatchRows: 3},
		"avro rows":        {Format: encoding.Avro},
		"routed protobuf":  {Format: encoding.Protobuf, BatchRows: 4, RouteColumns: []string{"origin"}},
		"arrow batches":    {Format: encoding.Arrow, BatchRows: 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, smallServer)
			w.Config = config
			w.table.Append(flights(0, 12)...)
			w.table.Commit(tw.Update(tw.CopyOnWrite, tw.Where("id", 2, 3, 4, 10), row{"origin": "FRA", "stops": []any{}}), tw.Append(flights(12, 19)...))
			w.table.Commit(tw.Compact())
			w.table.Commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 1, 17, 18)))
			want := w.undisturbed()

			random := rand.New(rand.NewPCG(1, uint64(len(name))))
			var got []nats.Msg
			crashes := 0
			for ; !w.crashAfter(random.IntN(2) * random.IntN(6000)); crashes++ {
				got = w.more(got)
				switch random.IntN(3) {
				case 0:
					w.loseCheckpoint()
				case 1:
					require.NoError(t, w.stream().Purge(t.Context(), natsjs.WithPurgeSequence(uint64(len(got)+1))))
				}
			}
			require.Equal(t, want, w.more(got))
			assert.Greater(t, crashes, 3)
		})
	}
}

func TestAStepSaysWhatItDidOfItsTransactionOnceTheMetadataHasForgotten(t *testing.T) {
	w := worldOf(t, tw.New(t, tw.Options{Columns: "id long", KeepVersions: 3}), nil)
	w.table.Append(row{"id": 1})
	w.publish()
	restore := w.backUpNATS()
	w.table.Transaction(func() {
		w.table.Commit(tw.Truncate())
		w.table.Append(row{"id": 2})
	})
	w.publish()
	acknowledged := w.messages()
	halfway := acknowledged[len(acknowledged)-3]
	require.Contains(t, string(halfway.Data), `"continues":true`)
	require.Equal(t, "true", halfway.Header.Get(subject.HeaderContinues))

	restore()
	for id := range 3 {
		w.table.Append(row{"id": 3 + id})
	}
	w.publish()
	require.Equal(t, acknowledged, w.messages()[:len(acknowledged)])
}

func TestAPublisherAtTheHeadRestartsAfterItsSnapshotHasExpired(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(flights(0, 3)...)
	w.publish()
	// Only a publisher that follows keeps a digest, and this one has no step to save it with.
	ctx, stop := context.WithCancel(t.Context())
	following, done := w.Job, make(chan error)
	following.Options.Follow = true
	go func() { done <- Publish(ctx, following) }()
	assert.Eventually(t, func() bool {
		j, err := journal.Load(ctx, w.Store, w.Key())
		return err == nil && len(j.Digests) == 1
	}, time.Minute, 5*time.Millisecond)
	stop()
	require.ErrorIs(t, <-done, context.Canceled)

	w.table.Append(flights(3, 6)...)
	w.table.KeepLast(1)
	w.Feed = worldOf(t, w.table, nil).Feed
	w.publish()
	w.requireExact()
}

func TestLostTailIsPublishedAgainAsItWas(t *testing.T) {
	w := newWorld(t, nil)
	first := w.table.Append(flights(0, 3)...)
	w.publish()
	restore := w.backUpNATS()
	w.table.Append(flights(3, 6)...)
	w.publish()
	w.table.SetHead(first)
	w.publish()
	acknowledged := w.messages()

	// Planning afresh would now skip the commit and its rollback, and use another format.
	restore()
	w.Config.BatchRows = 100
	w.table.Append(flights(6, 9)...)
	w.publish()
	assert.Equal(t, acknowledged, w.messages()[:len(acknowledged)])
	assert.Equal(t, "insert commit", subjectsOf(w.messages()[len(acknowledged):]))
	w.requireExact()
}

// backUpNATS returns a function that puts the server back as it is now.
func (w *world) backUpNATS() (restore func()) {
	backup := w.t.TempDir()
	w.stopNATS()
	require.NoError(w.t, os.CopyFS(backup, os.DirFS(w.natsDir)))
	w.startNATS()
	return func() {
		w.stopNATS()
		w.natsDir = backup
		w.startNATS()
	}
}

func TestAStreamThatNATSLetsOverlapIsDeleted(t *testing.T) {
	// One creation overtakes another while that waits for the disk.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	w := newWorld(t, func(options *server.Options) { options.SyncAlways = true })
	w.publish()
	config := w.stream().CachedInfo().Config
	w.loseCheckpoint()
	second, err := w.server.Connect()
	require.NoError(t, err)
	defer second.Close()
	names := func() (all []string) {
		for name := range w.JS.StreamNames(t.Context()).Name() {
			all = append(all, name)
		}
		return all
	}
	for tries := 0; len(names()) < 2; tries++ {
		require.Less(t, tries, 5000, "if NATS no longer lets streams overlap, deleteStrays can go")
		require.NoError(t, w.JS.DeleteStream(t.Context(), names()[0]))
		var creating sync.WaitGroup
		for name, js := range map[string]natsjs.JetStream{"one": w.JS, "other": jetStream(t, second)} {
			own := config
			own.Name, own.Metadata = name, map[string]string{metaStream: name, metaStart: config.Metadata[metaStart]}
			creating.Go(func() { _, _ = js.CreateStream(t.Context(), own) })
		}
		creating.Wait()
	}
	w.table.Append(flights(0, 3)...)
	w.Config.MaxMessages = 100
	w.publish()
	assert.Len(t, names(), 1)
	w.requireExact()
}

func TestASuccessorsEmptyStreamIsNoStray(t *testing.T) {
	w := newWorld(t, nil)
	w.publish()
	deposed := session{Session: &delivery.Session{Job: w.Job.Job, Journal: &journal.Journal{Stream: "former"}}, publisher: &publisher{job: w.Job}}
	deposed.deleteStrays(t.Context())
	assert.Zero(t, w.lastSequence())
}

func TestRemovingAJobInTheMiddleOfAResetLeavesNoStream(t *testing.T) {
	w := newWorld(t, nil)
	w.publish()
	require.NoError(t, journal.Update(t.Context(), w.Store, w.Key(), func(j *journal.Journal) (bool, error) {
		own := new(state)
		err := j.Bind(own)
		*own, j.Stream = state{Replaces: j.Stream}, "next"
		return true, err
	}))
	require.NoError(t, Remove(t.Context(), w.JS, w.Store, w.Key()))
	_, err := subject.FindStream(t.Context(), w.JS, w.Config.prefix(), tableName)
	assert.Equal(t, change.NotFound, change.ReasonOf(err))
}

func TestLossOlderThanTheJournalStops(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(flights(0, 3)...)
	w.publish()
	restore := w.backUpNATS()
	w.table.Append(flights(3, 4)...)
	w.table.Append(flights(4, 5)...)
	w.publish()
	w.loseCheckpoint()
	w.publish()
	restore()
	w.refuses(change.Damaged, "cannot repeat that many", "feedd checkpoint reset")
}

func TestCheckpointThatIsBehindIsRebuilt(t *testing.T) {
	w := newWorld(t, nil)
	first := w.table.Append(flights(0, 3)...)
	w.publish()
	old, _, err := w.Store.Get(t.Context(), w.Key())
	require.NoError(t, err)
	w.table.Append(flights(3, 6)...)
	w.publish()
	w.table.SetHead(first)

	w.loseCheckpoint()
	old.Revision = 0
	_, err = w.Store.Put(t.Context(), old)
	require.NoError(t, err)
	w.publish()
	w.requireExact()
}

func TestLostCheckpointNeedsSomethingToGoOnFrom(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(flights(0, 3)...)
	w.Options.From = feed.Latest()
	w.publish()
	w.table.Append(flights(3, 4)...)
	w.loseCheckpoint()
	w.publish()
	assert.Equal(t, "schema insert commit", subjectsOf(w.messages()), "an empty stream remembers where its feed starts")

	require.NoError(t, w.stream().Purge(t.Context()))
	w.loseCheckpoint()
	w.refuses(change.Damaged, "its messages are gone")
	require.NoError(t, journal.Reset(t.Context(), w.Store, w.Key()))
	w.publish()
	w.requireExact()
}

func TestLostCheckpointInsideAStepNeedsTheSameSettings(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(plain(0, 1100)...)
	w.stopInsideStep()
	w.loseCheckpoint()
	w.Config.Format = encoding.Avro
	w.refuses(change.Damaged, "restore the settings")
	w.Config.Format = ""
	w.publish()
	w.requireExact()
}

func TestForeignMessageStopsTheTableEvenOnceItIsGone(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(flights(0, 3)...)
	w.publish()
	copied := w.messages()[1]
	copied.Subject = subject.Of(subject.DefaultPrefix, tableName, change.OpInsert)
	_, err := w.JS.PublishMsg(t.Context(), &copied)
	require.NoError(t, err)
	w.table.Append(flights(3, 6)...)
	w.refuses(change.Damaged, "sequence 6 that feedd did not publish", "feedd checkpoint reset")
	require.NoError(t, w.stream().Purge(t.Context()))
	w.refuses(change.Damaged, "sequence 6")

	old := w.stream().CachedInfo().Config.Name
	require.NoError(t, journal.Reset(t.Context(), w.Store, w.Key()))
	w.publish()
	assert.NotEqual(t, old, w.stream().CachedInfo().Config.Name)
	assert.Equal(t, "truncate schema", subjectsOf(w.messages()[:2]))
	w.requireExact()
}

func TestDeletedOrRecreatedStreamStops(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(flights(0, 3)...)
	w.publish()
	config := w.stream().CachedInfo().Config
	require.NoError(t, w.JS.DeleteStream(t.Context(), config.Name))
	w.refuses(change.Damaged, "was deleted", "feedd checkpoint reset")
	_, err := w.JS.CreateStream(t.Context(), config)
	require.NoError(t, err)
	w.refuses(change.Damaged, "created again")
	assert.Empty(t, w.messages())
}

func TestStreamOfSomeoneElseIsNeverTouched(t *testing.T) {
	w := newWorld(t, nil)
	_, err := w.JS.CreateStream(t.Context(), natsjs.StreamConfig{Name: "ALL", Subjects: []string{"feedd.>"}})
	require.NoError(t, err)
	w.table.Append(flights(0, 3)...)
	w.refuses(change.InvalidArgument, "the stream ALL", "another prefix")
	require.NoError(t, journal.Reset(t.Context(), w.Store, w.Key()))
	w.refuses(change.InvalidArgument, "the stream ALL")
	assert.Empty(t, w.messages())
}

func TestStepWhoseFilesExpiredIsAbandonedOnlyWithANewStream(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(plain(0, 1100)...)
	w.stopInsideStep()
	_, err := w.consumer("app", natsjs.ConsumerConfig{}).Next()
	require.NoError(t, err)
	old := w.stream().CachedInfo().Config.Name
	w.table.Commit(tw.Truncate(), tw.Append(flights(0, 2)...))
	w.table.KeepLast(1)
	w.refuses(change.LostHistory, "feedd checkpoint reset")

	w.Options.ResetOnLostHistory = true
	w.publish()
	assert.NotEqual(t, old, w.stream().CachedInfo().Config.Name)
	assert.Equal(t, "truncate schema insert insert commit", subjectsOf(w.messages()))
}

func TestQuietStreamMayAgeOutAndItsHistoryExpire(t *testing.T) {
	w := newWorld(t, nil)
	w.table.Append(flights(0, 3)...)
	w.table.Append(flights(3, 4)...)
	w.publish()
	sequence := w.stream().CachedInfo().State.LastSeq
	require.NoError(t, w.stream().Purge(t.Context()))
	w.table.KeepLast(1)
	w.table.Append(flights(4, 5)...)
	w.publish()
	assert.Equal(t, sequence+2, w.stream().CachedInfo().State.LastSeq)
}

// pausingStore stops its publisher just after a write, as SIGSTOP or a long collection might.
type pausingStore struct {
	checkpoint.Store
	afterPut func(checkpoint.Record)
}

func (p pausingStore) Put(ctx context.Context, record checkpoint.Record) (uint64, error) {
	revision, err := p.Store.Put(ctx, record)
	p.afterPut(record)
	return revision, err
}

func TestPausedPublisherWakesAndAddsNothing(t *testing.T) {
	for name, interlude := range map[string]func(*world){
		"after its step was finished": func(*world) {},
		"after a reset":               func(w *world) { require.NoError(t, journal.Reset(t.Context(), w.Store, w.Key())) },
		"after a lost checkpoint":     (*world).loseCheckpoint,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, nil)
			first := w.table.Append(flights(0, 3)...)
			w.publish()
			w.table.Append(flights(3, 6)...)

			var successors []nats.Msg
			deposed := w.Job
			deposed.Store = pausingStore{w.Store, func(record checkpoint.Record) {
				if record.Cursor.Done || successors != nil {
					return
				}
				w.table.SetHead(first)
				w.table.Append(flights(6, 8)...)
				interlude(w)
				w.publish()
				successors = w.messages()
			}}
			require.NoError(t, Publish(t.Context(), deposed))
			assert.Equal(t, successors, w.messages())
			w.requireExact()
		})
	}
}

func TestFollowerGoesOnThroughANATSRestart(t *testing.T) {
	port := 0
	w := newWorld(t, func(options *server.Options) {
		if port != 0 {
			options.Port = port
		}
	})
	port = portOf(t, w.server.URL())
	conn, err := Connection{URL: w.server.URL()}.Connect(nil)
	require.NoError(t, err)
	defer conn.Close()
	reached := make(chan int64, 100)
	job := w.Job
	job.JS, job.Options.Follow = jetStream(t, conn), true
	job.Report = func(status Status) {
		if status.Cursor.Done && status.Retrying == nil {
			reached <- status.Cursor.To.ID
		}
	}
	await := func(head int64) {
		_, err := w.source.Refresh(t.Context())
		require.NoError(t, err)
		for <-reached != head { //nolint:revive // The condition does the work.
		}
	}
	w.table.Append(flights(0, 3)...)
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- Publish(ctx, job) }()
	await(w.table.Head())
	restore := w.backUpNATS()
	await(w.table.Append(flights(3, 6)...))
	restore()
	await(w.table.Append(flights(6, 9)...))
	cancel()
	require.ErrorIs(t, <-stopped, context.Canceled)
	w.requireExact()
}
