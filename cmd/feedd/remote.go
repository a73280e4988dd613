package main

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

	"github.com/spf13/pflag"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/internal/wire/failure"
	"github.com/feedd/feedd/server/config"
)

const remoteTimeout = 30 * time.Second

// remote is the HTTP side of a running server.
type remote struct {
	addr     string
	identity identity
}

func (r *remote) bind(flags *pflag.FlagSet) {
	flags.StringVar(&r.addr, "http-addr", config.DefaultHTTPAddr, "the server's HTTP address or `URL`")
	r.identity.bind(flags)
}

// prepare returns a request with the token, and a client with the certificates.
func (r *remote) prepare(ctx context.Context, method, path string) (*http.Request, *http.Client, error) {
	given, err := r.identity.credentials()
	if err != nil {
		return nil, nil, err
	}
	scheme, rest, found := strings.Cut(strings.TrimSuffix(strings.TrimSpace(r.addr), "/"), "://")
	if !found {
		scheme, rest = "http", scheme
	}
	given.TLS = given.TLS || strings.EqualFold(scheme, "https")
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if transport.TLSClientConfig, err = given.TLSConfig(); err != nil {
		return nil, nil, err
	} else if transport.TLSClientConfig != nil {
		scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, method, scheme+"://"+rest+path, nil)
	if err != nil {
		return nil, nil, change.Errorf(change.InvalidArgument, "%q is not a server's address: give --http-addr as HOST:PORT", redact.URI(r.addr))
	}
	header, err := given.Authorization(net.JoinHostPort(request.URL.Hostname(), cmp.Or(request.URL.Port(), "80")))
	if header != "" {
		request.Header.Set("Authorization", header)
	}
	// A redirect could take the token elsewhere.
	return request, &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, err
}

// call decodes the answer into result.
func (r *remote) call(ctx context.Context, method, path string, result any) error {
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	request, web, err := r.prepare(ctx, method, path)
	if err != nil {
		return err
	}
	base := request.URL.Scheme + "://" + request.URL.Host
	response, err := web.Do(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return change.Errorf(change.Denied, "cannot trust the server at %s (%w): give its authority with --tls-ca", base, errors.Unwrap(err))
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return change.Errorf(change.Unavailable, "cannot reach feedd at %s (%w): check --http-addr, and that it runs", base, failed.Err)
	} else if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	var failed failure.Failure
	if response.StatusCode != http.StatusOK {
		result = &failed
	}
	if err := json.NewDecoder(response.Body).Decode(result); err != nil || response.StatusCode != http.StatusOK && failed.Message == "" {
		return fmt.Errorf("%s answers %q, and not as feedd would: check --http-addr, and whether it needs --tls", base, response.Status)
	}
	return failed.Err()
}

func tablePath(name string) string { return "/v1/tables/" + url.PathEscape(name) }
