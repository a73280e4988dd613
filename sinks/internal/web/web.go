// Package web is what the sinks that speak HTTP share.
package web

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/feedd/feedd/change"
)

// IsURL reports whether an address has a host, and the scheme http or https.
func IsURL(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

// CheckHeaders refuses a header that cannot be sent. It never repeats a value, which may be secret.
func CheckHeaders(headers map[string]string) error {
	for name, value := range headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return change.Errorf(change.InvalidArgument, "header %q has a character that HTTP forbids, in its name or its value: remove it", name)
		}
	}
	return nil
}

// Client follows no redirect, which would hand rows to an address that nobody chose, or turn a POST into a GET that succeeds.
type Client struct {
	Transport *http.Transport
	client    http.Client
}

// NewClient returns a client with a transport of its own. With nil certificates it trusts the system's.
func NewClient(timeout time.Duration, secure *tls.Config) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = secure
	return &Client{transport, http.Client{
		Transport: transport, Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Do leaves the URL, which may hold a secret, out of its error.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	response, err := c.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	return response, err
}

// Close hangs up.
func (c *Client) Close() { c.Transport.CloseIdleConnections() }
