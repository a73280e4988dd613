// Package rpcerror carries a [change.Error] over gRPC: a status code, its sentence, and an ErrorInfo with its reason.
package rpcerror

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/feedd/feedd/change"
)

const (
	domain    = "feedd"
	oldestKey = "oldest_snapshot_id"
	// Unforeseen is the reason of an error that has none.
	Unforeseen = "INTERNAL"
	// A status travels in headers, twice and escaped, and many clients allow 8 KiB of those.
	maxMessageBytes = 1500
)

// CodeOf returns the status code that stands for the error's reason.
func CodeOf(err error) codes.Code {
	switch change.ReasonOf(err) {
	case change.InvalidArgument, change.BadCursor:
		return codes.InvalidArgument
	case change.NotFound:
		return codes.NotFound
	case change.LostHistory:
		return codes.OutOfRange
	// Denied is about the server's own credentials here. The caller's are refused with another code.
	case change.TableReplaced, change.ColumnDropped, change.Unsupported, change.Denied:
		return codes.FailedPrecondition
	case change.Damaged:
		return codes.DataLoss
	case change.Conflict:
		return codes.Aborted
	case change.Unavailable:
		return codes.Unavailable
	}
	switch {
	case errors.Is(err, context.Canceled):
		return codes.Canceled
	case errors.Is(err, context.DeadlineExceeded):
		return codes.DeadlineExceeded
	default:
		return codes.Internal
	}
}

// New returns the status error for err.
func New(code codes.Code, err error) error {
	info := &errdetails.ErrorInfo{Domain: domain, Reason: Unforeseen}
	if typed, ok := errors.AsType[*change.Error](err); ok && typed.Reason != "" {
		info.Reason = string(typed.Reason)
		if typed.Oldest.Valid {
			info.Metadata = map[string]string{oldestKey: typed.Oldest.String()}
		}
	}
	message := err.Error()
	if len(message) > maxMessageBytes {
		// The way out is at the end of the sentence.
		message = message[:maxMessageBytes/2] + "…" + message[len(message)-maxMessageBytes/2:]
	}
	plain := status.New(code, strings.ToValidUTF8(message, "?"))
	if detailed, err := plain.WithDetails(info); err == nil {
		return detailed.Err()
	}
	return plain.Err()
}

// Read is the inverse of [New]. It returns nil for an error that feedd did not send, such as a broken connection.
func Read(err error) *change.Error {
	received := status.Convert(err)
	for _, detail := range received.Details() {
		info, ok := detail.(*errdetails.ErrorInfo)
		if !ok || info.GetDomain() != domain {
			continue
		}
		typed := &change.Error{Err: plainStatus{received}}
		if info.GetReason() != Unforeseen {
			typed.Reason = change.Reason(info.GetReason())
		}
		if id, err := strconv.ParseInt(info.GetMetadata()[oldestKey], 10, 64); err == nil {
			typed.Oldest = change.SnapshotRef{ID: id, Valid: true}
		}
		return typed
	}
	return nil
}

// Plain returns a status error whose text is its message alone.
func Plain(err error) error { return plainStatus{status.Convert(err)} }

type plainStatus struct{ status *status.Status }

func (s plainStatus) Error() string { return s.status.Message() }

// GRPCStatus keeps [status.Code] working.
func (s plainStatus) GRPCStatus() *status.Status { return s.status }
