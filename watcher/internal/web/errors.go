package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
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

// Problem is what an answer says went wrong, in the words of any of the protocols. It is empty for a proxy's page.
type Problem struct{ Type, Message string }

// ProblemOf reads an error's body.
func ProblemOf(response *Response) Problem {
	var body struct {
		Error       json.RawMessage // an object in Iceberg's protocol, and a string in OAuth2
		Description string          `json:"error_description"`
		AWSType     string          `json:"__type"`
		ErrorCode   string          // Nessie
		Message     string
	}
	// A field of an unexpected type leaves the others usable.
	_ = json.Unmarshal(response.Body, &body)
	var problem struct {
		Problem
		Status any // Google's name for the type
	}
	if json.Unmarshal(body.Error, &problem) != nil {
		_ = json.Unmarshal(body.Error, &problem.Type)
	}
	googleType, _ := problem.Status.(string)
	awsType, _, _ := strings.Cut(cmp.Or(body.AWSType, response.Header.Get("X-Amzn-Errortype")), ":")
	return Problem{
		Type:    cmp.Or(problem.Type, googleType, body.ErrorCode, awsType[strings.LastIndexByte(awsType, '#')+1:]),
		Message: cmp.Or(problem.Message, body.Description, body.Message),
	}
}

// Refusal is the error for an answer that the caller has no use for. It never says that something does not exist.
func (c *Client) Refusal(request Request, response *Response) error {
	reason := change.Unavailable
	switch status := response.Status; {
	case expiredToken(status) || status == http.StatusForbidden:
		reason = change.Denied
	case status == http.StatusNotFound || status == http.StatusRequestTimeout || throttles(response):
		// A gateway answers 404 while the catalog behind it is away.
	case status >= 300 && status < 500:
		reason = change.InvalidArgument
	}
	return c.RefusalAs(reason, request, response)
}

// RefusalAs is [Client.Refusal] for a protocol whose statuses do not tell the reason.
func (c *Client) RefusalAs(reason change.Reason, request Request, response *Response) error {
	said := c.describe(request, response)
	switch {
	case reason == change.Denied && response.Status == http.StatusUnauthorized:
		return change.Errorf(reason, "%s did not accept feedd's credentials (%s): check its token, credential or auth.type", c.Name, said)
	case reason == change.Denied:
		return change.Errorf(reason, "%s refused to %s (%s): check the credentials, and grant them that permission", c.Name, request.Action, said)
	case reason == change.InvalidArgument || response.Status == http.StatusNotFound:
		return change.Errorf(reason, "%s could not %s (%s): check its uri and settings", c.Name, request.Action, said)
	default:
		return retry.After(change.Errorf(reason, "%s could not %s (%s)", c.Name, request.Action, said), retryAfter(response))
	}
}

func (c *Client) describe(request Request, response *Response) string {
	problem := ProblemOf(response)
	said := fmt.Sprintf("HTTP %d %s", response.Status, cmp.Or(problem.Type, http.StatusText(response.Status)))
	// AWS explains a wrong signature by quoting the request, session token and all.
	if message, _, _ := strings.Cut(problem.Message, "The Canonical String"); message != "" {
		said += ": " + message
	}
	return c.secrets.With(request.Token, c.tokens.Held(), c.signer.sessionToken()).Quote(said)
}

func (c *Client) unreachable(request *http.Request, err error) error {
	if errors.Is(request.Context().Err(), context.Canceled) {
		return context.Canceled
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return change.Errorf(change.Denied, "%s is not trusted (%s): name its authority's certificate in ssl.cabundle", c.Name, c.secrets.Quote(err.Error()))
	}
	failure := change.Errorf(change.Unavailable, "%s cannot be reached (%s): check that it runs, and its uri", c.Name, c.secrets.Quote(err.Error()))
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" || errors.Is(err, http.ErrSchemeMismatch) {
		return notListening{failure}
	}
	return failure
}

// expiredToken includes 419, which Iceberg's protocol has for it.
func expiredToken(status int) bool { return status == http.StatusUnauthorized || status == 419 }

// notListening is a failure to connect.
type notListening struct{ error }

func (n notListening) Unwrap() error { return n.error }

// throttles reports whether a catalog has turned a request away for now. AWS says so with status 400.
func throttles(response *Response) bool {
	return response.Status == http.StatusTooManyRequests ||
		response.Status == http.StatusBadRequest && strings.HasPrefix(ProblemOf(response).Type, "Throttling")
}

func retryAfter(response *Response) time.Duration {
	if response.Status != http.StatusTooManyRequests && response.Status != http.StatusServiceUnavailable {
		return 0
	}
	return retry.Header(response.Header)
}
