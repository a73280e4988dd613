package subscriber

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed"
)

func TestSlotsAreGivenUpAtAStallAndAfterEachStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		step := func(yield func(change.Event, error) bool) {
			_ = yield(change.Event{Index: 0}, nil) && yield(change.Event{Index: 1}, nil) && yield(change.Event{Index: 2, Op: change.OpCommit}, nil)
		}
		var stalls, ends atomic.Int64
		var seen [][2]int64
		for e := range releasing(step, func() { stalls.Add(1) }, func() { ends.Add(1) }) {
			if time.Sleep(time.Second); e.Index == 1 {
				time.Sleep(time.Minute)
			}
			seen = append(seen, [2]int64{stalls.Load(), ends.Load()})
		}
		require.Equal(t, [][2]int64{{0, 0}, {1, 0}, {1, 1}}, seen)
		require.EqualValues(t, 2, ends.Load())
	})
}

func TestOnlyLargeStepsBehindTheHeadWaitForASlot(t *testing.T) {
	plan := func(kind change.StepKind, bytes int64, live, last bool) feed.Plan {
		return feed.Plan{Start: change.Cursor{Kind: kind}, Estimate: differ.Estimate{Bytes: bytes}, Live: live, Last: last}
	}
	require.True(t, isReplay(plan(change.StepBackfill, 1<<30, false, true)))
	require.True(t, isReplay(plan(change.StepCommit, 1<<30, false, false)))
	require.False(t, isReplay(plan(change.StepCommit, 1<<30, false, true)))
	require.False(t, isReplay(plan(change.StepRollback, 1<<30, true, false)))
	require.False(t, isReplay(plan(change.StepBackfill, 1<<10, false, true)))
}

func TestSlotsGoInOrderAndAreSharedByKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := newPool(1)
		holder, mate := &slot{of: all, key: "a"}, &slot{of: all, key: "a"}
		require.NoError(t, holder.take(t.Context()))
		require.NoError(t, holder.take(t.Context()), "a slot lasts for its step")
		require.NoError(t, mate.take(t.Context()))
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.Error(t, (&slot{of: all, key: "gone"}).take(impatient))

		waiting := []*slot{{of: all, key: "b"}, {of: all, key: "c"}, {of: all, key: "b"}}
		for _, one := range waiting {
			go func() { _ = one.take(t.Context()) }()
			synctest.Wait()
		}
		after := func(released ...*slot) (held []bool) {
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
