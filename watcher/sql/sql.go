// Package sql is the catalog that keeps its pointers in the database table iceberg_tables,
// in SQLite or PostgreSQL, as Java's JDBC catalog and PyIceberg write it.
//
// One query polls all its tables. It never creates a database or changes its schema.
package sql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/property"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/pointer"
	"github.com/feedd/feedd/watcher/internal/retag"
)

// maxNamed is how many tables a poll asks for by name. For more it reads all the catalog's rows.
const maxNamed = 100

// Catalog is one catalog of a database. It is a [watcher.Catalog], a [watcher.Lister], a [watcher.Mixed] and a [watcher.Tagger].
type Catalog struct {
	db     *database
	opener *pointer.Opener
	wanted string
	stored atomic.Pointer[string] // its catalog_name, once a row has shown it
}

// Open returns the catalog in the database at the property "uri". It makes no connection.
// The property "catalog-name" overrides name. With neither, the database must hold one catalog.
func Open(name string, properties map[string]string, options table.Options) (*Catalog, error) {
	db, err := openDatabase(properties)
	if err != nil {
		return nil, err
	}
	return &Catalog{db: db, opener: pointer.NewOpener(options), wanted: cmp.Or(property.Map(properties).First("catalog-name"), name)}, nil
}

// Close implements [watcher.Catalog].
func (c *Catalog) Close() error { return c.db.Close() }

// Load implements [watcher.Catalog].
func (c *Catalog) Load(ctx context.Context, name watcher.Name, known *table.Table) (*table.Table, error) {
	key := keyOf(name)
	rows, err := c.rows(ctx, " AND table_namespace = $2 AND table_name = $3", key.namespace, key.table)
	if err != nil {
		return nil, err
	}
	switch found, exists := rows[key]; {
	case !exists:
		return nil, pointer.Missing(name, c.db.name)
	case found.view:
		return nil, pointer.NotIceberg(name, "a view")
	default:
		return c.opener.Open(ctx, name, found.location, known)
	}
}

// Locations implements [watcher.Lister].
func (c *Catalog) Locations(ctx context.Context, names []watcher.Name) ([]string, error) {
	var condition string
	var tables []any
	if len(names) > 0 && len(names) <= maxNamed {
		marks := make([]string, len(names))
		for i, name := range names {
			marks[i], tables = fmt.Sprintf("$%d", i+2), append(tables, name.Table)
		}
		condition = " AND table_name IN (" + strings.Join(marks, ", ") + ")"
	}
	rows, err := c.rows(ctx, condition, tables...)
	if err != nil {
		return nil, err
	}
	locations := make([]string, len(names))
	for i, name := range names {
		locations[i] = rows[keyOf(name)].location
	}
	return locations, nil
}

// Namespaces implements [watcher.Catalog]. It leaves out those with nothing in or below them.
func (c *Catalog) Namespaces(ctx context.Context, parent []string) ([][]string, error) {
	catalog, err := c.catalogName(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := c.db.texts(ctx, "SELECT DISTINCT table_namespace FROM iceberg_tables WHERE catalog_name = $1", catalog)
	var children [][]string
	for _, namespace := range stored {
		if levels := strings.Split(namespace, "."); namespace != "" && len(levels) > len(parent) && slices.Equal(levels[:len(parent)], parent) {
			children = append(children, levels[:len(parent)+1])
		}
	}
	slices.SortFunc(children, slices.Compare)
	return slices.CompactFunc(children, slices.Equal), err
}

// Tables implements [watcher.Catalog].
func (c *Catalog) Tables(ctx context.Context, namespace []string) ([]watcher.Name, error) {
	return c.list(ctx, namespace, false)
}

// Others implements [watcher.Mixed].
func (c *Catalog) Others(ctx context.Context, namespace []string) ([]watcher.Name, error) {
	return c.list(ctx, namespace, true)
}

func (c *Catalog) list(ctx context.Context, namespace []string, views bool) ([]watcher.Name, error) {
	rows, err := c.rows(ctx, " AND table_namespace = $2", strings.Join(namespace, "."))
	var names []watcher.Name
	for key, row := range rows {
		if row.view == views {
			names = append(names, watcher.Name{Namespace: namespace, Table: key.table})
		}
	}
	return names, err
}

// SetTags implements [watcher.Tagger]. It swaps the pointer only if that has not moved, as every writer does.
func (c *Catalog) SetTags(ctx context.Context, name watcher.Name, uuid [16]byte, add map[string]watcher.Tag, remove []string) error {
	request, key := retag.Request{Name: name, UUID: uuid, Add: add, Remove: remove}, keyOf(name)
	return request.Retry(ctx, func() error {
		current, err := c.Load(ctx, name, nil)
		if err != nil {
			return err
		}
		return request.Commit(ctx, current, func(location string) error {
			result, err := c.db.ExecContext(ctx, `UPDATE iceberg_tables SET metadata_location = $1, previous_metadata_location = $2
				WHERE catalog_name = $3 AND table_namespace = $4 AND table_name = $5 AND metadata_location = $2`,
				location, current.MetadataLocation(), *c.stored.Load(), key.namespace, key.table)
			if err != nil {
				return c.db.explain(ctx, "UPDATE", err)
			}
			swapped, err := result.RowsAffected()
			if err == nil && swapped == 0 {
				return retag.ErrLostRace
			}
			return c.db.explain(ctx, "UPDATE", err)
		})
	})
}

// catalogName tells a misspelled catalog from an empty one, where the other rows allow it.
func (c *Catalog) catalogName(ctx context.Context) (string, error) {
	if stored := c.stored.Load(); stored != nil {
		return *stored, nil
	}
	all, err := c.db.texts(ctx, "SELECT DISTINCT catalog_name FROM iceberg_tables ORDER BY 1")
	if err != nil || len(all) == 0 {
		return c.wanted, err
	}
	fits := []string{c.wanted}
	if !slices.Contains(all, c.wanted) {
		fits = slices.DeleteFunc(slices.Clone(all), func(name string) bool { return c.wanted != "" && !strings.EqualFold(name, c.wanted) })
	}
	switch len(fits) {
	case 0:
		return "", change.Errorf(change.InvalidArgument, "%s has no table of the catalog %q, only of %q: set catalog-name to the one that you mean", c.db.name, c.wanted, all)
	case 1:
		c.stored.CompareAndSwap(nil, &fits[0])
		return *c.stored.Load(), nil
	default:
		return "", change.Errorf(change.InvalidArgument, "%s holds the catalogs %q: set catalog-name to the one that you mean", c.db.name, all)
	}
}

type rowKey struct{ namespace, table string }

type row struct {
	location string
	view     bool
}

func keyOf(name watcher.Name) rowKey { return rowKey{strings.Join(name.Namespace, "."), name.Table} }

// rows reads every column, since only the later version of the schema has iceberg_type.
func (c *Catalog) rows(ctx context.Context, condition string, values ...any) (map[rowKey]row, error) {
	catalog, err := c.catalogName(ctx)
	if err != nil || c.stored.Load() == nil {
		return nil, err
	}
	found := map[rowKey]row{}
	query := "SELECT * FROM iceberg_tables WHERE catalog_name = $1" + condition
	err = c.db.each(ctx, query, append([]any{catalog}, values...), func(columns []string, cells []sql.NullString) {
		cell := func(name string) string {
			if at := slices.Index(columns, name); at >= 0 {
				return cells[at].String
			}
			return ""
		}
		found[rowKey{cell("table_namespace"), cell("table_name")}] = row{location: cell("metadata_location"), view: cell("iceberg_type") == "VIEW"}
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}
