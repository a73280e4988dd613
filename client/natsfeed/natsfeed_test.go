package natsfeed_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/client/natsfeed"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/emitter/grpc"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/wire/subject"
	"github.com/feedd/feedd/server/embedded/natsserver"
	tw "github.com/feedd/feedd/testkit/tablewriter"
	"github.com/feedd/feedd/testkit/testserver"
)

type item struct {
	ID           int
	Region, Note string
}

// fixture is a table that is served over gRPC and published to NATS, and a consumer's copy of it.
type fixture struct {
	t      *testing.T
	server *testserver.Server
	writer *tw.Writer
	table  *testserver.Table
	js     natsjs.JetStream
	config jetstream.Config

	route natsfeed.Route
	rows  map[item]int
	ops   []change.Op
	saved []byte
}

func start(t *testing.T, config jetstream.Config) *fixture {
	broker, err := natsserver.Start(natsserver.Options{Addr: "127.0.0.1:0", Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	conn, err := nats.Connect(broker.URL())
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	f := &fixture{t: t, server: testserver.Start(t, grpc.Options{}), config: config, rows: map[item]int{}, saved: []byte("{}")}
	f.js, err = natsjs.New(conn)
	require.NoError(t, err)
	f.writer = tw.New(t, tw.Options{Columns: "id long key, region string, note string"})
	f.table = f.server.Add("db.t", f.writer, feed.Options{})
	f.commit(tw.Append(row(1), row(2), row(3)))
	return f
}

func row(id int) tw.Row { return tw.Row{"id": id, "region": "eu", "note": "n" + strconv.Itoa(id)} }

func (f *fixture) commit(ops ...tw.Op) int64 {
	id := f.writer.Commit(ops...)
	f.publish()
	return id
}

func (f *fixture) publish() {
	f.table.Publish()
	require.NoError(f.t, jetstream.Publish(f.t.Context(), jetstream.Job{Job: delivery.Job{Feed: f.table.Feed, Store: f.server.Store}, JS: f.js, Config: f.config}))
}

func (f *fixture) stream() natsjs.Stream {
	name, err := subject.FindStream(f.t.Context(), f.js, subject.DefaultPrefix, "db.t")
	require.NoError(f.t, err)
	stream, err := f.js.Stream(f.t.Context(), name)
	require.NoError(f.t, err)
	return stream
}

func (f *fixture) position() (saved natsfeed.Position) {
	require.NoError(f.t, json.Unmarshal(f.saved, &saved))
	return saved
}

// takeOne starts a consumer from its saved position, and lets it apply one change.
func (f *fixture) takeOne(refill *client.Client) (client.Change[item], error) {
	stream := natsfeed.Subscribe(f.js, natsfeed.Request{Table: "db.t", Route: f.route, Refill: refill, After: f.position()})
	for ch, err := range client.Changes[item](stream.Events(f.t.Context())) {
		if err == nil {
			f.apply(ch)
			f.saved, err = json.Marshal(stream.Position(ch.Cursor))
		}
		return ch, err
	}
	panic("the stream ended without an error")
}

func (f *fixture) apply(ch client.Change[item]) {
	if f.ops = append(f.ops, ch.Op); ch.Op == change.OpTruncate {
		clear(f.rows)
	}
	if ch.Before != nil {
		if f.rows[*ch.Before]--; f.rows[*ch.Before] == 0 {
			delete(f.rows, *ch.Before)
		}
	}
	if ch.After != nil {
		f.rows[*ch.After]++
	}
}

// catchUp restarts the consumer after every change, until it is at the head.
func (f *fixture) catchUp(refill *client.Client) {
	f.reachHead(refill)
	f.requireExact()
}

func (f *fixture) reachHead(refill *client.Client) {
	for {
		ch, err := f.takeOne(refill)
		require.NoError(f.t, err)
		if ch.Op == change.OpCommit && ch.Step.To().ID == f.writer.Head() {
			return
		}
	}
}

func (f *fixture) requireExact() {
	want := map[item]int{}
	for _, row := range f.writer.Rows() {
		want[item{row["id"].(int), row["region"].(string), row["note"].(string)}]++
	}
	require.Equal(f.t, want, f.rows)
}

func TestFragmentsAndMovedUpdatesAreJoined(t *testing.T) {
	for _, config := range []jetstream.Config{{}, {BatchRows: 10}, {Format: encoding.Arrow}} {
		config.RouteColumns = []string{"region"}
		f := start(t, config)
		f.commit(tw.Update(tw.MergeOnRead, tw.Where("id", 2), tw.Row{"region": "us", "note": strings.Repeat("x", 3<<19)}))
		f.commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 1)))
		f.catchUp(nil)
		require.Equal(t, []change.Op{
			change.OpSchema, change.OpInsert, change.OpInsert, change.OpInsert, change.OpCommit,
			change.OpUpdate, change.OpCommit, change.OpDelete, change.OpCommit,
		}, f.ops)
	}
}

