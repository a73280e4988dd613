package watcher

import (
	"github.com/google/uuid"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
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
