package status

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/brake"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/server/cluster"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/served"
	"github.com/feedd/feedd/server/sources"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// trapped lists a brake for db.bad, and panics when that is read.
type trapped struct{ checkpoint.Store }

func (trapped) List(context.Context, string) ([]checkpoint.Record, error) {
	return []checkpoint.Record{{Key: checkpoint.Key{Kind: brake.Kind, Table: "db.bad"}}}, nil
}

func (trapped) Get(context.Context, checkpoint.Key) (checkpoint.Record, bool, error) { panic("a bug") }

func TestAPanicOverOneTableSpoilsOnlyItsReport(t *testing.T) {
	engine, err := differ.New(differ.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	defer func() { _ = engine.Close() }()
	logger, dir := slog.New(slog.DiscardHandler), tw.New(t, tw.Options{Columns: "n int"}).Dir()
	tables := served.New(served.Options{
		Engine: engine, Store: trapped{}, Member: cluster.Alone(), Logger: logger, Tasks: func(*served.Table, config.Config) []served.Task { return nil },
	})
	defer tables.Close()
	settings := config.Config{Tables: []config.Table{{Name: "db.bad", Table: dir}, {Name: "db.good", Table: dir}}}
	require.NoError(t, tables.Apply(t.Context(), settings, func([]sources.Source) error { return nil }))

	report := NewMonitor(Options{Tables: tables, Store: trapped{}, Member: cluster.Alone(), Logger: logger}).Report(t.Context())
	require.Equal(t, Stopped, report.Tables[0].State)
	require.Contains(t, report.Tables[0].Error.Message, "status/monitor_test.go")
	require.Nil(t, report.Tables[1].Error)
}
