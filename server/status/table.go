package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/brake"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/server/served"
	"github.com/feedd/feedd/table"
)

var errVacant = change.Errorf(change.Unavailable, "no replica is known to hold the table, so nothing publishes it or runs its sinks: check NATS and its bucket of leases")

// tableFacts is what is known of one table while its readers are described.
type tableFacts struct {
	*served.Table
	// records are the last known ones while unlisted says why the store cannot be listed.
	records          []checkpoint.Record
	unlisted, vacant error
	// version is what lag is measured against. It is nil if none is at hand.
	version *table.Table
	flags   []string
	open    []feed.ReaderStatus
}

func (s *tableFacts) describe(ctx context.Context) Table {
	t := s.Table
	polls, counted, settings := t.Watch().Status(), t.Feed.Status(), t.Source().Settings
	described := Table{
		Name: t.Name, Origin: t.Source().Origin, State: Starting, PolledAt: polls.LastSuccess, Readers: []Reader{},
		OwnedHere: slices.ContainsFunc(s.Tasks(), func(task served.TaskStatus) bool { return task.Owned }),
		View:      View{Branch: settings.Branch, Filter: settings.Filter, Columns: settings.Columns, ExcludeColumns: settings.ExcludeColumns, Ops: settings.Ops},
		Totals: Totals{
			Rows: counted.Rows, Diffs: counted.Diffs, DiffSeconds: counted.DiffTime.Seconds(), Requests: counted.Requests, BytesRead: counted.BytesRead,
			Polls: polls.Polls, PollErrors: polls.Failures, ReaderErrors: counted.Faults,
		},
	}
	s.open = counted.Readers
	if polls.Polls > 0 {
		err := cmp.Or(s.describeHead(ctx, &described), polls.Err)
		described.State, described.Error = stateOf(err), problemOf(err)
	}
	if err := cmp.Or(s.unlisted, s.vacant); err != nil {
		described.addFault(err)
	}
	if s.unlisted == nil && slices.ContainsFunc(s.records, func(r checkpoint.Record) bool { return r.Kind == brake.Kind }) {
		described.addBrake(t.Brake.State(ctx))
	}
	for _, reader := range s.durableReaders(ctx) {
		described.Readers = append(described.Readers, reader)
		described.State = worse(described.State, reader.State)
		described.LagCommits, described.LagSeconds = max(described.LagCommits, reader.LagCommits), max(described.LagSeconds, reader.LagSeconds)
	}
	// A subscriber that meets a damaged file has left by now, and its fault is the table's.
	for _, failure := range counted.Failures {
		if !slices.ContainsFunc(s.Tasks(), func(task served.TaskStatus) bool { return delivery.Label(task.Key) == failure.Reader }) {
			described.State, described.Error = Stopped, cmp.Or(described.Error, problemSince(fmt.Errorf("%s has stopped: %w", failure.Reader, failure.Err), failure.Time))
		}
	}
	for _, open := range s.open {
		reader := Reader{Name: open.Label, Kind: KindSubscriber, State: OK}
		reader.addActivity(open)
		s.measure(ctx, &reader, open.Branch, open.Cursor, nil)
		described.Readers = append(described.Readers, reader)
	}
	return described
}

func (s *tableFacts) describeHead(ctx context.Context, described *Table) error {
	version, err := s.Feed.Table(ctx)
	if err != nil {
		return err
	}
	s.version = version
	head, err := s.Feed.Commits(ctx, s.Source().Settings.Branch, change.SnapshotRef{}, 1)
	if len(head) > 0 {
		described.Snapshot, described.CommittedAt = head[0].Snapshot.String(), head[0].Time.UTC()
	}
	return err
}

// addFault keeps a worse state, and an earlier error.
func (t *Table) addFault(err error) {
	t.State, t.Error = worse(t.State, stateOf(err)), cmp.Or(t.Error, problemOf(err))
}

func (t *Table) addBrake(state brake.State, err error) {
	t.Paused, t.Held = state.Paused, state.Held
	switch {
	case err != nil:
		t.addFault(err)
	case state.Paused:
		t.State = worse(t.State, Paused)
	case len(state.Held) > 0:
		t.State = worse(t.State, Held)
	}
}
