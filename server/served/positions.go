package served

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/delivery/protect"
	"github.com/feedd/feedd/internal/retry"
)

// positions returns what the table's durable readers need. That includes readers that these settings lack, since another
// replica's may have them, as while a change is rolled out. If one is gone for good, its tags lapse.
func (t *Table) positions(ctx context.Context) (positions []protect.Position, _ error) {
	records, err := t.set.options.Store.List(ctx, t.Name)
	for _, record := range records {
		if !journal.IsJournal(record.Key) || record.Kind == journal.Replay {
			continue
		}
		j, unreadable := journal.Decode(record)
		if unreadable != nil {
			positions = append(positions, protect.Position{})
		} else if !j.Position.IsZero() {
			positions = append(positions, protect.Position{
				Branch: t.BranchOf(j), Cursor: j.Position, Unsynced: journal.Starts(j.Unsynced(t.lastIntact(j.Key))), Pending: journal.Starts(j.Pending()),
			})
		}
	}
	return positions, err
}

// BranchOf returns the branch that a journal's reader follows.
func (t *Table) BranchOf(j *journal.Journal) string {
	return cmp.Or(j.Branch, t.Source().Settings.Branch)
}

// lastIntact returns when a reader's destination was last known to have all that it had confirmed. A loss shows only once it answers again.
func (t *Table) lastIntact(key checkpoint.Key) time.Time {
	if w := t.worker(key); w != nil {
		if status := w.current(); status.Working && !status.failing() {
			return time.Now()
		}
	}
	return time.Time{}
}

func (t *Table) worker(key checkpoint.Key) *worker {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at := slices.IndexFunc(t.workers, func(w *worker) bool { return w.Key == key }); at >= 0 {
		return t.workers[at]
	}
	return nil
}

// AwaitStarts returns once each task with a start of its own has saved it or has met a fault, or when ctx ends.
// Until then, "latest" may yet come to mean a commit that is made after the server said that it was ready.
func (s *Set) AwaitStarts(ctx context.Context) {
	for _, t := range s.Tables() {
		for _, task := range t.Tasks() {
			for !t.hasStarted(ctx, task.Key) {
				if retry.Sleep(ctx, 10*time.Millisecond) != nil {
					return
				}
			}
		}
	}
}

func (t *Table) hasStarted(ctx context.Context, key checkpoint.Key) bool {
	w := t.worker(key)
	if w == nil || !w.HasStart {
		return true
	}
	status := w.current()
	_, found, err := t.set.options.Store.Get(ctx, key)
	return status.failing() || found || err != nil
}
