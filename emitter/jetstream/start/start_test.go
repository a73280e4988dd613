package start

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/internal/wire/subject"
	"github.com/feedd/feedd/server/embedded/natsserver"
)

func startNATS(t *testing.T) natsjs.JetStream {
	server, err := natsserver.Start(natsserver.Options{Dir: t.TempDir(), Unlistening: true})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	conn, err := server.Connect()
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := natsjs.New(conn)
	require.NoError(t, err)
	return js
}

func TestOnlyTheNewestListRemovesAStream(t *testing.T) {
	store, err := file.Open(t.TempDir())
	require.NoError(t, err)
	defer store.Close()
	js := startNATS(t)
	// Someone else's stream takes the subjects of the one that is to go.
	foreign, err := js.CreateStream(t.Context(), natsjs.StreamConfig{Name: "foreign", Subjects: []string{"gone.>"}})
	require.NoError(t, err)
	s := New(Options{JS: js, Store: store, Logger: slog.New(slog.DiscardHandler)})
	live, gone := entry{Table: "db.t", Prefix: "live"}, entry{Table: "db.t", Prefix: "gone"}
	require.NoError(t, s.edit(t.Context(), func(entries) (entries, error) { return entries{live}, nil }))
	kept := map[string]*stream{"live": {entry: live, stop: func() {}}, "gone": {entry: gone, stop: func() {}}}

	// A NATS server that is behind gives a list from before either stream.
	s.follow(t.Context(), nil, kept, new(sync.WaitGroup))
	listed, _, err := s.load(t.Context())
	require.NoError(t, err)
	require.NotNil(t, listed.find("live"))

	s.follow(t.Context(), listed, kept, new(sync.WaitGroup))
	require.Equal(t, []string{"live"}, slices.Collect(maps.Keys(kept)))
	listed, _, err = s.load(t.Context())
	require.NoError(t, err)
	require.Equal(t, entries{live}, listed)
	_, err = foreign.Info(t.Context())
	require.NoError(t, err)
}

func TestAReplicaTellsNoFaultOfATableThatAnotherHolds(t *testing.T) {
	js, e := startNATS(t), entry{Table: "db.t", Prefix: "own"}
	made, err := js.CreateStream(t.Context(), natsjs.StreamConfig{
		Name: "own", Subjects: []string{subject.All(e.Prefix, e.Table)}, Metadata: map[string]string{subject.StreamMark: "own"},
	})
	require.NoError(t, err)
	elsewhere := true
	one := &stream{entry: e, service: New(Options{JS: js, HeldElsewhere: func(string) bool { return elsewhere }})}
	told := func() error {
		_, err := one.look(t.Context(), time.Now())
		require.NoError(t, err)
		info, err := made.Info(t.Context())
		require.NoError(t, err)
		return subject.FaultOf(info.Config.Metadata)
	}
	missing := change.Errorf(change.Damaged, "a file is missing")
	one.tell(missing)
	require.NoError(t, told())
	elsewhere = false
	require.NoError(t, told(), "the other replica may have cured it")
	one.tell(missing)
	require.ErrorContains(t, told(), "missing")
}
