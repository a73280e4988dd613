package subscription

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
)

func (s scene) join(r *Registry, worker string) *Worker {
	w, err := r.Join(s.Context(), table, name, worker, 5)
	require.NoError(s, err)
	return w
}

func (s scene) sync(w *Worker) Assignment {
	has, err := w.Sync(s.Context())
	require.NoError(s, err)
	return has
}

func TestAShardPassesOnOnlyOnceItIsReleased(t *testing.T) {
	play(t, func(s scene) {
		first, second := s.join(s.a, "first"), (*Worker)(nil)
		require.Len(s, s.sync(first).Shards, 5)
		second = s.join(s.b, "second")
		leaving := s.sync(first).Leaving
		require.Len(s, leaving, 2)
		for range 60 {
			time.Sleep(time.Second)
			s.sync(first)
			require.Empty(s, s.sync(second).Shards)
		}
		for shard := range 5 {
			require.NoError(s, s.b.Release(s.Context(), table, name, "first", shard))
		}
		require.Equal(s, Assignment{Shards: leaving, Settled: true}, s.sync(second))
		require.ErrorIs(s, first.Holds(s.Context(), leaving[0]), ErrSuperseded)
		require.False(s, slices.Contains(s.sync(first).Shards, leaving[0]))
	})
}

func TestAWorkerKeepsItsShardsThroughAShortAbsenceOnly(t *testing.T) {
	play(t, func(s scene) {
		first, second := s.join(s.a, "first"), s.join(s.b, "second")
		had := s.sync(first).Shards
		s.sync(second)
		first.Leave()
		require.Len(s, s.sync(second).Shards, 2)
		again := s.join(s.a, "first")
		require.Equal(s, had, s.sync(again).Shards)
		_, err := first.Sync(s.Context())
		require.Equal(s, change.Conflict, change.ReasonOf(err))

		// A worker whose server is cut off stops before another can have its shards.
		s.link.cut.Store(true)
		for err = nil; err == nil; _, err = again.Sync(s.Context()) {
			time.Sleep(time.Second)
			require.Len(s, s.sync(second).Shards, 2)
		}
		time.Sleep(renewEvery + time.Second)
		require.Len(s, s.sync(second).Shards, 5)
	})
}
