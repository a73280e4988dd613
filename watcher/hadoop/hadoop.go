// Package hadoop is the catalog that has no server: a warehouse folder, local or on an
// object store, in which each namespace is a folder and each table one with a "metadata" folder.
package hadoop

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/pointer"
)

const parallelProbes = 16

// Catalog is a warehouse folder. It is a [watcher.Catalog] and a [watcher.Tagger].
type Catalog struct {
	warehouse string
	opener    *pointer.Opener

	mu sync.Mutex
	// tables has the folders known to hold one, so that a listing need not look inside them again.
	tables map[string]*Location
}

// Open returns the catalog of a warehouse folder. It makes no request.
func Open(warehouse string, options table.Options) *Catalog {
	return &Catalog{warehouse: warehouse, opener: pointer.NewOpener(options), tables: map[string]*Location{}}
}

// Load implements [watcher.Catalog].
func (c *Catalog) Load(ctx context.Context, name watcher.Name, known *table.Table) (*table.Table, error) {
	location, err := c.locate(name.Parts())
	if err != nil {
		return nil, err
	}
	loaded, err := location.Load(ctx, name, known)
	if errors.Is(err, watcher.ErrNoTable) && c.lacksWarehouse(ctx) {
		return nil, c.warehouseError(known != nil)
	}
	if err == nil || errors.Is(err, watcher.ErrNoTable) {
		c.remember(location, err == nil)
	}
	return loaded, err
}

// SetTags implements [watcher.Tagger].
func (c *Catalog) SetTags(ctx context.Context, name watcher.Name, uuid [16]byte, add map[string]watcher.Tag, remove []string) error {
	location, err := c.locate(name.Parts())
	if err != nil {
		return err
	}
	return location.SetTags(ctx, name, uuid, add, remove)
}

// Namespaces implements [watcher.Catalog].
func (c *Catalog) Namespaces(ctx context.Context, parent []string) ([][]string, error) {
	_, others, err := c.children(ctx, parent)
	var namespaces [][]string
	for _, child := range others {
		// The partitions of a table of another format may be thousands.
		if !strings.Contains(child, "=") {
			namespaces = append(namespaces, append(slices.Clone(parent), child))
		}
	}
	return namespaces, err
}

// Tables implements [watcher.Catalog].
func (c *Catalog) Tables(ctx context.Context, namespace []string) ([]watcher.Name, error) {
	tables, _, err := c.children(ctx, namespace)
	var names []watcher.Name
	for _, child := range tables {
		names = append(names, watcher.Name{Namespace: namespace, Table: child})
	}
	return names, err
}

// Close implements [watcher.Catalog].
func (c *Catalog) Close() error { return nil }

func (c *Catalog) locate(parts []string) (*Location, error) {
	for _, part := range parts {
		if part == "" || part == "." || part == ".." || strings.ContainsAny(part, `/\`) {
			return nil, change.Errorf(change.InvalidArgument, "%q cannot be part of a name in a Hadoop catalog, where each part is one folder", part)
		}
	}
	folder := storage.Join(c.warehouse, parts...)
	c.mu.Lock()
	defer c.mu.Unlock()
	if location := c.tables[folder]; location != nil {
		return location, nil
	}
	return newLocation(folder, c.opener), nil
}

func (c *Catalog) remember(location *Location, isTable bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if isTable {
		c.tables[location.path] = location
	} else {
		delete(c.tables, location.path)
	}
}

// children sorts a namespace's folders into tables and the rest.
func (c *Catalog) children(ctx context.Context, namespace []string) (tables, others []string, err error) {
	folders, err := c.folders(ctx, namespace)
	if err != nil {
		return nil, nil, err
	}
	isTable := make([]bool, len(folders))
	probes, ctx := errgroup.WithContext(ctx)
	probes.SetLimit(parallelProbes)
	for i, folder := range folders {
		probes.Go(func() (err error) {
			isTable[i], err = c.holdsTable(ctx, append(slices.Clone(namespace), folder))
			return err
		})
	}
	if err := probes.Wait(); err != nil {
		return nil, nil, err
	}
	for i, folder := range folders {
		if isTable[i] {
			tables = append(tables, folder)
		} else {
			others = append(others, folder)
		}
	}
	return tables, others, nil
}

func (c *Catalog) folders(ctx context.Context, namespace []string) ([]string, error) {
	parent, err := c.locate(namespace)
	if err != nil {
		return nil, err
	}
	entries, err := c.opener.Store(c.warehouse).List(ctx, parent.path)
	if err == nil && len(entries) == 0 && c.lacksWarehouse(ctx) {
		err = c.warehouseError(false)
	}
	var folders []string
	for _, entry := range entries {
		if entry.Dir && entry.Name != "" && !strings.HasPrefix(entry.Name, ".") && !strings.Contains(entry.Name, `\`) {
			folders = append(folders, entry.Name)
		}
	}
	return folders, err
}

// lacksWarehouse keeps a mistyped or unmounted folder from passing for an empty catalog. An object store has no folders to miss.
func (c *Catalog) lacksWarehouse(ctx context.Context) bool {
	if !storage.IsLocal(c.warehouse) {
		return false
	}
	_, err := c.opener.Store(c.warehouse).Stat(ctx, c.warehouse)
	return errors.Is(err, fs.ErrNotExist)
}

func (c *Catalog) warehouseError(wasThere bool) error {
	if wasThere {
		return change.Errorf(change.Unavailable, "the warehouse folder %q is gone: mount or restore it", c.warehouse)
	}
	return change.Errorf(change.NotFound, "the warehouse folder %q does not exist: check the catalog's address", c.warehouse)
}

func (c *Catalog) holdsTable(ctx context.Context, parts []string) (bool, error) {
	location, err := c.locate(parts)
	if err != nil {
		return false, err
	}
	c.mu.Lock()
	_, seen := c.tables[location.path]
	c.mu.Unlock()
	if seen {
		return true, nil
	}
	files, err := c.opener.Store(c.warehouse).List(ctx, storage.Join(location.path, "metadata"))
	found := slices.ContainsFunc(files, func(file storage.Info) bool { return !file.Dir && table.IsMetadataFile(file.Name) })
	if found {
		c.remember(location, true)
	}
	if change.ReasonOf(err) == change.Denied {
		// Listing it as a namespace reports the refusal, and spares its siblings.
		return false, nil
	}
	return found, err
}
