package discovery

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/watcher"
)

const (
	defaultInterval = 30 * time.Second
	listingTimeout  = 5 * time.Minute
	// absencesToLeave is how many complete listings in a row must lack a table, since one may come from a lagging replica.
	absencesToLeave = 2
	// leastAbsence is how long it must have been missing, since nudges can bring listings close together.
	leastAbsence = 5 * time.Second
)

// Job says what [Follow] is to follow.
type Job struct {
	Catalog  watcher.Catalog
	Patterns names.Patterns
	Interval time.Duration
	// Nudges asks for a listing at once.
	Nudges <-chan struct{}
	Logger *slog.Logger

	// Listed is called after each listing, with all the tables that are known and the error that kept it from being complete.
	// A table leaves them once it is dropped or renamed, and never through a listing that fails.
	Listed func(tables []watcher.Name, err error)
}

type follower struct {
	Job
	found  map[string]*knownTable
	others map[string]bool
	err    error
}

type knownTable struct {
	name     watcher.Name
	absences int
	missedAt time.Time
}

// Follow lists the catalog now and then again and again, until ctx ends. It logs each view
// or table of another format that the patterns choose, once.
func Follow(ctx context.Context, job Job) {
	job.Interval = cmp.Or(job.Interval, defaultInterval)
	job.Logger = cmp.Or(job.Logger, slog.New(slog.DiscardHandler))
	f := follower{Job: job, found: map[string]*knownTable{}}
	for backoff := (retry.Policy{First: min(time.Second, job.Interval), Longest: job.Interval}).Start(); ; {
		if err := panics.Contain(func() { f.listOnce(ctx) }); err != nil {
			f.err = err
			f.Logger.Error("a listing was not taken in", "error", err)
		}
		wait := job.Interval + rand.N(job.Interval/10+1)
		if f.err == nil {
			backoff.Reset()
		} else {
			wait, _ = backoff.Next(f.err)
		}
		select {
		case <-ctx.Done():
			return
		case <-job.Nudges:
		case <-time.After(wait):
		}
	}
}

func (f *follower) listOnce(ctx context.Context) {
	bounded, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	listed, err := List(bounded, f.Catalog, f.Patterns)
	if ctx.Err() != nil {
		return
	}
	if err != nil && f.err == nil {
		f.Logger.Warn("the catalog cannot be listed", "error", err)
	}
	f.err = err
	present := map[string]bool{}
	for _, name := range listed {
		key := keyOf(name.Parts())
		present[key] = true
		f.found[key] = &knownTable{name: name}
	}
	if err == nil {
		f.countAbsences(present)
		f.reportOthers(bounded)
	}
	var tables []watcher.Name
	for _, key := range slices.Sorted(maps.Keys(f.found)) {
		tables = append(tables, f.found[key].name)
	}
	f.Listed(tables, err)
}

func (f *follower) countAbsences(present map[string]bool) {
	for key, known := range f.found {
		if present[key] {
			continue
		}
		if known.absences++; known.absences == 1 {
			known.missedAt = time.Now()
		}
		if known.absences >= absencesToLeave && time.Since(known.missedAt) >= leastAbsence {
			delete(f.found, key)
		}
	}
}

func (f *follower) reportOthers(ctx context.Context) {
	// Nothing depends on these, so a user who may not list views loses only the log lines.
	listed, err := Others(ctx, f.Catalog, f.Patterns)
	if err != nil {
		return
	}
	others := map[string]bool{}
	for _, name := range listed {
		key := keyOf(name.Parts())
		if others[key] = true; !f.others[key] {
			f.Logger.Info("skipping a view or a table that is not Iceberg", "table", name.String())
		}
	}
	f.others = others
}

func keyOf(parts []string) string { return strings.Join(parts, "\x00") }
