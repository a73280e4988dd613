package natsfeed_test

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/client/natsfeed"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/internal/encoding"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// worker returns another consumer of the fixture's table.
func (f *fixture) worker(route natsfeed.Route) *fixture {
	other := *f
	other.route, other.rows, other.ops, other.saved = route, map[item]int{}, nil, []byte("{}")
	return &other
}

func update(id int, values tw.Row) tw.Op {
	return tw.Update(tw.MergeOnRead, tw.Where("id", id), values)
}

func TestAWorkerGetsTheFeedOfItsRegion(t *testing.T) {
	const odd = "u.s *"
	for _, config := range []jetstream.Config{{}, {Format: encoding.Arrow}} {
		config.RouteColumns = []string{"region", "note"}
		f := start(t, config)
		f.commit(update(2, tw.Row{"region": odd, "note": strings.Repeat("x", 3<<19)}))
		f.commit(update(2, tw.Row{"note": "short"}))
		f.commit(update(1, tw.Row{"region": odd}))
		f.commit(update(2, tw.Row{"region": "eu"}))
		us := f.worker(natsfeed.Route{Columns: config.RouteColumns, Where: map[string]any{"region": odd}})
		us.reachHead(nil)
		require.Equal(t, []change.Op{
			change.OpSchema, change.OpCommit, change.OpInsert, change.OpCommit, change.OpUpdate, change.OpCommit,
			change.OpInsert, change.OpCommit, change.OpDelete, change.OpCommit,
		}, us.ops)
		require.Equal(t, map[item]int{{1, odd, "n1"}: 1}, us.rows)
	}
}

func TestWorkersShareATableThroughAGap(t *testing.T) {
	config := jetstream.Config{RouteColumns: []string{"region"}, Shards: 2, BatchRows: 4}
	f := start(t, config)
	var workers []*fixture
	for _, region := range []string{"eu", "us"} {
		for shard := range 2 {
			workers = append(workers, f.worker(natsfeed.Route{Columns: config.RouteColumns, Where: map[string]any{"region": region}, Shards: 2, Shard: &shard}))
		}
	}
	together := func(refill *client.Client) {
		clear(f.rows)
		for _, worker := range workers {
			worker.reachHead(refill)
			for row, count := range worker.rows {
				require.Equal(t, worker.route.Where["region"], row.Region)
				f.rows[row] += count
			}
		}
		f.requireExact()
	}
	together(nil)

	f.commit(tw.Append(row(4), row(5), row(6), row(7)))
	f.commit(tw.Update(tw.MergeOnRead, tw.Where("id", 1, 2, 4, 5), tw.Row{"region": "us"}))
	require.NoError(t, f.stream().Purge(t.Context(), natsjs.WithPurgeKeep(1)))
	_, err := workers[0].takeOne(nil)
	require.Equal(t, change.LostHistory, change.ReasonOf(err), "%v", err)
	together(f.server.Dial(client.Options{}))

	// These come from NATS, and must find the rows that came over gRPC.
	f.commit(tw.Update(tw.MergeOnRead, tw.Where("id", 1, 2, 3, 4, 5, 6, 7), tw.Row{"note": "last"}))
	together(nil)
}

// describingJS shows each description of a stream to see, which may change it. That runs in the reader's goroutine.
type (
	describingJS struct {
		natsjs.JetStream
		see func(*natsjs.StreamInfo)
	}
	describingStream struct {
		natsjs.Stream
		see func(*natsjs.StreamInfo)
	}
)

func (js describingJS) Stream(ctx context.Context, name string) (natsjs.Stream, error) {
	stream, err := js.JetStream.Stream(ctx, name)
	return describingStream{stream, js.see}, err
}

func (s describingStream) Info(ctx context.Context, options ...natsjs.StreamInfoOpt) (*natsjs.StreamInfo, error) {
	info, err := s.Stream.Info(ctx, options...)
	if err == nil {
		s.see(info)
	}
	return info, err
}

// deposedJS has a consumer that stays silent, and a former leader that lacks the newest messages answer the first search for each of its subjects.
type (
	deposedJS struct {
		natsjs.JetStream
		// stale counts the answers that the former leader has yet to give.
		stale *int
	}
	deposedStream struct {
		natsjs.Stream
		stale *int
	}
)

func (js deposedJS) Stream(ctx context.Context, name string) (natsjs.Stream, error) {
	stream, err := js.JetStream.Stream(ctx, name)
	return deposedStream{stream, js.stale}, err
}

func (s deposedStream) CreateConsumer(ctx context.Context, config natsjs.ConsumerConfig) (natsjs.Consumer, error) {
	if *s.stale == 0 {
		*s.stale, config.PauseUntil = len(config.FilterSubjects), new(time.Now().Add(time.Hour))
	}
	return s.Stream.CreateConsumer(ctx, config)
}

func (s deposedStream) GetMsg(ctx context.Context, sequence uint64, options ...natsjs.GetMsgOpt) (*natsjs.RawStreamMsg, error) {
	if *s.stale--; *s.stale >= 0 {
		return nil, natsjs.ErrMsgNotFound
	}
	return s.Stream.GetMsg(ctx, sequence, options...)
}

