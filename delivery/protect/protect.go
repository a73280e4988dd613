// Package protect keeps the snapshots that durable readers need from expiry, by tagging them in the table.
//
// Both ends of a step are tagged before a reader gets any of it, and a tag goes once
// every reader is past. Each has a maximum age, so a feedd that is gone pins nothing for ever.
package protect

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
)

// Kind is the kind of the record that names a table's tags.
const Kind = "protect"

// DefaultTerm is how long a tag protects its snapshot, unless the settings say otherwise.
const DefaultTerm = 7 * 24 * time.Hour

const (
	sweepEvery      = 30 * time.Second
	sweepAgainAfter = 5 * time.Second
	// maxAhead is how many steps past its checkpoint a reader may have come. One that is stalled pins no more than these.
	maxAhead = 256
	// maxUnacknowledged bounds the tags of a reader that reads on and never acknowledges.
	maxUnacknowledged = 4096
	// A reader on another replica may be in a snapshot that a rollback has just undone, and no checkpoint says so yet.
	undoneGrace = 10 * time.Minute
)

// Position is what one durable reader's journal says that it needs.
type Position struct {
	Branch string
	// Cursor is zero for a journal that cannot be read. While there is one, no tag is released.
	Cursor change.Cursor
	// Unsynced are steps before Cursor that the destination may yet lose, and Pending those after it that it may have. Their tags stay, on the branch or not.
	Unsynced, Pending []change.Cursor
}

// Target is a table to protect, as it is configured now.
type Target struct {
	Catalog watcher.Catalog
	Name    watcher.Name
	Term    time.Duration
	// Guest says that this replica does not hold the table. It then releases no tag, as it cannot see how the holder's readers stand.
	Guest bool
	// Refresh returns the table as the catalog has it.
	Refresh func(context.Context) (*table.Table, error)
}

// Guard tags one table. It is safe for concurrent use.
type Guard struct {
	feed      *feed.Feed
	store     checkpoint.Store
	target    func() Target
	positions func(context.Context) ([]Position, error)

	// lock guards the fields below. It is held through catalog commits, so the wait for it must end with a context.
	lock *semaphore.Weighted
	// prefix starts the names of this deployment's tags, so that another's are left alone.
	prefix string
	// claims are the steps that this replica's readers are in.
	claims map[checkpoint.Key]change.Cursor
	// undone says since when a tagged snapshot has been off every reader's branch.
	undone    map[int64]time.Time
	committed time.Time
}

// New returns a guard that has not yet touched the table.
func New(source *feed.Feed, store checkpoint.Store, target func() Target, positions func(context.Context) ([]Position, error)) *Guard {
	return &Guard{feed: source, store: store, target: target, positions: positions, lock: semaphore.NewWeighted(1), claims: map[checkpoint.Key]change.Cursor{}}
}

// Cover returns once both ends of the reader's step are tagged.
func (g *Guard) Cover(ctx context.Context, reader checkpoint.Key, step change.Cursor) error {
	if err := g.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer g.lock.Release(1)
	// A reader that starts on the step again may have been past it, and another replica may have released the tags then.
	begun := step.Delivered > 0
	step.Delivered = 0
	if begun && g.claims[reader] == step {
		return nil
	}
	delete(g.claims, reader)
	if err := g.tagEnds(ctx, step); err != nil {
		return err
	}
	g.claims[reader] = step
	return nil
}

// Pin tags the snapshots of a position at once. They stay only if it is, or soon becomes, a reader's.
func (g *Guard) Pin(ctx context.Context, position change.Cursor) error {
	if err := g.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer g.lock.Release(1)
	return g.tagEnds(ctx, position)
}

func (g *Guard) tagEnds(ctx context.Context, at change.Cursor) error {
	if err := g.updateTags(ctx, Ends(at), false); err != nil {
		return fmt.Errorf("protecting snapshot %s from expiry: %w", at.To, err)
	}
	return nil
}

// Run tags the positions of readers that are at rest and releases what all are past, until ctx ends or a lasting error.
// It reports how each round went: with the fault that it waits out, or nil.
func (g *Guard) Run(ctx context.Context, report func(error)) error {
	for {
		pause, err := sweepEvery, g.sweep(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			pause, err = sweepAgainAfter, fmt.Errorf("protecting snapshots from expiry: %w", err)
			if change.ReasonOf(err) != change.Unavailable {
				return err
			}
		}
		report(err)
		if retry.Sleep(ctx, pause) != nil {
			return ctx.Err()
		}
	}
}

func (g *Guard) sweep(ctx context.Context) error {
	if err := g.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer g.lock.Release(1)
	// While commits keep coming, each step's own tagging releases the old ones.
	quiet := time.Since(g.committed) > sweepEvery
	for reader, claim := range g.claims {
		record, found, err := g.store.Get(ctx, reader)
		if err == nil && (!found || record.Cursor.Done && record.Cursor.To.Same(claim.To)) {
			delete(g.claims, reader)
		}
	}
	return g.updateTags(ctx, nil, quiet)
}

// updateTags tags the wanted snapshots and the readers' positions. It releases tags in the same commit, or if asked in one of its own.
func (g *Guard) updateTags(ctx context.Context, wanted []change.SnapshotRef, release bool) error {
	target := g.target()
	tagger, ok := target.Catalog.(watcher.Tagger)
	if !ok {
		return change.Errorf(change.Unsupported, "feedd cannot write tags in this kind of catalog: turn protect off")
	}
	if err := g.loadPrefix(ctx); err != nil {
		return err
	}
	version, err := g.feed.Table(ctx)
	if err != nil {
		return err
	}
	positions, err := g.positions(ctx)
	if err != nil {
		return err
	}
	add, err := g.missing(ctx, version, target.Term, wanted, positions)
	if err != nil || len(add) == 0 && !release {
		return err
	}
	var remove []string
	if !target.Guest {
		remove = g.passed(ctx, version, wanted, positions)
	}
	if len(add)+len(remove) == 0 {
		return nil
	}
	if err := tagger.SetTags(ctx, target.Name, version.UUID(), add, remove); err != nil {
		return err
	}
	g.committed = time.Now()
	_, err = target.Refresh(ctx)
	return err
}

// Ends returns the snapshots that a cursor stands on.
func Ends(cursor change.Cursor) []change.SnapshotRef {
	var refs []change.SnapshotRef
	if cursor.From.Valid && !cursor.Done {
		refs = append(refs, cursor.From)
	}
	if cursor.To.Valid {
		refs = append(refs, cursor.To)
	}
	return refs
}
