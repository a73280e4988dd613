package opensearch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/internal/retry"
	"github.com/feedd/feedd/sinks/internal/web"
)

// Pool is the connections that the sinks of one cluster share.
type Pool struct {
	base    string
	headers map[string]string
	secrets redact.Secrets
	http    *web.Client
}

// NewPool connects to nothing yet. The URL is valid, and secure is nil unless it has certificates of its own.
func NewPool(address string, headers map[string]string, size int, secure *tls.Config) *Pool {
	parsed, _ := url.Parse(address)
	password, _ := parsed.User.Password()
	p := &Pool{base: strings.TrimSuffix(address, "/"), headers: headers, secrets: redact.Secrets{}.With(password), http: web.NewClient(2*time.Minute, secure)}
	transport := p.http.Transport
	transport.MaxConnsPerHost, transport.MaxIdleConnsPerHost, transport.DisableCompression = size, size, true
	for _, value := range headers {
		p.secrets = p.secrets.With(value)
	}
	return p
}

// Close hangs up.
func (p *Pool) Close() { p.http.Close() }

// refusal is what the server says of a request, or of one item in it.
type refusal struct {
	status   int
	Type     string
	Reason   string
	CausedBy *refusal `json:"caused_by"`
}

func (r *refusal) Error() string {
	if r.CausedBy != nil {
		return r.Reason + ": " + r.CausedBy.Error()
	}
	return cmp.Or(r.Reason, r.Type, http.StatusText(r.status))
}

func statusOf(err error) int {
	if r, ok := errors.AsType[redactedRefusal](err); ok {
		return r.status
	}
	return 0
}

// redactedRefusal is a refusal that is fit to be shown.
type redactedRefusal struct {
	status     int
	kind, text string
}

func (q redactedRefusal) Error() string { return q.text }

// explain gives a refusal its reason. What names the request or the item.
func (p *Pool) explain(what string, r *refusal) error {
	cause := redactedRefusal{r.status, r.Type, p.secrets.Quote(r.Error())}
	switch {
	// A full disk blocks an index until there is room again.
	case retry.Status(r.status), r.status == http.StatusConflict, r.Type == "cluster_block_exception", r.Type == "search_context_missing_exception":
		return change.Errorf(change.Unavailable, "OpenSearch cannot take %s now (%d): %w", what, r.status, cause)
	case r.status == http.StatusUnauthorized, r.status == http.StatusForbidden:
		return change.Errorf(change.Denied, "OpenSearch refuses %s (%d): %w: correct the user and password, or grant what is missing", what, r.status, cause)
	default:
		return change.Errorf(change.Unsupported, "OpenSearch rejects %s (%d): %w: correct the index or the row, leave that out with columns or filter, or set index to a new name", what, r.status, cause)
	}
}

// call sends lines of JSON if the body is bytes, or else the body as JSON, and decodes the answer.
func (p *Pool) call(ctx context.Context, method, path string, body, answer any) (err error) {
	data, isLines := body.([]byte)
	if !isLines && body != nil {
		if data, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, p.base+path, bytes.NewReader(data))
	if err != nil {
		return change.Errorf(change.InvalidArgument, "no request can be made of the address of OpenSearch: correct url")
	}
	for name, value := range p.headers {
		request.Header.Set(name, value)
	}
	if request.Header.Set("Content-Type", "application/json"); isLines {
		request.Header.Set("Content-Type", "application/x-ndjson")
	}
	response, err := p.http.Do(request)
	if err != nil {
		return change.Errorf(change.Unavailable, "OpenSearch is out of reach: %s", p.secrets.Quote(err.Error()))
	}
	defer func() { _ = response.Body.Close() }()
	what, _, _ := strings.Cut(method+" "+path, "?")
	if response.StatusCode/100 != 2 {
		var failed struct{ Error refusal }
		_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&failed)
		failed.Error.status = response.StatusCode
		return retry.After(p.explain(what, &failed.Error), retry.Header(response.Header))
	}
	if data, err = io.ReadAll(response.Body); err == nil && answer != nil {
		err = json.Unmarshal(data, answer)
	}
	if err != nil {
		return change.Errorf(change.Unavailable, "OpenSearch's answer to %s cannot be read: %s", what, p.secrets.Quote(err.Error()))
	}
	return nil
}
