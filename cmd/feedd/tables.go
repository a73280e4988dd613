package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/sources"
	"github.com/feedd/feedd/server/sources/discovery"
)

// listingTimeout ends the listing of a catalog that accepts requests and never answers.
const listingTimeout = 5 * time.Minute

type tablesCommand struct {
	settings
	format  string
	exclude []string
}

// tableLine is one table of a catalog.
type tableLine struct {
	Table     string   `json:"table"`
	Namespace []string `json:"namespace"`
	Catalog   string   `json:"catalog"`
}

func newTablesCommand() *cobra.Command {
	var c tablesCommand
	command := &cobra.Command{
		Use:   "tables [PATTERN...]",
		Short: "List the Iceberg tables of a catalog",
		Long: `List the tables of --catalog, or else of every catalog in the config file. In a pattern, * is any
text and ? any one character. Views and tables of other formats are named on standard error.`,
		Example: `  feedd tables --catalog http://localhost:8181 'sales.*' --exclude '*_tmp'`,
		RunE:    c.run,
	}
	command.Flags().StringVar(&c.format, "format", "", listingFormatHelp)
	command.Flags().StringSliceVar(&c.exclude, "exclude", nil, "leave out the tables that match these `PATTERNS`")
	c.bind(command.Flags(), catalogSettings)
	return command
}

func (c *tablesCommand) run(command *cobra.Command, args []string) error {
	list, err := newListing(command.OutOrStdout(), c.format, "TABLE", "CATALOG")
	if err != nil {
		return err
	}
	settings, err := c.load()
	if err != nil {
		return err
	}
	references := sources.References(settings)
	if command.Flags().Changed("catalog") {
		references = []string{settings.Catalog}
	}
	if len(references) == 0 {
		return change.Errorf(change.InvalidArgument, "there is no catalog to list: add --catalog URI or --config FILE")
	}
	patterns := names.Patterns{Include: args, Exclude: slices.Concat(settings.Exclude, c.exclude)}
	var failures []error
	for _, reference := range references {
		failures = append(failures, listTables(command.Context(), settings, reference, patterns, list, command.ErrOrStderr()))
	}
	return errors.Join(append(failures, list.close())...)
}

func listTables(ctx context.Context, settings config.Config, reference string, patterns names.Patterns, list *listing, notes io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	catalogs := sources.NewCatalogs()
	defer catalogs.Close()
	catalog, err := catalogs.Open(ctx, settings, reference)
	if err != nil {
		return err
	}
	listed, err := discovery.List(ctx, catalog, patterns)
	for _, name := range listed {
		line := tableLine{Table: name.Quoted(), Namespace: append([]string{}, name.Namespace...), Catalog: redact.URI(reference)}
		list.add(line, line.Table, line.Catalog)
	}
	if err != nil {
		return err
	}
	// The list is whole without these, so it does not matter if they may not be listed.
	others, _ := discovery.Others(ctx, catalog, patterns)
	for _, name := range others {
		_, _ = fmt.Fprintf(notes, "feedd: skipping %q, which is a view or a table that is not Iceberg\n", name)
	}
	return nil
}
