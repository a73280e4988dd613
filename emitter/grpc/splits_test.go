package grpc_test

import (
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/emitter/grpc"
	"github.com/feedd/feedd/feed"
	feeddv1 "github.com/feedd/feedd/proto/feedd/v1"
	tw "github.com/feedd/feedd/testkit/tablewriter"
	"github.com/feedd/feedd/testkit/testserver"
)

type row struct {
	ID   int
	Name string
}

func numbered(from, to int) (rows []tw.Row) {
	for id := from; id < to; id++ {
		rows = append(rows, tw.Row{"id": id})
	}
	return rows
}

func (f *fixture) add(name, columns string, rows int) (*tw.Writer, *testserver.Table) {
	writer := tw.New(f.t, tw.Options{Columns: columns})
	writer.Append(numbered(0, rows)...)
	return writer, f.server.Add(name, writer, feed.Options{})
}

// steps reads a stream one step at a time.
func steps(ctx context.Context, t *testing.T, stream *client.Stream) func() client.Step[row] {
	next, stop := iter.Pull2(client.Steps[row](stream.Events(ctx)))
	t.Cleanup(stop)
	return func() client.Step[row] {
		t.Helper()
		step, err, more := next()
		require.NoError(t, err)
		require.True(t, more)
		return step
	}
}

