package status

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/server/served"
	"github.com/feedd/feedd/sinks"
)

// durableReaders describes the table's tasks, their NATS consumers and its named subscriptions, and takes their open readers out of s.open.
func (s *tableFacts) durableReaders(ctx context.Context) []Reader {
	var readers []Reader
	tasks, records := s.Tasks(), slices.Clone(s.records)
	for _, task := range tasks {
		if !slices.ContainsFunc(records, func(r checkpoint.Record) bool { return r.Key == task.Key }) {
			records = append(records, checkpoint.Record{Key: task.Key})
		}
	}
	for _, record := range records {
		var task served.TaskStatus
		if at := slices.IndexFunc(tasks, func(other served.TaskStatus) bool { return other.Key == record.Key }); at >= 0 {
			task = tasks[at]
		}
		// The journal of a replay, or of a sink that has left the settings, waits for no commit.
		if record.Kind == journal.Subscription || journal.IsJournal(task.Key) || task.Err != nil || task.Retrying != nil {
			readers = append(readers, s.describeDurable(ctx, record, task))
		}
		if task.Stream != nil {
			for _, consumer := range task.Stream.Consumers {
				readers = append(readers, describeConsumer(consumer, delivery.Command("move", task.Key, s.flags, "--to", "current")))
			}
		}
	}
	return readers
}

func (s *tableFacts) describeDurable(ctx context.Context, record checkpoint.Record, task served.TaskStatus) Reader {
	reader, position := Reader{Name: delivery.Label(record.Key), Kind: record.Kind, Type: task.Type, State: OK, Errors: task.Failures}, cmp.Or(task.Cursor, record.Cursor)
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
	// A running task is further than its journal, and reports its own faults.
	var pending []change.Cursor
	if record.Kind == journal.Subscription {
		pending, fault = journal.Starts(j.Pending()), cmp.Or(fault, delivery.RefuseCopy(j, s.flags))
	} else if position.IsZero() {
		s.awaitStart(&reader, record, task)
	}
	if j.Move == "" && !j.Reset || record.Kind != journal.Subscription {
		s.measure(ctx, &reader, s.BranchOf(j), position, pending)
	}
	if stream := task.Stream; stream != nil {
		// To wait for a first consumer is healthy, however long it takes.
		if reader.WaitingFor = stream.Waiting; stream.Unread && (reader.State == Behind || reader.State == AtRisk) {
			reader.State, reader.Error, reader.ExpiresInSeconds = OK, nil, nil
		}
	}
	reader.addCheck(sinks.LastCheck(s.records, record.Key), record.Key)
	notRunning := s.unlisted
	if record.Kind != journal.Subscription {
		notRunning = cmp.Or(notRunning, s.vacant)
	}
	if err := cmp.Or(task.Err, fault); err != nil {
		reader.State, reader.Error = stateOf(err), problemSince(err, task.Since)
	} else if task.Retrying != nil {
		reader.State, reader.Error = Retrying, problemOf(task.Retrying)
	} else if notRunning != nil && reader.State != Stopped {
		reader.State, reader.Error = Retrying, problemOf(notRunning)
	}
	return reader
}

// awaitStart describes a task that has no position. The table's holder may lack it in its settings, and then it never gets one.
func (s *tableFacts) awaitStart(reader *Reader, record checkpoint.Record, task served.TaskStatus) {
	reader.State = worse(reader.State, Starting)
	if record.Revision != 0 || s.version == nil || time.Since(task.Assigned) < startWithin {
		return
	}
	if task.Owned {
		reader.warn("it has not started, and has no checkpoint: check that its destination answers")
	} else {
		reader.warn("it has not started, and only the table's owner runs it: give that replica the same settings, and see its status")
	}
}
