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
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/internal/text/property"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/pointer"
	"github.com/feedd/feedd/watcher/internal/web"
)

const defaultSeparator = "%1F"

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

func (c *Catalog) configure(ctx context.Context) error {
	if c.configured.Load() {
		return nil
	}
	select {
	case c.configuring <- struct{}{}:
		defer func() { <-c.configuring }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.configured.Load() {
		return nil
	}
	config, err := fetchConfig(ctx, c.client, c.base, c.given.First("warehouse"))
	if err != nil {
		return err
	}
	// Of two spellings of one header, that of the later layer must win.
	c.properties = c.sigV4.StorageDefaults(storage.Overlay(canonical(config.Defaults), canonical(c.given), canonical(config.Overrides)))
	if err := c.client.SetHeaders(c.properties); err != nil {
		return err
	}
	c.root = strings.TrimRight(addressOf(c.base, config.Overrides["uri"]), "/") + "/v1"
	if prefix := strings.Trim(c.properties.First("prefix"), "/"); prefix != "" {
		c.root += "/" + escapePrefix(prefix)
	}
	c.separator = escapePrefix(cmp.Or(c.properties["namespace-separator"], defaultSeparator))
	c.endpoints = config.Endpoints
	c.options.Properties = c.properties
	c.opener = pointer.NewOpener(c.options)
	c.configured.Store(true)
	return nil
}

// addressOf prefers the address that a catalog advertises, unless credentials would go there in the clear.
// A catalog behind a proxy that ends TLS may not know that it is reached by https.
func addressOf(given, advertised string) string {
	if advertised == "" || dropsTLS(given, advertised) {
		return given
	}
	return advertised
}

func dropsTLS(from, to string) bool {
	return strings.HasPrefix(from, "https:") && !strings.HasPrefix(strings.ToLower(to), "https:")
}

func canonical(properties map[string]string) map[string]string {
	spelled := make(map[string]string, len(properties))
	for key, value := range properties {
		if name, isHeader := strings.CutPrefix(key, "header."); isHeader {
			key = "header." + http.CanonicalHeaderKey(name)
		}
		spelled[key] = value
	}
	return spelled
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

type config struct {
	Defaults, Overrides map[string]string
	Endpoints           []string
}

func fetchConfig(ctx context.Context, client *web.Client, base, warehouse string) (answer config, err error) {
	request := web.Request{Action: "give its configuration", URL: base + "/v1/config"}
	if warehouse != "" {
		request.URL += "?warehouse=" + escape(warehouse)
	}
	response, err := client.Do(ctx, request)
	if err != nil {
		return answer, err
	}
	err = client.Decode(request, response, &answer)
	return answer, err
}

// Properties returns the settings as they stand after the catalog's defaults and overrides. The map is shared.
func (c *Catalog) Properties(ctx context.Context) (map[string]string, error) {
	if err := c.configure(ctx); err != nil {
		return nil, err
	}
	return c.properties, nil
}

// Close implements [watcher.Catalog].
func (c *Catalog) Close() error { return c.client.Close() }

func (c *Catalog) serves(method, path string) bool {
	return slices.Contains(c.endpoints, method+" /v1/{prefix}/namespaces/{namespace}"+path)
}

func (c *Catalog) namespacePath(namespace []string) string {
	levels := make([]string, len(namespace))
	for i, level := range namespace {
		levels[i] = escape(level)
	}
	return strings.Join(levels, c.separator)
}

func (c *Catalog) tableURL(name watcher.Name) string {
	return c.root + "/namespaces/" + c.namespacePath(name.Namespace) + "/tables/" + escape(name.Table)
}

// escape writes a name so that servers agree on it, whether or not they take "+" for a space.
func escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

// escapePrefix escapes only what cannot be in a URL, since servers send their prefix escaped or not.
func escapePrefix(prefix string) string {
	var escaped strings.Builder
	for _, r := range prefix {
		if strings.ContainsRune("%/:", r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(escape(string(r)))
		}
	}
	return escaped.String()
}

// absent reports whether the catalog itself, and not a gateway before it, says that there is no such thing.
func absent(response *web.Response) bool {
	if response.Status != http.StatusNotFound {
		return false
	}
	kind := strings.ToLower(strings.ReplaceAll(web.ProblemOf(response).Type, "_", ""))
	if kind == "baseexception" || kind == "notfound" {
		// Unity and Google have one type for whatever is missing.
		kind = strings.ToLower(web.ProblemOf(response).Message)
	}
	about := func(subject string) bool { return strings.Contains(kind, subject) }
	return slices.ContainsFunc([]string{"table", "namespace", "schema", "entity"}, about)
}
