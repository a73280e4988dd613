package status

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/internal/text/units"
	"github.com/feedd/feedd/server/cluster"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/served"
	"github.com/feedd/feedd/server/sources"
	"github.com/feedd/feedd/table"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

var errDown = change.Errorf(change.Unavailable, "NATS is down")

// outage is a store that cannot be listed while it is down.
type outage struct {
	checkpoint.Store
	down atomic.Bool
}

func (o *outage) List(ctx context.Context, name string) ([]checkpoint.Record, error) {
	if o.down.Load() {
		return nil, errDown
	}
	return o.Store.List(ctx, name)
}

// bystander is a replica that holds no table.
type bystander struct {
	cluster.Member
	fault error
}

func (bystander) Own(ctx context.Context, _ string, _ func(context.Context)) { <-ctx.Done() }
func (b bystander) Vacant(string) bool                                       { return b.fault != nil }
func (b bystander) Err() error                                               { return b.fault }

// site serves the table db.t, in fake time. Its commits have no rows, since the Parquet writer pools channels, which cannot pass between bubbles.
type site struct {
	t *testing.T
	*tw.Writer
	store   *outage
	member  cluster.Member
	monitor *Monitor
	exclude []string
}

func inSite(t *testing.T, test func(*site)) {
	synctest.Test(t, func(t *testing.T) {
		store, err := file.Open(t.TempDir())
		require.NoError(t, err)
		t.Cleanup(func() { _ = store.Close() })
		test(&site{t: t, Writer: tw.New(t, tw.Options{Columns: "n int"}), store: &outage{Store: store}, member: cluster.Alone()})
	})
}

func (s *site) serve(protect bool, tasks ...served.Task) {
	engine, err := differ.New(differ.Options{Dir: s.t.TempDir()})
	require.NoError(s.t, err)
	logger := slog.New(slog.DiscardHandler)
	tables := served.New(served.Options{
		Engine: engine, Store: s.store, Member: s.member, Logger: logger, Tasks: func(*served.Table, config.Config) []served.Task { return tasks },
	})
	s.t.Cleanup(func() { tables.Close(); _ = engine.Close() })
	entry := config.Table{Name: "db.t", Table: s.Dir()}
	entry.Protect, entry.Poll, entry.ExcludeColumns = &protect, units.Duration(time.Second), s.exclude
	require.NoError(s.t, tables.Apply(s.t.Context(), config.Config{Tables: []config.Table{entry}}, func([]sources.Source) error { return nil }))
	s.monitor = NewMonitor(Options{Tables: tables, Store: s.store, Member: s.member, Logger: logger})
}

func (s *site) at(snapshot int64) change.Cursor {
	version, err := table.Open(s.t.Context(), s.Dir(), table.Options{})
	require.NoError(s.t, err)
	return change.Cursor{Table: version.UUID(), Kind: change.StepCommit, To: change.SnapshotRef{ID: snapshot, Valid: true}, Done: true}
}

func (s *site) subscribe(snapshot int64) *subscription.Registry {
	registry := subscription.NewRegistry(s.store, 1, nil)
	_, err := registry.Create(s.t.Context(), "db.t", "ledger", subscription.Settings{}, s.at(snapshot))
	require.NoError(s.t, err)
	return registry
}

// after returns the table's status once the time has passed.
func (s *site) after(wait time.Duration) Table {
	time.Sleep(wait)
	synctest.Wait()
	return s.monitor.Report(s.t.Context()).Tables[0]
}

func (s *site) reader(described Table, kind string) Reader {
	for _, reader := range described.Readers {
		if reader.Kind == kind {
			return reader
		}
	}
	s.t.Fatalf("no %s among %+v", kind, described.Readers)
	return Reader{}
}
