// Package rest is the client of Iceberg's REST catalog protocol.
//
// An unchanged table costs one conditional request. A table's store gets the credentials that the
// catalog vends for it, or has the catalog sign its requests. A table that comes with conditions
// on reading it is refused.
package rest

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/feedd/feedd/internal/text/property"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher/internal/pointer"
	"github.com/feedd/feedd/watcher/internal/web"
)

// Catalog is a REST catalog. It is a [watcher.Catalog], a [watcher.Mixed], a [watcher.Tagger] and a [watcher.TagChecker].
type Catalog struct {
	client *web.Client
	base   string
	// given are the user's properties, without the catalog's defaults and overrides.
	given property.Map
	sigV4 *web.Signer
	// sameMachine says that the catalog's local paths are this machine's.
	sameMachine bool

	configuring chan struct{} // held while asking for the configuration
	configured  atomic.Bool   // once set, what follows never changes
	// root ends in the prefix, such as "https://host/v1/lake".
	root       string
	separator  string // between a namespace's levels, as it is in a URL
	endpoints  []string
	properties property.Map
	options    table.Options
	opener     *pointer.Opener

	mu     sync.Mutex
	tables map[string]entry // by URL
}

// Open returns the catalog at the property "uri". Its first use asks it for its configuration.
func Open(ctx context.Context, properties map[string]string, options table.Options) (*Catalog, error) {
	given := property.Merge(options.Properties, properties)
	signer, err := signerFor(ctx, given)
	if err != nil {
		return nil, err
	}
	// People paste the address with the version that the client is to add.
	uri := strings.TrimSuffix(strings.TrimRight(given.First("uri"), "/"), "/v1")
	client, base, err := web.New("the REST catalog", uri, given, signer)
	if err != nil {
		return nil, err
	}
	return &Catalog{
		client: client, base: base, sameMachine: isLoopback(base),
		configuring: make(chan struct{}, 1), given: given, sigV4: signer, options: options, tables: map[string]entry{},
	}, nil
}

func isLoopback(uri string) bool {
	address, err := url.Parse(uri)
	return err == nil && (strings.EqualFold(address.Hostname(), "localhost") || net.ParseIP(address.Hostname()).IsLoopback())
}

func signerFor(ctx context.Context, properties property.Map) (*web.Signer, error) {
	var service, region string
	var atAWS bool
	if address, err := url.Parse(properties.First("uri")); err == nil {
		service, region, atAWS = web.AWSEndpoint(address.Hostname())
	}
	kind := web.AuthType(properties)
	implied := atAWS && kind == "" && properties.First("rest.sigv4-enabled") == ""
	if !implied && !strings.HasSuffix(kind, "sigv4") && !properties.True("rest.sigv4-enabled") {
		return nil, nil
	}
	service = cmp.Or(properties.First("rest.signing-name"), service, "execute-api")
	return web.NewSigner(ctx, properties, "rest.", service, cmp.Or(properties.First("rest.signing-region"), region))
}

// Close implements [watcher.Catalog].
func (c *Catalog) Close() error { return c.client.Close() }