func (f *fixture) refusal(request client.Request) error {
	for _, err := range f.server.Dial(client.Options{}).Subscribe(request).Events(f.t.Context()) {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestEachTableOfAPatternHasItsOwnFeedThroughRestarts(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"", "all"} {
		f := start(t, grpc.Options{})
		large := f.addLarge("db.large", slices.Repeat([]int{4000}, 2000)...)
		f.add("other.t", "id long", 1)
		got, events := map[string][]string{}, 0
		for e, err := range f.server.Dial(client.Options{}).Subscribe(client.Request{Table: "DB.*", From: "earliest", To: "current", Subscription: name}).Events(t.Context()) {
			require.NoError(t, err)
			require.False(t, e.Rewound)
			got[e.Step.Table] = append(got[e.Step.Table], testserver.Lines(t, e)...)
			if events++; events%8 == 3 {
				f.server.Restart()
			}
		}
		require.Equal(t, map[string][]string{"db.t": f.table.Expected(feed.Earliest()), "db.large": large.Expected(feed.Earliest())}, got)
	}
}

func TestATableJoinsAPatternWithAllItsRows(t *testing.T) {
	t.Parallel()
	f := start(t, grpc.Options{})
	c := f.server.Dial(client.Options{})
	_, err := c.CreateSubscription(t.Context(), client.Request{Table: "db.*", Subscription: "all", From: "latest", Columns: []string{"id"}})
	require.NoError(t, err)
	f.writer.Append(tw.Row{"id": 7, "name": "x"})
	f.table.Publish()
	stream := c.Subscribe(client.Request{Table: "db.*", Subscription: "all"})
	next := steps(t.Context(), t, stream)
	require.Equal(t, row{ID: 7}, *next().Changes[0].After)
	requireReason(t, f.refusal(client.Request{Table: "db.*", Subscription: "all"}), change.Conflict, "already has a reader")

	f.add("db.new", "id long, name string", 3)
	step := next()
	require.Equal(t, []any{"db.new", 3, 1}, []any{step.Table, len(step.Changes), len(step.Schema.Fields)})
	require.NoError(t, stream.Acknowledge(t.Context(), step.Cursor))
	listed, err := f.ListSubscriptions(t.Context(), &feeddv1.ListSubscriptionsRequest{Table: "db.*"})
	require.NoError(t, err)
	require.Equal(t, []int64{0, 1}, []int64{listed.Subscriptions[0].Lag.Commits, listed.Subscriptions[1].Lag.Commits})

	_, err = f.SeekSubscription(t.Context(), parse[feeddv1.SeekSubscriptionRequest](t, `{'table':'db.*','name':'all','position':{'text':'current'}}`))
	require.NoError(t, err)
	require.Equal(t, []bool{true, true}, []bool{next().Truncate, next().Truncate})
	_, err = f.DeleteSubscription(t.Context(), &feeddv1.DeleteSubscriptionRequest{Table: "db.*", Name: "all"})
	require.NoError(t, err)
	left, err := f.server.Store.List(t.Context(), "")
	require.NoError(t, err)
	require.Empty(t, left)
}

func requireReason(t *testing.T, err error, reason change.Reason, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	require.Equal(t, reason, change.ReasonOf(err))
}

func TestAFaultOrARevokedGrantStopsOneTableAndItsResolvedTime(t *testing.T) {
	t.Parallel()
	var revoked atomic.Bool
	f := start(t, grpc.Options{Authorize: func(_ context.Context, table string, _ bool) error {
		if table == "db.secret" || table == "db.t" && revoked.Load() {
			return change.Errorf(change.Denied, "not granted")
		}
		return nil
	}})
	f.add("db.secret", "id long", 1)
	f.add("db.quiet", "id long", 1)
	broken, _ := f.add("db.broken", "id long", 1)
	data := filepath.Join(broken.Dir(), "data")
	require.NoError(t, os.Rename(data, data+".away"))
	requireReason(t, f.refusal(client.Request{Table: "db.*", To: "current"}), change.Damaged, "db.broken")

	began, rows, reasons := time.Now(), map[string]int{}, map[string]change.Reason{}
	var first map[string]time.Time
	stream := f.server.Dial(client.Options{}).Subscribe(client.Request{
		Table: "db.*",
		OnHeartbeat: func(resolved map[string]time.Time) {
			if first == nil && !resolved["db.quiet"].IsZero() && reasons["db.t"] != "" {
				first = resolved
				require.NoError(t, os.Rename(data+".away", data))
			}
		},
		OnFault: func(table string, err error) { reasons[table] = change.ReasonOf(err) },
	})
	for step, err := range client.Steps[row](stream.Events(t.Context())) {
		require.NoError(t, err)
		if rows[step.Table] += len(step.Changes); step.Table == "db.broken" {
			break
		} else if step.Table == "db.t" {
			revoked.Store(true)
			f.writer.Append(tw.Row{"id": 9})
			f.table.Publish()
		}
	}
	require.Equal(t, map[string]int{"db.t": 1, "db.quiet": 1, "db.broken": 1}, rows)
	require.Equal(t, map[string]change.Reason{"db.t": change.Denied, "db.broken": change.Damaged}, reasons)
	require.True(t, first["db.quiet"].After(began))
	require.Zero(t, first["db.broken"])
	require.NotContains(t, first, "db.secret")
	require.Len(t, stream.Faults(), 1)
}

func TestPatternsAndShardsAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	f := start(t, grpc.Options{Limits: subscriber.Limits{MaxRequestSize: 16 << 10}})
	f.add("db.keyless", "id long", 1)
	require.NoError(t, f.refusal(client.Request{Table: "db.t", Subscription: "four", Shards: 4, To: "current"}))
	require.NoError(t, f.refusal(client.Request{Table: "db.t", Subscription: "plain", To: "current"}))
	for text, request := range map[string]client.Request{
		`"shop.*" matches no table`:                  {Table: "shop.*"},
		`"shop.?" matches no table`:                  {Table: "shop.?", Subscription: "s"},
		"is one table's":                             {Table: "db.*", From: "123"},
		"which it does not read":                     {Table: "db.*", Cursors: map[string]string{"other.t": ""}},
		"has 4 shards, and the request has 3":        {Table: "db.t", Subscription: "four", Shards: 3},
		"has 4 shards, and the request has no":       {Table: "db.t", Subscription: "four"},
		"has no shards, and the request has 2":       {Table: "db.t", Subscription: "plain", Shards: 2},
		"shards need a key":                          {Table: "db.keyless", Subscription: "s", Shards: 2},
		"cannot have 257 shards":                     {Table: "db.t", Subscription: "s", Shards: 257},
		"belong to a named subscription":             {Table: "db.t", Shards: 2},
		"cannot name a subscription":                 {Table: "db.t", Subscription: "four/1", Shards: 4},
		"80 tables or shards, and a stream can have": {Table: "db.*", Subscription: "s", Shards: 40},
	} {
		require.ErrorContains(t, f.refusal(request), text)
	}
}

// worker takes steps in a goroutine, and acknowledges each unless it is idle.
type worker struct {
	stream *client.Stream
	kill   context.CancelFunc
	idle   atomic.Bool
}

