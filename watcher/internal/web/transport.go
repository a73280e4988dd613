package web

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/certs"
	"github.com/feedd/feedd/internal/text/property"
)

const (
	// maxConnections bounds what a thousand tables that start at once ask of a catalog.
	maxConnections = 32
	maxRedirects   = 5
	connectTimeout = 10 * time.Second
)

func newHTTPClient(properties property.Map) (*http.Client, error) {
	certFile, keyFile := properties.First("ssl.client.cert"), ""
	if certFile != "" {
		keyFile = properties.First("ssl.client.key", "ssl.client.cert")
	}
	config, err := certs.Client(properties.First("ssl.cabundle"), certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("ssl.cabundle, ssl.client.cert or ssl.client.key: %w", err)
	}
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig:     config,
			TLSHandshakeTimeout: connectTimeout,
			ForceAttemptHTTP2:   true,
			// Without pings, one dead HTTP/2 connection would hang every request that follows.
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			MaxConnsPerHost:     maxConnections,
			MaxIdleConnsPerHost: maxConnections,
			IdleConnTimeout:     90 * time.Second,
		},
		CheckRedirect: sameOrigin,
	}, nil
}

// sameOrigin keeps credentials, which may be in any header, from following a redirect elsewhere.
func sameOrigin(next *http.Request, via []*http.Request) error {
	if first := via[0]; next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || next.Method != first.Method || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

func headersOf(properties property.Map) (http.Header, error) {
	header := http.Header{"User-Agent": {"feedd"}, "Accept": {"application/json"}}
	for key, value := range properties {
		name, isHeader := strings.CutPrefix(key, "header.")
		if !isHeader {
			continue
		}
		value = strings.TrimSpace(value)
		if name == "" || strings.ContainsAny(name, " :") || strings.ContainsFunc(name+value, isControl) {
			return nil, change.Errorf(change.InvalidArgument, "%q is not a valid HTTP header: remove line breaks from it, and spaces from its name", key)
		}
		header.Set(name, value)
	}
	return header, nil
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }
