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
	plan := func(kind change.StepKind, bytes int64, live, last bool) feed.Plan {
		return feed.Plan{Start: change.Cursor{Kind: kind}, Estimate: differ.Estimate{Bytes: bytes}, Live: live, Last: last}
	}
	require.True(t, isReplay(plan(change.StepBackfill, 1<<30, false, true)))
	require.True(t, isReplay(plan(change.StepCommit, 1<<30, false, false)))
	require.False(t, isReplay(plan(change.StepCommit, 1<<30, false, true)))
	require.False(t, isReplay(plan(change.StepRollback, 1<<30, true, false)))
	require.False(t, isReplay(plan(change.StepBackfill, 1<<10, false, true)))
}

func TestTurnsGoInOrderAndAreSharedByKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := newTurns(1)
		holder, mate := &turn{of: all, key: "a"}, &turn{of: all, key: "a"}
		require.NoError(t, holder.take(t.Context()))
		require.NoError(t, holder.take(t.Context()), "a turn lasts for its step")
		require.NoError(t, mate.take(t.Context()))
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.Error(t, (&turn{of: all, key: "gone"}).take(impatient))

		waiting := []*turn{{of: all, key: "b"}, {of: all, key: "c"}, {of: all, key: "b"}}
		for _, one := range waiting {
			go func() { _ = one.take(t.Context()) }()
			synctest.Wait()
		}
		after := func(released ...*turn) (held []bool) {
			for _, one := range released {
				one.release()
			}
			synctest.Wait()
			for _, one := range waiting {
				held = append(held, one.held.Load())
			}
			return held
		}
		require.Equal(t, []bool{false, false, false}, after(holder, holder))
		require.Equal(t, []bool{true, false, true}, after(mate))
		require.Equal(t, []bool{false, true, false}, after(waiting[0], waiting[2]))
		require.Equal(t, 1, all.count())
	})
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
