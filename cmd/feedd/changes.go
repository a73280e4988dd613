package main

import (
	"fmt"
	"os"
	"runtime/pprof"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed"
)

const positionHelp = `A position is a snapshot ID, a tag, a time (2026-03-04T15:30Z, or 2h for two hours ago), a cursor,
earliest, current (today's rows, then changes) or latest (changes only).`

type changesCommand struct {
	settings
	output
	from, to, part, profile                string
	net, catchUp, follow, dryRun, unpaired bool
}

func newChangesCommand() *cobra.Command {
	var c changesCommand
	command := &cobra.Command{
		Use:   "changes TABLE",
		Short: "Print the rows that commits inserted, updated and deleted",
		Long: `Print the rows that a table's commits inserted, updated and deleted.

TABLE is a metadata file, a table's folder or URL, or namespace.table with --catalog.
` + positionHelp,
		Example: `  feedd changes warehouse/db/flights --from 2h
  feedd changes db.flights --catalog http://localhost:8181 --from latest --follow
  feedd changes s3://lake/db/flights --net --from 3051729675574597004 --format parquet --output changes`,
		Args: needs(1, 1),
		RunE: c.run,
	}
	flags := command.Flags()
	c.bindRange(flags)
	c.bindPart(flags)
	flags.BoolVar(&c.catchUp, "catch-up", false, "reach the head in one net step, then go commit by commit")
	flags.BoolVarP(&c.follow, "follow", "f", false, "wait for new commits")
	flags.BoolVar(&c.dryRun, "dry-run", false, "say from manifests alone how many rows and bytes the feed would read, and suggest a number of parts")
	flags.StringVar(&c.profile, "cpuprofile", "", "write a CPU profile to `FILE`")
	flags.Lookup("cpuprofile").Hidden = true
	c.output.bind(flags)
	c.settings.bind(flags, catalogSettings, branchSettings, viewSettings, followSettings, guessSettings, engineSettings)
	return command
}

func (c *changesCommand) bindRange(flags *pflag.FlagSet) {
	flags.StringVar(&c.from, "from", "", "start after this `POSITION` (default earliest)")
	flags.StringVar(&c.to, "to", "", "end with this `POSITION` (default the branch's head)")
	flags.BoolVar(&c.net, "net", false, "one step from --from to --to, whatever lies between")
}

func (c *changesCommand) bindPart(flags *pflag.FlagSet) {
	flags.StringVar(&c.part, "part", "", "read only part `I/N` of each step, with I from 0 to N-1; the range must end at a snapshot ID or a cursor")
	flags.BoolVar(&c.unpaired, "unpaired", false, "with --part, neither cancel nor pair rows: give a share of each side's files as deletes and inserts")
}

func (c *changesCommand) run(command *cobra.Command, args []string) error {
	ctx := command.Context()
	if c.profile != "" {
		stop, err := startProfile(c.profile)
		if err != nil {
			return err
		}
		defer stop()
	}
	if !c.follow {
		expectShortRun()
	}
	opened, err := c.openFeed(ctx, args[0], following(c.follow && !c.dryRun))
	if err != nil {
		return err
	}
	defer opened.Close()
	options, err := c.options(opened.Defaults(), command.Flags().Changed("key"))
	if err != nil {
		return err
	}
	reader, err := opened.Open(ctx, options)
	if err != nil {
		return err
	}
	defer reader.Close()
	if c.dryRun {
		return dryRun(ctx, reader, command.OutOrStdout(), c.format)
	}
	writer, err := c.openOutput(command.OutOrStdout(), reader.Schema())
	if err != nil {
		return err
	}
	writer.live, writer.endless = c.follow, c.follow && options.To.IsZero()
	defer writer.sayHowToGoOn(command.ErrOrStderr(), reader.Position())
	if c.dir != "" || !isTerminal(command.OutOrStdout()) {
		defer showProgress(command.ErrOrStderr(), reader)()
	}
	return writer.writeEvents(ctx, reader.Events(ctx))
}

func (c *changesCommand) options(options feed.Options, keyChosen bool) (_ feed.Options, err error) {
	options.Net, options.CatchUp, options.Follow = c.net, c.catchUp, c.follow && !c.dryRun
	if keyChosen {
		options.Key = options.DefaultKey
	}
	if err := parseRange(&options, c.from, c.to); err != nil {
		return options, err
	}
	if c.part != "" {
		if options.Part, err = differ.ParsePart(c.part); err != nil {
			return options, fmt.Errorf("--part: %w", err)
		}
	} else if c.unpaired {
		return options, change.Errorf(change.InvalidArgument, "--unpaired is for parts: give --part too, which may be 0/1")
	}
	options.Part.Unpaired = c.unpaired
	return options, nil
}

func parseRange(into *feed.Options, from, to string) (err error) {
	if into.From, err = feed.ParsePosition(from, time.Now()); err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	if into.To, err = feed.ParsePosition(to, time.Now()); err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	return nil
}

func startProfile(path string) (stop func(), err error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return func() {
		pprof.StopCPUProfile()
		_ = file.Close()
	}, pprof.StartCPUProfile(file)
}
