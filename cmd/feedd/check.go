package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/server/check"
)

type checkCommand struct {
	settings
	format  string
	timeout time.Duration
}

func newCheckCommand() *cobra.Command {
	var c checkCommand
	command := &cobra.Command{
		Use:   "check [TABLE...]",
		Short: "Try every catalog, table, store and sink, and say what is wrong",
		Long: `Try what serve would read with the same arguments: each catalog, each table's metadata and
manifests, one of its data and delete files, and its key, columns and filter; and each sink's
connection and rights. A refusal names the permission that is missing. Nothing is written.
With no table named, all of the catalogs' are tried.`,
		RunE: c.run,
	}
	command.Flags().StringVar(&c.format, "format", "", listingFormatHelp)
	command.Flags().DurationVar(&c.timeout, "timeout", time.Minute, "the `TIME` that each check may take")
	c.bind(command.Flags(), catalogSettings, branchSettings, viewSettings, guessSettings)
	return command
}

func (c *checkCommand) run(command *cobra.Command, args []string) error {
	list, err := newListing(command.OutOrStdout(), c.format, "STATUS", "KIND", "NAME", "DETAIL")
	if err != nil {
		return err
	}
	if c.timeout <= 0 {
		return change.Errorf(change.InvalidArgument, "--timeout must be above zero, as in 30s")
	}
	settings, err := loadWithTables(&c.settings, args)
	if err != nil {
		return err
	}
	findings, err := check.Run(command.Context(), settings, c.timeout)
	if err != nil {
		return err
	}
	var failures []check.Finding
	for _, found := range findings {
		list.add(found, string(found.Status), found.Kind, found.Name, found.Detail)
		if found.Status == check.Failed {
			failures = append(failures, found)
		}
	}
	if err := list.close(); err != nil || len(failures) == 0 {
		return err
	}
	return fmt.Errorf("%d of %s failed, first %s %q: %s", len(failures), plural(int64(len(findings)), "check"), failures[0].Kind, failures[0].Name, failures[0].Detail)
}
