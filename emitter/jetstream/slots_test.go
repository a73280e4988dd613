package jetstream

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestJobsWaitForSlotsButNotForStalledOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := NewSlots(0)
		first, _ := slots.take(t.Context())
		_, ok := slots.take(t.Context())
		require.True(t, ok)
		time.AfterFunc(time.Second, first)
		third, ok := slots.take(t.Context())
		require.True(t, ok)
		_, ok = slots.take(t.Context())
		require.False(t, ok)
		third()
		_, ok = slots.take(t.Context())
		require.True(t, ok)
	})
}

func TestOnlyManyStreamsAtOnceWaitForBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const memory = 256 << 20
		slots, began, one := NewSlots(memory), time.Now(), new(blockUse)
		for range 1000 {
			require.NoError(t, slots.fill(t.Context(), one, blockBytes))
		}
		require.Zero(t, time.Since(began))
		for range 2 * memory / blockBytes {
			require.NoError(t, slots.fill(t.Context(), new(blockUse), blockBytes))
		}
		require.Greater(t, time.Since(began), blockTime)
	})
}
