package served

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/internal/panics"
	"github.com/feedd/feedd/internal/retry"
)

// A task that has stopped is tried again, since the way out of an error often lies outside feedd.
var pauses = retry.Policy{First: time.Second, Longest: 30 * time.Second}

// Task is work that one replica does for a table, such as publishing it or running a sink.
type Task struct {
	// Key names the task, and its checkpoint if it has one.
	Key checkpoint.Key
	// Type is a sink's.
	Type string
	// HasStart says that the settings name where it starts, so commits may pass it by until it has a checkpoint.
	HasStart bool
	// Settings are compared at a reload: the task restarts only if they differ.
	Settings any
	// Run returns when ctx ends or the task cannot go on. A report that it is working clears an earlier error.
	Run func(ctx context.Context, report func(Report)) error
}

// Report is what a running task says of itself.
type Report struct {
	delivery.Status
	// Stream is set by a publisher.
	Stream *jetstream.Status
}

// TaskStatus says how a task is going on this replica.
type TaskStatus struct {
	Key  checkpoint.Key
	Type string
	Report
	// Owned says that this replica holds the table.
	Owned bool
	// Assigned is when this replica was given the task.
	Assigned time.Time
	// Err is what stopped the task, Since when. It stays until an attempt has shown that it is cured.
	Err   error
	Since time.Time
	// Failures counts from the start.
	Failures int64
}

func (s *TaskStatus) failing() bool { return s.Err != nil || s.Retrying != nil }

type worker struct {
	Task
	stop context.CancelFunc
	done chan struct{}

	mu     sync.Mutex
	status TaskStatus
}

// Tasks reports on the table's tasks.
func (t *Table) Tasks() []TaskStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	statuses := make([]TaskStatus, len(t.workers))
	for i, w := range t.workers {
		statuses[i] = w.current()
	}
	return statuses
}

// assign stops the tasks that have changed or gone, and then starts the new ones. One goroutine calls it at a time.
func (t *Table) assign(tasks []Task) {
	var kept, stopped []*worker
	for _, w := range t.workers {
		at := slices.IndexFunc(tasks, func(task Task) bool { return task.Key == w.Key && reflect.DeepEqual(task.Settings, w.Settings) })
		if at >= 0 {
			kept, tasks = append(kept, w), slices.Delete(tasks, at, at+1)
			continue
		}
		w.stop()
		stopped = append(stopped, w)
	}
	for _, w := range stopped {
		<-w.done
	}
	// No task may see the table without the others: the guard would release their tags.
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, task := range tasks {
		kept = append(kept, t.start(task))
	}
	t.workers = kept
}

func (t *Table) start(task Task) *worker {
	ctx, stop := context.WithCancel(context.Background())
	w := &worker{Task: task, stop: stop, done: make(chan struct{}), status: TaskStatus{Key: task.Key, Type: task.Type, Assigned: time.Now()}}
	go func() {
		defer close(w.done)
		t.set.options.Member.Own(ctx, t.Name, func(ctx context.Context) { w.supervise(ctx, t) })
	}()
	return w
}

func (w *worker) supervise(ctx context.Context, t *Table) {
	w.update(func(status *TaskStatus) { status.Owned = true })
	defer w.update(func(status *TaskStatus) { status.Owned, status.Err, status.Report = false, nil, Report{} })
	logger := t.set.options.Logger.With("table", t.Name, "reader", delivery.Label(w.Key))
	for backoff := pauses.Start(); ; {
		edited := t.set.options.Edits.Next()
		err := w.attempt(ctx, logger)
		if ctx.Err() != nil {
			return
		}
		w.update(func(status *TaskStatus) {
			if status.Err == nil {
				backoff.Reset()
			}
			if status.Err == nil || status.Err.Error() != err.Error() {
				logger.Error("stopped", "error", err)
				status.Since = time.Now()
			}
			status.Err, status.Retrying, status.Working = err, nil, false
			status.Failures++
		})
		pause, _ := backoff.Next(err)
		select {
		case <-time.After(pause):
		case <-edited:
		case <-ctx.Done():
			return
		}
	}
}

// attempt keeps one table's panic from ending the others.
func (w *worker) attempt(ctx context.Context, logger *slog.Logger) (err error) {
	defer panics.Recover(&err)
	report := func(report Report) {
		w.update(func(status *TaskStatus) {
			if report.Retrying != nil && !errors.Is(report.Retrying, status.Retrying) {
				status.Failures++
			}
			if status.Report = report; report.Working && status.Err != nil {
				logger.Info("working again")
				status.Err = nil
			}
		})
	}
	if err = w.Run(ctx, report); err == nil {
		<-ctx.Done()
	}
	return err
}

func (w *worker) current() (current TaskStatus) {
	w.update(func(status *TaskStatus) { current = *status })
	return current
}

func (w *worker) update(edit func(*TaskStatus)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edit(&w.status)
}
