package budget

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestARequestPastTheLimitRunsAloneAndInItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, began := NewPool(600), time.Now()
		granted := make([]time.Duration, 4)
		for i, bytes := range []int64{300, 5000, 100, 20} {
			go func() {
				lease, _ := pool.Reserve(t.Context(), bytes)
				granted[i] = time.Since(began)
				time.Sleep(time.Second)
				lease.Release()
			}()
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		require.Equal(t, []time.Duration{0, time.Second, 2 * time.Second, 0}, granted, "only the small request may pass")
		require.Zero(t, pool.Used())
	})
}

func TestAWaiterThatLeavesLetsTheNextIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(100)
		require.True(t, b.TryReserve(50))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		failure := make(chan error, 1)
		go func() { failure <- b.Reserve(ctx, 100) }()
		synctest.Wait()
		require.False(t, b.TryReserve(1))
		require.NoError(t, b.Reserve(t.Context(), 50))
		require.ErrorIs(t, <-failure, context.DeadlineExceeded)
		require.EqualValues(t, 100, b.Used())
	})
}
