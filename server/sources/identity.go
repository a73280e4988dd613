package sources

import (
	"slices"
	"strings"

	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/sources/catalogs"
	"github.com/feedd/feedd/watcher"
)

// Spelling returns the table's name as its catalog lists it.
func (s Source) Spelling() string {
	if catalog, ok := s.Catalog.(watcher.Normalizer); ok {
		return catalog.Normalize(s.Table).Quoted()
	}
	return s.Table.Quoted()
}

// SameTable reports whether both sources name one table, however they spell it.
func SameTable(settings config.Config, a, b Source) bool {
	return a.Spelling() == b.Spelling() && SameCatalog(settings, a, b)
}

// SameCatalog also knows a catalog that has been opened again after a reload, or once by its name and once by its address.
func SameCatalog(settings config.Config, a, b Source) bool {
	return a.Catalog == b.Catalog || a.Origin == b.Origin ||
		addressOf(settings.Catalogs[a.Origin]) == b.Origin || addressOf(settings.Catalogs[b.Origin]) == a.Origin
}

// addressOf returns a named catalog's address, or "" if another of its properties, such as a warehouse or an account, may choose the tables.
func addressOf(properties config.Properties) string {
	if len(properties) == 0 {
		return ""
	}
	if kind, _ := catalogs.KindOf(properties); kind != catalogs.Hive && kind != catalogs.SQL {
		for key := range properties {
			if group, _, _ := strings.Cut(key, "."); !slices.Contains([]string{"uri", "type", "s3", "gcs", "adls"}, group) {
				return ""
			}
		}
	}
	return redact.URI(properties["uri"])
}
