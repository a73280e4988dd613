package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/brake"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/server/served"
	"github.com/feedd/feedd/sinks"
	"github.com/feedd/feedd/table"
)

var errVacant = change.Errorf(change.Unavailable, "no replica is known to hold the table, so nothing publishes it or runs its sinks: check NATS and its bucket of leases")

// survey is what is known of one table while its readers are described.
type survey struct {
	*served.Table
	// records are the last known ones while unlisted says why the store cannot be listed.
	records          []checkpoint.Record
	unlisted, vacant error
	// version is what lag is measured against. It is nil if none is at hand.
	version *table.Table
	flags   []string
	open    []feed.ReaderStatus
}

func (s *survey) describe(ctx context.Context) Table {
	t := s.Table
	polls, counted, settings := t.Watch().Status(), t.Feed.Status(), t.Source().Settings
	described := Table{
		Name: t.Name, Origin: t.Source().Origin, State: Starting, PolledAt: polls.LastSuccess, Readers: []Reader{},
		OwnedHere: slices.ContainsFunc(s.Duties(), func(duty served.DutyStatus) bool { return duty.Owned }),
		View:      View{Branch: settings.Branch, Filter: settings.Filter, Columns: settings.Columns, ExcludeColumns: settings.ExcludeColumns, Ops: settings.Ops},
		Totals: Totals{
			Rows: counted.Rows, Diffs: counted.Diffs, DiffSeconds: counted.DiffTime.Seconds(), Requests: counted.Requests, BytesRead: counted.BytesRead,
			Polls: polls.Polls, PollErrors: polls.Failures, ReaderErrors: counted.Faults,
		},
	}
	s.open = counted.Readers
	if polls.Polls > 0 {
		err := cmp.Or(s.describeHead(ctx, &described), polls.Err)
		described.State, described.Error = stateOf(err), problemOf(err, time.Time{})
	}
	if err := cmp.Or(s.unlisted, s.vacant); err != nil {
		described.State, described.Error = worse(described.State, stateOf(err)), cmp.Or(described.Error, problemOf(err, time.Time{}))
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
		if !slices.ContainsFunc(s.Duties(), func(duty served.DutyStatus) bool { return delivery.Label(duty.Key) == failure.Reader }) {
			described.State, described.Error = Stopped, cmp.Or(described.Error, problemOf(fmt.Errorf("%s has stopped: %w", failure.Reader, failure.Err), failure.Time))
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

func (s *survey) describeHead(ctx context.Context, described *Table) error {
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

func (t *Table) addBrake(state brake.State, err error) {
	t.Paused, t.Held = state.Paused, state.Held
	switch {
	case err != nil:
		t.State, t.Error = worse(t.State, stateOf(err)), cmp.Or(t.Error, problemOf(err, time.Time{}))
	case state.Paused:
		t.State = worse(t.State, Paused)
	case len(state.Held) > 0:
		t.State = worse(t.State, Held)
	}
}

// durableReaders describes the table's duties, their NATS consumers and its named subscriptions, and takes their open readers out of the survey.
func (s *survey) durableReaders(ctx context.Context) []Reader {
	var readers []Reader
	duties, records := s.Duties(), slices.Clone(s.records)
	for _, duty := range duties {
		if !slices.ContainsFunc(records, func(r checkpoint.Record) bool { return r.Key == duty.Key }) {
			records = append(records, checkpoint.Record{Key: duty.Key})
		}
	}
	for _, record := range records {
		var duty served.DutyStatus
		if at := slices.IndexFunc(duties, func(d served.DutyStatus) bool { return d.Key == record.Key }); at >= 0 {
			duty = duties[at]
		}
		// The journal of a replay, or of a sink that has left the settings, waits for no commit.
		if record.Kind == journal.Subscription || journal.IsJournal(duty.Key) || duty.Err != nil || duty.Retrying != nil {
			readers = append(readers, s.describeDurable(ctx, record, duty))
		}
		if duty.Stream != nil {
			for _, consumer := range duty.Stream.Consumers {
				readers = append(readers, describeConsumer(consumer, delivery.Command("move", duty.Key, s.flags, "--to", "current")))
			}
		}
	}
	return readers
}

func (s *survey) describeDurable(ctx context.Context, record checkpoint.Record, duty served.DutyStatus) Reader {
	reader, position := Reader{Name: delivery.Label(record.Key), Kind: record.Kind, Type: duty.Type, State: OK, Errors: duty.Failures}, cmp.Or(duty.Cursor, record.Cursor)
	s.open = slices.DeleteFunc(s.open, func(open feed.ReaderStatus) bool {
		if open.Label == reader.Name {
			reader.addActivity(open)
			position = cmp.Or(position, open.Cursor)
		}
		return open.Label == reader.Name
	})
	j, fault := &journal.Journal{}, record.Err
	if journal.IsJournal(record.Key) && record.Revision != 0 {
		if j, fault = journal.Decode(record); fault != nil {
			j = &journal.Journal{}
		}
	}
	// A running duty is further than its journal, and has its own say.
	var pending []change.Cursor
	if record.Kind == journal.Subscription {
		pending, fault = journal.Starts(j.Pending()), cmp.Or(fault, delivery.RefuseCopy(j, s.flags))
	} else if position.IsZero() {
		s.awaitStart(&reader, record, duty)
	}
	if j.Move == "" && !j.Reset || record.Kind != journal.Subscription {
		s.measure(ctx, &reader, s.BranchOf(j), position, pending)
	}
	if stream := duty.Stream; stream != nil {
		// To wait for a first consumer is healthy, however long it takes.
		if reader.WaitingFor = stream.Waiting; stream.Unread && (reader.State == Behind || reader.State == AtRisk) {
			reader.State, reader.Error, reader.ExpiresInSeconds = OK, nil, nil
		}
	}
	reader.addCheck(sinks.LastCheck(s.records, record.Key), record.Key)
	unattended := s.unlisted
	if record.Kind != journal.Subscription {
		unattended = cmp.Or(unattended, s.vacant)
	}
	if err := cmp.Or(duty.Err, fault); err != nil {
		reader.State, reader.Error = stateOf(err), problemOf(err, duty.Since)
	} else if duty.Retrying != nil {
		reader.State, reader.Error = Retrying, problemOf(duty.Retrying, time.Time{})
	} else if unattended != nil && reader.State != Stopped {
		reader.State, reader.Error = Retrying, problemOf(unattended, time.Time{})
	}
	return reader
}

// awaitStart describes a duty that has no position. The table's holder may lack it in its settings, and then it never gets one.
func (s *survey) awaitStart(reader *Reader, record checkpoint.Record, duty served.DutyStatus) {
	reader.State = worse(reader.State, Starting)
	if record.Revision != 0 || s.version == nil || time.Since(duty.Assigned) < startWithin {
		return
	}
	if duty.Owned {
		reader.warn("it has not started, and has no checkpoint: check that its destination answers")
	} else {
		reader.warn("it has not started, and only the table's owner runs it: give that replica the same settings, and see its status")
	}
}
