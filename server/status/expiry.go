package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/protect"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/table"
)

// measureExpiry gives a reader the time until a snapshot that it needs may expire. It is at risk in the second half of that snapshot's stay.
func (s *survey) measureExpiry(ctx context.Context, reader *Reader, branch string, lag feed.Lag, needed []change.SnapshotRef) {
	end, stay := s.firstExpiry(ctx, branch, needed)
	if end.IsZero() {
		return
	}
	left := time.Until(end)
	reader.ExpiresInSeconds = new(left.Seconds())
	// A reader at the head needs other snapshots only for steps that were undone and not acknowledged.
	if late := lag.Commits == 0 || lag.Behind > min(behindAfter, stay/4); !late || left >= stay/2 {
		return
	}
	advice := "let it catch up, keep snapshots longer, or set protect: true"
	if s.Source().Settings.Protected() {
		advice = "let it catch up, or keep snapshots longer"
	}
	reader.warn(fmt.Sprintf("the snapshot that it needs may expire %s: %s", within(left), advice))
}

// firstExpiry returns when the first of the snapshots may expire, or zero, and the length of the horizon or the tag's term that ends then.
// Only a tag that the table has counts, since the settings say nothing of whether tagging works.
func (s *survey) firstExpiry(ctx context.Context, branch string, needed []change.SnapshotRef) (first time.Time, stay time.Duration) {
	var tags checkpoint.Record
	if at := slices.IndexFunc(s.records, func(r checkpoint.Record) bool { return r.Kind == protect.Kind }); at >= 0 {
		tags = s.records[at]
	}
	head := s.version.Refs()[cmp.Or(branch, table.MainBranch)].SnapshotID
	for _, ref := range needed {
		// The lag was measured on this version or a later one, so a snapshot that is missing here is new.
		snapshot, _ := s.version.History().Snapshot(ctx, ref)
		if snapshot == nil || ref.ID == head {
			continue
		}
		end, term := snapshot.Time.Add(s.horizon), s.horizon
		if lapses := protect.Lapses(tags, s.version, snapshot); lapses.After(end) {
			end, term = lapses, s.Source().Settings.ProtectFor.Or(protect.DefaultTerm)
		}
		if first.IsZero() || end.Before(first) {
			first, stay = end, term
		}
	}
	return first, stay
}
