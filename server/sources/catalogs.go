// Package sources turns the tables that the settings name into catalogs and names within them.
package sources

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/sources/catalogs"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
)

// Catalogs opens each catalog once, and again only if its settings change. It is for one goroutine.
type Catalogs struct {
	// Guess lets every table's version be guessed from its folder, whatever its settings say.
	Guess bool

	opened map[string]watcher.Catalog
}

// NewCatalogs returns a set with no catalog open.
func NewCatalogs() *Catalogs { return &Catalogs{opened: map[string]watcher.Catalog{}} }

// Open returns the catalog that a name or a URI stands for. It makes no request.
func (c *Catalogs) Open(ctx context.Context, settings config.Config, reference string) (watcher.Catalog, error) {
	name, properties, err := lookUp(settings, reference)
	if err != nil {
		return nil, err
	}
	return c.remember(settings, []any{name, properties}, func(options table.Options) (watcher.Catalog, error) {
		catalog, err := catalogs.Open(ctx, name, settings.Storage.Under(properties), options)
		if err != nil && name != "" {
			err = fmt.Errorf("catalog %q: %w", name, err)
		}
		return catalog, err
	})
}

func lookUp(settings config.Config, reference string) (name string, properties map[string]string, err error) {
	if properties, ok := settings.Catalogs[reference]; ok {
		return reference, properties, nil
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Catalogs)) {
		if strings.EqualFold(name, strings.TrimSpace(reference)) {
			return name, settings.Catalogs[name], nil
		}
	}
	return catalogs.Named(reference)
}

func (c *Catalogs) remember(settings config.Config, identity any, open func(table.Options) (watcher.Catalog, error)) (watcher.Catalog, error) {
	guess := c.Guess || settings.Guesses()
	key, err := json.Marshal([]any{identity, settings.Storage, settings.Relocate, guess})
	if catalog, ok := c.opened[string(key)]; ok || err != nil {
		return catalog, err
	}
	relocations, err := settings.Relocations()
	if err != nil {
		return nil, err
	}
	catalog, err := open(table.Options{Properties: settings.Storage, Relocate: relocations, NoGuess: !guess})
	if err == nil {
		c.opened[string(key)] = catalog
	}
	return catalog, err
}

// Keep closes the catalogs that none of the sources uses.
func (c *Catalogs) Keep(sources []Source) {
	used := map[watcher.Catalog]bool{}
	for _, source := range sources {
		used[source.Catalog] = true
	}
	for key, catalog := range c.opened {
		if !used[catalog] {
			_ = catalog.Close()
			delete(c.opened, key)
		}
	}
}

// Close closes every catalog.
func (c *Catalogs) Close() { c.Keep(nil) }
