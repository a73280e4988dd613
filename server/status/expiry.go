package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/protect"
	"github.com/feedd/feedd/feed"
)

// measureExpiry gives a reader the time until a snapshot that it needs may expire. It is at risk in the second half of that snapshot's term.
func (s *tableFacts) measureExpiry(ctx context.Context, reader *Reader, branch string, lag feed.Lag, needed []change.SnapshotRef) {
	var tags checkpoint.Record
	if at := slices.IndexFunc(s.records, func(r checkpoint.Record) bool { return r.Kind == protect.Kind }); at >= 0 {
		tags = s.records[at]
	}
	end, term := s.FirstExpiry(ctx, s.version, tags, branch, needed)
	if end.IsZero() {
		return
	}
	left := time.Until(end)
	reader.ExpiresInSeconds = new(left.Seconds())
	// A reader at the head needs other snapshots only for steps that were undone and not acknowledged.
	if late := lag.Commits == 0 || lag.Behind > min(behindAfter, term/4); !late || left >= term/2 {
		return
	}
	advice := "let it catch up, keep snapshots longer, or set protect: true"
	if s.Source().Settings.Protected() {
		advice = "let it catch up, or keep snapshots longer"
	}
	reader.warn(fmt.Sprintf("the snapshot that it needs may expire %s: %s", within(left), advice))
}
