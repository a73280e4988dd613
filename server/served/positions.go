package served

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/protect"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/sinks"
)

// BranchOf returns the branch that the reader of a record follows, and whether the record is that of a reader that
// waits for the table's commits: a brake's, a replay's or that of a sink that has left the settings is not.
func (t *Table) BranchOf(record checkpoint.Record) (branch string, follows bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if record.Kind == subscription.Kind {
		return cmp.Or(subscription.BranchOf(record), t.source.Settings.Branch), true
	}
	for _, w := range t.workers {
		if w.Key == record.Key && w.Reads {
			return cmp.Or(w.Branch, t.source.Settings.Branch), true
		}
	}
	return "", false
}

// positions returns where the table's durable readers would resume.
func (t *Table) positions(ctx context.Context) ([]protect.Position, error) {
	records, err := t.set.options.Store.List(ctx, t.Name)
	var positions []protect.Position
	for _, record := range records {
		if branch, follows := t.BranchOf(record); follows {
			position := protect.Position{Branch: branch, Cursor: record.Cursor, Repeats: t.repeats(record), Unknown: record.Err != nil}
			if record.Kind == subscription.Kind {
				position.Via = subscription.ViaOf(record)
			}
			positions = append(positions, position)
		} else if position, is := absentee(record); is {
			positions = append(positions, position)
		}
	}
	return positions, err
}

// absentee returns the position of a publisher or a sink that these settings lack. Another replica's
// may have it, as while a change is rolled out. If it is gone for good, its tags lapse.
func absentee(record checkpoint.Record) (position protect.Position, is bool) {
	position = protect.Position{AnyBranch: true, Cursor: record.Cursor, Unknown: record.Err != nil}
	if record.Kind == jetstream.KindLive {
		position.Repeats = jetstream.Config{}.Unsynced(record, time.Time{})
	} else if record.Key != sinks.CheckpointKey(record.Table, record.Name) {
		return position, false
	}
	return position, position.Unknown || !record.Cursor.IsZero()
}

func (t *Table) worker(key checkpoint.Key) *worker {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at := slices.IndexFunc(t.workers, func(w *worker) bool { return w.Key == key }); at >= 0 {
		return t.workers[at]
	}
	return nil
}

func (t *Table) repeats(record checkpoint.Record) []change.Cursor {
	w := t.worker(record.Key)
	if w == nil || w.Repeats == nil {
		return nil
	}
	intact := time.Now()
	w.update(func(status *DutyStatus) {
		// What a destination has lost shows only once it answers again.
		if status.failing() || status.Cursor.IsZero() {
			intact = time.Time{}
		}
	})
	return w.Repeats(record, intact)
}

// AwaitStarts returns once each duty with a start of its own has saved it or has met a fault, or when ctx ends.
// Until then, "latest" may yet come to mean a commit that is made after the server said that it was ready.
func (s *Set) AwaitStarts(ctx context.Context) {
	for _, t := range s.Tables() {
		for _, duty := range t.Duties() {
			for !t.hasStarted(ctx, duty.Key) {
				select {
				case <-time.After(10 * time.Millisecond):
				case <-ctx.Done():
					return
				}
			}
		}
	}
}

func (t *Table) hasStarted(ctx context.Context, key checkpoint.Key) (started bool) {
	w := t.worker(key)
	if w == nil || !w.HasStart {
		return true
	}
	w.update(func(status *DutyStatus) { started = status.failing() })
	_, found, err := t.set.options.Store.Get(ctx, key)
	return started || found || err != nil
}
