// Package failure is the JSON form of an error, in answers over HTTP and NATS.
package failure

import (
	"errors"
	"strconv"

	"github.com/feedd/feedd/change"
)

// Failure is the body of an answer that is an error.
type Failure struct {
	Reason  change.Reason `json:"reason,omitempty"`
	Message string        `json:"error"`
	// Oldest is the oldest snapshot that a feed can start from, when history is lost.
	Oldest string `json:"oldest_snapshot_id,omitempty"`
}

// Of describes an error.
func Of(err error) Failure {
	failure := Failure{Message: err.Error()}
	if typed, ok := errors.AsType[*change.Error](err); ok {
		failure.Reason, failure.Oldest = typed.Reason, typed.Oldest.String()
	}
	return failure
}

// Err is the inverse of [Of]. It returns nil for the zero value.
func (f Failure) Err() error {
	if f.Message == "" {
		return nil
	}
	oldest, err := strconv.ParseInt(f.Oldest, 10, 64)
	return &change.Error{Reason: f.Reason, Oldest: change.SnapshotRef{ID: oldest, Valid: err == nil}, Err: errors.New(f.Message)}
}
