package rest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage/s3"
	"github.com/feedd/feedd/internal/text/property"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/web"
)

const remoteSigning = "s3.remote-signing-enabled"

// The two names of each property that says where the signer is.
var (
	signerURI      = []string{"signer.uri", "s3.signer.uri"}
	signerEndpoint = []string{"signer.endpoint", "s3.signer.endpoint"}
)

// signingConfig holds what a catalog wants back with each request to sign.
type signingConfig struct {
	Properties map[string]string
	Headers    map[string][]string
}

// maySign reports whether the user's settings leave S3 requests to the catalog. Credentials among them come first.
func (c *Catalog) maySign() bool {
	if c.given.First(remoteSigning) != "" {
		return c.given.True(remoteSigning)
	}
	return !c.given.True("s3.anonymous") && c.given.First("s3.access-key-id", "client.access-key-id", "s3.profile-name", "client.profile-name",
		"s3.role-arn", "client.role-arn", "client.assume-role.arn") == ""
}

// offersSigning reads the protocol's property, and else PyIceberg's.
func (c *Catalog) offersSigning(given access) bool {
	settings := property.Merge(c.properties, given.Config)
	if settings.First(remoteSigning) != "" {
		return settings.True(remoteSigning)
	}
	return given.Signing != nil || settings.First("s3.signer") != ""
}

// signerURL prefers the older properties where they are set, as the protocol asks.
func (c *Catalog) signerURL(name watcher.Name, given access) string {
	settings := property.Merge(c.properties, given.Config)
	base, endpoint := settings.First(signerURI...), settings.First(signerEndpoint...)
	if base+endpoint == "" && (given.Signing != nil || c.serves(http.MethodPost, "/tables/{table}/sign")) {
		return c.tableURL(name) + "/sign"
	}
	return web.Resolve(cmp.Or(base, c.base), cmp.Or(endpoint, "v1/aws/s3/sign"))
}

// signer returns what has the catalog sign the S3 requests for a table's files.
func (c *Catalog) signer(name watcher.Name, given access) s3.Signer {
	config := cmp.Or(given.Signing, &signingConfig{})
	call := web.Request{
		Action: fmt.Sprintf("sign a request for the files of table %q", name), Method: http.MethodPost, URL: c.signerURL(name, given),
		Header: http.Header{}, Token: given.Config.First("token"),
	}
	for header, values := range config.Headers {
		call.Header.Set(header, strings.Join(values, ", "))
	}
	var cache signatures
	return func(ctx context.Context, request *http.Request, region string) error {
		// These differ from one request to the next, so a signature that covered them could not be used again.
		request.Header.Del("Amz-Sdk-Invocation-Id")
		request.Header.Del("Amz-Sdk-Request")
		key := signatureKey{request.Method, region, request.URL.String()}
		if known := cache.get(key); known != nil {
			known.apply(request)
			return nil
		}
		fresh, err := c.sign(ctx, call, config.Properties, request, region)
		switch {
		case err == nil:
			cache.keep(key, fresh)
			fresh.apply(request)
		case change.ReasonOf(err) != change.Unavailable:
			err = fmt.Errorf("remote signing failed: %w; or set %s=false, and give feedd S3 credentials of its own", err, remoteSigning)
		}
		return err
	}
}

// checkSigner says whether feedd's credentials may go to an address. One table's config does not vouch
// for a host, since a catalog may fill it from properties that the table's writers set.
func (c *Catalog) checkSigner(address string) error {
	signer, err := url.Parse(address)
	if err != nil {
		return change.Errorf(change.InvalidArgument, "%s names a signer whose address is not valid: correct the address that it advertises", c.client.Name)
	}
	// The path may hold a secret.
	origin := signer.Scheme + "://" + signer.Host
	if dropsTLS(c.base, address) {
		return change.Errorf(change.Denied, "%s names the signer %s, to which feedd's credentials would go without TLS: correct the address that it advertises",
			c.client.Name, origin)
	}
	trusted := []string{c.base, c.root, c.given.First(signerURI...), c.properties.First(signerURI...), c.properties.First(signerEndpoint...)}
	for _, other := range trusted {
		if known, err := url.Parse(other); err == nil && strings.EqualFold(known.Hostname(), signer.Hostname()) {
			return nil
		}
	}
	return change.Errorf(change.Denied, "%s names a signer on another host for this table: if feedd's credentials may go there, set signer.uri=%s",
		c.client.Name, origin)
}

func (c *Catalog) sign(ctx context.Context, call web.Request, properties map[string]string, request *http.Request, region string) (*signature, error) {
	if err := c.checkSigner(call.URL); err != nil {
		return nil, err
	}
	headers := request.Header.Clone()
	headers.Set("Host", request.URL.Host)
	body := object{"region": region, "uri": request.URL.String(), "method": request.Method, "headers": headers}
	if len(properties) > 0 {
		body["properties"] = properties
	}
	call.Body = body
	response, err := c.client.Do(ctx, call)
	if err != nil {
		return nil, err
	}
	var signed struct {
		URI     string
		Headers map[string][]string
	}
	if err := c.client.Decode(call, response, &signed); err != nil {
		return nil, err
	}
	address, err := url.Parse(cmp.Or(signed.URI, request.URL.String()))
	if err != nil || address.Host == "" || signed.URI == "" && len(signed.Headers) == 0 {
		return nil, c.client.Malformed(call)
	}
	header := http.Header{}
	for name, values := range signed.Headers {
		header[http.CanonicalHeaderKey(name)] = values
	}
	// Lakekeeper puts its word on caching among the headers for the store.
	private := cmp.Or(response.Header.Get("Cache-Control"), header.Get("Cache-Control")) == "private"
	header.Del("Cache-Control")
	// Signers echo the range, but each request must keep its own.
	header.Del("Range")
	return &signature{address: *address, header: header, private: private}, nil
}
