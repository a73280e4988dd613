package feed

import (
	"context"
	"sync"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed/internal/digest"
	"github.com/feedd/feedd/feed/internal/share"
	"github.com/feedd/feedd/feed/internal/view"
	"github.com/feedd/feedd/feed/internal/withhold"
	"github.com/feedd/feedd/table"
)

// Source hands out the versions of one table. A watcher's Watch is one.
type Source interface {
	// Current returns the newest version that is known.
	Current(ctx context.Context) (*table.Table, error)
	// Next waits for a version other than after.
	Next(ctx context.Context, after *table.Table) (*table.Table, error)
	// Refresh asks the catalog now.
	Refresh(ctx context.Context) (*table.Table, error)
}

// Fixed returns a source that has one version for ever.
func Fixed(version *table.Table) Source { return fixed{version} }

type fixed struct{ version *table.Table }

func (f fixed) Current(context.Context) (*table.Table, error) { return f.version, nil }

func (f fixed) Refresh(context.Context) (*table.Table, error) { return f.version, nil }

func (f fixed) Next(ctx context.Context, after *table.Table) (*table.Table, error) {
	if after != f.version {
		return f.version, nil
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

// Feed is one table, and the work that its readers share. It is safe for concurrent use.
type Feed struct {
	name     string
	created  time.Time
	source   Source
	engine   *differ.Engine
	diffs    *share.Diffs
	imports  *view.Imports
	digests  *digest.Set
	withheld *withhold.Keeper
	open     context.Context
	close    context.CancelCauseFunc
	mu       sync.Mutex
	defaults Options
	readers  map[*Reader]struct{}
	totals   totals
	// failures are by the two ends of a step.
	failures map[[2]change.SnapshotRef]Failure
}

// New returns the feed of the table that source watches. The name is the one that its events carry.
func New(name string, source Source, engine *differ.Engine, defaults Options) *Feed {
	f := &Feed{name: name, created: time.Now(), source: source, engine: engine, defaults: defaults, readers: map[*Reader]struct{}{}, failures: map[[2]change.SnapshotRef]Failure{}}
	f.diffs, f.imports = share.New(engine), view.NewImports(engine.Manifests())
	f.digests, f.withheld = digest.NewSet(engine.Manifests()), withhold.NewKeeper(name, nil)
	f.open, f.close = context.WithCancelCause(context.Background())
	return f
}

// Close ends every reader, and any opened later, with the given error. It does not wait for them.
func (f *Feed) Close(cause error) { f.close(cause) }

// Name returns the name that the feed's events carry.
func (f *Feed) Name() string { return f.name }

// Created returns when this process began to follow the table.
func (f *Feed) Created() time.Time { return f.created }

// Table returns the newest version of the table that is known.
func (f *Feed) Table(ctx context.Context) (*table.Table, error) { return f.source.Current(ctx) }

// Defaults returns the options that the table was configured with. A caller starts from them, and overrides what its user chose.
func (f *Feed) Defaults() Options {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.defaults
}

// SetDefaults changes what [Feed.Defaults] returns. Open readers keep their options.
func (f *Feed) SetDefaults(defaults Options) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.defaults = defaults
}
