// Package pipeline runs tasks in parallel, within a budget of memory, and hands on what they make in the order of the tasks.
//
// The first task waits for its memory while the pipeline holds none, and later ones start only if theirs is free. When
// the consumer stalls, the tasks are stopped and their memory is given back. The output is the same in any case.
package pipeline

import (
	"context"
	"sync"
	"time"

	"github.com/feedd/feedd/differ/internal/budget"
)

const (
	// A consumer is stalled once it has kept an item for patience. While others wait for memory, twice
	// the time that it takes to get back to that item is enough, within minGrace and maxGrace.
	patience           = 5 * time.Second
	minGrace, maxGrace = 100 * time.Millisecond, 2 * time.Second
)

// Runner runs the pipelines of one piece of work, one after another.
type Runner struct {
	Memory *budget.Pool
	// Tasks is the most that run at once.
	Tasks int
	// Idle gives back whatever else the work holds. It is called while no task runs: before a wait for memory, and on a stall.
	Idle func()

	// holding says that [Runner.Hold] has reserved the memory of one task.
	holding bool
	// stop ends the tasks of the pipeline that is running, and redo is how long it would take to get back to where they are.
	stop func()
	redo time.Duration

	mu    sync.Mutex
	timer *time.Timer
	// yieldedAt is zero unless the consumer has control.
	yieldedAt time.Time
}

// Hold reserves, all at once, so many bytes for the caller and enough for any one of the tasks that it will run.
// Until release is called pipelines never wait for memory, and must not yield.
func Hold[T Item](ctx context.Context, r *Runner, bytes int64, tasks []Task[T]) (release func(), err error) {
	var most int64
	for _, task := range tasks {
		most = max(most, task.Bytes+task.Output)
	}
	lease, err := r.reserve(ctx, bytes+most)
	r.holding = err == nil
	return func() {
		r.holding = false
		lease.Release()
	}, err
}

func (r *Runner) reserve(ctx context.Context, bytes int64) (budget.Lease, error) {
	if lease, ok := r.Memory.TryReserve(bytes); ok {
		return lease, nil
	}
	r.Idle()
	return r.Memory.Reserve(ctx, bytes)
}

// Yield calls a consumer that may take any time. It is for the function that [Run] gives the items to.
func (r *Runner) Yield(consumer func() error) error {
	r.mu.Lock()
	if r.yieldedAt = time.Now(); r.timer == nil {
		r.timer = time.AfterFunc(minGrace, r.checkStall)
	} else {
		r.timer.Reset(minGrace)
	}
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.yieldedAt = time.Time{}
		r.timer.Stop()
	}()
	return consumer()
}

// checkStall holds the lock throughout, so a consumer that returns meanwhile waits for it.
func (r *Runner) checkStall() {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch waited := time.Since(r.yieldedAt); {
	case r.yieldedAt.IsZero():
	case waited >= patience || waited >= min(max(2*r.redo, minGrace), maxGrace) && r.Memory.Contended():
		r.stop()
		r.Idle()
	default:
		r.timer.Reset(minGrace)
	}
}
