// Package digest remembers which files a snapshot had, so that a reader can go on from it once it has expired.
//
// A child's manifests say what it added, but cannot prove that it removed nothing. Its files less its additions are the
// parent's exactly if they have the parent's digest, and then they stand in for the parent.
package digest

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/table"
)

const (
	// remembered is enough for the readers near the head. A durable one brings its own digests back.
	remembered        = 64
	parallelManifests = 16
)

// Digest is what is kept of one snapshot. Journals store it, so the way that Files is computed never changes.
type Digest struct {
	Table     uuid.UUID `json:"table"`
	Snapshot  int64     `json:"snapshot_id,string"`
	Millis    int64     `json:"timestamp_ms"`
	Operation string    `json:"operation"`
	SchemaID  int       `json:"schema_id"`
	// Files is the sum of a hash of each live file.
	Files uint64 `json:"files,string"`
}

// Names reports whether the digest is of a snapshot with that ID in that table.
func (d Digest) Names(table [16]byte, ref change.SnapshotRef) bool {
	return d.Table == table && ref.Valid && d.Snapshot == ref.ID
}

func (d Digest) isOf(s *table.Snapshot) bool {
	return d.Names(s.Table.UUID(), s.Ref) && d.Millis == s.Time.UnixMilli()
}

// Set is the digests of one table's latest snapshots. It is safe for concurrent use.
type Set struct {
	manifests *table.Manifests
	// One reader sums at a time, and the others take its answer. It guards carried.
	lock *semaphore.Weighted
	// carried has the sum of the files that a snapshot did not add, by its manifest list.
	carried map[string]uint64

	mu    sync.Mutex
	known []Digest // oldest first
}

// NewSet returns an empty set.
func NewSet(manifests *table.Manifests) *Set {
	return &Set{manifests: manifests, lock: semaphore.NewWeighted(1), carried: map[string]uint64{}}
}

// Add makes digests the newest.
func (s *Set) Add(digests ...Digest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known = append(slices.DeleteFunc(s.known, func(d Digest) bool { return slices.Contains(digests, d) }), digests...)
	s.known = s.known[max(0, len(s.known)-remembered):]
}

// Find returns the digests that pass a test, newest first.
func (s *Set) Find(wanted func(Digest) bool) (found []Digest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range slices.Backward(s.known) {
		if wanted(d) {
			found = append(found, d)
		}
	}
	return found
}

// Note adds a snapshot's digest. It reads only the manifests that the snapshot does not share with one whose digest is known.
func (s *Set) Note(ctx context.Context, snapshot *table.Snapshot) error {
	isKnown := func() bool { return len(s.Find(func(d Digest) bool { return d.isOf(snapshot) })) > 0 }
	if isKnown() {
		return nil
	}
	if err := s.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.lock.Release(1)
	if isKnown() {
		return nil
	}
	base, sum := s.nearest(snapshot)
	more, err := s.difference(ctx, base, snapshot)
	if err == nil {
		s.Add(Digest{
			Table: snapshot.Table.UUID(), Snapshot: snapshot.Ref.ID, Millis: snapshot.Time.UnixMilli(),
			Operation: snapshot.Operation, SchemaID: snapshot.Schema.ID, Files: sum + more,
		})
	}
	return err
}

// nearest returns the latest snapshot of the same version whose sum is known, or nil and the sum of no files.
func (s *Set) nearest(to *table.Snapshot) (base *table.Snapshot, sum uint64) {
	known := map[int64]Digest{}
	for _, d := range slices.Backward(s.Find(func(Digest) bool { return true })) {
		known[d.Snapshot] = d
	}
	// The table's history may search a folder for each snapshot that has expired.
	for _, other := range to.Table.Snapshots() {
		if d, ok := known[other.Ref.ID]; ok && d.isOf(other) && (base == nil || other.Time.After(base.Time)) {
			base, sum = other, d.Files
		}
	}
	return base, sum
}

// Restore returns a stand-in for an expired snapshot, or nil unless one of its children has all its files.
func (s *Set) Restore(ctx context.Context, version *table.Table, ref change.SnapshotRef) (*table.Snapshot, error) {
	for _, d := range s.Find(func(d Digest) bool { return d.Names(version.UUID(), ref) }) {
		for _, child := range version.Snapshots() {
			if !child.Parent.Same(ref) {
				continue
			}
			parent := child.WithoutAdditions()
			sum, err := s.sumCarried(ctx, parent)
			if ctx.Err() != nil || change.ReasonOf(err) == change.Unavailable {
				return nil, err
			}
			if err != nil || sum != d.Files {
				continue
			}
			parent.Time, parent.Operation = time.UnixMilli(d.Millis).UTC(), d.Operation
			if schema, known := version.SchemaByID(d.SchemaID); known {
				parent.Schema = schema
			}
			return parent, nil
		}
	}
	return nil, nil
}

func (s *Set) sumCarried(ctx context.Context, parent *table.Snapshot) (uint64, error) {
	if err := s.lock.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer s.lock.Release(1)
	if sum, known := s.carried[parent.ManifestList()]; known {
		return sum, nil
	}
	if len(s.carried) == remembered {
		clear(s.carried)
	}
	sum, err := s.difference(ctx, nil, parent)
	if err == nil && parent.ManifestList() != "" {
		s.carried[parent.ManifestList()] = sum
	}
	return sum, err
}

// difference returns what turns the sum of one snapshot, which may be nil, into that of another.
func (s *Set) difference(ctx context.Context, from, to *table.Snapshot) (uint64, error) {
	// A manifest counts as often as it is listed, as in a scan.
	times := map[table.Manifest]int64{}
	for i, snapshot := range []*table.Snapshot{from, to} {
		list, err := s.manifests.List(ctx, snapshot)
		if err != nil {
			return 0, err
		}
		for _, manifest := range list {
			times[manifest] += int64(2*i - 1)
		}
	}
	var total atomic.Uint64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelManifests)
	for manifest, n := range times {
		if n == 0 {
			continue
		}
		group.Go(panics.Task(func() error {
			files, err := s.manifests.Files(ctx, to, manifest)
			total.Add(uint64(n) * sumOf(files))
			return err
		}))
	}
	err := group.Wait()
	return total.Load(), err
}

func sumOf(files []table.File) (sum uint64) {
	const odd = 0x9e3779b97f4a7c15
	for i := range files {
		f := &files[i]
		sum += xxh3.HashStringSeed(f.Path, (uint64(f.Sequence)*odd+uint64(f.Offset))*odd+uint64(f.Content))
	}
	return sum
}
