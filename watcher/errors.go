package watcher

import (
	"errors"

	"github.com/google/uuid"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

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

func timeoutError(cause error) error {
	return change.Errorf(change.Unavailable, "the catalog or its store gave no answer within %s: %w", requestTimeout, cause)
}

func closedError(name Name) error {
	return change.Errorf(change.NotFound, "table %q is no longer watched", name)
}

func staleError(name Name, answer *table.Table) error {
	return change.Errorf(change.Unavailable,
		"table %q: the catalog's answer, %q, %w: wait for the catalog to catch up, or restart feedd if that file was registered on purpose",
		name, answer.MetadataLocation(), ErrStale)
}

func replacedError(name Name, before, after *table.Table) error {
	return change.Errorf(change.TableReplaced, "table %q %w (UUID %s, was %s): start its readers again without their old positions",
		name, ErrReplaced, uuid.UUID(after.UUID()), uuid.UUID(before.UUID()))
}

func droppedError(name Name) error {
	return change.Errorf(change.NotFound, "table %q %w: restore it, or stop reading it", name, ErrDropped)
}

func renamedError(name, to Name) error {
	return change.Errorf(change.NotFound, "table %q %w to %q: read it under that name, where its cursors still work", name, ErrRenamed, to)
}

// unconfirmedError keeps only the text of its cause, so that nobody acts on a fault that is not yet confirmed.
func unconfirmedError(cause error) error {
	return change.Errorf(change.Unavailable, "checking an unexpected answer from the catalog: %s", cause.Error())
}
