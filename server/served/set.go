// Package served keeps the tables that a server serves in step with its settings and its catalogs.
//
// A [Set] resolves the settings to sources, lists the patterns among them again and
// again, and gives each table a watch, a feed, a brake and its tasks. Nothing that
// one table suffers reaches another.
package served

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/server/cluster"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/served/nudge"
	"github.com/feedd/feedd/server/sources"
	"github.com/feedd/feedd/watcher"
)

// Options are what a set's tables share.
type Options struct {
	Engine *differ.Engine
	Store  checkpoint.Store
	Member cluster.Member
	// Edits has a task that has stopped tried again at once. It may be nil.
	Edits *journal.Edits
	// Tasks returns the work to do for a table under the settings.
	Tasks func(*Table, config.Config) []Task
	// RequestsPerSecond caps the polls of all tables together.
	RequestsPerSecond float64
	Logger            *slog.Logger
}

// Set is the served tables. It is safe for concurrent use.
type Set struct {
	options Options
	watcher *watcher.Watcher

	// applying orders Apply and Close. changing orders changes to the tables, and guards the fields below it.
	applying, changing sync.Mutex
	catalogs           *sources.Catalogs
	settings           config.Config
	searches           []*search

	// entries are replaced under the changing lock.
	entries atomic.Pointer[entries]
	// checkpointNames is the last listing of the checkpoints: the names that each table has some under.
	checkpointNames struct {
		lock  *semaphore.Weighted
		began time.Time
		names map[[16]byte][]string
	}

	mu       sync.RWMutex
	tables   map[string]*Table
	problems []Problem
	departed []Problem
	nudges   []chan<- struct{}
}

// Problem is a pattern that cannot be listed, or a table that is left out or has gone.
type Problem struct {
	// Name is the table's or the pattern's.
	Name  string
	Err   error
	Since time.Time
}

// New returns a set without tables.
func New(options Options) *Set {
	s := &Set{
		options: options, catalogs: sources.NewCatalogs(), tables: map[string]*Table{},
		watcher: watcher.New(watcher.Options{RequestsPerSecond: options.RequestsPerSecond, Logger: options.Logger}),
	}
	s.entries.Store(&entries{})
	s.checkpointNames.lock = semaphore.NewWeighted(1)
	return s
}

// Apply makes the settings the set's own, or changes nothing and says what it or check finds wrong with them.
// It does not wait for a catalog. Tables that stay keep their subscribers.
func (s *Set) Apply(ctx context.Context, settings config.Config, check func([]sources.Source) error) error {
	s.applying.Lock()
	defer s.applying.Unlock()
	all, err := s.catalogs.All(ctx, settings)
	if err == nil {
		err = check(all)
	}
	if err != nil {
		s.catalogs.Keep(s.entries.Load().sources)
		return err
	}
	s.stopSearches()
	s.changing.Lock()
	defer s.changing.Unlock()
	s.settings = settings
	s.entries.Store(s.entries.Load().succeededBy(all))
	s.startSearches()
	s.reconcile(true)
	s.catalogs.Keep(all)
	return nil
}

// Close stops every table.
func (s *Set) Close() {
	s.applying.Lock()
	defer s.applying.Unlock()
	s.stopSearches()
	s.changing.Lock()
	defer s.changing.Unlock()
	var closing sync.WaitGroup
	for _, t := range s.Tables() {
		closing.Go(func() { t.close(change.Errorf(change.Unavailable, "the server is shutting down")) })
	}
	closing.Wait()
	s.catalogs.Close()
}

// Tables returns the tables in order of name.
func (s *Set) Tables() []*Table {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.SortedFunc(maps.Values(s.tables), func(a, b *Table) int { return cmp.Compare(a.Name, b.Name) })
}

// Table finds a table by its served name.
func (s *Set) Table(name string) (*Table, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	t, ok := s.tables[name]
	return t, ok
}

// Feeds returns the tables' feeds.
func (s *Set) Feeds() []*feed.Feed {
	var feeds []*feed.Feed
	for _, t := range s.Tables() {
		feeds = append(feeds, t.Feed)
	}
	return feeds
}

// Feed finds a table's feed.
func (s *Set) Feed(name string) (*feed.Feed, bool) {
	if t, ok := s.Table(name); ok {
		return t.Feed, true
	}
	return nil, false
}

// Problems returns what is wrong outside the served tables, and the tables that left within the last day.
func (s *Set) Problems() []Problem {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.DeleteFunc(slices.Concat(s.problems, s.departed), func(p Problem) bool {
		return isDeparture(p) && (s.tables[p.Name] != nil || time.Since(p.Since) > departureShownFor)
	})
}

// Nudge polls at once the tables that it names, and those to which its files may belong.
// For a name that is not served, it has the patterns listed again.
func (s *Set) Nudge(asked nudge.Nudge) {
	for _, name := range asked.Tables {
		if t, ok := s.Table(name); ok {
			t.Watch().Nudge()
		} else {
			s.nudgeSearches()
		}
	}
	for _, path := range asked.Paths {
		s.watcher.NudgePath(path)
	}
}

func (s *Set) nudgeSearches() {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, nudges := range s.nudges {
		select {
		case nudges <- struct{}{}:
		default:
		}
	}
}
