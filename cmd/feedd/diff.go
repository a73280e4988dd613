package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
)

// errDiffers ends a command with status 1 and no message.
var errDiffers = errors.New("rows differ")

type diffCommand struct {
	changesCommand
	mergeBase, summary, exitCode bool
}

func newDiffCommand() *cobra.Command {
	var c diffCommand
	command := &cobra.Command{
		Use:   "diff TABLE FROM TO",
		Short: "Print the rows in which two snapshots differ",
		Long: `Print the changes that turn one snapshot's rows into another's.

FROM and TO are branches, tags, snapshot IDs, times (2026-03-04T15:30Z, or 2h for two hours ago), or
the wap.id of staged commits. Write wap:ID if a branch or a tag has that name too. The status is 2 after an error.`,
		Example: `  feedd diff db.orders main audit --catalog http://localhost:8181 --merge-base --summary
  feedd diff warehouse/db/orders 1d main --key id --exclude-columns dbt_run_at --exit-code`,
		Args: needs(3, 3),
		RunE: c.run,
	}
	flags := command.Flags()
	flags.BoolVar(&c.mergeBase, "merge-base", false, "start at the newest common ancestor, to leave out what FROM has done since")
	flags.BoolVar(&c.summary, "summary", false, "count the changes by column and partition, as a table or as jsonl")
	flags.BoolVar(&c.exitCode, "exit-code", false, "end with status 1 if rows differ")
	c.bindPart(flags)
	c.output.bind(flags)
	rowSettings := only(viewSettings, "key", "columns", "exclude-columns", "filter", "ops")
	c.settings.bind(flags, catalogSettings, branchSettings, rowSettings, engineSettings)
	return command
}

func (c *diffCommand) run(command *cobra.Command, args []string) error {
	ctx := command.Context()
	if c.from, c.to = args[1], args[2]; strings.TrimSpace(c.from) == "" || strings.TrimSpace(c.to) == "" {
		return change.Errorf(change.InvalidArgument, "FROM or TO is empty: give a branch, a tag, a snapshot ID, a time or a wap.id")
	}
	expectShortRun()
	opened, err := c.openFeed(ctx, args[0], currentVersion)
	if err != nil {
		return err
	}
	defer opened.Close()
	reader, err := c.open(ctx, opened, command.Flags().Changed("key"))
	if err != nil {
		return err
	}
	defer reader.Close()
	differs := false
	events := func(yield func(change.Event, error) bool) {
		for e, err := range reader.Events(ctx) {
			if differs = differs || e.Op == change.OpTruncate || e.Batch.Len() > 0; !yield(e, err) {
				return
			}
		}
	}
	if c.summary {
		err = c.summarize(ctx, opened.Feed, reader, events, command.OutOrStdout())
	} else if writer, failed := c.openOutput(command.OutOrStdout(), reader.Schema()); failed != nil {
		err = failed
	} else {
		err = writer.writeEvents(ctx, events)
	}
	if err == nil && differs && c.exitCode {
		return errDiffers
	}
	return err
}

func (c *diffCommand) open(ctx context.Context, f *openedFeed, keyChosen bool) (*feed.Reader, error) {
	options, err := c.options(f.Defaults(), keyChosen)
	if err != nil {
		return nil, err
	}
	// A config file or the environment may have these for a server, and they would hide differences.
	given := f.config.HasFlag
	options.Upsert, options.TrustCompactions = false, false
	if !given("ops") {
		options.Ops = nil
	}
	if !given("columns") {
		options.Columns = nil
	}
	if !given("exclude_columns") {
		options.Exclude = nil
	}
	if !given("filter") {
		options.Filter = ""
	}
	if options, err = f.Comparing(ctx, options, c.mergeBase); err != nil {
		return nil, err
	}
	return f.Open(ctx, options)
}
