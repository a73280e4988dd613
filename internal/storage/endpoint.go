package storage

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/internal/storage/azure"
	"github.com/feedd/feedd/internal/storage/gcs"
	"github.com/feedd/feedd/internal/storage/object"
	"github.com/feedd/feedd/internal/storage/s3"
)

// checkEndpoint refuses to send feedd's own credentials to an endpoint or a proxy that the catalog may have from the table's writers.
// Secrets that came with it may go there.
func checkEndpoint(at address, own, vended map[string]string, untrusted []string) error {
	catalogs := maps.Clone(vended)
	maps.DeleteFunc(catalogs, func(_, value string) bool { return slices.Contains(untrusted, value) })
	if len(catalogs) == len(vended) {
		return nil
	}
	setting, trusted := accessOf(at, Overlay(own, catalogs))
	_, asked := accessOf(at, Overlay(own, vended))
	values := slices.Collect(maps.Values(vended))
	isOwn := func(secret string) bool {
		// A connection string holds its secret among other text.
		return !slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, secret) })
	}
	named := cmp.Or(asked.Endpoint, vended[setting]) // the default endpoint has no URL
	switch {
	case !asked.Ambient && !slices.ContainsFunc(asked.Secrets, isOwn):
		return nil
	case asked.Proxy != trusted.Proxy:
		setting, named = "s3.proxy-uri", asked.Proxy
	case normalURL(asked.Endpoint) == normalURL(trusted.Endpoint):
		return nil
	}
	return &object.Error{Reason: change.Denied, Detail: fmt.Sprintf(
		"the table's own properties send this request elsewhere than feedd's settings do, and the catalog vends no credentials for that: if feedd's own may go there, set %s to %.200q",
		setting, redact.URI(named))}
}

// normalURL spells a host and a default port in one way, since a catalog may not repeat them as the user wrote them.
func normalURL(text string) string {
	address, err := url.Parse(text)
	if err != nil {
		return text
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[address.Scheme]
	address.Host = strings.TrimSuffix(strings.ToLower(address.Host), defaultPort)
	return address.String()
}

// accessOf also returns the property that sets the cloud's endpoint.
func accessOf(at address, properties map[string]string) (setting string, _ object.Access) {
	switch at.cloud {
	case amazon:
		return "s3.endpoint", s3.AccessOf(properties)
	case google:
		return "gcs.service.host", gcs.AccessOf(properties)
	default:
		return "adls.endpoint", azure.AccessOf(at.bucket, properties)
	}
}
