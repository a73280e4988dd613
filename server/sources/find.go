package sources

import (
	"context"
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/watcher"
)

// Find resolves a command's TABLE. A name that the settings serve gets its entry's catalog and settings, unless flags override them.
func (c *Catalogs) Find(ctx context.Context, settings config.Config, text string) (Source, error) {
	if settings.OverridesEntries("catalog") && settings.Catalog != "" {
		settings.Tables = movedTo(settings.Catalog, settings.Tables)
	}
	source, err := c.find(ctx, settings, text)
	if err == nil {
		source.Settings, err = settings.Overridden(source.Settings)
	}
	return source, err
}

// movedTo puts every entry into one catalog. Those that were there come first, so that its tables keep their own settings.
func movedTo(catalog string, entries []config.Table) []config.Table {
	var own, moved []config.Table
	for _, entry := range entries {
		if entry.Catalog == "" || strings.EqualFold(entry.Catalog, catalog) {
			own = append(own, entry)
		} else {
			entry.Catalog = catalog
			moved = append(moved, entry)
		}
	}
	return append(own, moved...)
}

func (c *Catalogs) find(ctx context.Context, settings config.Config, text string) (Source, error) {
	all, err := c.All(ctx, settings)
	if err != nil {
		return Source{}, err
	}
	if at := slices.IndexFunc(all, func(s Source) bool { return !s.IsPattern() && s.Name == text }); at >= 0 {
		return all[at], nil
	}
	covering := slices.DeleteFunc(all, func(s Source) bool { return !s.Covers(text) })
	if len(covering) > 0 && !isPath(text) && !names.IsPattern(text) {
		return firstToFind(ctx, covering, text)
	}
	source, err := c.Resolve(ctx, settings, ParseArgument(text))
	if err == nil && source.IsPattern() {
		err = change.Errorf(change.InvalidArgument, "%q is a pattern, and this command reads one table: feedd tables lists those that match", text)
	}
	return source, err
}

// firstToFind passes over a pattern only if its catalog lacks the table. One that fails to answer may have it.
func firstToFind(ctx context.Context, patterns []Source, served string) (Source, error) {
	name, err := watcher.ParseName(strings.TrimPrefix(served, patterns[0].Prefix))
	if err == nil && len(patterns) > 1 {
		if _, err := patterns[0].Catalog.Load(ctx, name, nil); change.ReasonOf(err) == change.NotFound {
			return firstToFind(ctx, patterns[1:], served)
		}
	}
	return patterns[0].Match(name), err
}

// ConsultServer lets a command's feed go by what a server with these settings has withheld, if its checkpoints are in a folder here.
func ConsultServer(f *feed.Feed, settings config.Config) {
	// Such a store holds no lock and no open file.
	if store, err := file.OpenBeside(settings.CheckpointDir()); err == nil {
		f.Consult(store)
	}
}
