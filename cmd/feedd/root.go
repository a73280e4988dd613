package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/internal/version"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "feedd",
		Short: "The change feed for Apache Iceberg tables",
		Long: `feedd works out which rows each commit to an Iceberg table inserted, updated and deleted,
and streams them to the terminal, gRPC, NATS JetStream and sinks. Start with "feedd demo".

Any flag can also be a variable: FEEDD_DATA_DIR for --data-dir.`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newDemoCommand(),
		newChangesCommand(),
		newDiffCommand(),
		newLogCommand(),
		newServeCommand(),
		newReplayCommand(),
		newCheckpointCommand(),
		newSinkCommand(),
		newTablesCommand(),
		newCheckCommand(),
		newStatusCommand(),
		newVerifyCommand(),
		newReferenceCommand(),
		newSubscribeCommand(),
		newSubscriptionsCommand(),
		newVersionCommand(),
	)
	root.AddCommand(newBrakeCommands()...)
	return root
}

// needs accepts from least to most arguments, or any number from least if most is negative.
func needs(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("something is missing: write %s", command.UseLine())
		case most >= 0 && len(args) > most:
			return fmt.Errorf("%q is one argument too many: write %s", args[most], command.UseLine())
		default:
			return nil
		}
	}
}
