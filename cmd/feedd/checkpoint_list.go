package main

import (
	"cmp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/emitter/jetstream"
)

// listedCheckpoint is a line of "checkpoint list --format jsonl".
type listedCheckpoint struct {
	checkpoint.Key
	Snapshot string        `json:"snapshot_id,omitempty"`
	Done     bool          `json:"done"`
	Cursor   change.Cursor `json:"cursor,omitzero"`
	Updated  time.Time     `json:"updated,omitzero"`
	Stream   string        `json:"stream,omitempty"`
	Sequence uint64        `json:"sequence,omitempty"`
	Pending  string        `json:"pending,omitempty"`
	Error    string        `json:"error,omitempty"`
}

func (c *checkpointCommand) list(command *cobra.Command, store checkpoint.Store, table string) error {
	records, err := listCheckpoints(command, store, table)
	if err != nil {
		return err
	}
	out, err := newListing(command.OutOrStdout(), c.format, "TABLE", "KIND", "NAME", "SNAPSHOT", "UPDATED", "NOTE")
	if err != nil {
		return err
	}
	for _, record := range records {
		line := describeCheckpoint(record)
		place, updated := line.Snapshot, ""
		if place != "" && !line.Done {
			place += " (unfinished)"
		}
		if !line.Updated.IsZero() {
			updated = line.Updated.Format(time.RFC3339)
		}
		out.add(line, line.Table, line.Kind, line.Name, place, updated, cmp.Or(line.Error, line.Pending, line.Stream))
	}
	return out.close()
}

// listCheckpoints leaves out what is only a signal to servers.
func listCheckpoints(command *cobra.Command, store checkpoint.Store, table string) ([]checkpoint.Record, error) {
	records, err := store.List(command.Context(), table)
	return slices.DeleteFunc(records, func(record checkpoint.Record) bool { return record.Key == journal.EditsKey }), err
}

func describeCheckpoint(record checkpoint.Record) listedCheckpoint {
	line := listedCheckpoint{Key: record.Key, Snapshot: record.Cursor.To.String(), Done: record.Cursor.Done, Cursor: record.Cursor, Updated: record.Updated}
	j, err := new(journal.Journal), record.Err
	if journal.IsJournal(record.Key) {
		j, err = readJournal(record)
	}
	switch {
	case err != nil:
		line.Error = err.Error()
		return line
	case j.Reset:
		line.Pending = "reset"
	case j.Copied:
		line.Pending = "a copy, to be confirmed or reset"
	case j.Move != "":
		line.Pending = "move to " + j.Move
	}
	if isPublisher(record.Key) {
		line.Stream, line.Sequence = j.Stream, j.Sequence
	}
	return line
}

func isPublisher(key checkpoint.Key) bool {
	return key.Kind == journal.Publisher || key.Kind == journal.Replay
}

// readJournal returns a record's journal, if both it and the reader's own part make sense.
func readJournal(record checkpoint.Record) (*journal.Journal, error) {
	j, err := journal.Decode(record)
	switch {
	case err != nil:
		return nil, err
	case isPublisher(record.Key):
		return j, jetstream.Check(j)
	case record.Kind == journal.Subscription:
		return j, subscription.FromRecord(record).Err
	default:
		return j, nil
	}
}
