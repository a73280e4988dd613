package watcher

import (
	"context"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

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

// TagChecker is a [Tagger] that may stand for a service in which tags cannot be set, or would do harm.
type TagChecker interface {
	// CheckTags returns the error with which SetTags would refuse any new tag. It writes nothing.
	CheckTags(ctx context.Context, name Name) error
}

// CheckTags says why a table must not be tagged, or returns nil. It does not try the permission.
func CheckTags(ctx context.Context, catalog Catalog, name Name, version *table.Table) error {
	if _, ok := catalog.(Tagger); !ok {
		return change.Errorf(change.Unsupported, "feedd cannot write tags in the catalog of table %q: turn protect off", name)
	}
	if InS3Tables(version) {
		return S3TablesError(name)
	}
	if checker, ok := catalog.(TagChecker); ok {
		return checker.CheckTags(ctx, name)
	}
	return nil
}

// InS3Tables reports whether Amazon S3 Tables keeps a table, whichever catalog leads to it. No other bucket may have such a name.
func InS3Tables(version *table.Table) bool {
	_, path, _ := strings.Cut(version.Location(), "://")
	bucket, _, _ := strings.Cut(path, "/")
	return strings.HasSuffix(bucket, "--table-s3")
}

// S3TablesError refuses to tag a table of Amazon S3 Tables.
func S3TablesError(name Name) error {
	return change.Errorf(change.Unsupported, "table %q is in Amazon S3 Tables, where any tag stops snapshot expiry for the whole table: "+
		"turn protect off, remove any tags that feedd has set, and raise maxSnapshotAgeHours in the table's maintenance settings instead", name)
}
