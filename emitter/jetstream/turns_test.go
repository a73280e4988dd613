package jetstream

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestJobsWaitForTurnsButNotForStalledOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := NewTurns(0)
		first, _ := turns.take(t.Context())
		_, ok := turns.take(t.Context())
		require.True(t, ok)
		time.AfterFunc(time.Second, first)
		third, ok := turns.take(t.Context())
		require.True(t, ok)
		_, ok = turns.take(t.Context())
		require.False(t, ok)
		third()
		_, ok = turns.take(t.Context())
		require.True(t, ok)
	})
}

func TestOnlyManyStreamsAtOnceWaitForBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const memory = 256 << 20
		turns, began, one := NewTurns(memory), time.Now(), new(blockUse)
		for range 1000 {
			require.NoError(t, turns.fill(t.Context(), one, blockBytes))
		}
		require.Zero(t, time.Since(began))
		for range 2 * memory / blockBytes {
			require.NoError(t, turns.fill(t.Context(), new(blockUse), blockBytes))
		}
		require.Greater(t, time.Since(began), blockTime)
	})
}
