package rest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/internal/storage/s3"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/pointer"
	"github.com/feedd/feedd/watcher/internal/web"
)

const remoteSigning = "s3.remote-signing-enabled"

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
	settings := pointer.Merge(c.properties, given.Config)
	if settings.First(remoteSigning) != "" {
		return settings.True(remoteSigning)
	}
	return given.Signing != nil || settings.First("s3.signer") != ""
}

// signerURL prefers the older properties where they are set, as the protocol asks.
func (c *Catalog) signerURL(name watcher.Name, given access) string {
	settings := pointer.Merge(c.properties, given.Config)
	base, endpoint := settings.First("signer.uri", "s3.signer.uri"), settings.First("signer.endpoint", "s3.signer.endpoint")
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
	return func(ctx context.Context, request *http.Request, region string) error {
		err := c.sign(ctx, call, config.Properties, request, region)
		if err != nil && change.ReasonOf(err) != change.Unavailable {
			err = fmt.Errorf("remote signing failed: %w; or set %s=false, and give feedd S3 credentials of its own", err, remoteSigning)
		}
		return err
	}
}

func (c *Catalog) sign(ctx context.Context, call web.Request, properties map[string]string, request *http.Request, region string) error {
	if strings.HasPrefix(c.base, "https:") && !strings.HasPrefix(call.URL, "https:") {
		return change.Errorf(change.Denied, "%s names the signer %s, to which feedd's credentials would go without TLS: correct the address that it advertises",
			c.client.Name, redact.URI(call.URL))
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
		return err
	}
	var signed struct {
		URI     string
		Headers map[string][]string
	}
	if err := c.client.Decode(call, response, &signed); err != nil {
		return err
	}
	address, err := url.Parse(cmp.Or(signed.URI, request.URL.String()))
	if err != nil || address.Host == "" || signed.URI == "" && len(signed.Headers) == 0 {
		return c.client.Malformed(call)
	}
	request.URL, request.Host = address, address.Host
	for header, values := range signed.Headers {
		// Cache-Control is the signer's word to its client, and is not signed.
		if header = http.CanonicalHeaderKey(header); header != "Cache-Control" {
			request.Header[header] = values
		}
	}
	return nil
}
