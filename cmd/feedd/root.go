package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/feedd/feedd/internal/version"
	"github.com/feedd/feedd/server/config"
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

// readEnvironment gives each flag that is not on the command line the value of its FEEDD_* variable.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "FEEDD_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := strings.TrimRight(os.Getenv(variable), "\r\n")
		if err != nil || flag.Changed || value == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if flag.Value.Type() == "bool" {
			if on, err := config.ParseBool(value); err == nil {
				value = strconv.FormatBool(on)
			}
		}
		if setting, ok := flag.Value.(*settingValue); ok {
			setting.Origin = variable
		}
		if flag.Changed = true; flag.Value.Set(value) != nil {
			err = fmt.Errorf("%s is not a value that --%s takes", variable, flag.Name)
		}
	})
	return err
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
