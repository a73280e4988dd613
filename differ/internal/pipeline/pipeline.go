package pipeline

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/feedd/feedd/differ/internal/budget"
)

// Item is a task's output.
type Item interface {
	// Size returns the bytes of memory that Release frees.
	Size() int64
	Release()
}

// Task makes items. Emit takes over the item, and fails once nobody wants more.
// A task is run again after a stall, and must then emit the same items.
type Task[T Item] struct {
	// Bytes is the memory without which it cannot run, with room for one item that waits.
	// Output is the memory in which all its items could wait, so that it can run ahead.
	Bytes, Output int64
	Run           func(ctx context.Context, emit func(T) error) error
}

const maxWaitingItems = 64

// Run gives every task's items to use, which takes them over. It ends at the first error, and no task runs when it returns.
func Run[T Item](ctx context.Context, r *Runner, tasks []Task[T], use func(T) error) error {
	q := &queue[T]{Runner: r, tasks: tasks}
	r.stop = q.stopAll
	defer q.stopAll()
	for len(q.tasks) > 0 {
		if err := q.startTasks(ctx); err != nil {
			return err
		}
		first := q.running[0]
		next, more := <-first.items
		if !more {
			if first.err != nil {
				return first.err
			}
			q.advance()
			continue
		}
		first.room.Release(next.weight)
		q.used, r.redo = q.used+1, first.startup
		if err := use(next.item); err != nil {
			return err
		}
	}
	return nil
}

type queue[T Item] struct {
	*Runner
	// tasks are those whose items are not all used, and running the first of them.
	tasks   []Task[T]
	running []*running[T]
	// used counts the items of the first task that have been used.
	used int
	// stalled keeps later tasks from starting until the first has ended.
	stalled bool
	// held is the task that runs in the memory from [Hold].
	held *running[T]
}

type running[T Item] struct {
	cancel context.CancelFunc
	room   *semaphore.Weighted
	items  chan weighed[T]
	// startup is the time until the first item, and is set before that is sent.
	startup time.Duration
	// These are the task's own until items is closed.
	lease budget.Lease
	err   error
}

type weighed[T Item] struct {
	item   T
	weight int64
}

func (q *queue[T]) startTasks(ctx context.Context) (err error) {
	for n := len(q.running); n < min(len(q.tasks), q.Tasks) && (n == 0 || !q.stalled); n++ {
		task := q.tasks[n]
		if q.holding && q.held == nil {
			q.held = q.start(ctx, task, budget.Lease{})
			continue
		}
		lease, ok := q.Memory.TryReserve(task.Bytes + task.Output)
		if !ok && n > 0 {
			break
		}
		if !ok {
			if lease, err = q.reserve(ctx, task.Bytes); err != nil {
				return err
			}
			task.Output = 0
		}
		q.start(ctx, task, lease)
	}
	return nil
}

func (q *queue[T]) start(ctx context.Context, task Task[T], lease budget.Lease) *running[T] {
	ctx, cancel := context.WithCancel(ctx)
	room, skip, began := max(task.Output, 1), 0, time.Now()
	r := &running[T]{cancel: cancel, room: semaphore.NewWeighted(room), items: make(chan weighed[T], maxWaitingItems), lease: lease}
	if len(q.running) == 0 {
		skip = q.used
	}
	q.running = append(q.running, r)
	emit := func(item T) error {
		if skip--; skip >= 0 {
			item.Release()
			return ctx.Err()
		}
		if skip == -1 {
			r.startup = time.Since(began)
		}
		weight := min(max(item.Size(), 1), room)
		if err := r.room.Acquire(ctx, weight); err != nil {
			item.Release()
			return err
		}
		r.items <- weighed[T]{item, weight} // the queue's owner always drains
		return nil
	}
	go func() {
		defer close(r.items)
		if r.err = guarded(ctx, func() error { return task.Run(ctx, emit) }); task.Output > 0 {
			r.lease.Shrink(task.Output)
		}
	}()
	return r
}

// advance drops the first task, which has ended and whose items are used.
func (q *queue[T]) advance() {
	first := q.running[0]
	first.cancel()
	if first.lease.Release(); first == q.held {
		q.held = nil
	}
	q.tasks, q.running, q.used, q.stalled = q.tasks[1:], q.running[1:], 0, false
}

func (q *queue[T]) stopAll() {
	for _, r := range q.running {
		r.cancel()
	}
	complete := len(q.running) > 0
	for i, r := range q.running {
		for next := range r.items {
			next.item.Release()
			complete = complete && i > 0
		}
		r.lease.Release()
	}
	if complete && q.running[0].err == nil {
		q.advance()
	}
	q.running, q.stalled = nil, true
}
