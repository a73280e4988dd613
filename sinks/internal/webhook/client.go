package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/sinks/internal/web"
)

const (
	largestBatch   = 64 << 20
	shortestSecret = 16
)

// ownHeaders are those that the sink or its transport sets.
var ownHeaders = []string{"Content-Type", "Content-Length", "Host", "Idempotency-Key", "Webhook-Id", "Webhook-Timestamp", "Webhook-Signature"}

// Options say where batches go and how large they are.
type Options struct {
	URL, Secret           string
	Headers               map[string]string
	Format                encoding.Format
	BatchRows, BatchBytes int
	Timeout               time.Duration
}

// Validate says what is wrong with the options. It repeats none that may be secret.
func (o Options) Validate() error {
	if !web.IsURL(o.URL) {
		return change.Errorf(change.InvalidArgument, "url is not an address: write one such as https://example.com/hook")
	}
	if o.Format != encoding.JSONL && o.Format != encoding.Debezium {
		return change.Errorf(change.InvalidArgument, "%q is not a format for a webhook: use jsonl or debezium", o.Format)
	}
	if o.BatchBytes > largestBatch {
		return change.Errorf(change.InvalidArgument, "batch_size is above the limit of 64MiB: lower it")
	}
	for name := range o.Headers {
		if slices.Contains(ownHeaders, http.CanonicalHeaderKey(name)) {
			return change.Errorf(change.InvalidArgument, "header %q is set by the sink: remove it", name)
		}
	}
	_, err := signingKey(o.Secret)
	return cmp.Or(web.CheckHeaders(o.Headers), err)
}

func signingKey(secret string) (key []byte, err error) {
	key = []byte(secret)
	if encoded, marked := strings.CutPrefix(secret, "whsec_"); marked {
		key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	}
	if err != nil || len(key) < shortestSecret {
		return nil, change.Errorf(change.InvalidArgument,
			"secret must have at least %d bytes, as text or as whsec_ and base64: make one with: echo whsec_$(openssl rand -base64 32)", shortestSecret)
	}
	return key, nil
}

var errOutOfStep = errors.New("the last batch that it applied is not the one before this")

type client struct {
	options Options
	key     []byte
	// host stands for the address in errors, since a webhook's path is often a secret too.
	host string
	http *web.Client
}

// newClient takes valid options.
func newClient(options Options) *client {
	address, _ := url.Parse(options.URL)
	key, _ := signingKey(options.Secret)
	return &client{options: options, key: key, host: address.Host, http: web.NewClient(options.Timeout, nil)}
}

// sign follows the Standard Webhooks specification.
func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (c *client) post(ctx context.Context, id string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.options.URL, bytes.NewReader(body))
	if err != nil {
		return change.Errorf(change.InvalidArgument, "no request can be made of the address of %s: correct url", c.host)
	}
	header, now := request.Header, strconv.FormatInt(time.Now().Unix(), 10)
	header.Set("User-Agent", "feedd")
	for name, value := range c.options.Headers {
		header.Set(name, value)
	}
	header.Set("Content-Type", "application/json")
	header.Set("Idempotency-Key", id)
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", now)
	header.Set("Webhook-Signature", sign(c.key, id, now, body))
	response, err := c.http.Do(request)
	if err != nil {
		return change.Errorf(change.Unavailable, "the webhook at %s does not answer: %w", c.host, err)
	}
	// Reading the answer keeps the connection. It is never shown, since it may echo the request.
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10)
	_ = response.Body.Close()
	return c.outcome(response, len(body))
}

func (c *client) outcome(response *http.Response, size int) error {
	switch code := response.StatusCode; {
	case code/100 == 2:
		return nil
	case code == http.StatusGone:
		return change.Errorf(change.NotFound, "the webhook at %s answers 410 Gone: correct url, or remove the sink", c.host)
	case code == http.StatusPreconditionFailed:
		return change.Errorf(change.Conflict, "the webhook at %s answers 412, so %w", c.host, errOutOfStep)
	case code == http.StatusRequestEntityTooLarge:
		return change.Errorf(change.Unsupported, "the webhook at %s refuses a request of %d bytes as too large: lower batch_size, or raise its limit", c.host, size)
	default:
		return retry.After(change.Errorf(change.Unavailable, "the webhook at %s answers %d %s", c.host, code, http.StatusText(code)), retry.Header(response.Header))
	}
}

// Probe connects, to the proxy if there is one, and sends nothing: any request might be taken for a delivery.
func (o Options) Probe(ctx context.Context) (string, error) {
	address, _ := url.Parse(o.URL)
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: address}); proxy != nil {
		address = proxy
	}
	dial, port := new(net.Dialer).DialContext, "80"
	if address.Scheme == "https" {
		dial, port = new(tls.Dialer).DialContext, "443"
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), port)))
	if err != nil {
		return "", change.Errorf(change.Unavailable, "the webhook at %s does not answer: %w", address.Host, err)
	}
	return address.Host + " takes connections", conn.Close()
}
