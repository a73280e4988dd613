package status

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/brake"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/server/served"
	"github.com/feedd/feedd/table"
)

// defaultHorizon is Iceberg's default for history.expire.max-snapshot-age-ms.
const defaultHorizon = 5 * 24 * time.Hour

var errVacant = change.Errorf(change.Unavailable, "no replica is known to hold the table, so nothing publishes it or runs its sinks: check NATS and its bucket of leases")

// survey is what is known of one table while its readers are described.
type survey struct {
	*served.Table
	// records are the last known ones while unlisted says why the store cannot be listed.
	records          []checkpoint.Record
	unlisted, vacant error
	// version is what lag is measured against. It is nil if none is at hand.
	version *table.Table
	horizon time.Duration
	open    []feed.ReaderStatus
}

func (s *survey) describe(ctx context.Context, consumers []jetstream.Consumer) Table {
	t := s.Table
	polls, counted := t.Watch().Status(), t.Feed.Status()
	described := Table{
		Name: t.Name, Origin: t.Source().Origin, State: Starting, PolledAt: polls.LastSuccess, Readers: []Reader{},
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
	for _, consumer := range consumers {
		reader := describeConsumer(consumer)
		described.Readers, described.State = append(described.Readers, reader), worse(described.State, reader.State)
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
	settings := s.Source().Settings
	s.version, s.horizon = version, defaultHorizon
	if ms, err := strconv.ParseInt(version.Properties()["history.expire.max-snapshot-age-ms"], 10, 43); err == nil && ms > 0 {
		s.horizon = time.Duration(ms) * time.Millisecond
	}
	s.horizon = settings.ExpiryHorizon.Or(s.horizon)
	head, err := s.Feed.Commits(ctx, settings.Branch, change.SnapshotRef{}, 1)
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

// durableReaders describes the table's duties and named subscriptions, and takes their open readers out of the survey.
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
		if branch, follows := s.BranchOf(record); follows || duty.Err != nil || duty.Retrying != nil {
			readers = append(readers, s.describeDurable(ctx, record, branch, duty))
		}
	}
	return readers
}

func (s *survey) describeDurable(ctx context.Context, record checkpoint.Record, branch string, duty served.DutyStatus) Reader {
	reader, position := Reader{Name: served.Label(record.Key), Kind: record.Kind, State: OK, Errors: duty.Failures}, cmp.Or(duty.Cursor, record.Cursor)
	s.open = slices.DeleteFunc(s.open, func(open feed.ReaderStatus) bool {
		if open.Label == reader.Name {
			reader.addActivity(open)
			position = cmp.Or(position, open.Cursor)
		}
		return open.Label == reader.Name
	})
	var via []feed.Waypoint
	if record.Kind == subscription.Kind {
		via = subscription.ViaOf(record)
	} else if position.IsZero() {
		s.awaitStart(&reader, record, duty)
	}
	s.measure(ctx, &reader, branch, position, via)
	unattended := s.unlisted
	if record.Kind != subscription.Kind {
		unattended = cmp.Or(unattended, s.vacant)
	}
	if err := cmp.Or(duty.Err, record.Err); err != nil {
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
