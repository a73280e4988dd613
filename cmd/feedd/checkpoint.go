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
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/checkpoint/natskv"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/feed"
)

var checkpointSettings = []setting{
	{"data-dir", "data_dir", "the `FOLDER` that feedd serve was given (default feedd-data)"},
	{"nats-url", "nats.url", "use the checkpoints in the NATS server at this `URL`"},
}

// access is what a subcommand does to a store. A folder can be read while feedd serve has it.
type access int

const (
	reads access = iota
	edits
	creates
)

type checkpointCommand struct {
	settings
	kind, name, to, format string
	replace                bool
}

func newCheckpointCommand() *cobra.Command {
	var c checkpointCommand
	command := &cobra.Command{
		Use:   "checkpoint",
		Short: "List, export, import and move the positions of durable readers",
		Long: `List, export, import and move the positions of NATS publishers, subscriptions and sinks.

To change checkpoints in a folder, stop feedd serve first. Those in NATS can be changed while it runs.`,
		Example: `  feedd checkpoint list
  feedd checkpoint export | feedd checkpoint import - --nats-url nats://localhost:4222
  feedd checkpoint move db.flights --to 3051729675574597004`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	c.bind(command.PersistentFlags(), checkpointSettings)
	add := func(use, short string, args cobra.PositionalArgs, needed access, run func(*cobra.Command, checkpoint.Store, string) error) *cobra.Command {
		sub := &cobra.Command{Use: use, Short: short, Args: args, RunE: func(sub *cobra.Command, args []string) error {
			return c.withStore(sub, needed, func(store checkpoint.Store) error { return run(sub, store, cmp.Or(args...)) })
		}}
		command.AddCommand(sub)
		return sub
	}
	add("list [TABLE]", "List checkpoints", needs(0, 1), reads, c.list).Flags().StringVar(&c.format, "format", "", listingFormatHelp)
	add("export [TABLE]", "Print checkpoints as JSON lines", needs(0, 1), reads, exportCheckpoints)
	add("import FILE", "Add the checkpoints that export printed; - is standard input", needs(1, 1), creates, c.importAll).
		Flags().BoolVar(&c.replace, "replace", false, "overwrite checkpoints that exist, damaged ones too")
	move := add("move TABLE --to POSITION", "Have a reader go on from another position", needs(1, 1), edits, c.move)
	move.Flags().StringVar(&c.to, "to", "", "go on after this `POSITION`; current sends truncate and the table's rows, and any other skips or repeats changes")
	reset := add("reset TABLE", "Replace a table's NATS stream with one that starts with truncate and its rows", needs(1, 1), edits, c.reset)
	remove := add("delete TABLE", "Delete a checkpoint; a NATS publisher rebuilds its own from its stream", needs(1, 1), edits, c.delete)
	for _, sub := range []*cobra.Command{move, reset, remove} {
		sub.Flags().StringVar(&c.kind, "kind", jetstream.KindLive, "the reader's `KIND`, as list shows it")
		sub.Flags().StringVar(&c.name, "name", "", "the reader's `NAME`, as list shows it: for NATS, any prefix but the default")
	}
	return command
}

func (c *checkpointCommand) withStore(command *cobra.Command, needed access, use func(checkpoint.Store) error) error {
	settings, err := c.load()
	if err != nil {
		return err
	}
	flags := command.Flags()
	if flags.Changed("nats-url") && !flags.Changed("data-dir") || settings.Checkpoints.Shared() {
		conn, err := settings.NATS.Outside.Connect(nil)
		if err != nil {
			return err
		}
		defer conn.Close()
		store, err := natskv.Open(command.Context(), conn, settings.Checkpoints.Config)
		if err != nil {
			return err
		}
		return use(store)
	}
	store, err := file.OpenReadOnly(settings.CheckpointDir())
	if needed == creates || needed == edits && err == nil {
		store, err = file.Open(settings.CheckpointDir())
	}
	if err != nil {
		return err
	}
	return cmp.Or(use(store), store.Close())
}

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
	records, err := store.List(command.Context(), table)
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

func describeCheckpoint(record checkpoint.Record) listedCheckpoint {
	line := listedCheckpoint{Key: record.Key, Snapshot: record.Cursor.To.String(), Done: record.Cursor.Done, Cursor: record.Cursor, Updated: record.Updated}
	var summary jetstream.Summary
	if record.Err == nil && isPublisher(record.Key) {
		summary, record.Err = jetstream.Summarize(record)
	}
	line.Stream, line.Sequence = summary.Stream, summary.Sequence
	switch {
	case record.Err != nil:
		line.Error = record.Err.Error()
	case summary.Reset:
		line.Pending = "reset"
	case summary.Move != "":
		line.Pending = "move to " + summary.Move
	}
	return line
}

func isPublisher(key checkpoint.Key) bool {
	return key.Kind == jetstream.KindLive || key.Kind == jetstream.KindReplay
}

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

func (c *checkpointCommand) move(command *cobra.Command, store checkpoint.Store, table string) error {
	ctx, key := command.Context(), c.key(table)
	to, err := feed.ParsePosition(c.to, time.Now())
	if err == nil && to.IsZero() {
		err = change.Errorf(change.InvalidArgument, "say where to move with --to")
	}
	if err = cmp.Or(err, mustExist(ctx, store, key)); err != nil {
		return err
	}
	switch {
	case isPublisher(key):
		return announce(command, jetstream.Move(ctx, store, key, to), "The publisher moves once it has finished its step.")
	case key.Kind != subscription.Kind:
		return change.Errorf(change.InvalidArgument, "the %s must agree with what the sink has written: start a sink of another name from that position", key)
	}
	cursor, err := change.ParseCursor(c.to)
	if err != nil {
		return change.Errorf(change.InvalidArgument, "without its server, a subscription moves only to a cursor: pass one, or use feedd subscriptions seek")
	}
	_, err = subscription.NewRegistry(store, 0).Seek(ctx, table, key.Name, cursor)
	return err
}

func (c *checkpointCommand) reset(command *cobra.Command, store checkpoint.Store, table string) error {
	key := c.key(table)
	if !isPublisher(key) {
		return change.Errorf(change.InvalidArgument, "only a NATS publisher has a stream to reset: delete the %s instead", key)
	}
	ctx := command.Context()
	if missing := mustExist(ctx, store, key); change.ReasonOf(missing) == change.NotFound {
		fmt.Fprintf(command.ErrOrStderr(), "There was no %s; if the name is wrong, delete the new one.\n", printable(key.String()))
	}
	return announce(command, jetstream.Reset(ctx, store, key), "The publisher will delete the stream, with its consumers, and start a new one.")
}

func (c *checkpointCommand) delete(command *cobra.Command, store checkpoint.Store, table string) error {
	if err := mustExist(command.Context(), store, c.key(table)); err != nil {
		return err
	}
	return store.Delete(command.Context(), c.key(table), 0)
}

func announce(command *cobra.Command, err error, message string) error {
	if err == nil {
		fmt.Fprintln(command.ErrOrStderr(), message)
	}
	return err
}
