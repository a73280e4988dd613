// Package hive is the client of a Hive metastore, version 2.3 or later, over plain Thrift.
//
// One call polls up to a hundred tables of a database. The few methods that it needs
// are encoded by hand, with the field IDs of hive_metastore.thrift.
package hive

import (
	"context"
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/text/property"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/pointer"
)

const batchSize = 100

// Field IDs of the struct Table, and of the exceptions that mean absence.
const (
	tableName       = 1
	tableParameters = 9
	noSuchTable     = 2 // of get_table_req
	noSuchDatabase  = 3 // of get_table_objects_by_name_req
)

// Catalog is a Hive metastore. It is a [watcher.Catalog], a [watcher.Lister], a [watcher.Mixed], a [watcher.Normalizer] and a [watcher.Tagger].
type Catalog struct {
	client *client
	opener *pointer.Opener
	// unlocked is the default of the table property engine.hive.lock-enabled, negated.
	unlocked bool
}

// Open returns the metastore at the property "uri", which may list several addresses. It makes no connection.
func Open(properties map[string]string, options table.Options) (*Catalog, error) {
	client, err := newClient(properties)
	if err != nil {
		return nil, err
	}
	unlocked := strings.EqualFold(property.Map(properties).First("iceberg.engine.hive.lock-enabled"), "false")
	return &Catalog{client: client, opener: pointer.NewOpener(options), unlocked: unlocked}, nil
}

// Close implements [watcher.Catalog].
func (c *Catalog) Close() error {
	c.client.close()
	return nil
}

// Normalize implements [watcher.Normalizer].
func (c *Catalog) Normalize(name watcher.Name) watcher.Name { return pointer.Lower(name) }

// Load implements [watcher.Catalog].
func (c *Catalog) Load(ctx context.Context, name watcher.Name, known *table.Table) (*table.Table, error) {
	stored, err := c.table(ctx, name)
	if err != nil {
		return nil, err
	}
	return c.opener.OpenParameters(ctx, name, parametersOf(stored), known)
}

// Locations implements [watcher.Lister].
func (c *Catalog) Locations(ctx context.Context, names []watcher.Name) ([]string, error) {
	return pointer.ByDatabase(names, func(database string, tables []string) (map[string]pointer.Parameters, error) {
		return c.parameters(ctx, database, tables)
	})
}

// Namespaces implements [watcher.Catalog]. A metastore has one level of them.
func (c *Catalog) Namespaces(ctx context.Context, parent []string) ([][]string, error) {
	if len(parent) > 0 {
		return nil, nil
	}
	databases, err := c.client.read(ctx, "get_all_databases")
	return slices.Collect(slices.Chunk(databases.texts(), 1)), err
}

// Tables implements [watcher.Catalog].
func (c *Catalog) Tables(ctx context.Context, namespace []string) ([]watcher.Name, error) {
	return pointer.Select(ctx, namespace, true, c.tables)
}

// Others implements [watcher.Mixed].
func (c *Catalog) Others(ctx context.Context, namespace []string) ([]watcher.Name, error) {
	return pointer.Select(ctx, namespace, false, c.tables)
}

func (c *Catalog) tables(ctx context.Context, database string) (map[string]pointer.Parameters, error) {
	names, err := c.client.read(ctx, "get_all_tables", text(database).as(1))
	if err != nil {
		return nil, err
	}
	return c.parameters(ctx, database, names.texts())
}

func (c *Catalog) parameters(ctx context.Context, database string, tables []string) (map[string]pointer.Parameters, error) {
	found := map[string]pointer.Parameters{}
	for batch := range slices.Chunk(tables, batchSize) {
		request := record(text(database).as(1), texts(batch).as(2), capabilities().as(3))
		answer, err := c.client.read(ctx, "get_table_objects_by_name_req", request.as(1))
		if threw(err, noSuchDatabase) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		for _, stored := range answer.field(1).items {
			found[strings.ToLower(stored.field(tableName).text)] = parametersOf(stored)
		}
	}
	return found, nil
}

func (c *Catalog) table(ctx context.Context, name watcher.Name) (value, error) {
	database, err := pointer.Database(name)
	if err != nil {
		return value{}, err
	}
	request := record(text(database).as(1), text(strings.ToLower(name.Table)).as(2), capabilities().as(3))
	answer, err := c.client.read(ctx, "get_table_req", request.as(1))
	stored := answer.field(1)
	switch {
	case threw(err, noSuchTable):
		err = pointer.Missing(name, c.client.name)
	case err == nil && stored.kind != typeStruct:
		err = change.Errorf(change.Unavailable, "%s gave an empty answer about table %q", c.client.name, name)
	}
	return stored, err
}

// capabilities claims insert-only tables. Hive 3 otherwise fails a whole batch that has one, though feedd only skips it.
func capabilities() value {
	const insertOnlyTables = 2
	return record(list(typeI32, i32(insertOnlyTables)).as(1))
}

func parametersOf(stored value) pointer.Parameters { return stored.field(tableParameters).textMap() }
