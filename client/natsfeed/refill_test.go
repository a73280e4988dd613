package natsfeed_test

import (
	"testing"

	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/client/natsfeed"
	"github.com/feedd/feedd/emitter/jetstream"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// refillAll leaves the stream only its last commit event, and takes the consumer to the end of the stream.
func (f *fixture) refillAll() {
	stream := f.stream()
	require.NoError(f.t, stream.Purge(f.t.Context(), natsjs.WithPurgeKeep(1)))
	refill := f.server.Dial(client.Options{})
	for f.position().Sequence < stream.CachedInfo().State.LastSeq {
		_, err := f.takeOne(refill)
		require.NoError(f.t, err)
	}
}

func TestARefillEndsInTheSchemaThatARollbackLeft(t *testing.T) {
	for _, fresh := range []bool{true, false} {
		f := start(t, jetstream.Config{})
		if !fresh {
			f.catchUp(nil)
		}
		kept := f.commit(tw.Append(row(4)))
		f.writer.AddColumn("gate string")
		f.commit(tw.Append(row(5)))
		f.writer.SetHead(kept)
		f.publish()
		f.refillAll()
		f.requireExact()
		require.Len(t, f.position().Schema.Fields, 4)
		f.commit(tw.Append(row(6)))
		f.catchUp(nil)
	}
}

func TestARefillRoutesByThePublishersField(t *testing.T) {
	config := jetstream.Config{RouteColumns: []string{"region"}}
	f := start(t, config)
	f.route = natsfeed.Route{Columns: config.RouteColumns, Where: map[string]any{"region": "eu"}}
	f.writer.RenameColumn("region", "area")
	f.writer.AddColumn("region string")
	f.commit(tw.Delete(tw.MergeOnRead, tw.Where("id", 1, 2, 3)))
	f.reachHead(nil)
	f.commit(tw.Append(tw.Row{"id": 4, "area": "eu", "region": "us", "note": "mine"}, tw.Row{"id": 5, "area": "us", "region": "eu"}))
	f.refillAll()
	require.Equal(t, 1, f.rows[item{4, "us", "mine"}])
	require.Zero(t, f.rows[item{5, "eu", ""}])
	require.NotContains(t, f.ops, change.OpTruncate)
}

func TestARefillResetsAWorkerThatMissedANewRouting(t *testing.T) {
	f := start(t, jetstream.Config{RouteColumns: []string{"region"}})
	f.route = natsfeed.Route{Columns: f.config.RouteColumns, Where: map[string]any{"region": "eu"}}
	f.catchUp(nil)
	f.writer.DropColumn("region")
	f.writer.AddColumn("region string")
	f.commit(tw.Append(row(4)))
	f.commit(tw.Append(row(5)))
	f.refillAll()
	require.Equal(t, map[item]int{{4, "eu", "n4"}: 1, {5, "eu", "n5"}: 1}, f.rows)
}

func TestARefillRefusesAWrongRoute(t *testing.T) {
	for _, config := range []jetstream.Config{{}, {Shards: 3}} {
		f := start(t, config)
		f.route = natsfeed.Route{Shards: 2, Shard: new(0)}
		require.NoError(t, f.stream().Purge(t.Context(), natsjs.WithPurgeKeep(1)))
		_, err := f.takeOne(f.server.Dial(client.Options{}))
		require.ErrorContains(t, err, "not routed as the request says")
	}
}
