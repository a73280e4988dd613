package testserver

import (
	"context"
	"iter"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/encoding/jsonl"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/testkit/tablewriter"
)

// Table is a served table. The server sees what is written to it only after [Table.Publish].
type Table struct {
	Feed *feed.Feed

	t       testing.TB
	writer  *tablewriter.Writer
	mu      sync.Mutex
	version *table.Table
	changed chan struct{}
}

// Add serves the writer's table as it is now.
func (s *Server) Add(name string, writer *tablewriter.Writer, defaults feed.Options) *Table {
	served := &Table{t: s.t, writer: writer, changed: make(chan struct{})}
	served.Publish()
	served.Feed = feed.New(name, served, s.engine, defaults)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.feeds[name] = served.Feed
	return served
}

// Publish hands the feed the table's newest version.
func (t *Table) Publish() {
	version, err := table.Open(t.t.Context(), t.writer.MetadataFile(), table.Options{})
	require.NoError(t.t, err)
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.changed)
	t.version, t.changed = version, make(chan struct{})
}

// Current implements [feed.Source].
func (t *Table) Current(ctx context.Context) (*table.Table, error) { return t.Next(ctx, nil) }

// Refresh implements [feed.Source].
func (t *Table) Refresh(ctx context.Context) (*table.Table, error) { return t.Next(ctx, nil) }

// Polled implements [feed.Poller], as if the table were polled at each call.
func (t *Table) Polled() (*table.Table, time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.version, time.Now()
}

// Next implements [feed.Source].
func (t *Table) Next(ctx context.Context, after *table.Table) (*table.Table, error) {
	for {
		t.mu.Lock()
		version, changed := t.version, t.changed
		t.mu.Unlock()
		if version != after {
			return version, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Expected returns the feed from a position to the head as JSON lines, read without any transport.
func (t *Table) Expected(from feed.Position) []string {
	options := t.Feed.Defaults()
	options.From = from
	reader, err := t.Feed.Open(t.t.Context(), options)
	require.NoError(t.t, err)
	defer reader.Close()
	return AllLines(t.t, reader.Events(t.t.Context()))
}

// AllLines returns the [Lines] of a feed that must end without an error.
func AllLines(t testing.TB, events iter.Seq2[change.Event, error]) (lines []string) {
	for e, err := range events {
		require.NoError(t, err)
		lines = append(lines, Lines(t, e)...)
	}
	return lines
}

// Lines returns an event as JSON, a line for each row, so that feeds compare equal however they were cut into batches.
func Lines(t testing.TB, e change.Event) []string {
	var encoder jsonl.Encoder
	lines := make([]string, e.Len())
	for row := range lines {
		var line []byte
		var err error
		if e.IsRows() {
			line, err = encoder.AppendRow(nil, e, row)
		} else {
			line, err = encoder.Append(nil, e)
		}
		require.NoError(t, err)
		lines[row] = string(line)
	}
	return lines
}
