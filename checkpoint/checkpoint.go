// Package checkpoint keeps the positions of durable readers.
//
// A [Store] holds one [Record] for each reader and changes it only by
// compare-and-swap, so two writers cannot overwrite each other unnoticed. A
// record is on stable storage when Put returns. Each is versioned and
// checksummed on its own: one that cannot be read stops its reader and no other.
//
// Package file stores records in a folder, and package natskv in a NATS bucket.
package checkpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/feedd/feedd/change"
)

// Key names one durable reader of one table. Its parts may hold any text.
type Key struct {
	// Kind says who reads, such as "nats", "subscription" or "sink".
	Kind  string `json:"kind"`
	Table string `json:"table"`
	// Name tells readers of one kind apart. It may be empty.
	Name string `json:"name,omitempty"`
}

// String describes the key for people.
func (k Key) String() string {
	if k.Name == "" {
		return fmt.Sprintf("%s checkpoint of table %q", k.Kind, k.Table)
	}
	return fmt.Sprintf("%s checkpoint %q of table %q", k.Kind, k.Name, k.Table)
}

// Compare orders keys by table, kind and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Table, other.Table), cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Name, other.Name))
}

// Record is what a reader has saved.
type Record struct {
	Key
	// Cursor is where the reader would resume.
	Cursor change.Cursor
	// State is whatever else the reader needs, as JSON.
	State json.RawMessage
	// Revision changes with every Put, and is not used again after a Delete.
	Revision uint64
	// Updated is when the record was last put. The store sets it.
	Updated time.Time
	// Copied says that the record is not in the very file that it was put in, as after a restore or a move to another disk. The store sets it.
	Copied bool
	// Err is set by List alone, for a record that cannot be read. Only its Key is valid then.
	Err error
}

// ErrUnreadable ends the error for a record that is not what was written.
var ErrUnreadable = errors.New("restore it with `feedd checkpoint import --replace`, or drop it")

// Store keeps records. It is safe for concurrent use.
//
// Errors have the reason [change.Conflict] for a stale revision, [change.Damaged]
// or [change.Unsupported] for a record that is corrupt or too new, and
// [change.Unavailable] for a full disk or a lost connection. A Put that ends in
// Unavailable may have been applied.
type Store interface {
	// Get returns the record and whether there is one.
	Get(ctx context.Context, key Key) (Record, bool, error)
	// Put replaces the record if its stored revision is record.Revision. Revision 0 creates it.
	Put(ctx context.Context, record Record) (revision uint64, err error)
	// Delete removes the record if it has that revision. Revision 0 removes whatever is there, even if unreadable.
	Delete(ctx context.Context, key Key, revision uint64) error
	// List returns the records of a table, or of all tables for "", ordered by [Key.Compare].
	List(ctx context.Context, table string) ([]Record, error)
	Close() error
}
