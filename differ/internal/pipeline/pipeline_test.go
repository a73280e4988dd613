package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/differ/internal/budget"
)

type number struct {
	value int
	live  *atomic.Int64
}

func (number) Size() int64 { return 40 }

func (n number) Release() { n.live.Add(-1) }

const taskCount, itemsEach = 6, 5

// counting returns tasks that emit the numbers from 0 on.
func counting(live *atomic.Int64) (tasks []Task[number]) {
	for task := range taskCount {
		tasks = append(tasks, Task[number]{Bytes: 100, Output: 200, Run: func(_ context.Context, emit func(number) error) (err error) {
			for i := 0; i < itemsEach && err == nil; i++ {
				live.Add(1)
				err = emit(number{task*itemsEach + i, live})
			}
			return err
		}})
	}
	return tasks
}

func TestRunKeepsOrderAndFreesAllWhereverItStallsAndStops(t *testing.T) {
	for _, memory := range []int64{0, 400, 1 << 20} {
		for stopAt := range taskCount*itemsEach + 1 {
			synctest.Test(t, func(t *testing.T) {
				var live atomic.Int64
				r, seen, stop := &Runner{Tasks: 3, Memory: budget.NewPool(memory), Idle: func() {}}, 0, errors.New("stop")
				err := Run(t.Context(), r, counting(&live), func(item number) error {
					require.Equal(t, seen, item.value)
					item.Release()
					return r.Yield(func() error {
						if seen%(stopAt%4+1) == 0 {
							time.Sleep(2 * patience)
							require.Zero(t, live.Load()+r.Memory.Used())
						}
						if seen++; seen > stopAt {
							return stop
						}
						return nil
					})
				})
				require.Equal(t, stopAt < taskCount*itemsEach, errors.Is(err, stop))
				require.Equal(t, min(stopAt+1, taskCount*itemsEach), seen)
				require.Zero(t, live.Load()+r.Memory.Used())
			})
		}
	}
}

func TestAStalledConsumerSoonGivesWayToAWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var live atomic.Int64
		r := &Runner{Tasks: 3, Memory: budget.NewPool(0), Idle: func() {}}
		require.NoError(t, Run(t.Context(), r, counting(&live), func(item number) error {
			defer item.Release()
			return r.Yield(func() error {
				began := time.Now()
				lease, err := r.Memory.Reserve(t.Context(), 100)
				require.Equal(t, minGrace, time.Since(began))
				lease.Release()
				return err
			})
		}))
	})
}

func TestAHolderNeverWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var live atomic.Int64
		r, tasks := &Runner{Tasks: 3, Memory: budget.NewPool(0), Idle: func() {}}, counting(&live)
		release, err := Hold(t.Context(), r, 50, tasks)
		require.NoError(t, err)
		defer release()
		require.NoError(t, Run(t.Context(), r, tasks, func(item number) error {
			require.EqualValues(t, 50+100+200, r.Memory.Used())
			item.Release()
			return nil
		}))
	})
}

func TestEachReturnsTheFirstFailure(t *testing.T) {
	var sum atomic.Int64
	require.NoError(t, Each(t.Context(), 4, 100, func(_ context.Context, i int) error { sum.Add(int64(i)); return nil }))
	require.EqualValues(t, 4950, sum.Load())
	require.ErrorContains(t, Each(t.Context(), 4, 100, func(_ context.Context, i int) error {
		if i == 40 {
			panic("at forty")
		}
		if i > 40 {
			return errors.New(fmt.Sprint(i))
		}
		return nil
	}), "at forty")
}
