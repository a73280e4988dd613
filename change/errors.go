package change

import (
	"errors"
	"fmt"
)

// Reason classifies an error by what a caller can do about it. The values travel in gRPC's ErrorInfo.
type Reason string

// The reasons. An error without one is a fault that feedd did not foresee.
const (
	// InvalidArgument is a request that can never work as written.
	InvalidArgument Reason = "INVALID_ARGUMENT"
	// NotFound is a table, branch, tag or subscription that does not exist.
	NotFound Reason = "NOT_FOUND"
	// LostHistory is a snapshot that is needed but has expired, or never existed.
	LostHistory Reason = "LOST_HISTORY"
	// TableReplaced is a position in another table than the one that has the name now.
	TableReplaced Reason = "TABLE_REPLACED"
	// BadCursor is a cursor that is damaged, too new, or made under other options.
	BadCursor Reason = "BAD_CURSOR"
	// ColumnDropped is a key, column or filter whose field has left the table.
	ColumnDropped Reason = "COLUMN_DROPPED"
	// Unsupported is a valid table or file that feedd refuses, or input past a stated limit.
	Unsupported Reason = "UNSUPPORTED"
	// Damaged is a file, checkpoint or stream that is missing or is not what it should be.
	Damaged Reason = "DAMAGED"
	// Denied is a credential that is missing, wrong or lacks a permission.
	Denied Reason = "DENIED"
	// Conflict is something that another process or reader holds or has changed.
	Conflict Reason = "CONFLICT"
	// Unavailable is a fault that a retry may cure.
	Unavailable Reason = "UNAVAILABLE"
)

// Error is an error with a [Reason]. Its text names the cause and the way out.
type Error struct {
	Reason Reason
	// Oldest is the oldest snapshot that a feed can start from, where the reason is LostHistory.
	Oldest SnapshotRef
	Err    error
}

// Errorf returns an [*Error] whose text and cause are those of [fmt.Errorf].
func Errorf(reason Reason, format string, args ...any) error {
	return &Error{Reason: reason, Err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// ReasonOf returns the reason of the outermost [*Error] in err's chain, or "".
func ReasonOf(err error) Reason {
	if typed, ok := errors.AsType[*Error](err); ok {
		return typed.Reason
	}
	return ""
}

// IsLost reports whether the error says that a feed cannot go on from a position, so that only a reset cures it.
func IsLost(err error) bool {
	reason := ReasonOf(err)
	return reason == LostHistory || reason == TableReplaced
}