func TestAGapFailsOrIsRefilled(t *testing.T) {
	for taken := range 4 {
		f := start(t, jetstream.Config{})
		for range taken {
			_, err := f.takeOne(nil)
			require.NoError(t, err)
		}
		kept := f.commit(tw.Append(row(4)))
		f.commit(tw.Append(row(5)))
		f.writer.SetHead(kept)
		f.publish()
		f.commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 1)))
		require.NoError(t, f.stream().Purge(t.Context(), natsjs.WithPurgeKeep(uint64(taken))))

		_, err := f.takeOne(nil)
		require.Equal(t, change.LostHistory, change.ReasonOf(err), "%v", err)
		refill := f.server.Dial(client.Options{})
		f.catchUp(refill)
		f.commit(tw.Append(row(6)))
		f.catchUp(refill)
	}
}

func TestAfterARefillTheStreamGoesOnFromNATS(t *testing.T) {
	f := start(t, jetstream.Config{})
	require.NoError(t, f.stream().Purge(t.Context(), natsjs.WithPurgeKeep(1)))
	stream := natsfeed.Subscribe(f.js, natsfeed.Request{Table: "db.t", Refill: f.server.Dial(client.Options{})})
	for ch, err := range client.Changes[item](stream.Events(t.Context())) {
		require.NoError(t, err)
		if f.apply(ch); ch.Op != change.OpCommit {
			continue
		}
		if f.requireExact(); len(f.rows) == 4 {
			require.Equal(t, f.stream().CachedInfo().State.LastSeq, stream.Position(ch.Cursor).Sequence)
			break
		}
		f.commit(tw.Append(row(4)))
	}
}

func TestANewStreamThatDoesNotTruncateIsAGap(t *testing.T) {
	f := start(t, jetstream.Config{})
	f.catchUp(nil)
	require.NoError(t, f.js.DeleteStream(t.Context(), f.stream().CachedInfo().Config.Name))
	require.NoError(t, f.server.Store.Delete(t.Context(), checkpoint.Key{Kind: journal.Publisher, Table: "db.t"}, 0))
	f.commit(tw.Append(row(4)))
	_, err := f.takeOne(nil)
	require.Equal(t, change.LostHistory, change.ReasonOf(err), "%v", err)
	f.catchUp(f.server.Dial(client.Options{}))
}

func TestAnotherFormatIsRefused(t *testing.T) {
	f := start(t, jetstream.Config{Format: encoding.Protobuf})
	_, err := f.takeOne(nil)
	require.ErrorContains(t, err, "jsonl and arrow")
}

func TestASecondLoopIsRefused(t *testing.T) {
	events := natsfeed.Subscribe(start(t, jetstream.Config{}).js, natsfeed.Request{Table: "db.t"}).Events(t.Context())
	for _, want := range []change.Reason{"", change.InvalidArgument} {
		for _, err := range events {
			require.Equal(t, want, change.ReasonOf(err))
			break
		}
	}
}
