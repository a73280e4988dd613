package object

import (
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/feedd/feedd/internal/access/certs"
)

// Network says how to reach a store.
type Network struct {
	// Proxy is a URL. If empty, HTTPS_PROXY and its kin apply.
	Proxy string
	// Authorities is a file of certificates to trust in place of the system's.
	Authorities string
}

// Pools shares connections between all the clients that reach their stores in the same way.
type Pools struct {
	clients Shared[Network, http.Client]
}

// Client returns an HTTP client that gives up on a stalled request, follows no redirect and decompresses nothing.
func (p *Pools) Client(network Network) (*http.Client, error) {
	return p.clients.Get(network, func() (*http.Client, error) {
		transport, err := network.transport()
		return &http.Client{
			Transport:     watchdog{transport},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}, err
	})
}

// transport speaks HTTP/1.1 only: parallel reads are faster on connections of their own.
func (n Network) transport() (*http.Transport, error) {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		MaxIdleConnsPerHost: 128,
		IdleConnTimeout:     time.Minute,
		DisableCompression:  true,
	}
	if n.Proxy != "" {
		proxy, err := url.Parse(n.Proxy)
		if err != nil || proxy.Host == "" {
			return nil, BadSetting("the proxy must be a URL such as http://proxy:3128")
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	var err error
	if transport.TLSClientConfig, err = certs.Client(n.Authorities, "", ""); err != nil {
		return nil, BadSetting("%q is not a readable file of PEM certificates", n.Authorities)
	}
	return transport, nil
}
