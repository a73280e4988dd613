package object

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/retry"
)

// Error is a failed attempt. It keeps no text of a server's or an SDK's, since either may repeat a secret.
type Error struct {
	// Status is HTTP's, or 0 if there was no answer.
	Status int
	// Code is the store's name for the fault, such as "AccessDenied".
	Code string
	// Detail says what went wrong where there is no status, and otherwise adds advice.
	Detail string
	// Reason overrides what the status implies.
	Reason     change.Reason
	RetryAfter time.Duration
	// Final marks a fault of another service, which has been retried and explained already.
	Final bool
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return e.Detail
	}
	text := strings.TrimSpace(fmt.Sprintf("the store answers %d %s", e.Status, e.Code))
	if e.Detail != "" {
		text += "; " + e.Detail
	}
	return text
}

// Transient reports whether another attempt may succeed.
func (e *Error) Transient() bool {
	if e.Reason != "" {
		return e.Reason == change.Unavailable
	}
	return e.Status < http.StatusMultipleChoices || retry.Status(e.Status)
}

// Refusal describes an answer that is not a success.
func Refusal(response *http.Response, code string) *Error {
	return &Error{Status: response.StatusCode, Code: SafeCode(code), RetryAfter: retry.Header(response.Header)}
}

// SafeCode returns a server's error code if it is a single word, and otherwise "".
func SafeCode(code string) string {
	if len(code) > 64 || strings.Trim(strings.ToLower(code), "abcdefghijklmnopqrstuvwxyz0123456789_.") != "" {
		return ""
	}
	return code
}

// NoBucket marks a 404 as being about the bucket, so that it is not taken for a missing file.
func (e *Error) NoBucket() *Error {
	e.Reason, e.Detail = change.Damaged, "the bucket does not exist: check its name and the endpoint"
	return e
}

// Broken describes a request that got no answer, or only a part of one. It leaves out the URL, which may be signed.
func Broken(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &Error{Reason: change.Denied, Detail: untrusted.Error() + "; name the store's certificate authority in SSL_CERT_FILE"}
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return &Error{Detail: network.Error()}
	}
	if errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, new(tls.RecordHeaderError)) {
		return BadSetting("the store does not speak TLS: start its endpoint with http://")
	}
	if errors.As(err, new(*url.Error)) {
		return &Error{Detail: "the connection broke before the store answered"}
	}
	return &Error{Detail: "the store's answer is cut short or malformed"}
}

// BadSetting describes a property or a path that can never work.
func BadSetting(format string, args ...any) *Error {
	return &Error{Reason: change.InvalidArgument, Detail: fmt.Sprintf(format, args...)}
}

// NoCredentials describes a failure to obtain credentials. Where they have been
// obtained before, it is more likely an outage of their source than a mistake.
func NoCredentials(outage bool, format string, args ...any) *Error {
	if outage {
		return &Error{Reason: change.Unavailable, Detail: "the source of credentials does not answer"}
	}
	return &Error{Reason: change.Denied, Detail: fmt.Sprintf(format, args...)}
}