type taken struct {
	by *worker
	client.Step[row]
}

func (f *fixture) work(into chan<- taken, request client.Request) *worker {
	ctx, kill := context.WithCancel(f.t.Context())
	w := &worker{stream: f.server.Dial(client.Options{}).Subscribe(request), kill: kill}
	go func() {
		for step, err := range client.Steps[row](w.stream.Events(ctx)) {
			if err != nil || !w.idle.Load() && w.stream.Acknowledge(ctx, step.Cursor) != nil {
				return
			}
			into <- taken{w, step}
		}
	}()
	return w
}

func TestWorkersDivideTheShardsAndTakeOverADeadOnes(t *testing.T) {
	t.Parallel()
	const shards, keys = 4, 40
	f := start(t, grpc.Options{})
	writer, table := f.add("db.keyed", "id long key, name string", keys)
	request, all := client.Request{Table: "db.keyed", Subscription: "team", Shards: shards}, make(chan taken, 100)
	// round returns each shard's next step.
	round := func(count int) map[int]taken {
		got := map[int]taken{}
		for len(got) < count {
			step := <-all
			require.NotContains(t, got, step.Shard.Number)
			require.EqualValues(t, len(step.Changes), step.Counts.Rows())
			for _, ch := range step.Changes {
				require.EqualValues(t, step.Shard.Number, xxh3.HashString(strconv.Itoa(ch.After.ID))%shards)
			}
			got[step.Shard.Number] = step
		}
		return got
	}
	commit := func() (byWorker map[*worker][]taken) {
		writer.Commit(tw.Update(tw.CopyOnWrite, func(tw.Row) bool { return true }, tw.Row{"name": fmt.Sprint(writer.Head())}))
		table.Publish()
		byWorker, rows := map[*worker][]taken{}, 0
		for _, step := range round(shards) {
			byWorker[step.by], rows = append(byWorker[step.by], step), rows+len(step.Changes)
		}
		require.Equal(t, keys, rows)
		return byWorker
	}
	first := f.work(all, request)
	round(shards)
	second := f.work(all, request)
	for len(commit()[second]) != shards/2 {
		time.Sleep(10 * time.Millisecond)
	}
	commit()
	diffs := table.Feed.Status().Diffs
	second.idle.Store(true)
	owed := commit()[second]
	require.Equal(t, diffs+1, table.Feed.Status().Diffs, "the shards share one diff")

	second.kill()
	for shard, step := range round(len(owed)) {
		was := owed[slices.IndexFunc(owed, func(other taken) bool { return other.Shard.Number == shard })]
		require.Equal(t, []any{first, was.Cursor, len(was.Changes)}, []any{step.by, step.Cursor, len(step.Changes)})
		requireReason(t, second.stream.Acknowledge(t.Context(), was.Cursor), change.Conflict, "taken by another reader")
		requireReason(t, f.refusal(client.Request{Table: "db.keyed", From: was.Cursor.String()}), change.BadCursor, "cursor was made with another")
	}
	f.server.Restart()
	require.Len(t, commit()[first], shards)
}

func TestAShardGoesOnWithinAStepThatWasRolledBack(t *testing.T) {
	t.Parallel()
	f := start(t, grpc.Options{})
	writer, table := f.add("db.keyed", "id long key, name string", 1)
	base := writer.Head()
	writer.Append(numbered(1, 30)...)
	table.Publish()
	request := client.Request{Table: "db.keyed", Subscription: "team", Shards: 2, Worker: "w", From: fmt.Sprint(base)}
	c, held := f.server.Dial(client.Options{}), map[int]int{}
	stream := c.Subscribe(request)
	for ch, err := range client.Changes[row](stream.Events(t.Context())) {
		require.NoError(t, err)
		if ch.After != nil {
			held[ch.After.ID]++
			require.NoError(t, stream.Acknowledge(t.Context(), ch.Cursor))
		}
		if len(held) == 3 {
			break
		}
	}
	writer.SetHead(base)
	table.Publish()
	request.To = "current"
	for ch, err := range client.Changes[row](c.Subscribe(request).Events(t.Context())) {
		require.NoError(t, err)
		if ch.After != nil {
			held[ch.After.ID]++
		} else if ch.Before != nil {
			held[ch.Before.ID]--
		}
	}
	require.Greater(t, len(held), 3)
	for id, count := range held {
		require.Zero(t, count, "row %d", id)
	}
}

