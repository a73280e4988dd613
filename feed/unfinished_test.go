package feed_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	tw "github.com/feedd/feedd/testkit/tablewriter"
)

func TestAHeldBackfillOrResetDoesNotOutliveItsSnapshot(t *testing.T) {
	for from, want := range map[feed.Position][]string{
		feed.Current(): {"schema", one, "end of backfill"},
		feed.AtReset(): {"truncate", "schema", one, "end of reset"},
	} {
		w, ids := counting(t, 2)
		f := watch(t, w.Dir())
		gate := func(_ context.Context, plan feed.Plan) (feed.Decision, error) {
			if plan.Start.To.ID != ids[1] || plan.Waited {
				return feed.Proceed, nil
			}
			w.SetHead(ids[0])
			w.Append(tw.Row{"n": 3})
			f.refresh()
			return feed.Replan, nil
		}
		reader := f.follow(feed.Options{From: from, Gate: gate})
		says(t, reader.step(), want...)
		says(t, reader.step(), three, "end of commit")
	}
}

func TestAnUndoneBackfillComesOnlyIfItWasSentPromisedOrAskedFor(t *testing.T) {
	w, ids := counting(t, 1)
	w.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("n", 1)), tw.Append(tw.Row{"n": 2}))
	f := watch(t, w.Dir())
	begun := f.read(feed.Options{From: feed.Current()})[0].cursor
	start := begun
	start.Delivered = 0
	from := feed.AtCursor(start)
	w.SetHead(ids[0])

	says(t, f.read(feed.Options{From: from}), "schema", one, "end of backfill")
	whole := []string{"schema", two, "end of backfill", `delete {"n":2}`, one, "end of rollback"}
	says(t, f.read(feed.Options{From: feed.AtCursor(begun)}), whole[1:]...)
	says(t, f.read(feed.Options{From: from, Pending: []change.Cursor{start}}), whole...)
	says(t, f.read(feed.Options{}.Finishing(start)), whole[:3]...)
	says(t, f.read(feed.Options{From: from, To: from}), whole[:3]...)
}

func TestASkipEndsWhereTheGateSays(t *testing.T) {
	w, ids := counting(t, 1)
	f := watch(t, w.Dir())
	w.Append(tw.Row{"n": 9})
	f.refresh()
	reader, err := f.Open(t.Context(), feed.Options{From: feed.Current()})
	require.NoError(t, err)
	reader.Close()
	bad, repaired := w.Head(), w.Commit(tw.Delete(tw.CopyOnWrite, tw.Where("n", 9)))
	w.Append(tw.Row{"n": 2})
	gate := func(_ context.Context, plan feed.Plan) (feed.Decision, error) {
		if plan.Start.To.ID != bad {
			return feed.Proceed, nil
		}
		require.Equal(t, w.Head(), plan.Target.ID)
		later := slices.Collect(plan.Later)
		require.Equal(t, []change.SnapshotRef{{ID: repaired, Valid: true}, plan.Target}, later)
		return feed.SkipTo(later[0]), nil
	}
	says(t, f.read(feed.Options{From: feed.AtSnapshot(ids[0]), Gate: gate}), "schema", "end of net", two, "end of commit")
	says(t, f.read(feed.Options{From: feed.AtCursor(reader.Position()), Gate: gate}), "schema", one, "end of backfill", two, "end of commit")
}
