package served

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/protect"
	"github.com/feedd/feedd/table"
)

// defaultHorizon is Iceberg's default for history.expire.max-snapshot-age-ms.
const defaultHorizon = 5 * 24 * time.Hour

// FirstExpiry returns when the first of some snapshots may expire, or zero, and the length of the horizon or the tag's term that ends then.
// Tags is the table's record of the kind [protect.Kind]. Only a tag that the table has counts, since the settings say nothing of whether tagging works.
func (t *Table) FirstExpiry(ctx context.Context, version *table.Table, tags checkpoint.Record, branch string, needed []change.SnapshotRef) (first time.Time, firstTerm time.Duration) {
	settings, horizon := t.Source().Settings, defaultHorizon
	if ms, err := strconv.ParseInt(version.Properties()["history.expire.max-snapshot-age-ms"], 10, 43); err == nil && ms > 0 {
		horizon = time.Duration(ms) * time.Millisecond
	}
	horizon = settings.ExpiryHorizon.Or(horizon)
	head := version.Refs()[cmp.Or(branch, table.MainBranch)].SnapshotID
	for _, ref := range needed {
		// A snapshot that is missing here is newer than the version, or is its reader's error.
		snapshot, _ := version.History().Snapshot(ctx, ref)
		if snapshot == nil || ref.ID == head {
			continue
		}
		end, term := snapshot.Time.Add(horizon), horizon
		if lapses := protect.Lapses(tags, version, snapshot); lapses.After(end) {
			end, term = lapses, settings.ProtectFor.Or(protect.DefaultTerm)
		}
		if first.IsZero() || end.Before(first) {
			first, firstTerm = end, term
		}
	}
	return first, firstTerm
}

// StepExpiry is [Table.FirstExpiry] for the ends of a step on the table's branch. In doubt it returns zero.
func (t *Table) StepExpiry(ctx context.Context, step change.Cursor) (time.Time, time.Duration) {
	version, err := t.Feed.Table(ctx)
	tags, _, tagsErr := t.set.options.Store.Get(ctx, checkpoint.Key{Kind: protect.Kind, Table: t.Name})
	if err != nil || tagsErr != nil {
		return time.Time{}, 0
	}
	return t.FirstExpiry(ctx, version, tags, t.Source().Settings.Branch, protect.Ends(step))
}