func TestShardsStopWhenTheKeyChanges(t *testing.T) {
	t.Parallel()
	f := start(t, grpc.Options{})
	writer, table := f.add("db.keyed", "id long key, name string", 4)
	request := client.Request{Table: "db.keyed", Subscription: "team", Shards: 2, Worker: "w", To: "current"}
	stream := f.server.Dial(client.Options{}).Subscribe(request)
	for step, err := range client.Steps[row](stream.Events(t.Context())) {
		require.NoError(t, err)
		require.NoError(t, stream.Acknowledge(t.Context(), step.Cursor))
	}
	writer.SetKey("id", "name")
	writer.Append(tw.Row{"id": 5, "name": "x"})
	table.Publish()
	requireReason(t, f.refusal(request), change.BadCursor, "now belong to other shards")
	_, err := f.SeekSubscription(t.Context(), parse[feeddv1.SeekSubscriptionRequest](t, `{'table':'db.keyed','name':'team','position':{'text':'current'}}`))
	require.NoError(t, err)
	require.NoError(t, f.refusal(request))
}

func TestWorkersThatSpellTheTablesDifferentlyDoNotTakeEachOthersShards(t *testing.T) {
	t.Parallel()
	f := start(t, grpc.Options{})
	f.add("shop.keyed", "id long key, name string", 4)
	next := steps(t.Context(), t, f.server.Dial(client.Options{}).Subscribe(client.Request{Table: "shop.*", Subscription: "team", Shards: 1}))
	next()
	requireReason(t, f.refusal(client.Request{Table: "shop.keyed", Subscription: "team", Shards: 1, To: "current"}), change.Conflict, "same table or pattern")
}

func TestReleasingAShardOfAPatternNeedsAGrant(t *testing.T) {
	t.Parallel()
	var revoked atomic.Bool
	f := start(t, grpc.Options{Authorize: func(_ context.Context, table string, _ bool) error {
		if table != "" && revoked.Load() {
			return change.Errorf(change.Denied, "not granted")
		}
		return nil
	}})
	f.add("shop.keyed", "id long key, name string", 4)
	require.NoError(t, f.refusal(client.Request{Table: "shop.*", Subscription: "team", Shards: 1, Worker: "w", To: "current"}))
	revoked.Store(true)
	_, err := f.ReleaseShard(t.Context(), &feeddv1.ReleaseShardRequest{Table: "shop.*", Name: "team", Worker: "w"})
	require.ErrorContains(t, err, "has a subscription")
}

func TestAWorkerMustBeAbleToReadEveryTableOfItsSubscription(t *testing.T) {
	t.Parallel()
	var granted atomic.Bool
	f := start(t, grpc.Options{Authorize: func(_ context.Context, table string, _ bool) error {
		if table == "shop.secret" && !granted.Load() {
			return change.Errorf(change.Denied, "not granted")
		}
		return nil
	}})
	f.add("shop.open", "id long key", 1)
	f.add("shop.secret", "id long key", 1)
	request := client.Request{Table: "shop.*", Subscription: "team", Shards: 1, Worker: "w", To: "current"}
	require.NoError(t, f.refusal(request), "a table that no worker reads is not the subscription's")
	granted.Store(true)
	require.NoError(t, f.refusal(request))
	granted.Store(false)
	err := f.refusal(request)
	requireReason(t, err, change.Denied, "the same grants")
	require.NotContains(t, err.Error(), "secret")
}

func TestATableThatAppearsWhileAReaderOfLatestIsAwayComesWithAllItsRows(t *testing.T) {
	t.Parallel()
	f := start(t, grpc.Options{})
	c := f.server.Dial(client.Options{})
	had := steps(t.Context(), t, c.Subscribe(client.Request{Table: "db.t"}))()
	f.add("db.new", "id long", 3)
	step := steps(t.Context(), t, c.Subscribe(client.Request{Table: "db.*", From: "latest", Cursors: map[string]string{"db.t": had.Cursor.String()}}))()
	require.Equal(t, []any{"db.new", 3}, []any{step.Table, len(step.Changes)})
}
