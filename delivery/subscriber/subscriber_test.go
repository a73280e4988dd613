package subscriber

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed"
)

func TestASlowSubscriberFreesItsDiffOnlyAFewTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var next, diffs, open int64
		rows := func(yield func(change.Event, error) bool) {
			diffs, open = diffs+1, open+1
			defer func() { open-- }()
			for next < 100 {
				if next++; !yield(change.Event{Index: next}, nil) {
					return
				}
			}
		}
		events, result := make(chan change.Event), make(chan error)
		h := handover{events: events, patience: firstPatience, release: func() {}}
		go func() { result <- h.run(t.Context(), rows) }()

		time.Sleep(firstPatience + time.Second)
		synctest.Wait()
		require.Zero(t, open)
		for want := range int64(100) {
			require.Equal(t, want+1, (<-events).Index)
			time.Sleep(20 * time.Second)
		}
		require.NoError(t, <-result)
		require.EqualValues(t, 4, diffs)
	})
}

func TestOnlyLargeStepsBehindTheHeadWaitForATurn(t *testing.T) {
	replays := make(chan struct{}, 1)
	plan := func(kind change.StepKind, bytes int64, live, last bool) feed.Plan {
		return feed.Plan{Start: change.Cursor{Kind: kind}, Estimate: differ.Estimate{Bytes: bytes}, Live: live, Last: last}
	}
	holder, other := &turn{replays: replays}, &turn{replays: replays}
	backfill := plan(change.StepBackfill, 1<<30, false, true)
	require.NoError(t, holder.take(t.Context(), backfill))
	require.NoError(t, holder.take(t.Context(), backfill), "a turn lasts for its step")

	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	require.Error(t, other.take(impatient, backfill))
	require.Error(t, other.take(impatient, plan(change.StepCommit, 1<<30, false, false)))
	require.NoError(t, other.take(impatient, plan(change.StepCommit, 1<<30, false, true)))
	require.NoError(t, other.take(impatient, plan(change.StepRollback, 1<<30, true, false)))
	require.NoError(t, other.take(impatient, plan(change.StepBackfill, 1<<10, false, true)))
	other.release()
	require.Len(t, replays, 1)
	holder.release()
	require.NoError(t, other.take(t.Context(), backfill))
}

func TestARequestOverridesAllButWhatIsWithheld(t *testing.T) {
	view := feed.View{Columns: []string{"a"}, Withhold: []string{"w"}, Filter: "a > 1", Upsert: true}
	require.Equal(t, view, viewOf(view, subscription.Options{}))
	require.Equal(t, feed.View{Columns: []string{"b"}, Withhold: []string{"w"}, Filter: "b > 1"},
		viewOf(view, subscription.Options{Columns: []string{"b"}, Filter: "b > 1", Upsert: new(false)}))
}

func TestLimitsAreValidated(t *testing.T) {
	require.NoError(t, Limits{}.Validate())
	require.Error(t, Limits{MaxReplays: -1}.Validate())
	require.Error(t, Limits{MaxRequestSize: 10}.Validate())
}
