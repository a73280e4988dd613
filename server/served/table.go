package served

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/brake"
	"github.com/feedd/feedd/delivery/protect"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/server/sources"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
)

// Table is one served table. It is safe for concurrent use.
type Table struct {
	Name  string
	Feed  *feed.Feed
	Brake *brake.Brake

	set           *Set
	guard         *protect.Guard
	withholdCheck atomic.Pointer[withholdCheck]
	// closed is why the table is no longer served.
	closed atomic.Pointer[error]
	// soughtSince is set while the first tasks are made of a table that a pattern has found late: since when it was looked for.
	soughtSince time.Time

	mu      sync.Mutex
	source  sources.Source
	watch   *watcher.Watch
	workers []*worker
}

func (s *Set) newTable(source sources.Source) *Table {
	t := &Table{Name: source.Name, Brake: brake.New(s.options.Store, source.Name), set: s}
	t.Feed = feed.New(source.Name, versions{t}, s.options.Engine, feed.Options{})
	t.Feed.Remember(s.options.Store)
	t.guard = protect.New(t.Feed, s.options.Store, t.protectTarget, t.positions)
	return t
}

// Source returns where the table is, and its settings.
func (t *Table) Source() sources.Source {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.source
}

// Watch returns what polls the table now. A reload may replace it.
func (t *Table) Watch() *watcher.Watch {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.watch
}

// Gate returns the gate for one of the table's durable readers: the brake, then the tags.
func (t *Table) Gate(reader checkpoint.Key) feed.Gate {
	held := t.Brake.Gate(brake.Rule{Limit: t.maxStepRows, Logger: t.set.options.Logger})
	return func(ctx context.Context, plan feed.Plan) (feed.Decision, error) {
		decision, err := held(ctx, plan)
		if err == nil && decision == feed.Proceed && t.Source().Settings.Protected() {
			err = t.guard.Cover(ctx, reader, plan.Start)
		}
		return decision, err
	}
}

func (t *Table) protectTarget() protect.Target {
	source := t.Source()
	owned := slices.ContainsFunc(t.Tasks(), func(task TaskStatus) bool { return task.Owned })
	return protect.Target{
		Catalog: source.Catalog, Name: source.Table, Term: source.Settings.ProtectFor.Or(protect.DefaultTerm), Guest: !owned, Refresh: versions{t}.Refresh,
	}
}

func (t *Table) keepTags(ctx context.Context, report func(Report)) error {
	failing := false
	return t.guard.Run(ctx, func(err error) {
		if err != nil && !failing {
			t.set.options.Logger.Warn("tagging will be tried again", "table", t.Name, "error", err)
		}
		failing = err != nil
		report(Report{Status: delivery.Status{Working: err == nil, Retrying: err}})
	})
}

// tasks returns the server's tasks for the table, and its own.
func (t *Table) tasks() []Task {
	tasks := t.set.options.Tasks(t, t.set.settings)
	if t.Source().Settings.Protected() {
		tasks = append(tasks, Task{Key: checkpoint.Key{Kind: protect.Kind, Table: t.Name}, Run: t.keepTags})
	}
	if len(t.Source().Settings.Withhold) > 0 {
		tasks = append(tasks, Task{Key: checkpoint.Key{Kind: feed.KindWithheld, Table: t.Name}, Run: t.bindWithheld})
	}
	return tasks
}

func (t *Table) maxStepRows() int64 { return t.Source().Settings.MaxStepRows }

// DurableGate returns the gate of a named subscription.
func (s *Set) DurableGate(reader checkpoint.Key) feed.Gate {
	if t, ok := s.Table(reader.Table); ok {
		return t.Gate(reader)
	}
	return nil
}

// Pin tags a named subscription's position, if its table is protected.
func (s *Set) Pin(ctx context.Context, table string, position change.Cursor) error {
	if t, ok := s.Table(table); ok && t.Source().Settings.Protected() {
		return t.guard.Pin(ctx, position)
	}
	return nil
}

// canBecome reports whether the table's readers may carry on under the new source.
func (t *Table) canBecome(source sources.Source) bool {
	old := t.Source().Settings
	return slices.Equal(old.Withhold, source.Settings.Withhold) && old.Branch == source.Settings.Branch
}

// configure moves the table to a source without ending its subscribers' streams.
func (t *Table) configure(source sources.Source) {
	// The settings were checked when they were read.
	defaults, _ := source.Settings.Options()
	defaults.From, defaults.Logger = feed.Position{}, t.set.options.Logger
	defaults.Gate = t.Brake.Gate(brake.Rule{Limit: t.maxStepRows, OnlyLive: true, Logger: defaults.Logger})
	t.Feed.SetDefaults(defaults)

	t.mu.Lock()
	old, watch := t.source, t.watch
	t.source = source
	moved := watch == nil || old.Catalog != source.Catalog || !old.Table.Equal(source.Table) || old.Settings.Poll != source.Settings.Poll
	if moved && watch != nil && old.Origin == source.Origin && old.Table.Equal(source.Table) {
		t.watch = watch.Successor(source.Catalog, time.Duration(source.Settings.Poll))
	} else if moved {
		t.watch = t.set.watcher.Watch(source.Catalog, source.Table, time.Duration(source.Settings.Poll))
	}
	t.mu.Unlock()
	if moved && watch != nil {
		watch.Close()
	}
}

func (t *Table) close(cause error) {
	t.assign(nil)
	t.closed.Store(&cause)
	t.Feed.Close(cause)
	t.Watch().Close()
}

// versions is a feed's source that carries on when the table's watch is replaced. It hands out no version that [Table.checkWithheld] refuses.
type versions struct{ table *Table }

func (v versions) ask(ctx context.Context, question func(*watcher.Watch) (*table.Table, error)) (*table.Table, error) {
	for {
		watch := v.table.Watch()
		version, err := question(watch)
		// The watch may end before the reader hears of the feed's end, and does not know why.
		if cause := v.table.closed.Load(); err != nil && cause != nil {
			return nil, *cause
		}
		if err != nil && watch != v.table.Watch() {
			continue
		}
		if err == nil {
			err = v.table.checkWithheld(ctx, version.UUID())
		}
		if err != nil {
			return nil, err
		}
		return version, nil
	}
}

func (v versions) Polled() (*table.Table, time.Time) { return v.table.Watch().Polled() }

func (v versions) Current(ctx context.Context) (*table.Table, error) {
	return v.ask(ctx, func(watch *watcher.Watch) (*table.Table, error) { return watch.Current(ctx) })
}

func (v versions) Next(ctx context.Context, after *table.Table) (*table.Table, error) {
	return v.ask(ctx, func(watch *watcher.Watch) (*table.Table, error) { return watch.Next(ctx, after) })
}

func (v versions) Refresh(ctx context.Context) (*table.Table, error) {
	return v.ask(ctx, func(watch *watcher.Watch) (*table.Table, error) { return watch.Refresh(ctx) })
}
