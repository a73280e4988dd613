package served

import (
	"context"
	"sync"
	"time"

	"github.com/feedd/feedd/server/sources"
	"github.com/feedd/feedd/server/sources/discovery"
	"github.com/feedd/feedd/watcher"
)

// search keeps listing one pattern. The set's changing lock guards what it has found.
type search struct {
	sources.Source
	stop context.CancelFunc
	done chan struct{}
	// tried is closed after the first listing, however it went.
	tried chan struct{}

	// found is keyed by quoted names, since two tables may have one served name.
	found map[string]watcher.Name
	// looked is set by the first listing, and complete by the first without an error.
	looked, complete bool
	problem          Problem
}

func (s *Set) startSearches() {
	var nudges []chan<- struct{}
	s.searches = nil
	for _, source := range s.entries.Load().sources {
		if source.IsPattern() {
			nudge := make(chan struct{}, 1)
			s.searches, nudges = append(s.searches, s.startSearch(source, nudge)), append(nudges, nudge)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nudges = nudges
}

func (s *Set) startSearch(source sources.Source, nudges <-chan struct{}) *search {
	ctx, stop := context.WithCancel(context.Background())
	started := &search{Source: source, stop: stop, done: make(chan struct{}), tried: make(chan struct{}), found: map[string]watcher.Name{}}
	// What was served before a reload stays until the pattern has been listed.
	for _, t := range s.Tables() {
		if old := t.Source(); source.Covers(t.Name) && old.Origin == source.Origin && source.Match(old.Table).Name == t.Name {
			started.found[old.Table.Quoted()] = old.Table
		}
	}
	tried := sync.OnceFunc(func() { close(started.tried) })
	job := discovery.Job{
		Catalog: source.Catalog, Patterns: source.Patterns, Interval: time.Duration(s.settings.DiscoverEvery), Nudges: nudges,
		Logger: s.options.Logger.With("pattern", source.Name),
		Listed: func(found []watcher.Name, err error) {
			s.listed(started, found, err)
			tried()
		},
	}
	go func() {
		defer close(started.done)
		discovery.Follow(ctx, job)
	}()
	return started
}

func (s *Set) listed(by *search, found []watcher.Name, err error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	if err == nil && !by.complete && len(found) == 0 {
		s.options.Logger.Warn("no table matches yet", "pattern", by.Name, "catalog", by.Origin)
	}
	if by.complete = by.complete || err == nil; by.complete {
		clear(by.found)
	}
	for _, name := range found {
		by.found[name.Quoted()] = name
	}
	if by.problem.Err == nil {
		by.problem = Problem{Name: by.Name, Since: time.Now()}
	}
	by.problem.Err = err
	s.reconcile(false)
	by.looked = true
}

// stopSearches is called without the changing lock, which a search may be waiting for.
func (s *Set) stopSearches() {
	for _, running := range s.searches {
		running.stop()
	}
	for _, running := range s.searches {
		<-running.done
	}
}

// Settle waits until each pattern has been listed and each table probed, or ctx ends. It returns their errors, and how many tables work.
func (s *Set) Settle(ctx context.Context, probe func(context.Context, *Table) error) (working int, problems []Problem) {
	s.applying.Lock()
	searches := s.searches
	s.applying.Unlock()
	for _, running := range searches {
		select {
		case <-running.tried:
		case <-ctx.Done():
		}
	}
	problems = s.Problems()
	for _, t := range s.Tables() {
		if err := probe(ctx, t); err == nil {
			working++
		} else {
			problems = append(problems, Problem{Name: t.Name, Err: err})
		}
	}
	return working, problems
}
