package brake

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed"
)

var atMostTen = Rule{Limit: func() int64 { return 10 }}

// replicas runs a test with two brakes on one store, in fake time.
func replicas(t *testing.T, test func(t *testing.T, one, other *Brake)) {
	synctest.Test(t, func(t *testing.T) {
		store, err := file.Open(t.TempDir())
		require.NoError(t, err)
		defer func() { _ = store.Close() }()
		test(t, New(store, "db.t"), New(store, "db.t"))
	})
}

func snapshot(id int64) change.SnapshotRef { return change.SnapshotRef{ID: id, Valid: true} }

func step(to, reads, changes int64) feed.Plan {
	return feed.Plan{
		Start:    change.Cursor{Kind: change.StepCommit, From: change.SnapshotRef{ID: 1, Valid: true}, To: change.SnapshotRef{ID: to, Valid: true}},
		Estimate: differ.Estimate{Rows: reads}, Target: snapshot(9), Bounded: true, Later: slices.Values([]change.SnapshotRef{}),
		Count: func(context.Context, int64) (int64, error) { return changes, nil },
	}
}

func decides(t *testing.T, gate feed.Gate, plan feed.Plan, want feed.Decision) {
	t.Helper()
	decision, err := gate(t.Context(), plan)
	require.NoError(t, err)
	require.Equal(t, want, decision)
}

func held(t *testing.T, b *Brake) []Hold {
	t.Helper()
	time.Sleep(tick)
	state, err := b.State(t.Context())
	require.NoError(t, err)
	return state.Held
}

func TestAReleaseIsNotForAnotherSnapshotWithTheSameID(t *testing.T) {
	plan := feed.Plan{
		Start:    change.Cursor{Kind: change.StepBackfill, To: change.SnapshotRef{ID: 2, Valid: true}, CommitMillis: 1000},
		Estimate: differ.Estimate{Rows: 9}, Count: func(context.Context, int64) (int64, error) { return 9, nil },
	}
	store, err := file.Open(t.TempDir())
	require.NoError(t, err)
	defer func() { require.NoError(t, store.Close()) }()
	synctest.Test(t, func(t *testing.T) {
		b := New(store, "db.t")
		gate := b.Gate(Rule{Limit: func() int64 { return 1 }})
		decide := func() feed.Decision {
			decision, err := gate(t.Context(), plan)
			require.NoError(t, err)
			return decision
		}
		require.Equal(t, feed.Replan, decide())
		_, err := b.Release(t.Context(), "2")
		require.NoError(t, err)
		require.Equal(t, feed.Proceed, decide())
		plan.Start.CommitMillis++
		require.Equal(t, feed.Replan, decide())
	})
}

func TestALargeStepWaitsForAnyReplicaToReleaseIt(t *testing.T) {
	replicas(t, func(t *testing.T, one, other *Brake) {
		gate := one.Gate(atMostTen)
		decides(t, gate, step(2, 1e6, 10), feed.Proceed)
		for range 30 {
			decides(t, gate, step(3, 1e6, 11), feed.Replan)
		}
		holds := held(t, other)
		require.Len(t, holds, 1)
		require.EqualValues(t, 1e6, holds[0].Rows)
		require.Greater(t, time.Since(holds[0].Since), 2*lapseAfter)

		_, err := other.Release(t.Context(), "4")
		require.Equal(t, change.NotFound, change.ReasonOf(err))
		_, err = other.Release(t.Context(), "3")
		require.NoError(t, err)
		require.Empty(t, held(t, one))
		decides(t, gate, step(3, 1e6, 11), feed.Proceed)
		decides(t, gate, step(4, 1e6, 11), feed.Replan)
	})
}

func TestASkipWaitsForSomewhereToGo(t *testing.T) {
	replicas(t, func(t *testing.T, one, _ *Brake) {
		gate, plan := one.Gate(atMostTen), step(2, 50, 50)
		plan.Last = true
		decides(t, gate, plan, feed.Replan)
		_, err := one.Skip(t.Context(), "")
		require.NoError(t, err)
		decides(t, gate, plan, feed.Replan)
		plan.Last = false
		decides(t, gate, plan, feed.SkipTo(snapshot(9)))
	})
}

