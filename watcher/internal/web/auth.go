package web

import (
	"context"
	"encoding/base64"
	"errors"
	"net/url"
	"strings"
	"unicode"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/bearer"
	"github.com/feedd/feedd/internal/storage/azure"
	"github.com/feedd/feedd/internal/storage/gcs"
	"github.com/feedd/feedd/internal/storage/object"
	"github.com/feedd/feedd/internal/text/property"
)

// AuthType returns the kind of sign-in that the properties name, in lower case. Java also takes the class that does it.
func AuthType(properties property.Map) string {
	kind := strings.ToLower(properties.First("rest.auth.type", "auth.type"))
	return strings.TrimSuffix(kind[strings.LastIndexByte(kind, '.')+1:], "authmanager")
}

// chooseAuth reads both Java's and PyIceberg's names for each setting.
func (c *Client) chooseAuth(base string, user *url.Userinfo, properties property.Map) error {
	switch kind := AuthType(properties); kind {
	case "none", "noop":
		return nil
	case "google":
		return c.signInTo(gcs.Identity{
			Key: properties.First("gcp.auth.credentials-json"), KeyFile: pyIceberg(properties, "auth.google.credentials_path", "gcp.auth.credentials-path"),
			Scopes: list(properties.First("auth.google.scopes", "gcp.auth.scopes")),
			Advice: "set auth.google.credentials_path or GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`",
		}.Source("auth.google.credentials_path"))
	case "entra":
		return c.signInTo(azure.Identity{
			Client: pyIceberg(properties, "auth.entra.managed_identity_client_id"), Scopes: list(properties.First("auth.entra.scopes")),
			Advice: "set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET, or auth.entra.managed_identity_client_id, or run `az login`",
		}.Source())
	case "", "oauth2", "legacyoauth2", "basic", "sigv4", "restsigv4":
	default:
		return change.Errorf(change.Unsupported, "%s: the auth.type %q is not supported: use oauth2, google, entra, basic, sigv4, none, or a token", c.Name, kind)
	}
	if name := properties.First("rest.auth.basic.username", "auth.basic.username"); name != "" {
		user = url.UserPassword(name, properties.First("rest.auth.basic.password", "auth.basic.password"))
	}
	if user != nil {
		password, _ := user.Password()
		c.authorization = c.basic(user.Username(), password)
		return nil
	}
	token := properties.First("token")
	if strings.ContainsFunc(token, isControl) {
		return change.Errorf(change.InvalidArgument, "%s: the token has a line break in it", c.Name)
	}
	if source := c.clientCredentials(base, properties); source != nil || token != "" {
		c.tokens = bearer.NewCache(strings.TrimPrefix(token, "Bearer "), source.SharingFailures())
	}
	return nil
}

// pyIceberg also reads a property as PyIceberg's environment variables spell it, with hyphens.
func pyIceberg(properties property.Map, name string, others ...string) string {
	return properties.First(append([]string{name, strings.ReplaceAll(name, "_", "-")}, others...)...)
}

func list(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// basic returns the header's value.
func (c *Client) basic(user, password string) string {
	encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	c.secrets = c.secrets.With(encoded)
	return "Basic " + encoded
}

// signInTo takes tokens from a cloud's own sign-in.
func (c *Client) signInTo(source bearer.Source, err error) error {
	if err != nil {
		return c.signInError(err)
	}
	source = source.SharingFailures()
	c.tokens = bearer.NewCache("", func(ctx context.Context, worked bool) (bearer.Token, error) {
		token, err := source(ctx, worked)
		return token, c.signInError(err)
	})
	return nil
}

func (c *Client) signInError(err error) error {
	if failure, ok := errors.AsType[*object.Error](err); ok {
		return change.Errorf(failure.Reason, "feedd cannot sign in to %s: %s", c.Name, failure.Detail)
	}
	return err
}
