package watcher

import (
	"context"

	"github.com/feedd/feedd/table"
)

// Catalog finds tables by name. It is safe for concurrent use, and comparable, as a pointer is.
type Catalog interface {
	// Load returns a table's current version: known itself if that is still it. Known may be nil.
	Load(ctx context.Context, name Name, known *table.Table) (*table.Table, error)
	// Namespaces returns the whole names of a namespace's children. A nil parent is the root.
	Namespaces(ctx context.Context, parent []string) ([][]string, error)
	// Tables returns a namespace's Iceberg tables. A namespace that does not exist has none.
	Tables(ctx context.Context, namespace []string) ([]Name, error)
	Close() error
}

// Lister is a catalog that can say where many tables stand in one request.
type Lister interface {
	// Locations returns the metadata location for each name, or "" where only Load can say more.
	Locations(ctx context.Context, names []Name) ([]string, error)
}

// Mixed is a catalog that holds more than Iceberg tables.
type Mixed interface {
	// Others returns what Tables leaves out: views, and tables of other formats.
	Others(ctx context.Context, namespace []string) ([]Name, error)
}

// Normalizer is a catalog that takes several spellings of a name for one table.
type Normalizer interface {
	// Normalize returns the spelling that its listings have.
	Normalize(name Name) Name
}

// Rewinder is a catalog in which a user can put an older version of a table back.
type Rewinder interface {
	// Rewinds reports whether a version older than known that persists is a rollback, not a lagging replica's answer.
	Rewinds(ctx context.Context, known *table.Table) bool
}
