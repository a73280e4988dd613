// Package web is the HTTP client of the catalogs that speak HTTP.
//
// Catalog properties go in, and decide credentials, headers and TLS. A request
// comes back as an answer, or as an error with a reason and without secrets.
// A fault that may pass is retried, and after a Retry-After, nothing is sent until that time has passed.
package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/bearer"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/internal/text/property"
)

const maxResponseBytes = 256 << 20

// Client sends requests to one catalog. It is safe for concurrent use.
type Client struct {
	// Name says which catalog this is, in errors.
	Name string

	host   string
	http   *http.Client
	header http.Header
	// authorization is the header of Basic authentication, or "".
	authorization string
	tokens        *bearer.Cache // nil: no token
	signer        *Signer       // nil: no SigV4
	secrets       redact.Secrets
	heldUntil     atomic.Int64 // Unix nanoseconds
}

// Request is one call.
type Request struct {
	// Action completes "the catalog refused to", and so names the permission that is missing.
	Action string
	// Method is GET if empty.
	Method string
	URL    string
	Header http.Header
	// Body is sent as JSON, unless it is nil.
	Body any
	// Commit says that it must not be sent again unless the catalog has surely not acted on it.
	Commit bool
	// Token, if it is set, stands in for the client's own.
	Token string
}

// Response is a whole answer.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// New returns a client for the catalog at uri, and that address without credentials, parameters or a final slash.
// Kind names the catalog in errors. The signer may be nil.
func New(kind, uri string, properties property.Map, signer *Signer) (*Client, string, error) {
	address, err := url.Parse(uri)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" || strings.Contains(address.RawQuery+address.Fragment, "@") {
		return nil, "", change.Errorf(change.InvalidArgument, "%s needs a uri that starts with http:// or https://, not %q", kind, redact.URI(uri))
	}
	user := address.User
	address.User, address.RawQuery, address.Fragment = nil, "", ""
	base := strings.TrimRight(address.String(), "/")
	c := &Client{Name: kind + " at " + base, host: address.Host, signer: signer, secrets: redact.Of(property.Merge(properties, map[string]string{"uri": uri}))}
	if c.http, err = newHTTPClient(properties); err != nil {
		return nil, "", err
	}
	if c.header, err = headersOf(properties); err != nil {
		return nil, "", err
	}
	return c, base, c.chooseAuth(base, user, properties)
}

// Close drops the idle connections.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// SetHeaders replaces the headers of every request with the "header." properties. No request may be under way.
func (c *Client) SetHeaders(properties property.Map) error {
	header, err := headersOf(properties)
	if err == nil {
		c.header, c.secrets = header, c.secrets.With(redact.Of(properties)...)
	}
	return err
}

// Header returns a header that the properties give to every request.
func (c *Client) Header(name string) (value string, set bool) {
	return c.header.Get(name), c.header.Values(name) != nil
}

// Quote makes a catalog's text fit for an error.
func (c *Client) Quote(text string) string { return c.secrets.Quote(text) }

// errPassing is an answer that is worth asking for again.
var errPassing = errors.New("the catalog is busy or failing")

// Do sends a request, and repeats it by [retry.Request] after a fault that may pass.
// Any status is an answer: give one that is not expected to [Client.Refusal].
func (c *Client) Do(ctx context.Context, request Request) (response *Response, err error) {
	curable := func(fault error) bool {
		// A catalog that does not listen is a wrong address, or an outage that outlasts a request.
		return errors.Is(fault, errPassing) || !request.Commit && change.ReasonOf(fault) == change.Unavailable && !errors.As(fault, new(notListening))
	}
	var last error
	err = retry.Request.While(ctx, curable, func() error {
		if response, last = c.attempt(ctx, request); last == nil && (throttles(response) || !request.Commit && retry.Status(response.Status)) {
			return retry.After(errPassing, retryAfter(response))
		}
		return last
	})
	switch {
	case errors.Is(ctx.Err(), context.Canceled) && err != nil:
		return nil, err
	case last != nil:
		return nil, last
	default:
		return response, nil
	}
}

func (c *Client) attempt(ctx context.Context, request Request) (*Response, error) {
	if wait := time.Until(time.Unix(0, c.heldUntil.Load())); wait > 0 {
		return nil, retry.After(change.Errorf(change.Unavailable, "%s asked for a pause, of which %s is left", c.Name, wait.Round(time.Second)), wait)
	}
	response, token, err := c.send(ctx, request)
	if err == nil && expiredToken(response.Status) && request.Token == "" && c.tokens.Discard(token) {
		response, _, err = c.send(ctx, request)
	}
	if err != nil {
		return nil, err
	}
	if wait := retryAfter(response); wait > 0 {
		c.heldUntil.Store(time.Now().Add(wait).UnixNano())
	}
	return response, nil
}

// Decode reads a successful answer's JSON, and returns the refusal for any other.
func (c *Client) Decode(request Request, response *Response, into any) error {
	if response.Status != http.StatusOK {
		return c.Refusal(request, response)
	}
	if json.Unmarshal(response.Body, into) != nil {
		return c.Malformed(request)
	}
	return nil
}

// Malformed is the error for an answer that is not of the protocol, such as a proxy's sign-in page.
func (c *Client) Malformed(request Request) error {
	return change.Errorf(change.Unavailable, "%s was asked to %s, and its answer is not of its protocol: check the uri, and any proxy before it", c.Name, request.Action)
}

func (c *Client) send(ctx context.Context, request Request) (response *Response, token string, err error) {
	var body []byte
	if request.Body != nil {
		if body, err = json.Marshal(request.Body); err != nil {
			return nil, "", err
		}
	}
	outgoing, err := http.NewRequestWithContext(ctx, request.Method, request.URL, bytes.NewReader(body))
	if err != nil {
		return nil, "", change.Errorf(change.InvalidArgument, "%s cannot be asked to %s: the address is not valid", c.Name, request.Action)
	}
	if body != nil {
		outgoing.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(outgoing.Header, request.Header)
	maps.Copy(outgoing.Header, c.header)
	if token = request.Token; token == "" && c.tokens != nil {
		if token, err = c.tokens.Get(ctx); err != nil {
			return nil, "", err
		}
	}
	if token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+token)
	} else if c.authorization != "" {
		outgoing.Header.Set("Authorization", c.authorization)
	}
	if c.signer != nil {
		if err := c.signer.sign(outgoing, body); err != nil {
			return nil, "", fmt.Errorf("%s: %w", c.Name, err)
		}
	}
	response, err = c.exchange(outgoing)
	return response, token, err
}

func (c *Client) exchange(request *http.Request) (*Response, error) {
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(request, err)
	}
	defer func() { _ = response.Body.Close() }()
	var body []byte
	if response.Body != http.NoBody {
		if body, err = io.ReadAll(io.LimitReader(response.Body, maxResponseBytes+1)); err != nil {
			return nil, c.unreachable(request, err)
		}
	}
	if len(body) > maxResponseBytes {
		return nil, change.Errorf(change.Unsupported, "%s gave an answer above the limit of %d MiB", c.Name, maxResponseBytes>>20)
	}
	return &Response{Status: response.StatusCode, Header: response.Header, Body: body}, nil
}

// Pages calls fetch with "", and then with each token that it returns, until that is "" or comes round again.
func (c *Client) Pages(request Request, fetch func(token string) (next string, err error)) error {
	seen := map[string]bool{}
	for token := ""; !seen[token]; {
		seen[token] = true
		var err error
		if token, err = fetch(token); token == "" || err != nil {
			return err
		}
	}
	return c.Malformed(request)
}
