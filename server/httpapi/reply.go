package httpapi

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/wire/failure"
)

// transferTimeout bounds the reading of a body and the writing of an answer that is not a stream.
const transferTimeout = 30 * time.Second

// refusal is an error with a status of its own.
type refusal struct {
	status int
	error
}

func (r refusal) Unwrap() error { return r.error }

func reply(w http.ResponseWriter, body any) error {
	replyWith(w, http.StatusOK, body)
	return nil
}

func replyWith(w http.ResponseWriter, status int, body any) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// An error here is a caller that has left.
	_ = json.NewEncoder(w).Encode(body)
}

func replyError(w http.ResponseWriter, err error) { replyWith(w, statusOf(err), failure.Of(err)) }

func statusOf(err error) int {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.status
	}
	switch change.ReasonOf(err) {
	case change.InvalidArgument, change.BadCursor:
		return http.StatusBadRequest
	case change.NotFound:
		return http.StatusNotFound
	case change.LostHistory:
		return http.StatusGone
	case change.Conflict, change.TableReplaced, change.ColumnDropped, change.Unsupported:
		return http.StatusConflict
	case change.Unavailable:
		return http.StatusServiceUnavailable
	// These are about the server's credentials and the table's files, not the caller's request.
	case change.Denied, change.Damaged:
		return http.StatusBadGateway
	default:
		return http.StatusInternalServerError
	}
}
