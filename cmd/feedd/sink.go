package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/sources"
	"github.com/feedd/feedd/sinks"
)

type sinkCommand struct {
	settings
	table, format string
	limit         int
}

func newSinkCommand() *cobra.Command {
	c := sinkCommand{settings: settings{topOnly: true}}
	command := &cobra.Command{
		Use:   "sink",
		Short: "Compare a copy with its table, and mend it",
		Long: `Compare the copy that a sql, kafka, opensearch or valkey sink keeps with its table, at the copy's own snapshot.

Both commands work beside a running feedd serve, and print the rows that differ. The status is 1 if a copy differs, or cannot be mended.`,
		Example: `  feedd sink check shop --config feedd.yaml
  feedd sink repair shop --table shop.orders --config feedd.yaml`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	flags := command.PersistentFlags()
	flags.StringVar(&c.table, "table", "", "only the copy of this `TABLE`, of a sink with a pattern")
	flags.StringVar(&c.format, "format", "", listingFormatHelp)
	flags.IntVar(&c.limit, "limit", 1000, "print at most `N` rows of each copy, or all for 0")
	c.bind(flags, catalogSettings, guessSettings, engineSettings, checkpointSettings)
	for verb, short := range map[string]string{"check": "Print the rows in which a copy differs from its table", "repair": "Mend the rows in which a copy differs, and no others"} {
		command.AddCommand(&cobra.Command{Use: verb + " NAME", Short: short, Args: needs(1, 1), RunE: c.run})
	}
	return command
}

// listedDifference is a line of "sink check --format jsonl".
type listedDifference struct {
	Table string `json:"table"`
	sinks.Difference
}

func (c *sinkCommand) run(command *cobra.Command, args []string) error {
	settings, err := c.load()
	if err != nil {
		return err
	}
	copies, err := c.find(command.Context(), settings, args[0])
	if err != nil {
		return err
	}
	var failures []error
	for _, sink := range copies {
		if err := c.compare(command, settings, sink); err != nil {
			failures = append(failures, fmt.Errorf("table %q: %w", sink.Table, err))
		}
	}
	if len(failures) < 2 || command.Context().Err() != nil {
		return cmp.Or(failures...)
	}
	for _, failure := range failures {
		fmt.Fprintln(command.ErrOrStderr(), printable(failure.Error()))
	}
	return fmt.Errorf("%d of %d copies differ, or could not be compared", len(failures), len(copies))
}

// find returns a sink for each table that has one of that name.
func (c *sinkCommand) find(ctx context.Context, settings config.Config, name string) (found []sinks.Config, err error) {
	var known, tables []string
	lists := false
	for _, sink := range settings.Sinks {
		if known = append(known, sink.Name); sink.Name == name && sink.IsPattern() {
			lists = true
		} else if sink.Name == name {
			tables = append(tables, sink.Table)
		}
	}
	switch {
	case !slices.Contains(known, name):
		return nil, change.Errorf(change.NotFound, "the settings have no sink %q%s: give --config the file that feedd serve has", name, names.Suggestion(name, known))
	case c.table != "":
		tables = []string{c.table}
	case lists:
		catalogs := sources.NewCatalogs()
		defer catalogs.Close()
		all, err := catalogs.All(ctx, settings)
		if err == nil {
			tables, err = sources.ServedNames(ctx, all)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, table := range tables {
		found = append(found, slices.DeleteFunc(settings.SinksOf(table), func(sink sinks.Config) bool { return sink.Name != name })...)
	}
	if len(found) == 0 {
		return nil, change.Errorf(change.NotFound, "sink %q reads no such table: feedd tables lists those that are served", name)
	}
	return found, nil
}

// compare checks again after a repair, since a trigger, say, can undo one.
func (c *sinkCommand) compare(command *cobra.Command, settings config.Config, sink sinks.Config) error {
	ctx, notes := command.Context(), command.ErrOrStderr()
	// The feed follows the catalog, since the sink may be at a commit that is made from now on.
	opened, err := openFeed(ctx, settings, sink.Table, everyVersion)
	if err != nil {
		return err
	}
	defer opened.Close()
	out, err := newListing(command.OutOrStdout(), c.format, "TABLE", "DIFFERENCE", "KEY", "WANT", "HAVE")
	if err != nil {
		return err
	}
	job, printed := sinks.Job{Job: delivery.Job{Feed: opened.Feed, Options: opened.Defaults()}, Config: sink}, 0
	progress, erase := showComparison(notes, sink.Table)
	result, err := sinks.Compare(ctx, job, sinks.Comparison{Repair: command.Name() == "repair", Progress: progress, Found: func(d sinks.Difference) {
		if printed++; printed <= c.limit || c.limit <= 0 {
			out.add(listedDifference{sink.Table, d}, sink.Table, d.Kind, d.Key, string(d.Want), string(d.Have))
		}
	}})
	if erase(); printed > 0 {
		err = cmp.Or(err, out.close())
	}
	if err == nil && command.Name() == "repair" && result.Differing() > 0 {
		fmt.Fprintf(notes, "%s: mended %s.\n", printable(sink.Table), describeDifferences(result))
		result, err = sinks.Compare(ctx, job, sinks.Comparison{Progress: progress})
		erase()
	}
	if err != nil {
		return err
	}
	// Status shows the result if the server's checkpoints are within reach, which the comparison does not need.
	key := sinks.CheckpointKey(sink.Table, sink.Name)
	_ = withStore(command, settings, edits, func(store checkpoint.Store) error { return sinks.NoteCheck(ctx, store, key, result) })
	return conclude(notes, command.Name(), key, result)
}

func conclude(notes io.Writer, verb string, sink checkpoint.Key, result sinks.Result) error {
	switch snapshot := cmp.Or(result.Snapshot.String(), "none"); {
	case result.Differing() == 0:
		skipped := ""
		if result.Skipped > 0 {
			skipped = ", leaving out " + plural(result.Skipped, "key") + " that the sink changed meanwhile"
		}
		fmt.Fprintf(notes, "%s: the copy has the %s of snapshot %s%s.\n", printable(sink.Table), plural(result.Rows, "row"), snapshot, skipped)
		return nil
	case verb == "repair":
		return fmt.Errorf("the copy still differs in %s, so something else writes to it: stop that, and repair it again", describeDifferences(result))
	default:
		return fmt.Errorf("the copy differs from snapshot %s in %s: mend it with %s", snapshot, describeDifferences(result), sinks.Command("repair", sink))
	}
}

func describeDifferences(result sinks.Result) string {
	return fmt.Sprintf("%s (%d missing, %d changed, %d extra)", plural(result.Differing(), "row"), result.Missing, result.Changed, result.Extra)
}
