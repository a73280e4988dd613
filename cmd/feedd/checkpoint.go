package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/journal"
)

var checkpointSettings = []setting{
	{"data-dir", "data_dir", "the `FOLDER` that feedd serve was given (default feedd-data)"},
	{"nats-url", "nats.url", "use the checkpoints in the NATS server at this `URL`"},
}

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
			settings, err := c.load()
			if err != nil {
				return err
			}
			return withStore(sub, settings, needed, func(store checkpoint.Store) error { return run(sub, store, cmp.Or(args...)) })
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
