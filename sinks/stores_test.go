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
	"github.com/feedd/feedd/internal/access/certs/certstest"
	"github.com/feedd/feedd/sinks"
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