func TestAWorkerSkipsNothingOnTheWordOfADeposedLeader(t *testing.T) {
	t.Parallel()
	config := jetstream.Config{RouteColumns: []string{"region"}}
	f := start(t, config).worker(natsfeed.Route{Columns: config.RouteColumns, Where: map[string]any{"region": "eu"}})
	f.catchUp(nil)
	f.commit(tw.Append(row(4)))
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	stream := natsfeed.Subscribe(deposedJS{f.js, new(int)}, natsfeed.Request{Table: "db.t", Route: f.route, After: f.position()})
	for ch, err := range client.Changes[item](stream.Events(ctx)) {
		require.NoError(t, err)
		require.Equal(t, 4, ch.After.ID)
		break
	}
}

func TestAQuietWorkerMovesPastOtherRoutes(t *testing.T) {
	t.Parallel()
	config := jetstream.Config{RouteColumns: []string{"region"}}
	f := start(t, config).worker(natsfeed.Route{Columns: config.RouteColumns, Where: map[string]any{"region": "eu"}})
	f.catchUp(nil)
	// As in the middle of a long step, the stream ends in a message of another route.
	other, err := f.js.Publish(t.Context(), "feedd.db.t.insert.us", nil)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	var stream *natsfeed.Stream
	saved := f.position()
	stream = natsfeed.Subscribe(describingJS{f.js, func(*natsjs.StreamInfo) {
		if stream.Position(saved.Cursor).Sequence == other.Sequence {
			cancel()
		}
	}}, natsfeed.Request{Table: "db.t", Route: f.route, After: saved})
	for _, err := range stream.Events(ctx) {
		require.ErrorIs(t, err, context.Canceled)
	}
}

func TestAWorkerSeesRetentionOvertakeIt(t *testing.T) {
	config := jetstream.Config{RouteColumns: []string{"region"}}
	f := start(t, config)
	// More than NATS sends ahead, so that the consumer has not come to the end when the stream is purged.
	var rows []tw.Row
	for id := 4; id < 44; id++ {
		rows = append(rows, tw.Row{"id": id, "region": "eu", "note": strings.Repeat("x", 1<<19)})
	}
	f.commit(tw.Append(rows...))
	route := natsfeed.Route{Columns: config.RouteColumns, Where: map[string]any{"region": "eu"}}
	// The first description comes from a replica that has not heard of a purge, as any may without a leader.
	var answered atomic.Bool
	leaderless := describingJS{f.js, func(info *natsjs.StreamInfo) {
		if !answered.Swap(true) {
			info.Cluster, info.State.FirstSeq = &natsjs.ClusterInfo{}, 1
		}
	}}
	for e, err := range natsfeed.Subscribe(leaderless, natsfeed.Request{Table: "db.t", Route: route}).Events(t.Context()) {
		if err != nil {
			require.Equal(t, change.LostHistory, change.ReasonOf(err), "%v", err)
			return
		}
		require.False(t, e.Op == change.OpCommit && e.Step.To().ID == f.writer.Head(), "the step ended without its rows")
		if e.Op == change.OpSchema {
			require.NoError(t, f.stream().Purge(t.Context(), natsjs.WithPurgeKeep(1)))
		}
	}
}

func TestAWorkerStopsWhenTheStreamIsRoutedInAnotherWay(t *testing.T) {
	for _, config := range []jetstream.Config{{RouteColumns: []string{"region"}, Shards: 4}, {RouteColumns: []string{"note"}, Shards: 8}} {
		f := start(t, jetstream.Config{RouteColumns: []string{"region"}, Shards: 8})
		f.route = natsfeed.Route{Columns: []string{"region"}, Where: map[string]any{"region": "eu"}, Shards: 8, Shard: new(6)}
		f.reachHead(nil)
		f.config = config
		f.commit(tw.Append(row(4)))
		ch, err := f.takeOne(nil)
		require.NoError(t, err)
		require.Equal(t, change.OpTruncate, ch.Op)
		_, err = f.takeOne(nil)
		require.ErrorContains(t, err, "not routed as the request says")
	}
}

func TestAWrongRouteIsAnErrorAndNotAnEmptyFeed(t *testing.T) {
	region, eu := []string{"region"}, map[string]any{"region": "eu"}
	f := start(t, jetstream.Config{RouteColumns: region, Shards: 3})
	var rows []tw.Row
	for id := 4; id < 30; id++ {
		rows = append(rows, row(id))
	}
	f.commit(tw.Append(rows...))
	for i, route := range []natsfeed.Route{
		{Columns: region, Where: eu},
		{Columns: []string{"region", "note"}, Where: eu, Shards: 3},
		{Columns: region, Shards: 1, Shard: new(0)},
		{Columns: region, Shards: 4, Shard: new(0)},
		{Columns: region, Shards: 3, Shard: new(3)},
		{Columns: region, Where: map[string]any{"regoin": "eu"}, Shards: 3},
		{Columns: region, Where: map[string]any{"region": 1.5}, Shards: 3},
	} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			for e, err := range natsfeed.Subscribe(f.js, natsfeed.Request{Table: "db.t", Route: route}).Events(t.Context()) {
				if err != nil {
					require.Equal(t, change.InvalidArgument, change.ReasonOf(err), "%v", err)
					return
				}
				require.False(t, e.Op == change.OpCommit && e.Step.To().ID == f.writer.Head(), "the route was taken")
			}
		})
	}

	worker := f.worker(natsfeed.Route{Columns: region, Where: eu, Shards: 3})
	_, err := worker.takeOne(nil)
	require.NoError(t, err)
	worker.route.Where["region"] = nil
	_, err = worker.takeOne(nil)
	require.ErrorContains(t, err, "another route")
}