func TestALaterReaderSkipsOnlyAsFarAsTheFirst(t *testing.T) {
	replicas(t, func(t *testing.T, one, other *Brake) {
		first := step(2, 50, 50)
		decides(t, one.Gate(atMostTen), first, feed.Replan)
		_, err := one.Skip(t.Context(), "")
		require.NoError(t, err)
		first.Waited, first.Bounded, first.Target = true, false, snapshot(3)
		decides(t, one.Gate(atMostTen), first, feed.SkipTo(snapshot(3)))
		// Another that waited, and whose range ends before that snapshot, is freed too.
		decides(t, one.Gate(atMostTen), first, feed.SkipTo(snapshot(3)))

		gate, later := other.Gate(atMostTen), step(2, 50, 50)
		later.Bounded, later.Later = false, slices.Values([]change.SnapshotRef{snapshot(3), snapshot(9)})
		decides(t, gate, later, feed.SkipTo(snapshot(3)))

		// With that snapshot gone from its way, it needs a skip of its own.
		later.Later = first.Later
		decides(t, gate, later, feed.Replan)
		later.Waited = true
		decides(t, gate, later, feed.Replan)
		_, err = other.Skip(t.Context(), "")
		require.NoError(t, err)
		decides(t, gate, later, feed.SkipTo(snapshot(9)))
	})
}

func TestAHoldLapsesOnceNoReaderAsks(t *testing.T) {
	replicas(t, func(t *testing.T, one, other *Brake) {
		decides(t, one.Gate(atMostTen), step(2, 50, 50), feed.Replan)
		time.Sleep(lapseAfter)
		require.Empty(t, held(t, other))
	})
}

func TestASubscriberGetsTheHistoryItAskedForUnlessItIsHeld(t *testing.T) {
	replicas(t, func(t *testing.T, one, _ *Brake) {
		subscribers, plan := one.Gate(Rule{Limit: atMostTen.Limit, OnlyLive: true}), step(2, 50, 50)
		decides(t, subscribers, plan, feed.Proceed)
		decides(t, one.Gate(atMostTen), plan, feed.Replan)
		decides(t, subscribers, plan, feed.Replan)

		_, err := one.Skip(t.Context(), "")
		require.NoError(t, err)
		decides(t, subscribers, plan, feed.Proceed)
		plan.Waited = true
		decides(t, subscribers, plan, feed.SkipTo(snapshot(9)))
	})
}

func TestAPauseHoldsAStepThatHasBegun(t *testing.T) {
	replicas(t, func(t *testing.T, one, other *Brake) {
		require.NoError(t, other.Pause(t.Context()))
		gate, plan, began := one.Gate(atMostTen), step(2, 1, 1), time.Now()
		decides(t, gate, plan, feed.Replan)
		time.AfterFunc(time.Minute, func() { _ = other.Resume(t.Context()) })
		plan.Begun = true
		decides(t, gate, plan, feed.Proceed)
		require.Greater(t, time.Since(began), time.Minute)
	})
}

// Users have stored this state: it must stay readable.
func TestStoredStates(t *testing.T) {
	replicas(t, func(t *testing.T, one, other *Brake) {
		_, err := one.store.Put(t.Context(), checkpoint.Record{Key: one.key, State: []byte(`{"version":1,"paused":false,"released":["1>2"],"skipped":["1>3","1>4"],"skip_ends":{"1>4":5}}`)})
		require.NoError(t, err)
		decides(t, one.Gate(atMostTen), step(2, 50, 50), feed.Proceed)
		decides(t, one.Gate(atMostTen), step(3, 50, 50), feed.SkipTo(snapshot(9)))
		decides(t, one.Gate(atMostTen), step(4, 50, 50), feed.Replan)

		_, revision, err := one.read(t.Context())
		require.NoError(t, err)
		_, err = one.store.Put(t.Context(), checkpoint.Record{Key: one.key, State: []byte(`{"version":2}`), Revision: revision})
		require.NoError(t, err)
		_, err = other.Gate(atMostTen)(t.Context(), step(2, 1, 1))
		require.ErrorContains(t, err, "upgrade feedd")
	})
}
