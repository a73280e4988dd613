// Package catalogs opens whatever catalog a user's settings describe.
//
// Properties with Iceberg's usual names go in, as Spark or PyIceberg would take
// them, and a [watcher.Catalog] comes out. Opening makes no request, so an error
// here is a wrong setting, and a catalog that is away fails only when it is used.
package catalogs

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/glue"
	"github.com/feedd/feedd/watcher/hadoop"
	"github.com/feedd/feedd/watcher/hive"
	"github.com/feedd/feedd/watcher/nessie"
	"github.com/feedd/feedd/watcher/rest"
	"github.com/feedd/feedd/watcher/sql"
)

// Open returns the catalog that the properties describe. They also configure its tables' stores,
// in place of the options'. The name is the one that the user gave it, or "" if there is none.
func Open(ctx context.Context, name string, properties map[string]string, options table.Options) (watcher.Catalog, error) {
	kind, err := KindOf(properties)
	if err != nil {
		return nil, err
	}
	options.Properties = properties
	switch kind {
	case REST:
		catalog, err := rest.Open(ctx, properties, options)
		return opened(nessie.Detect(catalog, options), err)
	case Glue:
		return opened(glue.Open(ctx, properties, options))
	case Nessie:
		return opened(nessie.Open(ctx, properties, options))
	case Hive:
		return opened(hive.Open(properties, options))
	case SQL:
		return opened(sql.Open(name, properties, options))
	default:
		return openHadoop(properties, options)
	}
}

// opened keeps a nil pointer from becoming an interface that is not nil.
func opened[C watcher.Catalog](catalog C, err error) (watcher.Catalog, error) {
	if err != nil {
		return nil, err
	}
	return catalog, nil
}

func openHadoop(properties map[string]string, options table.Options) (watcher.Catalog, error) {
	warehouse := first(properties, "uri", "warehouse")
	if warehouse == "" {
		return nil, change.Errorf(change.InvalidArgument, "a Hadoop catalog needs its folder: set warehouse")
	}
	return hadoop.Open(Absolute(warehouse), options), nil
}

// AtLocation returns one table as a catalog that has it under every name.
// The location is a metadata file, or a table's folder or URL.
func AtLocation(location string, options table.Options) watcher.Catalog {
	return hadoop.At(Absolute(location), options)
}

// Absolute returns the full path of a local location, where ~ is the home folder, and any other as it is.
func Absolute(location string) string {
	if !storage.IsLocal(location) || strings.TrimSpace(location) == "" {
		return location
	}
	if home, err := os.UserHomeDir(); err == nil && (location == "~" || strings.HasPrefix(location, "~/")) {
		location = home + location[1:]
	}
	full, err := filepath.Abs(storage.LocalPath(location))
	if err != nil {
		return location
	}
	return filepath.ToSlash(full)
}

func first(properties map[string]string, keys ...string) string {
	for _, key := range keys {
		if value := strings.TrimSpace(properties[key]); value != "" {
			return value
		}
	}
	return ""
}
