// Package check tries the catalogs, tables, stores and sinks that settings name, and says what is wrong with each.
//
// It only reads, and goes on after a failure. For each table it takes the path that a feed
// does: the catalog's pointer, the metadata, a manifest of each kind, and a file that each lists.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/internal/access/auth"
	"github.com/feedd/feedd/internal/access/certs"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/sources"
	"github.com/feedd/feedd/server/sources/discovery"
)

const parallelTables = 8

// Status is how a check ended.
type Status string

// The statuses. A warning is something that serving can do without.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
)

// Finding is the outcome of one check.
type Finding struct {
	Status Status `json:"status"`
	// Kind is "access", "catalog", "pattern", "table", "sink" or "store".
	Kind   string        `json:"kind"`
	Name   string        `json:"name"`
	Reason change.Reason `json:"reason,omitempty"`
	Detail string        `json:"detail"`
}

func (f Finding) ended(detail string, err error) Finding {
	if f.Status, f.Detail = OK, detail; err != nil {
		f.Status, f.Reason, f.Detail = Failed, change.ReasonOf(err), err.Error()
	}
	return f
}

type checker struct {
	settings config.Config
	timeout  time.Duration
	catalogs *sources.Catalogs
	engine   *differ.Engine
}

// Run checks every catalog and table of the settings; with no table, all those of their catalogs. Each check has the timeout.
func Run(ctx context.Context, settings config.Config, timeout time.Duration) ([]Finding, error) {
	references := sources.References(settings)
	if len(settings.Tables) == 0 {
		for _, reference := range references {
			all := config.Table{Table: "*", Catalog: reference}
			if len(references) > 1 {
				all.Prefix = redact.URI(reference) + ":"
			}
			settings.Tables = append(settings.Tables, all)
		}
	}
	if len(settings.Tables) == 0 {
		return nil, change.Errorf(change.InvalidArgument, "there is nothing to check: name a table, or add --catalog URI or --config FILE")
	}
	engine, err := differ.New(settings.Engine(""))
	if err != nil {
		return nil, err
	}
	defer func() { _ = engine.Close() }()
	c := checker{settings: settings, timeout: timeout, catalogs: sources.NewCatalogs(), engine: engine}
	defer c.catalogs.Close()

	findings := access(settings)
	broken := map[string]bool{}
	for _, reference := range references {
		found := c.catalog(ctx, reference)
		findings, broken[reference] = append(findings, found), found.Status == Failed
	}
	var served servedNames
	for _, entry := range settings.Tables {
		if broken[cmp.Or(entry.Catalog, sources.DefaultCatalog(settings))] && !strings.Contains(entry.Table, "/") {
			// It would only repeat what is wrong with its catalog, and may take as long.
			continue
		}
		findings = append(findings, c.expand(ctx, entry, &served)...)
	}
	tables, clashes := served.assign(settings)
	if !slices.ContainsFunc(findings, func(found Finding) bool { return found.Status == Failed && found.Kind != "access" }) {
		// Otherwise some tables are unknown.
		clashes = append(clashes, sinksWithoutTable(settings, tables)...)
	}
	return slices.Concat(findings, clashes, c.tables(ctx, tables), c.sinks(ctx, tables)), ctx.Err()
}

func (c checker) within(ctx context.Context, try func(context.Context) (string, error)) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	detail, err := try(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = change.Errorf(change.Unavailable, "no answer within %s: %w", c.timeout, err)
	}
	return detail, err
}

func (c checker) catalog(ctx context.Context, reference string) Finding {
	found := Finding{Kind: "catalog", Name: redact.URI(reference)}
	catalog, err := c.catalogs.Open(ctx, c.settings, reference)
	if err != nil {
		return found.ended("", err)
	}
	found = found.ended(c.within(ctx, func(ctx context.Context) (string, error) {
		namespaces, err := catalog.Namespaces(ctx, nil)
		return fmt.Sprintf("namespaces at the top: %d", len(namespaces)), err
	}))
	if found.Reason == change.Denied && c.namesTablesIn(reference) {
		// Who may not list may still be allowed to load, which the tables' own checks show.
		found.Status = Warning
	}
	return found
}

func (c checker) namesTablesIn(reference string) bool {
	return slices.ContainsFunc(c.settings.Tables, func(entry config.Table) bool {
		return cmp.Or(entry.Catalog, sources.DefaultCatalog(c.settings)) == reference && entry.Table != "*"
	})
}

// expand adds the tables that an entry stands for to the served names.
func (c checker) expand(ctx context.Context, entry config.Table, served *servedNames) (findings []Finding) {
	source, err := c.catalogs.Resolve(ctx, c.settings, entry)
	if err != nil {
		return []Finding{Finding{Kind: "table", Name: redact.URI(entry.Table)}.ended("", err)}
	}
	if !source.IsPattern() {
		return served.name(source, entry)
	}
	earlier := len(served.found)
	pattern := Finding{Kind: "pattern", Name: source.Name}.ended(c.within(ctx, func(ctx context.Context) (string, error) {
		names, err := discovery.List(ctx, source.Catalog, source.Patterns)
		for _, name := range names {
			served.found = append(served.found, source.Match(name))
		}
		// Nothing depends on the others, so it does not matter if they may not be listed.
		others, _ := discovery.Others(ctx, source.Catalog, source.Patterns)
		for _, name := range others {
			findings = append(findings, Finding{Status: Warning, Kind: "table", Name: source.Match(name).Name, Detail: "skipped: a view, or a table that is not Iceberg"})
		}
		return fmt.Sprintf("tables in %s: %d", source.Origin, len(names)), err
	}))
	if pattern.Status == OK && len(served.found) == earlier {
		pattern.Status = Warning
	}
	return append([]Finding{pattern}, findings...)
}

// access reads the files of the tokens and of TLS, where the settings have any.
func access(settings config.Config) (findings []Finding) {
	if len(settings.Tokens) > 0 {
		_, err := auth.Load(settings.Tokens)
		findings = append(findings, Finding{Kind: "access", Name: "tokens"}.ended(fmt.Sprintf("%d can be used", len(settings.Tokens)), err))
	}
	if settings.TLS.On() {
		_, err := certs.Open(settings.TLS, slog.New(slog.DiscardHandler))
		findings = append(findings, Finding{Kind: "access", Name: "tls"}.ended("the certificate and its key match", err))
	}
	return findings
}
