package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/verify"
)

// maxShownRowRunes keeps a row that disagrees to a few lines of a terminal.
const maxShownRowRunes = 2000

func newVerifyCommand() *cobra.Command {
	var c changesCommand
	command := &cobra.Command{
		Use:   "verify TABLE",
		Short: "Replay the feed and compare it with a full scan",
		Long: `Replay a table's feed, and after each step compare the rows that a consumer would hold
with a plain full scan. Print a line for each step, and the first rows that disagree.

Each step reads the whole table: on a large one, choose a short range or --net.
` + positionHelp,
		Example: `  feedd verify warehouse/db/flights
  feedd verify db.flights --catalog http://localhost:8181 --from 2h`,
		Args: needs(1, 1),
		RunE: c.verify,
	}
	flags := command.Flags()
	c.bindRange(flags)
	wholeRowSettings := only(viewSettings, "key", "columns", "exclude-columns", "trust-compactions", "verify-rewrites")
	c.settings.bind(flags, catalogSettings, branchSettings, wholeRowSettings, engineSettings)
	return command
}

func (c *changesCommand) verify(command *cobra.Command, args []string) error {
	ctx := command.Context()
	opened, err := c.openFeed(ctx, args[0], currentVersion)
	if err != nil {
		return err
	}
	defer opened.Close()
	options, err := c.options(opened.Defaults(), command.Flags().Changed("key"))
	if err != nil {
		return err
	}
	// A config file may narrow the feed, but only all of its rows add up to the table.
	options.Filter, options.Ops, options.Upsert = "", nil, false
	reader, err := opened.Open(ctx, options)
	if err != nil {
		return err
	}
	defer reader.Close()
	version, err := opened.Table(ctx)
	if err != nil {
		return err
	}
	report := &verifyReport{out: command.OutOrStdout(), progress: io.Discard, drawn: time.Now()}
	if isTerminal(command.ErrOrStderr()) {
		report.progress = command.ErrOrStderr()
	}
	return report.finish(options.Redact(verify.Run(ctx, verify.Job{
		History: version.History(), Events: reader.Events(ctx), End: reader.End(),
		Replay: func(step *change.Step) verify.Events { return replayStep(ctx, opened.Feed, options, step) },
		Memory: int64(opened.config.Memory) / 2, Threads: opened.config.Threads,
		Verified: report.verified, Scanned: report.scanned,
	})))
}

func replayStep(ctx context.Context, f *feed.Feed, options feed.Options, step *change.Step) verify.Events {
	return func(yield func(change.Event, error) bool) {
		reader, err := f.Open(ctx, feed.Options{View: options.View, Branch: options.Branch}.Finishing(step.Start))
		if err != nil {
			yield(change.Event{}, err)
			return
		}
		defer reader.Close()
		reader.Events(ctx)(yield)
	}
}

// verifyReport prints a line for each step, and between them keeps one about the scan on a terminal.
type verifyReport struct {
	out, progress io.Writer

	mu             sync.Mutex
	steps, changes int64
	rowsRead       int64
	drawn          time.Time
}

func (r *verifyReport) scanned(rows int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rowsRead += rows; time.Since(r.drawn) >= progressEvery {
		r.drawn = time.Now()
		fmt.Fprintf(r.progress, "%sstep %d: %s rows scanned", clearLine, r.steps+1, humanize.Comma(r.rowsRead))
	}
}

func (r *verifyReport) verified(result verify.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps, r.changes, r.rowsRead = r.steps+1, r.changes+result.Counts.Rows(), 0
	fmt.Fprint(r.progress, clearLine)
	fmt.Fprintf(r.out, "ok  %-8s  %20s  +%s ~%s -%s, leaving %s\n", result.Step.Kind(), result.Step.To(),
		humanize.Comma(result.Counts.Inserts), humanize.Comma(result.Counts.Updates), humanize.Comma(result.Counts.Deletes), humanize.Comma(result.Rows))
}

func (r *verifyReport) finish(err error) error {
	fmt.Fprint(r.progress, clearLine)
	if wrong, ok := errors.AsType[*verify.Mismatch](err); ok {
		for _, row := range wrong.Rows {
			count := fmt.Sprintf("%d too many", row.Surplus)
			if row.Surplus < 0 {
				count = fmt.Sprintf("%d missing", -row.Surplus)
			}
			fmt.Fprintf(r.out, "%-10s  %.*s\n", count, maxShownRowRunes, printable(row.JSON))
		}
	}
	switch {
	case err != nil:
	case r.steps == 0:
		_, err = fmt.Fprintln(r.out, "nothing to verify: the range has no step")
	default:
		_, err = fmt.Fprintf(r.out, "the feed is exact (steps: %s, row changes: %s)\n", humanize.Comma(r.steps), humanize.Comma(r.changes))
	}
	return err
}
