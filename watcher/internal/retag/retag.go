// Package retag changes a table's tags and nothing else.
//
// A metadata file goes in and its successor comes out. Fields that it does
// not change keep their JSON text, so unknown ones and 64-bit numbers survive.
// Making the successor current is the catalog's part.
package retag

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
)

// Request is a call of [watcher.Tagger.SetTags].
type Request struct {
	Name   watcher.Name
	UUID   [16]byte
	Add    map[string]watcher.Tag
	Remove []string
}

// Changes are the parts of a request that one version of the table still needs, in order of name.
type Changes struct {
	Set    []Ref
	Remove []string
}

// Ref is a tag as metadata files and the REST protocol write it.
type Ref struct {
	Name     string `json:"-"`
	Snapshot int64  `json:"snapshot-id"`
	Type     string `json:"type"`
	MaxAgeMS int64  `json:"max-ref-age-ms,omitempty"`
}

// None reports whether the table is already as the request wants it.
func (c Changes) None() bool { return len(c.Set) == 0 && len(c.Remove) == 0 }

// Plan checks a request against a version of the table. A name that is both added and removed is added.
func (r Request) Plan(current *table.Table) (Changes, error) {
	if current.UUID() != r.UUID {
		return Changes{}, change.Errorf(change.TableReplaced, "table %q %w, so its tags were left alone", r.Name, watcher.ErrReplaced)
	}
	if len(r.Add) > 0 && watcher.InS3Tables(current) {
		return Changes{}, watcher.S3TablesError(r.Name)
	}
	var changes Changes
	for _, name := range slices.Sorted(maps.Keys(r.Add)) {
		tag := r.Add[name]
		old, exists := current.Refs()[name]
		switch {
		case exists && !old.Tag || name == table.MainBranch:
			return Changes{}, change.Errorf(change.InvalidArgument, "table %q has a branch %q, which a tag cannot replace", r.Name, name)
		case !slices.ContainsFunc(current.Snapshots(), func(s *table.Snapshot) bool { return s.Ref.ID == tag.Snapshot }):
			return Changes{}, change.Errorf(change.LostHistory, "table %q no longer has snapshot %d, so it cannot be tagged", r.Name, tag.Snapshot)
		case !exists || old.SnapshotID != tag.Snapshot || old.MaxAge.Milliseconds() != tag.MaxAge.Milliseconds():
			changes.Set = append(changes.Set, Ref{Name: name, Snapshot: tag.Snapshot, Type: "tag", MaxAgeMS: tag.MaxAge.Milliseconds()})
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.Remove))) {
		if _, added := r.Add[name]; !added && current.Refs()[name].Tag {
			changes.Remove = append(changes.Remove, name)
		}
	}
	return changes, nil
}

// ErrLostRace is what an attempt returns when another writer committed first.
var ErrLostRace = errors.New("another writer committed first")

var races = retry.Policy{First: 20 * time.Millisecond, Longest: time.Second, Attempts: 12}

// Retry repeats an attempt while it ends in [ErrLostRace].
func (r Request) Retry(ctx context.Context, attempt func() error) error {
	lost := func(err error) bool { return errors.Is(err, ErrLostRace) }
	err := races.While(ctx, lost, attempt)
	if lost(err) {
		return change.Errorf(change.Unavailable, "table %q: its tags could not be set in %d attempts, since each time %w", r.Name, races.Attempts, err)
	}
	return err
}
