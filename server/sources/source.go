package sources

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/sources/catalogs"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
)

// Source is one table in its catalog, or a pattern of them.
type Source struct {
	// Name is the one that the table is served under. For a pattern it is the pattern.
	Name    string
	Catalog watcher.Catalog
	// Origin is the catalog's name or address, or the table's location, without secrets.
	Origin string
	Table  watcher.Name
	// Patterns include something only for a pattern, whose tables' names start with Prefix.
	Patterns names.Patterns
	Prefix   string
	Settings config.Settings
}

// IsPattern reports whether the source stands for whatever tables match it.
func (s Source) IsPattern() bool { return len(s.Patterns.Include) > 0 }

// Match returns the source of a table that the pattern found.
func (s Source) Match(found watcher.Name) Source {
	return Source{Name: s.Prefix + found.String(), Catalog: s.Catalog, Origin: s.Origin, Table: found, Settings: s.Settings}
}

// Covers reports whether the pattern would serve a table under that name, if there were one.
func (s Source) Covers(name string) bool {
	rest, prefixed := strings.CutPrefix(name, s.Prefix)
	return s.IsPattern() && prefixed && s.Patterns.Match(rest)
}

// All resolves every entry of the settings' tables, in order.
func (c *Catalogs) All(ctx context.Context, settings config.Config) ([]Source, error) {
	all, taken := make([]Source, len(settings.Tables)), map[string]bool{}
	for i, entry := range settings.Tables {
		var err error
		if all[i], err = c.Resolve(ctx, settings, entry); err != nil {
			return nil, err
		}
		if !all[i].IsPattern() && taken[all[i].Name] {
			return nil, NameTaken(all[i].Name, entry)
		}
		taken[all[i].Name] = true
	}
	return all, nil
}

// NameTaken is the error for an entry whose table has the name of an earlier one.
func NameTaken(name string, entry config.Table) error {
	return change.Errorf(change.InvalidArgument, "two tables would be served as %q: name one, as in other=%s", name, redact.URI(entry.Table))
}

// ParseArgument reads a command's [NAME=]TABLE, where a folder that exists may have "=" in its name.
func ParseArgument(text string) config.Table {
	if exists(text) {
		return config.Table{Table: text}
	}
	return config.ParseTable(text)
}

// Resolve returns the source of one entry. It makes no request.
func (c *Catalogs) Resolve(ctx context.Context, settings config.Config, entry config.Table) (Source, error) {
	text, reference := strings.TrimSpace(entry.Table), cmp.Or(entry.Catalog, DefaultCatalog(settings))
	source := Source{Name: entry.Name, Origin: redact.URI(reference), Prefix: entry.Prefix, Settings: entry.Over(settings.Settings)}
	settings.GuessVersion = source.Settings.GuessVersion
	switch {
	case text == "":
		return source, change.Errorf(change.InvalidArgument, "the table's name is empty: give a path, a URL or namespace.table")
	case entry.Catalog == "" && isPath(text), reference == "" && exists(text):
		return c.atLocation(settings, source, text)
	case reference == "":
		return source, change.Errorf(change.NotFound, "there is no file or folder %q: for a table in a catalog, add --catalog URI", text)
	}
	var err error
	if source.Catalog, err = c.Open(ctx, settings, reference); err != nil {
		return source, err
	}
	if !names.IsPattern(text) {
		source.Table, err = watcher.ParseName(text)
		source.Name = cmp.Or(entry.Name, entry.Prefix+source.Table.String())
		return source, err
	}
	if entry.Name != "" {
		return source, change.Errorf(change.InvalidArgument, "the pattern %q may match many tables, which cannot all be named %q: set a prefix instead", text, entry.Name)
	}
	source.Name = entry.Prefix + text
	source.Patterns = names.Patterns{Include: []string{text}, Exclude: slices.Concat(settings.Exclude, entry.Exclude)}
	return source, nil
}

// DefaultCatalog returns the catalog of tables that name none: the stated one, or the file's only one.
func DefaultCatalog(settings config.Config) string {
	if settings.Catalog == "" && len(settings.Catalogs) == 1 {
		return slices.Collect(maps.Keys(settings.Catalogs))[0]
	}
	return settings.Catalog
}

// References returns the name or the address of every catalog that the settings mention, in order and each once.
func References(settings config.Config) []string {
	all := append(slices.Collect(maps.Keys(settings.Catalogs)), settings.Catalog)
	for _, entry := range settings.Tables {
		all = append(all, entry.Catalog)
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(reference string) bool { return reference == "" })
}

func (c *Catalogs) atLocation(settings config.Config, source Source, location string) (_ Source, err error) {
	location = catalogs.Absolute(location)
	source.Origin = redact.URI(location)
	source.Table = nameOfFolder(source.Origin)
	source.Name = cmp.Or(source.Name, source.Prefix+source.Table.String())
	source.Catalog, err = c.remember(settings, location, func(options table.Options) (watcher.Catalog, error) {
		return catalogs.AtLocation(location, options), nil
	})
	return source, err
}

// nameOfFolder calls a table by its folder and the one above, as a Hadoop catalog would.
func nameOfFolder(location string) watcher.Name {
	if _, path, isURL := strings.Cut(location, "://"); isURL {
		location = path
	}
	parts := strings.FieldsFunc(location, func(r rune) bool { return r == '/' })
	if len(parts) > 1 && strings.Contains(parts[len(parts)-1], ".metadata.json") {
		parts = parts[:len(parts)-1]
	}
	if len(parts) > 1 && parts[len(parts)-1] == "metadata" {
		parts = parts[:len(parts)-1]
	}
	parts = append([]string{"default", "default"}, parts...)
	// Hive's warehouses end a database's folder in ".db".
	return watcher.Name{Namespace: []string{strings.TrimSuffix(parts[len(parts)-2], ".db")}, Table: parts[len(parts)-1]}
}

func isPath(text string) bool {
	return strings.Contains(text, "/") || text == "." || text == ".." || strings.Contains(text, ".metadata.json")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
