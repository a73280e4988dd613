package watcher

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

// Name is a table's name within its catalog.
type Name struct {
	Namespace []string
	Table     string
}

// ParseName splits text at its dots. A part that has a dot of its own goes in backquotes.
func ParseName(text string) (Name, error) {
	parts, quoted := []string{""}, false
	for _, r := range strings.TrimSpace(text) {
		switch {
		case r == '`':
			quoted = !quoted
		case r == '.' && !quoted:
			parts = append(parts, "")
		default:
			parts[len(parts)-1] += string(r)
		}
	}
	if quoted || slices.Contains(parts, "") {
		return Name{}, change.Errorf(change.InvalidArgument, "%q is not a table's name: write it as namespace.table", text)
	}
	last := len(parts) - 1
	return Name{Namespace: parts[:last:last], Table: parts[last]}, nil
}

// Parts returns the namespace's levels and then the table.
func (n Name) Parts() []string { return append(slices.Clone(n.Namespace), n.Table) }

// String joins the parts with dots.
func (n Name) String() string { return strings.Join(n.Parts(), ".") }

// Quoted returns the name as [ParseName] reads it.
func (n Name) Quoted() string {
	parts := n.Parts()
	for i, part := range parts {
		if strings.Contains(part, ".") {
			parts[i] = "`" + part + "`"
		}
	}
	return strings.Join(parts, ".")
}

// Equal reports whether both have the same parts.
func (n Name) Equal(other Name) bool {
	return n.Table == other.Table && slices.Equal(n.Namespace, other.Namespace)
}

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

// Tag keeps a snapshot from expiry.
type Tag struct {
	Snapshot int64
	// MaxAge is the snapshot's age at which expiry may drop the tag. Zero leaves that to the table's settings.
	MaxAge time.Duration
}

// Tagger is a catalog that can change tags without harm to a concurrent writer.
type Tagger interface {
	// SetTags sets and removes tags in one commit, which it retries on conflict and skips if nothing would change.
	// A table with another UUID is [change.TableReplaced], and a snapshot that is gone [change.LostHistory].
	SetTags(ctx context.Context, name Name, uuid [16]byte, add map[string]Tag, remove []string) error
}

// What can be wrong with a table that is asked for by name. Test with [errors.Is].
var (
	// ErrNoTable is a name that the catalog says it does not have. Its reason is [change.NotFound].
	ErrNoTable = errors.New("does not exist")
	// ErrDropped is a watched table that has left the catalog. Its reason is [change.NotFound].
	ErrDropped = errors.New("was dropped")
	// ErrRenamed is a watched table that was found under another name. Its reason is [change.NotFound].
	ErrRenamed = errors.New("was renamed")
	// ErrReplaced is a name that has passed to a table with another UUID. Its reason is [change.TableReplaced].
	ErrReplaced = errors.New("was replaced by another table")
	// ErrNotIceberg is a view, or a table of another format. Its reason is [change.Unsupported].
	ErrNotIceberg = errors.New("is not an Iceberg table")
	// ErrRestricted is a table that its catalog lets feedd read only through filters, masks or its own scans. Its reason is [change.Unsupported].
	ErrRestricted = errors.New("is restricted by its catalog")
	// ErrStale is an older version than one already seen. Its reason is [change.Unavailable].
	ErrStale = errors.New("is older than a version already seen")
)
