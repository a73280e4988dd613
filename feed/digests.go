package feed

import (
	"context"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed/internal/digest"
	"github.com/feedd/feedd/table"
)

// Digest stands for the files of a snapshot that was a reader's head. With it, the reader goes on although
// that snapshot has expired, if the next commit only added files. A durable reader stores those of its position.
type Digest = digest.Digest

// AddDigests gives the feed digests that were stored.
func (f *Feed) AddDigests(digests []Digest) { f.digests.Add(digests...) }

// Digests returns those that are known of the snapshots that a reader at the cursor needs.
func (f *Feed) Digests(at change.Cursor) []Digest {
	found := f.digests.Find(func(d Digest) bool {
		return d.Millis <= at.CommitMillis && (d.Names(at.Table, at.To) || !at.Done && d.Names(at.Table, at.From))
	})
	slices.Reverse(found)
	return found
}

// NoteHead works out the digest of an idle reader's snapshot, as waiting for a commit would.
func (r *Reader) NoteHead(ctx context.Context) {
	head, _ := r.planner.Snapshot(ctx, r.journal.At.To)
	r.noteDigest(ctx, head)
}

// noteDigest does without the digest after a fault. The reader then needs the snapshot itself.
func (r *Reader) noteDigest(ctx context.Context, head *table.Snapshot) {
	if head == nil || r.planner.Version.HasCatalogHistory() || r.planner.Bounded {
		return
	}
	if err := r.feed.digests.Note(ctx, head); err != nil {
		r.options.Logger.Debug("the head's files have no digest", "table", r.feed.name, "error", r.explain(err))
	}
}
