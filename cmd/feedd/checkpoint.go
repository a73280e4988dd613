package main

import (
	"cmp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/checkpoint/natskv"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/delivery/subscription"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/server/config"
)

var checkpointSettings = []setting{
	{"data-dir", "data_dir", "the `FOLDER` that feedd serve was given (default feedd-data)"},
	{"nats-url", "nats.url", "use the checkpoints in the NATS server at this `URL`"},
}

// access is what a subcommand does to a store.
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

It works beside a running feedd serve, which acts on a change within seconds.`,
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
	reset := add("reset TABLE", "Start a reader over with truncate and the table's rows; on NATS, in a new stream", needs(1, 1), edits, c.reset)
	remove := add("delete TABLE", "Delete a checkpoint; a NATS publisher rebuilds its own from its stream", needs(1, 1), edits, c.delete)
	add("confirm [TABLE]", "Say that a copied data folder was only moved, and is not an older backup", needs(0, 1), edits, confirmCheckpoints)
	for _, sub := range []*cobra.Command{move, reset, remove} {
		sub.Flags().StringVar(&c.kind, "kind", journal.Publisher, "the reader's `KIND`, as list shows it")
		sub.Flags().StringVar(&c.name, "name", "", "the reader's `NAME`, as list shows it: for NATS, any prefix but the default")
	}
	return command
}

func (c *checkpointCommand) withStore(command *cobra.Command, needed access, use func(checkpoint.Store) error) error {
	settings, err := c.load()
	if err != nil {
		return err
	}
	return withStore(command, settings, needed, use)
}

func withStore(command *cobra.Command, settings config.Config, needed access, use func(checkpoint.Store) error) (err error) {
	var store checkpoint.Store
	if usesNATS(settings) {
		if settings.NATS.Outside.URL == "" {
			return config.ErrNoSharedNATS
		}
		js, err := connectJetStream(settings.NATS.Outside, nil)
		if err != nil {
			return err
		}
		defer js.Conn().Close()
		if store, err = natskv.Open(command.Context(), js, settings.Checkpoints.Config); err != nil {
			return err
		}
	} else if store, err = file.OpenBeside(settings.CheckpointDir()); err != nil && needed == creates {
		store, err = file.Open(settings.CheckpointDir())
	}
	if err != nil {
		return err
	}
	if err = use(store); err == nil && needed != reads {
		err = journal.AnnounceEdit(command.Context(), store)
	}
	return cmp.Or(err, store.Close())
}

// usesNATS takes a URL alone to name the store. A flag wins over the variables, which may be those of a server with a folder.
func usesNATS(settings config.Config) bool {
	return settings.Checkpoints.Shared() || settings.HasFlag("nats.url") && !settings.HasFlag("data_dir") ||
		settings.Overrides("nats.url") && !settings.Overrides("data_dir") && !settings.Overrides("checkpoints.store")
}

// listCheckpoints leaves out what is only a signal to servers.
func listCheckpoints(command *cobra.Command, store checkpoint.Store, table string) ([]checkpoint.Record, error) {
	records, err := store.List(command.Context(), table)
	return slices.DeleteFunc(records, func(record checkpoint.Record) bool { return record.Key == journal.EditsKey }), err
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
