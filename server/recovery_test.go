package server_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/client"
	"github.com/feedd/feedd/client/natsfeed"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/server/embedded/natsserver"
	"github.com/feedd/feedd/server/status"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

var publisher = checkpoint.Key{Kind: journal.Publisher, Table: "db.t"}

func isStopped(t status.Table) bool { return t.State == status.Stopped }

func isOK(t status.Table) bool { return t.State == status.OK }

// edit changes checkpoints as the command does, beside the running server.
func (s *site) edit(apply func(checkpoint.Store) error) {
	s.t.Helper()
	store, err := file.OpenBeside(filepath.Join(s.dir, "data", "checkpoints"))
	require.NoError(s.t, err)
	require.NoError(s.t, apply(store))
	require.NoError(s.t, journal.AnnounceEdit(s.t.Context(), store))
}

func (s *site) stream() (name string) {
	s.edit(func(store checkpoint.Store) error {
		j, err := journal.Load(s.t.Context(), store, publisher)
		name = j.Stream
		return err
	})
	return name
}

func TestACopiedDataFolderStopsUntilItIsConfirmedOrReset(t *testing.T) {
	s := newSite(t)
	w, data := s.table("t", 3), filepath.Join(s.dir, "data")
	const settings = "poll: 10ms\ntables: [db.t]"
	s.start(settings)
	s.published("db.t", w.Head())
	first := s.stream()
	restore := func() {
		s.Close()
		backup := t.TempDir()
		require.NoError(t, os.CopyFS(backup, os.DirFS(data)))
		require.NoError(t, os.RemoveAll(data))
		require.NoError(t, os.CopyFS(data, os.DirFS(backup)))
		s.start(settings)
		require.Contains(t, s.await("db.t", "stops", isStopped).Readers[0].Error.Message, "`feedd checkpoint reset db.t --data-dir "+data+"`")
	}

	restore()
	s.edit(func(store checkpoint.Store) error {
		_, err := journal.Confirm(t.Context(), store, publisher)
		return err
	})
	s.await("db.t", "goes on", isOK)
	require.Equal(t, first, s.stream())

	restore()
	s.edit(func(store checkpoint.Store) error { return journal.Reset(t.Context(), store, publisher) })
	s.await("db.t", "starts over", isOK)
	require.NotEqual(t, first, s.stream())
}

func TestARunningServersReadersCanBeMoved(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 3)
	s.start("poll: 10ms\ntables: [db.t]")
	s.published("db.t", w.Head())
	reader := s.subscribe(client.Request{Table: "db.t", Subscription: "app", From: "current"})
	reader.gets(change.StepBackfill, 3)
	s.edit(func(store checkpoint.Store) error { return journal.Move(t.Context(), store, publisher, feed.Current()) })
	s.eventually("the publisher moves", func() bool {
		var at change.Cursor
		s.edit(func(store checkpoint.Store) error {
			record, _, err := store.Get(t.Context(), publisher)
			at = record.Cursor
			return err
		})
		return at.Kind == change.StepReset && at.Done
	})

	s.edit(func(store checkpoint.Store) error {
		return journal.Reset(t.Context(), store, checkpoint.Key{Kind: journal.Subscription, Table: "db.t", Name: "app"})
	})
	w.Append(tw.Row{"n": 4})
	_, err := reader.step()
	require.Equal(t, change.Conflict, change.ReasonOf(err), err)
	s.subscribe(client.Request{Table: "db.t", Subscription: "app"}).gets(change.StepReset, 4)
}

func TestAPublisherWhoseCheckpointIsDeletedGoesOnInItsStream(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 3)
	s.start("poll: 10ms\ntables: [db.t]")
	s.published("db.t", w.Head())
	before := s.stream()
	reader := s.readNATS(natsfeed.Subscribe(s.jetStream(s.Addresses().NATS), natsfeed.Request{Table: "db.t"}))
	reader.gets(change.StepBackfill, 3)
	s.edit(func(store checkpoint.Store) error { return store.Delete(t.Context(), publisher, 0) })
	w.Append(tw.Row{"n": 4})
	reader.gets(change.StepCommit, 1)
	require.Equal(t, before, s.stream())
}

func TestASubscribersFaultShowsInItsTablesStatusUntilItIsCured(t *testing.T) {
	s := newSite(t)
	w := s.table("t", 3)
	s.start("poll: 10ms\npublish: false\ntables: [db.t]")
	path := w.LocalPath(w.Files(tw.Data)[0].Path)
	require.NoError(t, os.Rename(path, path+".aside"))
	_, err := s.subscribe(client.Request{Table: "db.t"}).step()
	require.Equal(t, change.Damaged, change.ReasonOf(err))
	require.Contains(t, s.await("db.t", "shows the fault", isStopped).Error.Message, filepath.Base(path))
	require.NoError(t, os.Rename(path+".aside", path))
	s.subscribe(client.Request{Table: "db.t"}).gets(change.StepBackfill, 3)
	s.await("db.t", "is cured", isOK)
}

func TestStreamsAndCheckpointsAreReachedThroughALeafNode(t *testing.T) {
	start := func(configure func(*natsd.Options)) *natsserver.Server {
		started, err := natsserver.Start(natsserver.Options{Addr: ":0", Dir: t.TempDir(), Configure: configure})
		require.NoError(t, err)
		t.Cleanup(started.Close)
		return started
	}
	var hub *natsd.Options
	start(func(o *natsd.Options) {
		hub, o.ServerName, o.JetStreamDomain, o.LeafNode = o, "hub", "hub", natsd.LeafNodeOpts{Host: "127.0.0.1", Port: -1}
	})
	leaf := start(func(o *natsd.Options) {
		o.JetStreamDomain = "edge"
		o.LeafNode.Remotes = []*natsd.RemoteLeafOpts{{URLs: []*url.URL{{Scheme: "nats", Host: fmt.Sprint("127.0.0.1:", hub.LeafNode.Port)}}}}
	})
	s := newSite(t)
	w := s.table("t", 2000)
	settings := s.settings(fmt.Sprintf("nats: {url: %q, domain: hub}\ncheckpoints: {store: nats}\ntables: [db.t]", leaf.URL()))
	settings.NATS.Addr = ""
	s.startWith(settings)
	s.published("db.t", w.Head())
	streams, err := filepath.Glob(filepath.Join(hub.StoreDir, "jetstream", "*", "streams", "*"))
	require.NoError(t, err)
	require.Len(t, streams, 3, "the table's, the checkpoints' and the leases'")
}
