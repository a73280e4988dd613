package sinks_test

import (
	"context"
	"crypto/tls"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/access/certs/certstest"
	"github.com/feedd/feedd/sinks"
	"github.com/feedd/feedd/testkit/cases"
	"github.com/feedd/feedd/testkit/kvtest"
	"github.com/feedd/feedd/testkit/sinktest"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// The same tests run against the real servers in package integration/sinks, which keeps the fakes true.

func fakeKafka(t *testing.T, options ...kfake.Opt) kvtest.Kafka {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return kvtest.Kafka{Addr: cluster.ListenAddrs()[0]}
}

func fakeValkey(t *testing.T, fault kvtest.Fault) sinktest.Destination {
	store, stop, err := kvtest.FakeValkey(fault)
	require.NoError(t, err)
	t.Cleanup(stop)
	return sinktest.InStore(t, store, "t")
}

func fakeOpenSearch(t *testing.T, fault kvtest.Fault) sinktest.Destination {
	store, stop := kvtest.FakeOpenSearch(fault)
	t.Cleanup(stop)
	return sinktest.InStore(t, store, "t")
}

func TestKafka(t *testing.T) {
	sinktest.Keyed(t, func(t *testing.T) sinktest.Destination { return sinktest.InStore(t, fakeKafka(t), "t") })
	sinktest.Kafka(t, fakeKafka(t))
}

func TestValkey(t *testing.T) {
	sinktest.Keyed(t, func(t *testing.T) sinktest.Destination { return fakeValkey(t, nil) })
}

func TestOpenSearch(t *testing.T) {
	sinktest.Keyed(t, func(t *testing.T) sinktest.Destination { return fakeOpenSearch(t, nil) })
}

func TestAStepThatWasCutShortIsUndoneByARollback(t *testing.T) {
	for _, open := range []func(*testing.T, kvtest.Fault) sinktest.Destination{fakeValkey, fakeOpenSearch} {
		ctx, crash := context.WithCancel(t.Context())
		var k *sinktest.Keeper
		k = sinktest.NewKeeper(t, open(t, func(write func()) bool {
			if write(); ctx.Err() == nil && len(k.Destination.Rows(k.Table.Schema())) > 2 {
				crash()
				return false
			}
			return true
		}))
		first := k.Table.Append(sinktest.Numbered(2, "a")...)
		k.Sync()
		k.Table.Commit(tw.Upsert(sinktest.Numbered(8300, "b")...))
		require.ErrorIs(t, sinks.Run(ctx, k.Job(sinktest.Version(t, k.Table))), context.Canceled)
		k.Table.SetHead(first)
		k.Sync()
	}
}

func TestKeysOfSeveralColumnsStayApart(t *testing.T) {
	k := sinktest.NewKeeper(t, fakeValkey(t, nil))
	k.Table, k.Config.Key = tw.New(t, tw.Options{Columns: "a string, b struct<c: string>"}), []string{"a", "b.c"}
	for _, key := range [][2]string{{"x:y", "z"}, {"x", "y:z"}, {`x\`, "y:z"}, {`x\:y`, "z"}, {"", ""}} {
		k.Table.Append(tw.Row{"a": key[0], "b": tw.Row{"c": key[1]}})
	}
	k.Sync()
}

func TestKafkaWithTLSAndSASL(t *testing.T) {
	authority := certstest.Authority(t)
	own := authority.Issue(t)
	pair, err := tls.LoadX509KeyPair(own.CertFile, own.KeyFile)
	require.NoError(t, err)
	broker := fakeKafka(t, kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}), kfake.EnableSASL(),
		kfake.Superuser("PLAIN", "feedd", "hunter2"), kfake.Superuser("SCRAM-SHA-256", "feedd", "hunter2"), kfake.Superuser("SCRAM-SHA-512", "feedd", "hunter2"))
	k := sinktest.NewKeeper(t, sinktest.InStore(t, broker, "t"))
	k.Config.CAFile, k.Config.CertFile, k.Config.KeyFile, k.Config.Username, k.Config.Password = authority.CertFile, own.CertFile, own.KeyFile, "feedd", "hunter2"
	for id, mechanism := range []string{"plain", "scram-sha-256", "SCRAM-SHA-512"} {
		k.Config.SASL = mechanism
		k.Table.Append(tw.Row{"id": id})
		require.NoError(t, k.Try())
	}
	require.Empty(t, k.Compare(sinktest.Version(t, k.Table), false))
	k.Config.CAFile = os.DevNull
	assert.Equal(t, change.InvalidArgument, change.ReasonOf(k.Try()))
}

func TestAStoreThatIsMadeAnewKeepsItsData(t *testing.T) {
	for name, d := range map[string]sinktest.Destination{
		"kafka": sinktest.InStore(t, fakeKafka(t), "t"), "opensearch": fakeOpenSearch(t, nil), "valkey": fakeValkey(t, nil),
	} {
		t.Run(name, func(t *testing.T) {
			k := sinktest.NewKeeper(t, d)
			k.Table.Append(sinktest.Numbered(2, "a")...)
			k.Sync()
			k.Table.Append(tw.Row{"id": 9, "v": "ours"})
			// The sink has found its copy by the time that it is replaced.
			job, replaced := k.Job(sinktest.Version(t, k.Table)), false
			job.Options.Gate = func(context.Context, feed.Plan) (feed.Decision, error) {
				if !replaced {
					replaced = true
					d.Drop()
					d.Set(9, "theirs")
				}
				return feed.Proceed, nil
			}
			require.ErrorContains(t, sinks.Run(t.Context(), job), "has data that this sink did not write")
			require.ErrorContains(t, k.Try(), "has data that this sink did not write")
			schema := k.Table.Schema()
			require.Equal(t, cases.BagOf(t, schema, [][]byte{[]byte(`{"id":9,"v":"theirs"}`)}), d.Rows(schema))
			k.Reset()
			k.Sync()
		})
	}
}

func TestAStoreThatWouldLoseRowsIsRefused(t *testing.T) {
	try := func(store kvtest.Store, target, refusal string) {
		k := sinktest.NewKeeper(t, sinktest.InStore(t, store, target))
		k.Table.Append(sinktest.Numbered(2, "a")...)
		_, err := sinks.Probe(t.Context(), k.Job(sinktest.Version(t, k.Table)))
		if refusal == "" {
			require.NoError(t, err)
			k.Sync()
			return
		}
		require.ErrorContains(t, err, refusal)
		require.ErrorContains(t, k.Try(), refusal)
	}
	broker := fakeKafka(t)
	require.NoError(t, broker.Create("aging", map[string]string{"cleanup.policy": "compact,delete"}))
	try(broker, "aging", "set its cleanup.policy to compact")
	require.NoError(t, broker.Create("lasting", map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}))
	try(broker, "lasting", "")

	cache, stop, err := kvtest.FakeValkey(nil)
	require.NoError(t, err)
	defer stop()
	require.NoError(t, cache.Configure("maxmemory-policy", "allkeys-lru"))
	try(cache, "unlimited", "")
	require.NoError(t, cache.Configure("maxmemory", "1000000"))
	try(cache, "limited", "set its maxmemory-policy to noeviction")
}
