package rest

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/feedd/feedd/internal/storage"
	"github.com/feedd/feedd/watcher/internal/pointer"
	"github.com/feedd/feedd/watcher/internal/web"
)

const defaultSeparator = "%1F"

type config struct {
	Defaults, Overrides map[string]string
	Endpoints           []string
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

// Properties returns the settings as they stand after the catalog's defaults and overrides. The map is shared.
func (c *Catalog) Properties(ctx context.Context) (map[string]string, error) {
	if err := c.configure(ctx); err != nil {
		return nil, err
	}
	return c.properties, nil
}

func (c *Catalog) serves(method, path string) bool {
	return slices.Contains(c.endpoints, method+" /v1/{prefix}/namespaces/{namespace}"+path)
}
