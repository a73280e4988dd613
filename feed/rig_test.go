package feed_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/internal/storage/storagetest"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/testkit/cases"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

// folder is a source that sees a table's new version only when it is refreshed.
type folder struct {
	dir   string
	store *storagetest.Faulty

	mu      sync.Mutex
	latest  *table.Table
	changed chan struct{}
	down    bool
	// refreshing, if set, takes the place of Refresh.
	refreshing func(context.Context) error
}

func (f *folder) Current(ctx context.Context) (*table.Table, error) { return f.Next(ctx, nil) }

func (f *folder) Next(ctx context.Context, after *table.Table) (*table.Table, error) {
	for {
		f.mu.Lock()
		latest, changed := f.latest, f.changed
		f.mu.Unlock()
		if latest != after {
			return latest, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (f *folder) Refresh(ctx context.Context) (*table.Table, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.refreshing != nil {
		return nil, f.refreshing(ctx)
	}
	if f.down {
		return nil, change.Errorf(change.Unavailable, "the catalog is down")
	}
	version, err := table.Open(ctx, f.dir, table.Options{Store: f.store})
	if err == nil && (f.latest == nil || f.latest.UUID() != version.UUID() || f.latest.MetadataLocation() != version.MetadataLocation()) {
		close(f.changed)
		f.latest, f.changed = version, make(chan struct{})
	}
	return f.latest, err
}

type fixture struct {
	*feed.Feed
	t      *testing.T
	source *folder
	engine *differ.Engine
}

func watch(t *testing.T, dir string) fixture {
	t.Helper()
	return watchWith(t, dir, differ.Options{})
}

func watchWith(t *testing.T, dir string, options differ.Options) fixture {
	t.Helper()
	options.Dir = t.TempDir()
	engine, err := differ.New(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	source := &folder{dir: dir, store: storagetest.NewFaulty(storage.New(storage.Options{AllowLocal: true})), changed: make(chan struct{})}
	f := fixture{feed.New("db.t", source, engine, feed.Options{}), t, source, engine}
	f.refresh()
	return f
}

func (f fixture) refresh() {
	f.t.Helper()
	_, err := f.source.Refresh(f.t.Context())
	require.NoError(f.t, err)
}

// item is one row change or one other event.
type item struct {
	op            change.Op
	before, after string
	cursor        change.Cursor
}

func (i item) String() string {
	switch i.op {
	case change.OpCommit:
		return "end of " + i.cursor.Kind.String()
	case change.OpUpdate:
		return fmt.Sprintf("update %s %s", i.before, i.after)
	case change.OpInsert, change.OpDelete:
		return fmt.Sprintf("%s %s%s", i.op, i.before, i.after)
	default:
		return i.op.String()
	}
}

func itemsOf(t *testing.T, event change.Event) []item {
	if !event.IsRows() {
		return []item{{op: event.Op, cursor: event.Cursor()}}
	}
	items := make([]item, event.Len())
	for row, op := range event.Batch.Ops {
		if items[row] = (item{op: op, cursor: event.CursorAfter(row)}); op != change.OpInsert {
			items[row].before = cases.CanonicalRow(t, event.Step.Schema, event.Batch.Before, row)
		}
		if op != change.OpDelete {
			items[row].after = cases.CanonicalRow(t, event.Step.Schema, event.Batch.After, row)
		}
	}
	return items
}

func (f fixture) tryRead(options feed.Options) (items []item, err error) {
	reader, err := f.Open(f.t.Context(), options)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for event, err := range reader.Events(f.t.Context()) {
		if err != nil {
			return items, err
		}
		items = append(items, itemsOf(f.t, event)...)
	}
	return items, nil
}

func (f fixture) read(options feed.Options) []item {
	f.t.Helper()
	items, err := f.tryRead(options)
	require.NoError(f.t, err)
	return items
}

func (f fixture) refuses(options feed.Options, reason change.Reason, saying string) {
	f.t.Helper()
	_, err := f.tryRead(options)
	require.ErrorContains(f.t, err, saying)
	require.Equal(f.t, reason, change.ReasonOf(err))
}

// follower reads on demand from a reader that follows the table.
type follower struct {
	t    *testing.T
	next func() (change.Event, error, bool)
}

func (f fixture) follow(options feed.Options) follower {
	f.t.Helper()
	options.Follow = true
	reader, err := f.Open(f.t.Context(), options)
	require.NoError(f.t, err)
	next, stop := iter.Pull2(reader.Events(f.t.Context()))
	f.t.Cleanup(func() {
		stop()
		reader.Close()
	})
	return follower{f.t, next}
}

func (f follower) step() (items []item) {
	f.t.Helper()
	for len(items) == 0 || items[len(items)-1].op != change.OpCommit {
		event, err, _ := f.next()
		require.NoError(f.t, err)
		items = append(items, itemsOf(f.t, event)...)
	}
	return items
}

func (f follower) failure() error {
	for {
		if _, err, more := f.next(); err != nil || !more {
			return err
		}
	}
}

func says(t *testing.T, items []item, want ...string) {
	t.Helper()
	require.Equal(t, want, texts(items))
}

func texts(items []item) (said []string) {
	for _, one := range items {
		said = append(said, one.String())
	}
	return said
}

func after(items []item) feed.Options {
	return feed.Options{From: feed.AtCursor(items[len(items)-1].cursor)}
}

// counting returns a table of one column, and the snapshots that added 1, 2 and so on.
func counting(t *testing.T, commits int) (*tw.Writer, []int64) {
	w := tw.New(t, tw.Options{Columns: "n int"})
	for n := range commits {
		w.Append(tw.Row{"n": n + 1})
	}
	return w, slices.Clone(w.Snapshots())
}

func editMetadata(t *testing.T, w *tw.Writer, edit func(map[string]any)) {
	text, err := os.ReadFile(w.MetadataFile())
	require.NoError(t, err)
	var metadata map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&metadata))
	edit(metadata)
	text, err = json.Marshal(metadata)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(w.MetadataFile(), text, 0o600))
}
