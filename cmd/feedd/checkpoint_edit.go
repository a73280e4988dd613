package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/feed"
)

func (c *checkpointCommand) key(table string) checkpoint.Key {
	return checkpoint.Key{Kind: strings.ToLower(strings.TrimSpace(c.kind)), Table: table, Name: c.name}
}

// mustExist lets a record that cannot be read pass.
func mustExist(ctx context.Context, store checkpoint.Store, key checkpoint.Key) error {
	_, found, err := store.Get(ctx, key)
	if reason := change.ReasonOf(err); found || reason == change.Damaged || reason == change.Unsupported {
		return nil
	}
	return cmp.Or(err, change.Errorf(change.NotFound, "there is no %s: feedd checkpoint list shows the tables, kinds and names", key))
}

func mustBeReader(key checkpoint.Key) error {
	if journal.IsJournal(key) {
		return nil
	}
	return change.Errorf(change.InvalidArgument, "%q is not a kind of reader: use nats, replay, subscription or sink", key.Kind)
}

func (c *checkpointCommand) move(command *cobra.Command, store checkpoint.Store, table string) error {
	ctx, key := command.Context(), c.key(table)
	to, err := feed.ParsePosition(c.to, time.Now())
	if err == nil && to.IsZero() {
		err = change.Errorf(change.InvalidArgument, "say where to move with --to")
	}
	if err = cmp.Or(err, mustBeReader(key), mustExist(ctx, store, key)); err != nil {
		return err
	}
	if key.Kind == journal.Subscription {
		return announce(command, journal.Move(ctx, store, key, to), "The subscription's reader is ended, and the next one starts there.")
	}
	return announce(command, journal.Move(ctx, store, key, to), "The reader moves once it has finished its step.")
}

func (c *checkpointCommand) reset(command *cobra.Command, store checkpoint.Store, table string) error {
	ctx, key := command.Context(), c.key(table)
	if err := mustBeReader(key); err != nil {
		return err
	}
	if missing := mustExist(ctx, store, key); change.ReasonOf(missing) == change.NotFound && key.Kind == journal.Subscription {
		return missing
	} else if change.ReasonOf(missing) == change.NotFound {
		fmt.Fprintf(command.ErrOrStderr(), "There was no %s; if the name is wrong, delete the new one.\n", printable(key.String()))
	}
	if isPublisher(key) {
		return announce(command, journal.Reset(ctx, store, key), "The publisher will delete the stream, with its consumers, and start a new one.")
	}
	return announce(command, journal.Reset(ctx, store, key), "The reader will start over with truncate and the table's rows.")
}

func (c *checkpointCommand) delete(command *cobra.Command, store checkpoint.Store, table string) error {
	if err := mustExist(command.Context(), store, c.key(table)); err != nil {
		return err
	}
	return store.Delete(command.Context(), c.key(table), 0)
}

func confirmCheckpoints(command *cobra.Command, store checkpoint.Store, table string) error {
	records, err := store.List(command.Context(), table)
	confirmed := 0
	for _, record := range records {
		if !journal.IsJournal(record.Key) || record.Err != nil {
			continue
		}
		if was, failed := journal.Confirm(command.Context(), store, record.Key); was {
			confirmed, err = confirmed+1, cmp.Or(err, failed)
		}
	}
	return announce(command, err, fmt.Sprintf("Checkpoints confirmed: %d.", confirmed))
}

func announce(command *cobra.Command, err error, message string) error {
	if err == nil {
		fmt.Fprintln(command.ErrOrStderr(), message)
	}
	return err
}
